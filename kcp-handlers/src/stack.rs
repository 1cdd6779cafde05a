use std::fmt;

use http::{Request, Response};
use kcp_core::WorkspacePath;
use kcp_core::auth::Authorizer;
use kcp_core::resolve::{Lookup, Resolver};
use kcp_core::workspace::TenancyApi;
use tower::layer::util::{Identity, Stack};
use tower::util::{BoxCloneSyncServiceLayer, MapResponse};
use tower::{Layer, Service, layer::layer_fn};

use crate::access::Stages;
use crate::home::{HomeLayer, HomeStore};
use crate::stage::And;
use crate::{
    AuthenticationLayer, Authenticator, AuthorizationLayer, CheckService, DispatchLayer, Filter,
    FrontLayer, GuardLayer, LimitLayer, ProjectionLayer, ResolveLayer, RevocationLayer,
    Revocations, Then,
};
use crate::{opaque::Opaque, proxy::ProxyLayer};

/// Every stage in its right order; the [crate's page](crate) has an example.
///
/// The service that it wraps must be `Clone`, and finds a [`Permit`](crate::Permit) in each request.
/// The response has a [`ResponseBody`](crate::ResponseBody), and its extensions hold the
/// [`AuditAnnotations`](crate::AuditAnnotations) and, if the request got as far as dispatch, the
/// [`Route`](kcp_core::resolve::Route).
///
/// How the resulting service is put together is not part of the API. To name it, use
/// [`boxed`](Self::boxed).
pub struct StackLayer<N, L, Z, H = Identity, D = DispatchLayer, G = Identity> {
    stages: Stages<N, L, Z>,
    options: Options,
    homes: H,
    dispatch: D,
    slot: G,
}

/// The options that change no type.
#[derive(Clone, Debug, Default)]
struct Options {
    front: FrontLayer,
    api: TenancyApi,
    projection: bool,
    limits: LimitLayer,
    revocations: Revocations,
}

impl<N: Authenticator, L: Lookup, Z: Authorizer> StackLayer<N, L, Z> {
    /// The stack over the host's three decisions: who is calling, where paths lead, and what is allowed.
    pub fn new(authenticator: N, resolver: Resolver<L>, authorizer: Z) -> Self {
        let stages = Stages {
            authentication: AuthenticationLayer::new(authenticator),
            resolve: ResolveLayer::new(resolver).before_authorization(),
            authorization: AuthorizationLayer::new(authorizer),
        };
        let (homes, dispatch, slot) = (Identity::new(), DispatchLayer::new(), Identity::new());
        Self { stages, options: Options::default(), homes, dispatch, slot }
    }
}

impl<N: Authenticator, L: Lookup, Z: Authorizer, H, D, G> StackLayer<N, L, Z, H, D, G> {
    /// Sets the workspace of requests that name none. Without one they get 400.
    #[must_use]
    pub fn default_cluster(mut self, path: WorkspacePath) -> Self {
        self.options.front.scope.default = Some(path);
        self
    }

    /// Replaces the front stage. The default cluster stays, unless `front` has one.
    #[must_use]
    pub fn front(mut self, mut front: FrontLayer) -> Self {
        front.scope.default = front.scope.default.or(self.options.front.scope.default);
        self.options.front = front;
        self
    }

    /// Sets the API of Workspaces, for authorization, projection and homes.
    #[must_use]
    pub fn tenancy_api(mut self, api: TenancyApi) -> Self
    where
        H: HomeStage,
    {
        self.options.api = api;
        self.stages.authorization = self.stages.authorization.tenancy_api(api);
        self.homes = self.homes.with_api(api);
        self
    }

    /// See [`AuthorizationLayer::allow_foreign_users`].
    #[must_use]
    pub fn allow_foreign_users(mut self) -> Self {
        self.stages.authorization = self.stages.authorization.allow_foreign_users();
        self
    }

    /// Honours `kubectl --as`, by asking the authorizer for the verb `impersonate` on each part of
    /// the user, as kube-apiserver does.
    ///
    /// If all are allowed in [`Scope::Wildcard`](kcp_core::auth::Scope::Wildcard), the caller gets
    /// the whole user. A part may instead be allowed in the request's own cluster. The user is then
    /// confined to that cluster, reaches no mount, and has no
    /// [privileged group](kcp_core::auth::is_privileged_group) that the caller lacks.
    #[must_use]
    pub fn allow_impersonation(mut self) -> Self
    where
        L: 'static,
        Z: 'static,
    {
        let Stages { authentication, resolve, authorization } = &mut self.stages;
        *authentication = authentication.clone().allow_impersonation(resolve, authorization);
        self
    }

    /// Adds the [`ProjectionLayer`].
    #[must_use]
    pub fn projection(mut self) -> Self {
        self.options.projection = true;
        self
    }

    /// Replaces the default limits. Keep a clone of `limits` to read its usage.
    #[must_use]
    pub fn limits(mut self, limits: LimitLayer) -> Self {
        self.options.limits = limits;
        self
    }

    /// The count of its [`RevocationLayer`], for metrics.
    pub fn revocations(&self) -> Revocations {
        self.options.revocations.clone()
    }

