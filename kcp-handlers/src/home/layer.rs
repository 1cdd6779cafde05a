use std::{fmt, sync::Arc};

use http::request::Parts;
use kcp_core::auth::Authorizer;
use kcp_core::home::HomeScheme;
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::TenancyApi;
use kcp_core::{RequestedCluster, Verb, WorkspacePath};
use tower::Layer;

use super::settings::{NAME, Settings, may_have_home};
use super::visit::Visit;
use super::{HomeStore, tilde};
use crate::filter::Answer;
use crate::{CheckService, stage::Check};
use crate::{Refusal, RequestContext};

/// Answers for the Workspace `~` in root, and creates a user's home when they first use it.
///
/// It goes between authentication and resolution; see [`StackLayer::homes`](crate::StackLayer::homes).
/// It grants no access: a request that it passes is still resolved and authorized. A request for
/// anything but `~` or the caller's own home passes untouched, and never reaches the store.
///
/// | The caller's own home, or a path below it | Answer |
/// |---|---|
/// | is ready | It passes. |
/// | is missing or unfinished, and the caller may `create` `workspaces/~` in root | What is missing is created. It passes if all is then ready, and gets 429 with `Retry-After` if not. |
/// | cannot be scheduled | 503 with the reason, and no `Retry-After` |
/// | has another owner, or is missing and may not be created | The authorization layer's 403 |
pub struct HomeLayer<T, Z> {
    hosts: Arc<(T, Z)>,
    settings: Arc<Settings>,
}

/// What a request is to this layer.
enum Concern {
    None,
    Tilde,
    OwnHome(WorkspacePath),
}

impl<T: HomeStore, Z: Authorizer> HomeLayer<T, Z> {
    /// Keeps homes in `store`, under the default scheme. `external_url` is the address at which
    /// clients reach this server; a home's URL is that and `/clusters/<path>`.
    pub fn new(store: T, authorizer: Z, external_url: TargetUrl) -> Self {
        let (scheme, api) = Default::default();
        let settings = Settings { scheme, external_url, api, retry_after: 1 };
        Self { hosts: Arc::new((store, authorizer)), settings: Arc::new(settings) }
    }

    /// Sets where homes are.
    #[must_use]
    pub fn scheme(mut self, scheme: HomeScheme) -> Self {
        Arc::make_mut(&mut self.settings).scheme = scheme;
        self
    }

    /// Sets the API in which `~` is served and authorized, and in which Workspaces are created.
    /// In a [`StackLayer`](crate::StackLayer), say it to either one.
    #[must_use]
    pub fn tenancy_api(mut self, api: TenancyApi) -> Self {
        Arc::make_mut(&mut self.settings).api = api;
        self
    }

    /// Sets how many seconds a client waits for a home that is not ready: 1 by default. kubectl
    /// retries ten times.
    #[must_use]
    pub fn retry_after(mut self, seconds: u32) -> Self {
        Arc::make_mut(&mut self.settings).retry_after = seconds;
        self
    }

    pub(crate) fn api(&self) -> TenancyApi {
        self.settings.api
    }

    #[inline]
    fn concern(&self, context: &RequestContext) -> Result<Concern, Refusal> {
        context.need_scope(NAME)?;
        let (info, user) = (context.need_request_info(NAME)?, context.need_user(NAME)?);
        if context.resolution.is_some() {
            return Err(Refusal::misordered(NAME, "ResolveLayer"));
        }
        let Settings { scheme, api, .. } = &*self.settings;
        let Some(RequestedCluster::Path(path)) = context.requested_cluster() else {
            return Ok(Concern::None);
        };
        if path == "root"
            && api.matches(info)
            && (info.verb(), info.name(), info.subresource())
                == (&Verb::Get, Some(tilde::NAME), None)
            && context.identity().is_none()
        {
            return Ok(Concern::Tilde);
        }
        let own = scheme.home_containing(path).filter(|home| {
            may_have_home(user) && scheme.home_of(user.name()).is_ok_and(|own| own == *home)
        });
        Ok(own.map_or(Concern::None, Concern::OwnHome))
    }

    fn visit<'a>(&'a self, context: &'a RequestContext) -> Result<Visit<'a, T, Z>, Refusal> {
        let ((store, authorizer), user) = (&*self.hosts, context.need_user(NAME)?);
        Ok(Visit { store, authorizer, settings: &self.settings, context, user })
    }
}

impl<T: HomeStore + 'static, Z: Authorizer + 'static> Check for HomeLayer<T, Z> {
    type Held = ();

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>> {
        let context = &*RequestContext::entry(&mut request.extensions);
        match self.concern(context) {
            Err(refusal) => Some(Err(refusal.into())),
            Ok(Concern::None) => Some(Ok(())),
            Ok(Concern::Tilde) => None,
            Ok(Concern::OwnHome(home)) => {
                let stored = self.hosts.0.get_now(&home)?.ok()??;
                (stored.is_complete() && stored.is_owned_by(context.user()?.name()))
                    .then_some(Ok(()))
            }
        }
    }

    async fn check(&self, request: &mut Parts) -> Result<(), Answer> {
        let context = &*RequestContext::entry(&mut request.extensions);
        match self.concern(context)? {
            Concern::None => Ok(()),
            Concern::Tilde => {
                let home = self.visit(context)?.describe().await?;
                Err(tilde::respond(&home, &request.headers, &request.uri)?.into())
            }
            Concern::OwnHome(home) => Ok(self.visit(context)?.enter(&home).await?),
        }
    }
}

impl<T, Z, S> Layer<S> for HomeLayer<T, Z> {
    type Service = CheckService<Self, S>;

    fn layer(&self, inner: S) -> Self::Service {
        CheckService::new(self.clone(), inner)
    }
}

impl<T, Z> Clone for HomeLayer<T, Z> {
    fn clone(&self) -> Self {
        Self { hosts: Arc::clone(&self.hosts), settings: Arc::clone(&self.settings) }
    }
}

impl<T, Z> fmt::Debug for HomeLayer<T, Z> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HomeLayer").field("settings", &self.settings).finish_non_exhaustive()
    }
}
