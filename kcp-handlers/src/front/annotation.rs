use super::head::{Head, front_filter};
use crate::Refusal;

/// Notes the requested workspace in the [audit annotations](crate::AuditAnnotations).
#[derive(Clone, Debug)]
pub struct ClusterAnnotationLayer {
    key: &'static str,
}

impl ClusterAnnotationLayer {
    /// Annotates under `tenancy.kcp.io/workspace`.
    pub fn new() -> Self {
        Self { key: "tenancy.kcp.io/workspace" }
    }

    /// Uses another key, such as the older `tenancy.kcp.dev/workspace`.
    #[must_use]
    pub fn key(self, key: &'static str) -> Self {
        Self { key }
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        const NAME: &str = "ClusterAnnotationLayer";
        let context = &mut *head.context;
        context.need_scope(NAME)?;
        let audit =
            context.audit.as_ref().ok_or_else(|| Refusal::misordered("AuditLayer", NAME))?;
        if context.requested_key.is_none() && !context.is_authorized {
            context.requested_key = Some(self.key);
        } else if let Some(cluster) = context.requested_cluster() {
            audit.add(self.key, cluster.to_string());
        }
        Ok(())
    }
}

impl Default for ClusterAnnotationLayer {
    fn default() -> Self {
        Self::new()
    }
}

front_filter!(ClusterAnnotationLayer);
