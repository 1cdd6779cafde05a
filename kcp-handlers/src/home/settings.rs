use kcp_core::auth::User;
use kcp_core::home::HomeScheme;
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::TenancyApi;

/// The layer, as a misordered stack's error names it.
pub(super) const NAME: &str = "HomeLayer";

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) scheme: HomeScheme,
    pub(super) external_url: TargetUrl,
    pub(super) api: TenancyApi,
    pub(super) retry_after: u32,
}

/// Homes go by name, and a tenant may have chosen the name of a confined user.
pub(super) fn may_have_home(user: &User) -> bool {
    !user.is_anonymous() && !user.is_confined()
}
