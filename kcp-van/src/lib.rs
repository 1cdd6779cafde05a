#![doc = include_str!("../README.md")]

#[cfg(feature = "schemars")]
pub mod manifests;
#[cfg(feature = "proptest")]
pub mod testing;

mod address;
mod key;
mod kind;
mod object;
mod report;
mod select;
mod state;

pub use kcp_core;

pub use address::{Address, AddressError, VanAddress, VanName};
pub use key::ResourceKey;
pub use kind::Kind;
pub use object::{
    Endpoint, EndpointSpec, MultiTenantSite, MultiTenantSiteSpec, NetworkAttach, NetworkAttachSpec,
    Object, Resource, RoutingKeys, Site, SiteRef, SiteSpec, SkupperStatus, SpecError, StatusType,
    Van, VanSpec,
};
pub use report::Report;
pub use select::{
    Attachment, Binding, Join, Outcome, Reason, SelectError, Selection, Step, Target, Topology,
};
pub use state::{Change, VanState};

/// The name of the VAN object and of the NetworkAttach that apply when none is named, and the
/// namespace of an object that gives none.
const DEFAULT: &str = "default";
