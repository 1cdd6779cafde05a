use std::fmt;

use kcp_core::WorkspacePath;
use kcp_core::auth::Authorizer;
use kcp_core::resolve::{Lookup, Resolver};
use kcp_core::workspace::TenancyApi;
use tower::layer::{Layer, util::Identity};

use crate::{
    AuditLayer, AuditService, AuthenticationLayer, Authenticator, AuthorizationLayer, CheckService,
    DispatchLayer, Filter, FilterService, FrontLayer, GuardLayer, ProjectionLayer, ResolveLayer,
    Then,
};
use crate::{home::HomeLayer, opaque::Opaque, proxy::ProxyLayer};

/// Every stage in its right order; the [crate's page](crate) has an example.
///
/// The service that it wraps must be `Clone`. The response has a [`ResponseBody`](crate::ResponseBody),
/// and its extensions hold the [`AuditAnnotations`](crate::AuditAnnotations) and, if the request got
/// as far as dispatch, the [`Route`](kcp_core::resolve::Route).
///
/// To name the resulting service, write `<StackLayer<..> as Layer<S>>::Service`: how it is put
/// together is not part of the API.
pub struct StackLayer<N, L, Z, H = Identity, D = DispatchLayer> {
    stages: Stages<N, L, Z>,
    homes: H,
    dispatch: D,
}

/// The stages whose types no option changes.
struct Stages<N, L, Z> {
    front: FrontLayer,
    authentication: AuthenticationLayer<N>,
    resolve: ResolveLayer<L>,
    authorization: AuthorizationLayer<Z>,
    api: TenancyApi,
    projection: bool,
}

impl<N: Authenticator, L: Lookup, Z: Authorizer> StackLayer<N, L, Z> {
    /// The stack over the host's three decisions: who is calling, where paths lead, and what is allowed.
    pub fn new(authenticator: N, resolver: Resolver<L>, authorizer: Z) -> Self {
        let stages = Stages {
            front: FrontLayer::new(),
            authentication: AuthenticationLayer::new(authenticator),
            resolve: ResolveLayer::new(resolver),
            authorization: AuthorizationLayer::new(authorizer),
            api: TenancyApi::default(),
            projection: false,
        };
        Self { stages, homes: Identity::new(), dispatch: DispatchLayer::new() }
    }
}

impl<N, L, Z: Authorizer, H, D> StackLayer<N, L, Z, H, D> {
    /// Sets the workspace of requests that name none. Without one they get 400.
    #[must_use]
    pub fn default_cluster(mut self, path: WorkspacePath) -> Self {
        self.stages.front.scope = self.stages.front.scope.default_cluster(path);
        self
    }

    /// Replaces the front stage with all its options, the default cluster included.
    #[must_use]
    pub fn front(mut self, front: FrontLayer) -> Self {
        self.stages.front = front;
        self
    }

    /// Sets the API of Workspaces, for authorization and projection. The home layer has its own setting.
    #[must_use]
    pub fn tenancy_api(mut self, api: TenancyApi) -> Self {
        self.stages.api = api;
        self.stages.authorization = self.stages.authorization.tenancy_api(api);
        self
    }

    /// See [`AuthorizationLayer::allow_foreign_users`].
    #[must_use]
    pub fn allow_foreign_users(mut self) -> Self {
        self.stages.authorization = self.stages.authorization.allow_foreign_users();
        self
    }

    /// Adds the [`ProjectionLayer`].
    #[must_use]
    pub fn projection(mut self) -> Self {
        self.stages.projection = true;
        self
    }

    /// Adds the [`home`](crate::home) layer, between authentication and resolution.
    pub fn homes<T, Y>(self, homes: HomeLayer<T, Y>) -> StackLayer<N, L, Z, HomeLayer<T, Y>, D> {
        StackLayer { stages: self.stages, homes, dispatch: self.dispatch }
    }

    /// Puts the [`proxy`](crate::proxy) layer in the place of [`DispatchLayer`], for shards and
    /// proxied mounts.
    pub fn proxy<T>(self, proxy: ProxyLayer<T>) -> StackLayer<N, L, Z, H, ProxyLayer<T>> {
        StackLayer { stages: self.stages, homes: self.homes, dispatch: proxy }
    }
}

type Guarded<S> = FilterService<Then<GuardLayer, Option<ProjectionLayer>>, S>;
type Resolved<L, Z, S> =
    FilterService<ResolveLayer<L>, CheckService<AuthorizationLayer<Z>, Guarded<S>>>;

impl<N, L, Z, H, D, S> Layer<S> for StackLayer<N, L, Z, H, D>
where
    D: Layer<S>,
    H: Layer<Resolved<L, Z, D::Service>>,
{
    type Service = Opaque<
        AuditService<FilterService<FrontLayer, CheckService<AuthenticationLayer<N>, H::Service>>>,
    >;

    fn layer(&self, inner: S) -> Self::Service {
        let Stages { front, authentication, resolve, authorization, api, projection } =
            &self.stages;
        let guard =
            GuardLayer::new().then(projection.then(|| ProjectionLayer::new().tenancy_api(*api)));
        let stages = (
            AuditLayer::new(),
            front,
            authentication,
            &self.homes,
            resolve,
            authorization,
            guard,
            &self.dispatch,
        );
        Opaque::new(stages.layer(inner))
    }
}

impl<N, L, Z, H: Clone, D: Clone> Clone for StackLayer<N, L, Z, H, D> {
    fn clone(&self) -> Self {
        let stages = Stages {
            front: self.stages.front.clone(),
            authentication: self.stages.authentication.clone(),
            resolve: self.stages.resolve.clone(),
            authorization: self.stages.authorization.clone(),
            ..self.stages
        };
        Self { stages, homes: self.homes.clone(), dispatch: self.dispatch.clone() }
    }
}

impl<N, L, Z, H, D> fmt::Debug for StackLayer<N, L, Z, H, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StackLayer").field("front", &self.stages.front).finish_non_exhaustive()
    }
}
