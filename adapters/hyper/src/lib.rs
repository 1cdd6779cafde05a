#![doc = include_str!("../README.md")]

#[cfg(not(any(feature = "aws-lc-rs", feature = "ring")))]
compile_error!("kcp-hyper needs one of its features `aws-lc-rs` and `ring`");

pub mod tls;

#[cfg(feature = "authority")]
mod authority;
mod error;
mod leased;
mod reload;
mod serve;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[cfg(feature = "authority")]
pub use authority::{Authority, random_token};
pub use error::Error;
pub use hyper::body::Incoming;
pub use serve::{
    CertificateAuthenticator, ClientCa, Listener, Peer, PeerCertificate, ServingCertificate,
    shutdown_signal,
};
pub use transport::{BackendBody, Transport, TransportBuilder, certificate_files, token_file};

/// Stands in for a longer timeout, which could overflow the clock.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// No lock in this crate guards a value that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
