use std::fmt;

use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::testing::Tree;
use kcp_core::{ClusterName, Identity, RequestInfo, RequestedCluster, Verb};

use super::TestRequest;
use super::model::Expected;
use super::world::Record;

/// All that happened to one request: what a [`Law`](super::Law) judges.
#[derive(Debug)]
pub struct Observation<'a> {
    pub(super) tree: Tree,
    /// `None` if the request names no valid workspace or path.
    pub(super) expected: Option<Expected>,
    /// A Workspace that is closed to the caller, and what the request gets in a tree without it.
    pub(super) twin: Option<(WorkspaceRef, Outcome)>,
    pub(super) request: &'a TestRequest,
    /// What the request names, or the harness's default.
    pub(super) cluster: Option<RequestedCluster>,
    pub(super) record: Record,
    pub(super) outcome: Outcome,
    /// Whether a client that followed local redirects would never arrive.
    pub(super) redirects_for_ever: bool,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Answered(Response<Bytes>),
    Failed(String),
    Stalled,
}

impl Observation<'_> {
    /// The workspace tree.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The request, as it was sent.
    pub fn request(&self) -> &TestRequest {
        self.request
    }

    /// What the authorizer was asked, in order.
    pub fn questions(&self) -> &[Question] {
        &self.record.questions
    }

    /// The requests that reached the host's service, with their extensions.
    pub fn served(&self) -> &[Parts] {
        &self.record.served
    }

    /// The requests that reached the transport.
    pub fn forwarded(&self) -> &[Parts] {
        &self.record.forwarded
    }

    /// The response, unless the stack returned an error or never answered.
    pub fn response(&self) -> Option<&Response<Bytes>> {
        match &self.outcome {
            Outcome::Answered(response) => Some(response),
            Outcome::Failed(_) | Outcome::Stalled => None,
        }
    }
}

/// One question that the authorizer was asked, and its answer.
#[derive(Clone, Debug)]
pub struct Question {
    user: User,
    place: Place,
    verb: Verb,
    api_group: String,
    resource: String,
    namespace: Option<String>,
    name: Option<String>,
    identity: Option<Identity>,
    request: Option<RequestInfo>,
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

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(cluster) => write!(f, "cluster {cluster}"),
            Self::Wildcard => f.write_str("the wildcard"),
            Self::Mount(mount) => write!(f, "mount {mount}"),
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
            namespace: asked.namespace().map(Into::into),
            name: asked.name().map(Into::into),
            identity: asked.identity().cloned(),
            request: asked.request().cloned(),
            decision,
        }
    }

    /// The question, as the authorizer saw it.
    pub fn attributes(&self) -> Attributes<'_> {
        let scope = self.place.scope();
        let mut asked = match &self.request {
            Some(request) => Attributes::for_request(&self.user, scope, request),
            None => Attributes::new(&self.user, scope, &self.verb, &self.api_group, &self.resource),
        };
        asked =
            self.namespace.as_deref().map_or(asked, |namespace| asked.with_namespace(namespace));
        asked = self.name.as_deref().map_or(asked, |name| asked.with_name(name));
        self.identity.as_ref().map_or(asked, |identity| asked.with_identity(identity))
    }

    /// The answer; `None` if the authorizer failed.
    pub fn decision(&self) -> Option<&Decision> {
        self.decision.as_ref()
    }
}
