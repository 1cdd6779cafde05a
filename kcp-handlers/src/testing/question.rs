use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::{ClusterName, Identity, RequestInfo, Verb};

/// One question that the authorizer was asked, and its answer.
#[derive(Clone, Debug)]
pub struct Question {
    user: User,
    place: Place,
    verb: Verb,
    api_group: String,
    resource: String,
    subresource: Option<String>,
    path: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    identity: Option<Identity>,
    request: Option<RequestInfo>,
    is_mount_check: bool,
    decision: Option<Decision>,
}

/// A [`Scope`] that owns its names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Cluster(ClusterName),
    Wildcard,
    Mount(WorkspaceRef),
}

impl Place {
    pub(super) fn scope(&self) -> Scope<'_> {
        match self {
            Self::Cluster(cluster) => Scope::Cluster(cluster),
            Self::Wildcard => Scope::Wildcard,
            Self::Mount(mount) => Scope::Mount(mount),
        }
    }
}

impl Question {
    pub(super) fn new(asked: &Attributes<'_>, decision: Option<Decision>) -> Self {
        Self {
            user: asked.user().clone(),
            place: match asked.scope() {
                Scope::Cluster(cluster) => Place::Cluster(cluster.clone()),
                Scope::Mount(mount) => Place::Mount(mount.clone()),
                _ => Place::Wildcard,
            },
            verb: asked.verb().clone(),
            api_group: asked.api_group().into(),
            resource: asked.resource().into(),
            subresource: asked.subresource().map(Into::into),
            path: asked.non_resource_path().map(Into::into),
            namespace: asked.namespace().map(Into::into),
            name: asked.name().map(Into::into),
            identity: asked.identity().cloned(),
            request: asked.request().cloned(),
            is_mount_check: asked.is_mount_check(),
            decision,
        }
    }

    /// The question, as the authorizer saw it.
    pub fn attributes(&self) -> Attributes<'_> {
        let (Self { user, verb, .. }, scope) = (self, self.place.scope());
        let asked = match (&self.request, &self.path) {
            (Some(request), _) => Attributes::for_request(user, scope, request),
            (None, Some(path)) => Attributes::non_resource(user, scope, verb, path),
            (None, None) => Attributes::new(user, scope, verb, &self.api_group, &self.resource),
        };
        let asked = self.subresource.as_deref().map_or(asked, |it| asked.with_subresource(it));
        let asked = self.namespace.as_deref().map_or(asked, |it| asked.with_namespace(it));
        let asked = self.name.as_deref().map_or(asked, |it| asked.with_name(it));
        let asked = self.identity.as_ref().map_or(asked, |it| asked.with_identity(it));
        asked.with_mount_check(self.is_mount_check)
    }

    /// The answer; `None` if the authorizer failed.
    pub fn decision(&self) -> Option<&Decision> {
        self.decision.as_ref()
    }
}

pub(super) fn describe(scope: Option<Scope<'_>>) -> String {
    match scope {
        Some(Scope::Cluster(cluster)) => format!("cluster {cluster}"),
        Some(Scope::Mount(mount)) => format!("mount {mount}"),
        Some(_) => "the wildcard".to_owned(),
        None => "no resolved cluster".to_owned(),
    }
}

pub(super) fn summary(request: &Attributes<'_>) -> String {
    let facts = [
        ("path", request.non_resource_path()),
        ("group", Some(request.api_group())),
        ("resource", Some(request.resource())),
        ("identity", request.identity().map(Identity::as_str)),
        ("namespace", request.namespace()),
        ("name", request.name()),
        ("subresource", request.subresource()),
    ];
    let facts = facts.into_iter().filter_map(|(fact, value)| {
        Some(format!(" {fact}={}", value.filter(|value| !value.is_empty())?))
    });
    format!(
        "{} {}{} in {}",
        request.user().name(),
        request.verb(),
        String::from_iter(facts),
        describe(Some(request.scope()))
    )
}
