use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::{RequestedCluster, WorkspacePath, resolve::WorkspaceRef, testing::Tree};

use super::model::Expected;
use super::{Question, TestRequest};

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

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) questions: Vec<Question>,
    pub(super) served: Vec<Parts>,
    pub(super) forwarded: Vec<Parts>,
    pub(super) lookups: usize,
    /// Each bucket or home that was created or granted, with its owner.
    pub(super) home_writes: Vec<(WorkspacePath, Option<String>)>,
    pub(super) asked_generated_authorizer: bool,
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