    /// Adds the [`home`](crate::home) layer, between authentication and resolution.
    pub fn homes<T: HomeStore, Y: Authorizer>(
        self,
        homes: HomeLayer<T, Y>,
    ) -> StackLayer<N, L, Z, HomeLayer<T, Y>, D, G> {
        let Self { stages, options, dispatch, slot, .. } = self;
        let api =
            Some(homes.api()).filter(|api| *api != TenancyApi::default()).unwrap_or(options.api);
        StackLayer { stages, options, homes, dispatch, slot }.tenancy_api(api)
    }

    /// Puts the [`proxy`](crate::proxy) layer in the place of [`DispatchLayer`], for shards and
    /// proxied mounts.
    pub fn proxy<T>(self, proxy: ProxyLayer<T>) -> StackLayer<N, L, Z, H, ProxyLayer<T>, G> {
        let Self { stages, options, homes, slot, .. } = self;
        StackLayer { stages, options, homes, dispatch: proxy, slot }
    }

    /// Adds a layer of your own just before dispatch, inside any that you added earlier.
    ///
    /// It sees every permitted request with its [`Permit`](crate::Permit), proxied and redirected
    /// ones too, and may answer in their place. Its response must keep the
    /// [`ResponseBody`](crate::ResponseBody), as a [`FilterLayer`](crate::FilterLayer)'s does.
    pub fn after_guards<T>(self, layer: T) -> StackLayer<N, L, Z, H, D, Stack<T, G>> {
        let Self { stages, options, homes, dispatch, slot } = self;
        StackLayer { stages, options, homes, dispatch, slot: Stack::new(layer, slot) }
    }

    /// The stack as a layer whose type, like its service's, a struct can hold and no option changes.
    ///
    /// `body` converts the response's body. Give `axum::body::Body::new` for a service that
    /// `axum::serve` takes, or `std::convert::identity` for hyper.
    pub fn boxed<S, T, ReqBody, ResBody, NewBody>(
        self,
        body: fn(ResBody) -> NewBody,
    ) -> BoxCloneSyncServiceLayer<S, Request<ReqBody>, Response<NewBody>, T::Error>
    where
        Self: Layer<S, Service = T> + Send + Sync + 'static,
        T: Service<Request<ReqBody>, Response = Response<ResBody>, Future: Send + 'static>,
        T: Clone + Send + Sync + 'static,
        ResBody: 'static,
        NewBody: 'static,
    {
        BoxCloneSyncServiceLayer::new(layer_fn(move |inner| {
            MapResponse::new(self.layer(inner), move |response: T::Response| response.map(body))
        }))
    }
}

/// The home layer, or its absence. Users cannot name it.
pub trait HomeStage: Clone {
    /// The same stage, in `api`.
    fn with_api(self, api: TenancyApi) -> Self;
}

impl HomeStage for Identity {
    fn with_api(self, _: TenancyApi) -> Self {
        self
    }
}

impl<T: HomeStore, Z: Authorizer> HomeStage for HomeLayer<T, Z> {
    fn with_api(self, api: TenancyApi) -> Self {
        self.tenancy_api(api)
    }
}

type Identify<N, H> = And<And<FrontLayer, AuthenticationLayer<N>>, H>;
type Authorize<L, Z> = And<ResolveLayer<L>, AuthorizationLayer<Z>>;
type Admit = And<And<Then<GuardLayer, Option<ProjectionLayer>>, LimitLayer>, RevocationLayer>;

impl<N, L, Z, H, D, G, S> Layer<S> for StackLayer<N, L, Z, H, D, G>
where
    N: Authenticator + 'static,
    L: Lookup + 'static,
    Z: Authorizer + 'static,
    H: HomeStage,
    D: Layer<S>,
    G: Layer<D::Service>,
{
    type Service =
        Opaque<CheckService<And<And<Identify<N, H>, Authorize<L, Z>>, Admit>, G::Service>>;

    fn layer(&self, inner: S) -> Self::Service {
        let Stages { authentication, resolve, authorization } = &self.stages;
        let Options { front, api, projection, limits, revocations } = &self.options;
        let guard =
            GuardLayer::new().then(projection.then(|| ProjectionLayer::new().tenancy_api(*api)));
        let mut revocation = RevocationLayer::new(authentication, resolve, authorization);
        revocation.ended = revocations.clone();
        let identify = And(And(front.clone(), authentication.clone()), self.homes.clone());
        let authorize = And(resolve.clone(), authorization.clone());
        let admit = And(And(guard, limits.clone()), revocation);
        let inner = (&self.slot, &self.dispatch).layer(inner);
        Opaque::new(CheckService::new(And(And(identify, authorize), admit), inner))
    }
}

impl<N, L, Z, H: Clone, D: Clone, G: Clone> Clone for StackLayer<N, L, Z, H, D, G> {
    fn clone(&self) -> Self {
        Self {
            stages: self.stages.clone(),
            options: self.options.clone(),
            homes: self.homes.clone(),
            dispatch: self.dispatch.clone(),
            slot: self.slot.clone(),
        }
    }
}

impl<N, L, Z, H, D, G> fmt::Debug for StackLayer<N, L, Z, H, D, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StackLayer").field("options", &self.options).finish_non_exhaustive()
    }
}
