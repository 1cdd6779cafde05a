//! Skupper's objects, as they are on the wire.

mod build;
mod field;
mod resource;
mod spec;
mod status;

pub use field::SpecError;
pub use resource::Resource;
pub use spec::{
    EndpointSpec, MultiTenantSiteSpec, NetworkAttachSpec, RoutingKeys, SiteRef, SiteSpec, VanSpec,
};
pub(crate) use status::CONFIGURED;
pub use status::{SkupperStatus, StatusType};

use std::fmt;

use kcp_core::{ClusterName, ObjectMeta};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Kind, ResourceKey};
use resource::Document;

/// A `Listener`, `Connector`, `MultiKeyListener` or `AttachedConnectorBinding`.
pub type Endpoint = Resource<EndpointSpec>;
/// A router that is dedicated to its namespace.
pub type Site = Resource<SiteSpec>;
/// A `VAN` object. The one named `default` is its namespace's default VAN; others are ignored.
pub type Van = Resource<VanSpec>;
/// A cluster-scoped name for a [`MultiTenantSite`].
pub type NetworkAttach = Resource<NetworkAttachSpec>;
/// A router that namespaces share.
pub type MultiTenantSite = Resource<MultiTenantSiteSpec>;

/// An object of any [`Kind`]. It reads and writes as a [`Resource`] does.
///
/// ```
/// use kcp_van::{Kind, Object};
///
/// let json = serde_json::json!({
///     "apiVersion": "skupper.io/v2alpha1",
///     "kind": "Listener",
///     "metadata": {"name": "backend"},
///     "spec": {"routingKey": "backend", "host": "backend", "port": 8080},
/// });
/// let object: Object = serde_json::from_value(json.clone())?;
/// assert_eq!(object.kind(), Kind::Listener);
/// assert_eq!(serde_json::to_value(&object)?, json);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Object {
    /// One of the four kinds of endpoint.
    Endpoint(Endpoint),
    /// A `Site`.
    Site(Site),
    /// A `VAN`.
    Van(Van),
    /// A `NetworkAttach`.
    NetworkAttach(NetworkAttach),
    /// A `MultiTenantSite`.
    MultiTenantSite(MultiTenantSite),
}

impl Object {
    /// Stands for an object that exists and cannot be decoded. Were it left out, the endpoints that
    /// depend on it would go elsewhere; with this they get an error.
    pub fn unreadable(kind: Kind, metadata: ObjectMeta) -> Self {
        Self::read(Document::unreadable(kind, metadata))
    }

    /// Whether it was made by [`unreadable`](Self::unreadable), and so must not be written back.
    pub fn is_unreadable(&self) -> bool {
        self.document().is_unreadable
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.document().kind
    }

    /// The metadata.
    pub fn metadata(&self) -> &ObjectMeta {
        &self.document().metadata
    }

    /// Its key in `cluster`. Its annotations are not read.
    pub fn key(&self, cluster: &ClusterName) -> ResourceKey {
        self.document().key(cluster)
    }

    fn read(document: Document) -> Self {
        match document.kind {
            Kind::Listener
            | Kind::Connector
            | Kind::MultiKeyListener
            | Kind::AttachedConnectorBinding => Self::Endpoint(Resource::read(document)),
            Kind::Site => Self::Site(Resource::read(document)),
            Kind::Van => Self::Van(Resource::read(document)),
            Kind::NetworkAttach => Self::NetworkAttach(Resource::read(document)),
            Kind::MultiTenantSite => Self::MultiTenantSite(Resource::read(document)),
        }
    }

    fn document(&self) -> &Document {
        match self {
            Self::Endpoint(object) => &object.document,
            Self::Site(object) => &object.document,
            Self::Van(object) => &object.document,
            Self::NetworkAttach(object) => &object.document,
            Self::MultiTenantSite(object) => &object.document,
        }
    }
}

macro_rules! into_object {
    ($($variant:ident),*) => {$(
        impl From<$variant> for Object {
            fn from(object: $variant) -> Self {
                Self::$variant(object)
            }
        }
    )*};
}
into_object!(Endpoint, Site, Van, NetworkAttach, MultiTenantSite);

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document().fmt(f)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer).map(Self::read)
    }
}
