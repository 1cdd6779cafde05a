//! Serves a tower service: HTTP/1.1 with upgrades, and HTTP/2.

mod authenticator;
mod certificate;
mod connection;
mod listener;
mod peer;

pub use authenticator::CertificateAuthenticator;
pub use certificate::ServingCertificate;
#[cfg(feature = "authority")]
pub(crate) use certificate::Source;
pub use listener::{Listener, shutdown_signal};
pub use peer::{ClientCa, Peer, PeerCertificate};
