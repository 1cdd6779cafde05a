use std::fmt;

use kcp_core::Quoted;
use smol_str::SmolStr;

use super::sites::Why;
use crate::{SiteRef, VanName};

/// One step of a [`Selection`](crate::Selection). It prints as a sentence, whose wording may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step(pub(super) Finding);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Malformed,
    Asked(Option<VanName>),
    Site(Option<(SmolStr, Why)>),
    VanObject(Found<VanName>),
    Attach { name: SmolStr, defaulted: bool, found: Found<SiteRef> },
    MultiTenantSite(SiteRef, bool),
    Policy(bool),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Found<T> {
    Missing,
    Malformed,
    Naming(T),
}

impl<T> Found<T> {
    pub fn of<S, E>(spec: Option<&Result<S, E>>, named: impl FnOnce(&S) -> T) -> Self {
        match spec {
            None => Self::Missing,
            Some(Err(_)) => Self::Malformed,
            Some(Ok(spec)) => Self::Naming(named(spec)),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Finding::Malformed => write!(f, "the endpoint's spec is malformed"),
            Finding::Asked(Some(van)) => write!(f, "spec.van names VAN \"{van}\""),
            Finding::Asked(None) => write!(f, "there is no spec.van"),
            Finding::Site(None) => write!(f, "the namespace has no Site"),
            Finding::Site(Some((name, why))) => write!(f, "Site {} is {why}", Quoted(name)),
            Finding::VanObject(found) => {
                write!(f, "the VAN object \"default\" ")?;
                found.describe("VAN", f)
            }
            Finding::Attach { name, defaulted, found } => {
                let cause = if *defaulted { "no NetworkAttach is named, and " } else { "" };
                write!(f, "{cause}NetworkAttach {} ", Quoted(name))?;
                found.describe("MultiTenantSite", f)
            }
            Finding::MultiTenantSite(site, exists) => {
                let verb = if *exists { "exists" } else { "does not exist" };
                write!(f, "MultiTenantSite {} {verb}", Quoted(&site.to_string()))
            }
            Finding::Policy(true) => write!(f, "the policy lets the namespace join"),
            Finding::Policy(false) => write!(f, "the policy does not let the namespace join"),
        }
    }
}

impl<T: fmt::Display> Found<T> {
    fn describe(&self, what: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "does not exist"),
            Self::Malformed => write!(f, "is malformed"),
            Self::Naming(name) => write!(f, "names {what} {}", Quoted(&name.to_string())),
        }
    }
}
