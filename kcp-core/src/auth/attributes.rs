use std::fmt;

use super::User;
use crate::workspace::TenancyApi;
use crate::workspace::WorkspaceRef;
use crate::{ClusterName, Identity, Quoted, RequestInfo, Verb};

/// Where a request would act. It is never the path that the client typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// In one logical cluster, here or on a shard.
    Cluster(&'a ClusterName),
    /// In every logical cluster at once. A right in this scope is a server-wide one.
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
    subresource: Option<&'a str>,
    path: Option<&'a str>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    identity: Option<&'a Identity>,
    request: Option<&'a RequestInfo>,
    is_mount_check: bool,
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
            subresource: None,
            path: None,
            namespace: None,
            name: None,
            identity: None,
            request: None,
            is_mount_check: false,
        }
    }

    /// A question about a path that names no resource, such as `/version`.
    pub fn non_resource(user: &'a User, scope: Scope<'a>, verb: &'a Verb, path: &'a str) -> Self {
        Self { path: Some(path), ..Self::new(user, scope, verb, "", "") }
    }

    /// The question that the layers ask before they use a mount or say what is wrong with it: may
    /// `user` get that Workspace in its parent?
    pub fn for_mount_check(user: &'a User, mount: &'a WorkspaceRef, api: TenancyApi) -> Self {
        let scope = Scope::Cluster(mount.parent());
        let get = Self::new(user, scope, &Verb::Get, api.group(), TenancyApi::RESOURCE);
        get.with_name(mount.name()).with_mount_check(true)
    }

    /// The question that a request poses.
    #[inline]
    pub fn for_request(user: &'a User, scope: Scope<'a>, request: &'a RequestInfo) -> Self {
        Self {
            subresource: request.subresource(),
            path: (!request.is_resource_request()).then(|| request.path()),
            namespace: request.namespace(),
            name: request.name(),
            request: Some(request),
            ..Self::new(user, scope, request.verb(), request.api_group(), request.resource())
        }
    }

    /// The same question about another user.
    #[must_use]
    pub fn with_user(self, user: &'a User) -> Self {
        Self { user, ..self }
    }

    /// The same question about another place.
    #[must_use]
    pub fn with_scope(self, scope: Scope<'a>) -> Self {
        Self { scope, ..self }
    }

    /// Makes it a question about a subresource, such as the `log` of `pods`.
    #[must_use]
    pub fn with_subresource(self, subresource: &'a str) -> Self {
        Self { subresource: Some(subresource), ..self }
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

    /// Sets whether it is a [mount check](Self::is_mount_check), for a question that is asked again.
    #[must_use]
    pub fn with_mount_check(self, is_mount_check: bool) -> Self {
        Self { is_mount_check, ..self }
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

    /// Whether the user would act outside its [origin](User::origin), or is
    /// [out of scope](Self::is_out_of_scope). A mount counts as part of the cluster that holds its
    /// Workspace.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        let is_away = |origin| match self.scope {
            Scope::Cluster(cluster) => cluster != origin,
            Scope::Mount(mount) => mount.parent() != origin,
            Scope::Wildcard => true,
        };
        self.user.origin().is_some_and(is_away) || self.is_out_of_scope()
    }

    /// Whether the user's [scopes](User::with_scope) leave this place out.
    ///
    /// A mount's target may know nothing of scopes, and would take a scoped user for the whole one.
    /// So a mount is in scope only for a user with an origin, whose name is qualified on the way.
    #[inline]
    pub fn is_out_of_scope(&self) -> bool {
        self.user.has_scopes()
            && !match self.scope {
                Scope::Cluster(cluster) => self.user.is_in_scope(cluster),
                Scope::Mount(mount) => {
                    self.user.origin().is_some() && self.user.is_in_scope(mount.parent())
                }
                Scope::Wildcard => false,
            }
    }

    /// Whether this is the [layers' own check](Self::for_mount_check) on a mounted Workspace, and not
    /// a request to read one.
    pub fn is_mount_check(&self) -> bool {
        self.is_mount_check
    }

    /// What the request does.
    pub fn verb(&self) -> &'a Verb {
        self.verb
    }

    /// The path, such as `/version` or `/apis`, if the request is not for a resource.
    pub fn non_resource_path(&self) -> Option<&'a str> {
        self.path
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
        self.subresource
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

/// What is asked for, as it follows "cannot" in kube-apiserver's messages. It names no user or cluster.
impl fmt::Display for Attributes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = self.verb.as_str().escape_debug();
        if let Some(path) = self.path {
            return write!(f, "{verb} path {}", Quoted(path));
        }
        let resource =
            self.subresource.map_or(self.resource.into(), |it| format!("{}/{it}", self.resource));
        write!(
            f,
            "{verb} resource {} in API group {} ",
            Quoted(&resource),
            Quoted(self.api_group)
        )?;
        match self.namespace {
            Some(namespace) => write!(f, "in the namespace {}", Quoted(namespace)),
            None => f.write_str("at the cluster scope"),
        }
    }
}
