//! Keeps apart the connections that were made with different TLS settings.
//!
//! A connection keeps the trust that it was made with, so two targets on one host may share it only
//! if their authorities, client certificate and server name all agree.

use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use kcp_handlers::proxy::{ClientCertificate, Target};

use super::clients::Clients;
use crate::error::{Context, Error, Result};
use crate::lock;
use crate::reload::Reloading;
use crate::tls::{self, trust::Trust};

/// The most bytes in the CA bundle of one mount.
const MAX_CA_BUNDLE: usize = 512 * 1024;

pub(super) struct Pools {
    /// The most recently used comes first, so a busy target is found at once.
    pools: Mutex<VecDeque<Pool>>,
    max: usize,
    own_trust: Reloading<Arc<Trust>>,
    connect_timeout: Duration,
}

struct Pool {
    authorities: Authorities,
    identity: Option<(Bytes, Bytes)>,
    server_name: Option<String>,
    clients: Arc<Clients>,
}

enum Authorities {
    Own(Arc<Trust>),
    Named(Bytes),
}

impl PartialEq for Authorities {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Own(one), Self::Own(other)) => Arc::ptr_eq(one, other),
            (Self::Named(one), Self::Named(other)) => one == other,
            _ => false,
        }
    }
}

impl Pools {
    pub(super) fn new(own_trust: Reloading<Arc<Trust>>, timeout: Duration, max: usize) -> Self {
        Self { pools: Mutex::default(), max, own_trust, connect_timeout: timeout }
    }

    pub(super) fn clients(&self, target: Option<&Target>) -> Result<Arc<Clients>> {
        let authorities = match target.and_then(Target::ca_bundle) {
            Some(pem) => Authorities::Named(pem.clone()),
            None => Authorities::Own(self.own_trust.get()),
        };
        let identity = target.and_then(Target::client_certificate).map(ClientCertificate::pem);
        let server_name = target.and_then(Target::server_name);
        let find = |pools: &mut VecDeque<Pool>| {
            let at = pools.iter().position(|pool| {
                pool.server_name.as_deref() == server_name
                    && pool.identity == identity
                    && pool.authorities == authorities
            })?;
            let pool = pools.remove(at)?;
            pools.push_front(pool);
            pools.front().map(|pool| Arc::clone(&pool.clients))
        };
        if let Some(clients) = find(&mut lock(&self.pools)) {
            return Ok(clients);
        }

        // Parsing a tenant's bundle must not hold up other tenants' requests.
        let trust = match &authorities {
            Authorities::Own(trust) => Arc::clone(trust),
            Authorities::Named(pem) => Arc::new(named(pem).context("bad CA bundle")?),
        };
        let pem = identity.as_ref().map(|(chain, key)| (&chain[..], &key[..]));
        let config = tls::client_config_with(trust, pem)?;
        let clients = Arc::new(Clients::new(config, server_name, self.connect_timeout)?);
        let mut pools = lock(&self.pools);
        if let Some(clients) = find(&mut pools) {
            return Ok(clients);
        }
        let server_name = server_name.map(str::to_owned);
        pools.push_front(Pool { authorities, identity, server_name, clients: clients.clone() });
        pools.truncate(self.max);
        Ok(clients)
    }
}

fn named(pem: &[u8]) -> Result<Trust> {
    if pem.len() > MAX_CA_BUNDLE {
        return Err(Error::new(format!("it is larger than {} KiB", MAX_CA_BUNDLE / 1024)));
    }
    Trust::from_pem(pem)
}
