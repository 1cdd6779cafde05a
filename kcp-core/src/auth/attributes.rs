use super::User;
use crate::resolve::WorkspaceRef;
use crate::{ClusterName, Identity, RequestInfo, Verb};

/// Where a request would act. It is never the path that the client typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// In one logical cluster, here or on a shard.
    Cluster(&'a ClusterName),
    /// In every logical cluster at once.
    Wildcard,
    /// At the target of a mounted workspace.
    Mount(&'a WorkspaceRef),
}

/// One question for an [`Authorizer`](super::Authorizer): may this user do this, there?
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes<'a> {
    user: &'a User,
    scope: Scope<'a>,
    verb: &'a Verb,
    api_group: &'a str,
    resource: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    identity: Option<&'a Identity>,
    request: Option<&'a RequestInfo>,
}

impl<'a> Attributes<'a> {
    /// A question about a resource that no request line states, such as an admission check.
    pub fn new(
        user: &'a User,
        scope: Scope<'a>,
        verb: &'a Verb,
        api_group: &'a str,
        resource: &'a str,
    ) -> Self {
        Self {
            user,
            scope,
            verb,
            api_group,
            resource,
            namespace: None,
            name: None,
            identity: None,
            request: None,
        }
    }

    /// The question that a request poses.
    #[inline]
    pub fn for_request(user: &'a User, scope: Scope<'a>, request: &'a RequestInfo) -> Self {
        Self {
            namespace: request.namespace(),
            name: request.name(),
            request: Some(request),
            ..Self::new(user, scope, request.verb(), request.api_group(), request.resource())
        }
    }

    /// Narrows the question to a namespace.
    #[must_use]
    pub fn with_namespace(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Narrows the question to one object.
    #[must_use]
    pub fn with_name(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Narrows the question to one export's resource.
    #[must_use]
    pub fn with_identity(self, identity: &'a Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Who asks.
    pub fn user(&self) -> &'a User {
        self.user
    }

    /// Where the request would act.
    pub fn scope(&self) -> Scope<'a> {
        self.scope
    }

    /// The logical cluster, unless the scope is the wildcard or a mount.
    pub fn cluster(&self) -> Option<&'a ClusterName> {
        match self.scope {
            Scope::Cluster(cluster) => Some(cluster),
            Scope::Wildcard | Scope::Mount(_) => None,
        }
    }

    /// Whether the user has an [origin](User::origin) and would act outside it. A mount counts as
    /// part of the cluster that holds its Workspace.
    pub fn is_foreign(&self) -> bool {
        self.user.origin().is_some_and(|origin| match self.scope {
            Scope::Cluster(cluster) => cluster != origin,
            Scope::Mount(mount) => mount.parent() != origin,
            Scope::Wildcard => true,
        })
    }

    /// What the request does.
    pub fn verb(&self) -> &'a Verb {
        self.verb
    }

    /// The path, such as `/version` or `/apis`, if the request is not for a resource.
    pub fn non_resource_path(&self) -> Option<&'a str> {
        self.request.filter(|request| !request.is_resource_request()).map(RequestInfo::path)
    }

    /// The API group; empty for the core group.
    pub fn api_group(&self) -> &'a str {
        self.api_group
    }

    /// The resource, without any identity; empty for a non-resource request.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// The subresource.
    pub fn subresource(&self) -> Option<&'a str> {
        self.request?.subresource()
    }

    /// The namespace. With none, a list or watch spans all namespaces.
    pub fn namespace(&self) -> Option<&'a str> {
        self.namespace
    }

    /// The object's name.
    pub fn name(&self) -> Option<&'a str> {
        self.name
    }

    /// The identity that was split off the resource.
    pub fn identity(&self) -> Option<&'a Identity> {
        self.identity
    }

    /// The request itself, with its version and selectors, if the question comes from one.
    pub fn request(&self) -> Option<&'a RequestInfo> {
        self.request
    }
}
