#![doc = include_str!("../README.md")]

mod client;
mod controller;
mod error;
mod kubeconfig;
mod leader;
mod review;
mod transport;
mod watch;
mod workspace;

pub use client::{Client, Style};
pub use controller::{Action, Controller, Queue, Reconcile, Store};
pub use error::{ConfigError, RequestError};
pub use kubeconfig::Kubeconfig;
pub use leader::Leader;
pub use review::{Counts, Reviews};
pub use transport::Transport;
pub use watch::{DecodeError, Kind, RawObject, Watch, WatchState, WatchStatus};
pub use workspace::Workspace;
