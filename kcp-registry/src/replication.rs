use kcp_core::{NameError, ObjectMeta, Quoted, check_dns_label};

use crate::GlobalNamespace;

/// Tells a replicator which namespaces belong to one control plane and must not be copied to another.
///
/// ```
/// use kcp_core::ObjectMeta;
/// use kcp_registry::{ReplicationError, ReplicationPolicy};
///
/// let policy = ReplicationPolicy::new();
/// assert_eq!(policy.check(&ObjectMeta::named("team-a")), Ok(()));
/// assert_eq!(policy.check(&ObjectMeta::named("kube-system")), Err(ReplicationError::Prefix("kube-".into())));
/// ```
#[derive(Clone, Debug)]
pub struct ReplicationPolicy {
    global: GlobalNamespace,
    prefixes: Vec<String>,
    annotation: String,
}

/// Why a namespace may not be copied between control planes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicationError {
    /// It is the global namespace.
    #[error("it is the global namespace, which each control plane keeps for itself")]
    Global,
    /// Its name starts with this prefix.
    #[error("its name starts with {}, which marks a control plane's own namespaces", Quoted(.0))]
    Prefix(String),
    /// It has this annotation.
    #[error("its annotation {} marks it as a system namespace", Quoted(.0))]
    Annotation(String),
    /// It is not a namespace, so no rule can be trusted to match.
    #[error(transparent)]
    Name(NameError),
}

impl ReplicationPolicy {
    /// The annotation that marks a system namespace, unless another is configured.
    pub const IS_SYSTEM_ANNOTATION: &str = "clusterregistry.k8s.io/is-system";

    /// Holds back the global namespace, names that start with `kube-`, and namespaces that have
    /// [`IS_SYSTEM_ANNOTATION`](Self::IS_SYSTEM_ANNOTATION).
    pub fn new() -> Self {
        Self {
            global: GlobalNamespace::default(),
            prefixes: vec!["kube-".into()],
            annotation: Self::IS_SYSTEM_ANNOTATION.into(),
        }
    }

    /// Sets the global namespace.
    #[must_use]
    pub fn with_global_namespace(self, global: GlobalNamespace) -> Self {
        Self { global, ..self }
    }

    /// Replaces the prefixes. With none, there is no naming convention.
    #[must_use]
    pub fn with_prefixes(self, prefixes: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { prefixes: prefixes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the annotation's key.
    #[must_use]
    pub fn with_annotation(self, key: impl Into<String>) -> Self {
        Self { annotation: key.into(), ..self }
    }

    /// Whether the Namespace with this metadata may be copied, and if not, the first rule against it.
    ///
    /// The annotation counts with any value but `false`, so a misspelt `true` copies nothing. `false`
    /// does not lift the other rules.
    pub fn check(&self, namespace: &ObjectMeta) -> Result<(), ReplicationError> {
        let name = namespace.name.as_str();
        check_dns_label(name).map_err(ReplicationError::Name)?;
        if name == self.global.as_str() {
            return Err(ReplicationError::Global);
        }
        if let Some(prefix) = self.prefixes.iter().find(|prefix| name.starts_with(*prefix)) {
            return Err(ReplicationError::Prefix(prefix.clone()));
        }
        match namespace.annotations.get(&self.annotation) {
            Some(value) if !value.eq_ignore_ascii_case("false") => {
                Err(ReplicationError::Annotation(self.annotation.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl Default for ReplicationPolicy {
    fn default() -> Self {
        Self::new()
    }
}
