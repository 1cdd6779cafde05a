use std::{path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;

use super::{Pools, Shared, Transport};
use crate::error::{Context, Error};
use crate::tls::trust::Trust;

/// The settings of a [`Transport`].
#[derive(Clone, Debug)]
pub struct TransportBuilder {
    ca_bundles: Vec<Bytes>,
    ca_files: Vec<PathBuf>,
    connect_timeout: Duration,
    response_timeout: Duration,
    discovery_timeout: Duration,
    max_pools: usize,
}

impl Default for TransportBuilder {
    fn default() -> Self {
        Self {
            ca_bundles: Vec::new(),
            ca_files: Vec::new(),
            connect_timeout: Duration::from_secs(10),
            // kube-apiserver gives up after 60 seconds, and its answer says more than ours.
            response_timeout: Duration::from_secs(65),
            discovery_timeout: Duration::from_secs(5),
            max_pools: 256,
        }
    }
}

impl TransportBuilder {
    /// Trusts these PEM certificates, and no longer the system's, for targets that name none.
    #[must_use]
    pub fn with_ca_bundle(mut self, pem: impl Into<Bytes>) -> Self {
        self.ca_bundles.push(pem.into());
        self
    }

    /// The same from a file. A second after it is replaced, new requests use the new one.
    #[must_use]
    pub fn with_ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_files.push(path.into());
        self
    }

    /// Sets the time for the name look-up, the connection and the TLS handshake together. The
    /// default is 10 seconds.
    #[must_use]
    pub fn with_connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Sets how long a backend may take to send its headers, and then how long it may pause in its
    /// body. Watches, logs and upgraded connections are spared. The default is 65 seconds.
    #[must_use]
    pub fn with_response_timeout(self, response_timeout: Duration) -> Self {
        Self { response_timeout, ..self }
    }

    /// Sets the time for all of a discovery document that is fetched to be merged. The default is
    /// 5 seconds.
    #[must_use]
    pub fn with_discovery_timeout(self, discovery_timeout: Duration) -> Self {
        Self { discovery_timeout, ..self }
    }

    /// Sets how many pairs of CA bundle and client certificate keep their idle connections. Past
    /// that, the pair that was used longest ago loses them. The default is 256.
    #[must_use]
    pub fn with_max_pools(self, max_pools: usize) -> Self {
        Self { max_pools, ..self }
    }

    /// Reads the authorities. Nothing is dialled yet.
    pub fn build(self) -> Result<Transport, Error> {
        let names_none = self.ca_bundles.is_empty() && self.ca_files.is_empty();
        let trust = if names_none { Trust::system() } else { Trust::none() };
        let trust = self.ca_bundles.iter().try_fold(trust, |trust, pem| trust.and_pem(pem));
        let trust = trust.context("bad CA bundle")?.and_files(self.ca_files)?;
        Ok(Transport(Arc::new(Shared {
            pools: Pools::new(trust, self.connect_timeout, self.max_pools),
            response_timeout: self.response_timeout,
            discovery_timeout: self.discovery_timeout,
        })))
    }
}
