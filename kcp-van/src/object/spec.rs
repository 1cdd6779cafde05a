//! The part of each kind's `spec` that selection reads. A value of these types is valid.

use std::collections::{BTreeMap, HashSet};
use std::{fmt, sync::Arc};

use kcp_core::{Quoted, json::Json};
use serde::Serialize;

use super::field::{Field, SpecError, describe};
use crate::{Kind, VanName};

/// The spec of some kinds. No other crate can name this trait, and its members are not part of the API.
pub trait Spec: Sized {
    /// What to call those kinds in an error.
    #[doc(hidden)]
    const WHAT: &str;

    #[doc(hidden)]
    fn is_of(kind: Kind) -> bool;

    #[doc(hidden)]
    fn read(kind: Kind, spec: &Field<'_>) -> Result<Self, SpecError>;
}

/// What an [`Endpoint`](crate::Endpoint) asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndpointSpec {
    pub(crate) routing_keys: Arc<RoutingKeys>,
    pub(crate) van: Option<VanSpec>,
}

impl EndpointSpec {
    /// `spec.routingKey`, or the keys of `spec.strategy`.
    pub fn routing_keys(&self) -> &RoutingKeys {
        &self.routing_keys
    }

    /// `spec.van`.
    pub fn van(&self) -> Option<&VanSpec> {
        self.van.as_ref()
    }
}

impl Spec for EndpointSpec {
    const WHAT: &str = "an endpoint";

    fn is_of(kind: Kind) -> bool {
        kind.is_endpoint()
    }

    fn read(kind: Kind, spec: &Field<'_>) -> Result<Self, SpecError> {
        let van = spec.get("van")?.optional(|van| VanSpec::read(kind, van))?;
        let routing_keys = match kind {
            Kind::MultiKeyListener => RoutingKeys::read_strategy(&spec.get("strategy")?)?,
            _ => RoutingKeys::Single { key: spec.get("routingKey")?.nonempty_string()?.to_owned() },
        };
        Ok(Self { routing_keys: Arc::new(routing_keys), van })
    }
}

/// An endpoint's routing keys. There is at least one, none is empty, and none comes twice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoutingKeys {
    /// `spec.routingKey`.
    #[non_exhaustive]
    Single {
        /// The key.
        key: String,
    },
    /// `spec.strategy.priority.routingKeys`, the most preferred first.
    #[non_exhaustive]
    Priority {
        /// The keys.
        keys: Vec<String>,
    },
    /// `spec.strategy.weighted.routingKeys`.
    #[non_exhaustive]
    Weighted {
        /// The weight of each key.
        weights: BTreeMap<String, u64>,
    },
}

impl RoutingKeys {
    /// The most keys that a strategy may have, as in Skupper's own schema.
    pub const MAX: usize = 256;

    /// Each key, with its weight if it has one. Weighted keys come sorted, as a server stores them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<u64>)> {
        let (listed, weighted) = match self {
            Self::Single { key } => (std::slice::from_ref(key), None),
            Self::Priority { keys } => (keys.as_slice(), None),
            Self::Weighted { weights } => (&[][..], Some(weights)),
        };
        let weighted = weighted.into_iter().flatten().map(|(key, weight)| (&**key, Some(*weight)));
        listed.iter().map(|key| (&**key, None)).chain(weighted)
    }

    fn read_strategy(strategy: &Field<'_>) -> Result<Self, SpecError> {
        let (priority, weighted) = (strategy.get("priority")?, strategy.get("weighted")?);
        match (priority.is_present(), weighted.is_present()) {
            (true, false) => Self::read_priority(&priority.get("routingKeys")?),
            (false, true) => Self::read_weighted(&weighted.get("routingKeys")?),
            _ => Err(strategy.error("must have exactly one of priority and weighted")),
        }
    }

    fn read_priority(field: &Field<'_>) -> Result<Self, SpecError> {
        let list = field.list()?;
        Self::check_count(field, list.items().count())?;
        let mut seen = HashSet::new();
        let keys = list.items().map(|value| match value.as_str() {
            None => Err(field.error(format_args!("must hold strings, not {}", describe(value)))),
            Some("") => Err(field.error("has an empty key")),
            Some(key) if seen.insert(key) => Ok(key.to_owned()),
            Some(key) => Err(field.error(format_args!("has {} twice", Quoted(key)))),
        });
        keys.collect::<Result<_, _>>().map(|keys| Self::Priority { keys })
    }

    fn read_weighted(field: &Field<'_>) -> Result<Self, SpecError> {
        let map = field.object()?;
        Self::check_count(field, map.fields().count())?;
        let weights = map.fields().map(|(key, value)| match whole_number(value) {
            _ if key.is_empty() => Err(field.error("has an empty key")),
            Some(weight) => Ok((key.to_owned(), weight)),
            None => Err(field.error(format_args!(
                "the weight of {} must be a whole number from 0 up, not {}",
                Quoted(key),
                describe(value)
            ))),
        });
        weights.collect::<Result<_, _>>().map(|weights| Self::Weighted { weights })
    }

    fn check_count(field: &Field<'_>, count: usize) -> Result<(), SpecError> {
        match count {
            0 => Err(field.error("is empty; give at least one key")),
            1..=Self::MAX => Ok(()),
            _ => Err(field.error(format_args!("has {count} keys; the limit is {}", Self::MAX))),
        }
    }
}

