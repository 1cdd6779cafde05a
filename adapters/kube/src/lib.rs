#![doc = include_str!("../README.md")]

mod client;
mod error;
mod kubeconfig;
mod review;
mod transport;
mod watch;
mod workspace;

pub use client::{Client, Style};
pub use error::{ConfigError, RequestError};
pub use kubeconfig::Kubeconfig;
pub use review::{Counts, Reviews};
pub use transport::Transport;
pub use watch::{DecodeError, Kind, RawObject, Watch, WatchState, WatchStatus};
pub use workspace::Workspace;
