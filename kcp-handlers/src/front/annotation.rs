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
        context.audit().ok_or_else(|| Refusal::misordered("AuditLayer", NAME))?;
        if let Some(cluster) = context.requested_cluster() {
            context.annotate(self.key, cluster);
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
