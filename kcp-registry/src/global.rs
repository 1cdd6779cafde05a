use std::{borrow::Cow, fmt, str::FromStr};

use kcp_core::{NameError, check_dns_label};

/// The namespace whose Clusters everyone may see: `kube-multicluster-public` by default.
///
/// It stands in for a cluster-scoped kind. To use another, parse its name and give it to each part of
/// the registry that you use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GlobalNamespace(Cow<'static, str>);

impl GlobalNamespace {
    /// The namespace's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for GlobalNamespace {
    fn default() -> Self {
        Self("kube-multicluster-public".into())
    }
}

impl FromStr for GlobalNamespace {
    type Err = NameError;

    fn from_str(name: &str) -> Result<Self, NameError> {
        check_dns_label(name).map(|()| Self(name.to_owned().into()))
    }
}

impl fmt::Display for GlobalNamespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
