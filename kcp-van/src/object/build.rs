//! Constructors. Each writes the spec as JSON and reads it back, so there is one set of rules.

use kcp_core::ObjectMeta;
use serde_json::json;

use super::{Endpoint, MultiTenantSite, NetworkAttach, Site, Van, VanSpec};
use crate::Kind;

impl Endpoint {
    /// A `Listener`.
    pub fn listener(metadata: ObjectMeta, routing_key: &str) -> Self {
        Self::with_spec(Kind::Listener, metadata, json!({"routingKey": routing_key}))
    }

    /// A `Connector`.
    pub fn connector(metadata: ObjectMeta, routing_key: &str) -> Self {
        Self::with_spec(Kind::Connector, metadata, json!({"routingKey": routing_key}))
    }

    /// Sets `spec.van`.
    #[must_use]
    pub fn with_van(self, van: VanSpec) -> Self {
        self.with_spec_field("van", json!(van))
    }
}

impl Site {
    /// A Site with no settings.
    pub fn new(metadata: ObjectMeta) -> Self {
        Self::with_spec(Kind::Site, metadata, json!({}))
    }
}

impl Van {
    /// A VAN object. It counts only if it is named `default`.
    pub fn new(metadata: ObjectMeta, spec: VanSpec) -> Self {
        Self::with_spec(Kind::Van, metadata, json!(spec))
    }
}

impl NetworkAttach {
    /// A NetworkAttach that leads to the given MultiTenantSite.
    pub fn new(metadata: ObjectMeta, site_namespace: &str, site_name: &str) -> Self {
        let spec = json!({"siteRef": {"namespace": site_namespace, "name": site_name}});
        Self::with_spec(Kind::NetworkAttach, metadata, spec)
    }
}

impl MultiTenantSite {
    /// A MultiTenantSite with no settings.
    pub fn new(metadata: ObjectMeta) -> Self {
        Self::with_spec(Kind::MultiTenantSite, metadata, json!({}))
    }
}
