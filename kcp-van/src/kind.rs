use std::fmt;
use std::ops::{Index, IndexMut};

/// A kind of `skupper.io/v2alpha1` that bears on selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An endpoint that takes connections for one routing key.
    Listener,
    /// An endpoint that serves one routing key.
    Connector,
    /// An endpoint that takes connections for several routing keys.
    MultiKeyListener,
    /// An endpoint that serves one routing key from another namespace's pods.
    AttachedConnectorBinding,
    /// A router that is dedicated to its namespace.
    Site,
    /// `VAN`: a namespace's default VAN.
    Van,
    /// A cluster-scoped name for a MultiTenantSite.
    NetworkAttach,
    /// A router that namespaces share.
    MultiTenantSite,
}

impl Kind {
    /// The API group of every kind.
    pub const GROUP: &str = "skupper.io";
    /// The API version of every kind, without its group.
    pub const VERSION: &str = "v2alpha1";
    /// The `apiVersion` of every object.
    pub const API_VERSION: &str = "skupper.io/v2alpha1";

    /// Every kind, which is what a controller watches.
    pub const ALL: &[Self] = &[
        Self::Listener,
        Self::Connector,
        Self::MultiKeyListener,
        Self::AttachedConnectorBinding,
        Self::Site,
        Self::Van,
        Self::NetworkAttach,
        Self::MultiTenantSite,
    ];

    /// The kind that an object's `apiVersion` and `kind` name, if it is one of these.
    pub fn find(api_version: &str, kind: &str) -> Option<Self> {
        let found = Self::ALL.iter().copied().find(|known| known.as_str() == kind);
        found.filter(|_| api_version == Self::API_VERSION)
    }

    /// An object's `kind`.
    pub fn as_str(self) -> &'static str {
        self.names().0
    }

    /// The resource's name in a URL.
    pub fn plural(self) -> &'static str {
        self.names().1
    }

    /// Whether objects of this kind live in a namespace.
    pub fn is_namespaced(self) -> bool {
        self != Self::NetworkAttach
    }

    /// Whether objects of this kind are [`Endpoint`](crate::Endpoint)s.
    pub fn is_endpoint(self) -> bool {
        use Kind::*;
        matches!(self, Listener | Connector | MultiKeyListener | AttachedConnectorBinding)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Listener => ("Listener", "listeners"),
            Self::Connector => ("Connector", "connectors"),
            Self::MultiKeyListener => ("MultiKeyListener", "multikeylisteners"),
            Self::AttachedConnectorBinding => {
                ("AttachedConnectorBinding", "attachedconnectorbindings")
            }
            Self::Site => ("Site", "sites"),
            Self::Van => ("VAN", "vans"),
            Self::NetworkAttach => ("NetworkAttach", "networkattaches"),
            Self::MultiTenantSite => ("MultiTenantSite", "multitenantsites"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One `T` for each kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct PerKind<T>([T; Kind::ALL.len()]);

impl<T> Index<Kind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<Kind> for PerKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        &mut self.0[kind as usize]
    }
}