/// An API server takes `2.0` for an integer, too.
fn whole_number(value: &Json) -> Option<u64> {
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(number);
    value.as_u64().or_else(|| value.as_f64().filter(is_whole).map(|number| number as u64))
}

/// A VAN and the way to it: an endpoint's `spec.van`, and the `spec` of a VAN object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
// The schema lets mistakes through, so that they are reported in the status. A server would
// otherwise prune a misspelt `networkAttach`, and the endpoint would join the default network.
#[cfg_attr(
    feature = "schemars",
    schemars(extend("x-kubernetes-preserve-unknown-fields" = true, "required" = []))
)]
pub struct VanSpec {
    /// The name of the VAN: a DNS label.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    name: VanName,
    /// The NetworkAttach that leads to the VAN's network. If absent, the one named `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    network_attach: Option<String>,
}

impl VanSpec {
    /// That VAN, through the NetworkAttach named `default`.
    pub fn new(name: VanName) -> Self {
        Self { name, network_attach: None }
    }

    /// Names the NetworkAttach. An empty name is the same as none, as it is to Go clients.
    #[must_use]
    pub fn with_network_attach(mut self, name: impl Into<String>) -> Self {
        self.network_attach = Some(name.into()).filter(|name| !name.is_empty());
        self
    }

    /// The VAN.
    pub fn name(&self) -> &VanName {
        &self.name
    }

    /// The NetworkAttach, if one is named.
    pub fn network_attach(&self) -> Option<&str> {
        self.network_attach.as_deref()
    }
}

impl Spec for VanSpec {
    const WHAT: &str = "a VAN";

    fn is_of(kind: Kind) -> bool {
        kind == Kind::Van
    }

    fn read(_: Kind, van: &Field<'_>) -> Result<Self, SpecError> {
        let is_unknown = |(field, _): &(&str, _)| !matches!(*field, "name" | "networkAttach");
        if let Some((field, _)) = van.object()?.fields().find(is_unknown) {
            return Err(van.error(format_args!(
                "has the unknown field {}; only name and networkAttach are allowed",
                Quoted(field)
            )));
        }
        let name = van.get("name")?;
        let name = name.string()?.parse().map_err(|cause| name.error(cause))?;
        let network_attach = van.get("networkAttach")?.optional(Field::string)?;
        Ok(Self::new(name).with_network_attach(network_attach.unwrap_or_default()))
    }
}

/// Which MultiTenantSite a NetworkAttach leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename_all = "camelCase"))]
pub struct NetworkAttachSpec {
    /// The MultiTenantSite, in the same cluster.
    site_ref: SiteRef,
}

impl NetworkAttachSpec {
    /// `spec.siteRef`.
    pub fn site_ref(&self) -> &SiteRef {
        &self.site_ref
    }
}

impl Spec for NetworkAttachSpec {
    const WHAT: &str = "a NetworkAttach";

    fn is_of(kind: Kind) -> bool {
        kind == Kind::NetworkAttach
    }

    fn read(_: Kind, spec: &Field<'_>) -> Result<Self, SpecError> {
        let site = spec.get("siteRef")?;
        let name = site.get("name")?.nonempty_string()?.into();
        let namespace = site.get("namespace")?.nonempty_string()?.into();
        Ok(Self { site_ref: SiteRef { namespace, name } })
    }
}

/// Names a MultiTenantSite. It prints as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct SiteRef {
    /// Its namespace.
    #[cfg_attr(feature = "schemars", schemars(with = "String", length(min = 1)))]
    namespace: smol_str::SmolStr,
    /// Its name.
    #[cfg_attr(feature = "schemars", schemars(with = "String", length(min = 1)))]
    name: smol_str::SmolStr,
}

impl SiteRef {
    /// The namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for SiteRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

macro_rules! unread_spec {
    ($(#[$doc:meta])* $name:ident, $kind:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[cfg_attr(
            feature = "schemars",
            derive(schemars::JsonSchema),
            schemars(extend("x-kubernetes-preserve-unknown-fields" = true))
        )]
        #[non_exhaustive]
        pub struct $name {}

        impl Spec for $name {
            const WHAT: &str = concat!("a ", stringify!($kind));

            fn is_of(kind: Kind) -> bool {
                kind == Kind::$kind
            }

            fn read(_: Kind, _: &Field<'_>) -> Result<Self, SpecError> {
                Ok(Self {})
            }
        }
    };
}

unread_spec! {
    /// The settings of a Site. Selection reads none of them.
    SiteSpec, Site
}

unread_spec! {
    /// The settings of a MultiTenantSite. Selection reads none of them.
    MultiTenantSiteSpec, MultiTenantSite
}
