use crate::RequestInfo;

/// The API group and version under which a host serves Workspaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TenancyApi {
    group: &'static str,
    version: &'static str,
}

impl TenancyApi {
    /// `tenancy.kcp.io/v1alpha1`, today's and the default.
    pub const KCP_IO: Self = Self::new("tenancy.kcp.io", "v1alpha1");

    /// `tenancy.kcp.dev/v1beta1`, which kcp served up to v0.10.
    pub const KCP_DEV: Self = Self::new("tenancy.kcp.dev", "v1beta1");

    /// The resource's name in any group.
    pub const RESOURCE: &str = "workspaces";

    /// A group and version of the host's own.
    pub const fn new(group: &'static str, version: &'static str) -> Self {
        Self { group, version }
    }

    /// The API group.
    pub fn group(&self) -> &'static str {
        self.group
    }

    /// The version.
    pub fn version(&self) -> &'static str {
        self.version
    }

    /// `group/version`, as an object's `apiVersion`.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
    }

    /// Whether a request is for Workspaces of this group and version.
    #[inline]
    pub fn matches(&self, request: &RequestInfo) -> bool {
        request.resource() == Self::RESOURCE
            && request.api_group() == self.group
            && request.api_version() == self.version
            && request.namespace().is_none()
    }
}

impl Default for TenancyApi {
    fn default() -> Self {
        Self::KCP_IO
    }
}
