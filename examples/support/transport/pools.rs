//! One client, which pools by host and port, for each CA bundle and client certificate.
//!
//! A connection keeps the trust that it was made with, so two targets on one host may share it only
//! if both of these agree.

use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, slice, time::Duration};

use anyhow::{Context as _, Result};
use bytes::Bytes;
use kcp_handlers::proxy::{ClientCertificate, Target};
use rustls::RootCertStore;

use super::client::{Client, lock};
use super::tls;

pub(super) struct Pools {
    plain: Arc<Client>,
    /// The most recently used comes first, so a busy target is found at once.
    special: Mutex<VecDeque<Pool>>,
    max: usize,
    roots: Arc<RootCertStore>,
    connect_timeout: Duration,
}

struct Pool {
    ca_bundle: Option<Bytes>,
    certificate: Option<ClientCertificate>,
    client: Arc<Client>,
}

impl Pools {
    pub(super) fn new(roots: RootCertStore, connect_timeout: Duration, max: usize) -> Result<Self> {
        let roots = Arc::new(roots);
        let plain = Client::new(tls::config(Arc::clone(&roots), None)?, connect_timeout);
        Ok(Self { plain, special: Mutex::default(), max, roots, connect_timeout })
    }

    pub(super) fn client(&self, target: Option<&Target>) -> Result<Arc<Client>> {
        let ca_bundle = target.and_then(Target::ca_bundle);
        let certificate = target.and_then(Target::client_certificate);
        if ca_bundle.is_none() && certificate.is_none() {
            return Ok(Arc::clone(&self.plain));
        }
        let find = |pools: &mut VecDeque<Pool>| {
            let at = pools.iter().position(|pool| {
                pool.certificate.as_ref() == certificate && pool.ca_bundle.as_ref() == ca_bundle
            })?;
            let pool = pools.remove(at)?;
            pools.push_front(pool);
            pools.front().map(|pool| Arc::clone(&pool.client))
        };
        if let Some(client) = find(&mut lock(&self.special)) {
            return Ok(client);
        }

        // Parsing a tenant's bundle must not hold up other tenants' requests.
        let roots = match ca_bundle {
            Some(pem) => tls::roots(slice::from_ref(pem)).context("bad CA bundle")?.into(),
            None => Arc::clone(&self.roots),
        };
        let client = Client::new(tls::config(roots, certificate)?, self.connect_timeout);
        let mut pools = lock(&self.special);
        Ok(find(&mut pools).unwrap_or_else(|| {
            let (ca_bundle, certificate) = (ca_bundle.cloned(), certificate.cloned());
            pools.push_front(Pool { ca_bundle, certificate, client: Arc::clone(&client) });
            pools.truncate(self.max);
            client
        }))
    }
}
