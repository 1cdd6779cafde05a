use std::{fmt, sync::Arc};

use kcp_core::Quoted;
use smol_str::SmolStr;

use crate::{SiteRef, SpecError, VanName};

/// Why an endpoint has no place, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// `NoAvailableVAN`: no `spec.van`, no Site, and no VAN object named `default`.
    NoAvailableVan,
    /// No NetworkAttach is named, and none is called `default`.
    NoAvailableNetworkAttach,
    /// The named NetworkAttach does not exist.
    NetworkAttachNotFound,
    /// The NetworkAttach does not lead to a MultiTenantSite.
    MultiTenantSiteNotFound,
    /// `InvalidVAN`: `spec.van`, or the spec of the VAN object, is malformed.
    InvalidVan,
    /// The endpoint's routing keys are missing or malformed.
    InvalidEndpoint,
    /// `VANNotAllowed`: the host's policy does not let the namespace join the VAN.
    VanNotAllowed,
    /// A Site of the namespace cannot be read.
    InvalidSite,
}

impl Reason {
    /// The word that statuses use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoAvailableVan => "NoAvailableVAN",
            Self::NoAvailableNetworkAttach => "NoAvailableNetworkAttach",
            Self::NetworkAttachNotFound => "NetworkAttachNotFound",
            Self::MultiTenantSiteNotFound => "MultiTenantSiteNotFound",
            Self::InvalidVan => "InvalidVAN",
            Self::InvalidEndpoint => "InvalidEndpoint",
            Self::VanNotAllowed => "VANNotAllowed",
            Self::InvalidSite => "InvalidSite",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An endpoint has no place. The message says what to create or mend.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SelectError(Arc<Fault>);

impl SelectError {
    /// The cause, in one word.
    pub fn reason(&self) -> Reason {
        match &*self.0 {
            Fault::Endpoint(error) if error.field().starts_with("spec.van") => Reason::InvalidVan,
            Fault::Endpoint(_) => Reason::InvalidEndpoint,
            Fault::Site(_) => Reason::InvalidSite,
            Fault::NoVan { .. } => Reason::NoAvailableVan,
            Fault::VanObject(_) => Reason::InvalidVan,
            Fault::NoDefaultAttach(_) => Reason::NoAvailableNetworkAttach,
            Fault::NoNamedAttach(..) => Reason::NetworkAttachNotFound,
            Fault::Attach(..) | Fault::NoSite(..) => Reason::MultiTenantSiteNotFound,
            Fault::Denied { .. } => Reason::VanNotAllowed,
        }
    }

    pub(crate) fn malformed(error: &SpecError) -> Self {
        Fault::Endpoint(error.clone()).into()
    }
}

impl From<Fault> for SelectError {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(fault))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("mend {0}")]
    Endpoint(SpecError),
    #[error("mend or delete the Site {}, which cannot be read", Quoted(.0))]
    Site(SmolStr),
    #[error(
        "set spec.van, or create a Site or a VAN named \"default\" in namespace {}",
        Quoted(.namespace)
    )]
    NoVan { namespace: SmolStr },
    #[error("mend this namespace's VAN \"default\" at {0}")]
    VanObject(SpecError),
    #[error("create a NetworkAttach named \"default\", or name another in {0}")]
    NoDefaultAttach(Origin),
    #[error("create the NetworkAttach {}, or name another in {}", Quoted(.0), .1)]
    NoNamedAttach(SmolStr, Origin),
    #[error("mend the NetworkAttach {} at {}", Quoted(.0), .1)]
    Attach(SmolStr, SpecError),
    #[error(
        "create the MultiTenantSite {}, or mend spec.siteRef of the NetworkAttach {}",
        Quoted(&.1.to_string()),
        Quoted(.0)
    )]
    NoSite(SmolStr, SiteRef),
    #[error(
        "ask an administrator to let namespace {} join VAN \"{van}\", or name another VAN",
        Quoted(.namespace)
    )]
    Denied { namespace: SmolStr, van: VanName },
}

/// Where the NetworkAttach is named, or would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Endpoint,
    VanObject,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Endpoint => "spec.van.networkAttach",
            Self::VanObject => "spec.networkAttach of this namespace's VAN \"default\"",
        })
    }
}
