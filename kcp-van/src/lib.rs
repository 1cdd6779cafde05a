#![doc = include_str!("../README.md")]

#[cfg(feature = "schemars")]
pub mod manifests;
#[cfg(feature = "proptest")]
pub mod testing;

mod address;
mod key;
mod kind;
mod object;
mod select;
mod state;
mod status;

pub use kcp_core;

pub use address::{Address, AddressError, VanAddress, VanName};
pub use key::ResourceKey;
pub use kind::Kind;
pub use object::{
    Endpoint, EndpointSpec, MultiTenantSite, MultiTenantSiteSpec, NetworkAttach, NetworkAttachSpec,
    Object, Resource, RoutingKeys, Site, SiteRef, SiteSpec, SpecError, Van, VanSpec,
};
pub use select::{
    Attachment, Binding, Join, Outcome, Reason, SelectError, Selection, Step, Target, Topology,
};
pub use state::{Change, VanState};
pub use status::{Report, SkupperStatus, StatusType};

/// The name of the VAN object and of the NetworkAttach that apply when none is named, and the
/// namespace of an object that gives none.
const DEFAULT: &str = "default";
