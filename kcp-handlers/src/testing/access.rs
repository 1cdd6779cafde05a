//! The generated authorizer's rules.

use std::fmt;

use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Decision, Scope};
use proptest::prelude::*;
use proptest::sample::select;

/// It allows everything, except as its first matching rule says. A Workspace called `closed` is.
#[derive(Clone)]
pub(super) struct Access {
    exceptions: Vec<(Subject, Reply)>,
    /// Whether the authenticator and the authorizer make their callers wait.
    pub(super) waits: bool,
}

#[derive(Clone, Copy, Debug)]
enum Subject {
    Everything,
    Root,
    OtherClusters,
    Mounts,
    Wildcard,
    Workspaces,
}

#[derive(Clone, Copy, Debug)]
enum Reply {
    Deny,
    NoOpinion,
    Error,
    Delegate,
}

pub(super) fn access() -> impl Strategy<Value = Access> {
    use {Reply::*, Subject::*};
    let subject = select(&[Everything, Root, OtherClusters, Mounts, Wildcard, Workspaces][..]);
    let exception = (subject, select(&[Deny, NoOpinion, Error, Delegate][..]));
    (proptest::collection::vec(exception, 0..=2), any::<bool>())
        .prop_map(|(exceptions, waits)| Access { exceptions, waits })
}

impl Access {
    pub(super) fn decide(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        let applies = |subject: &Subject| match subject {
            Subject::Everything => true,
            Subject::Root => request.cluster().is_some_and(|cluster| cluster == "root"),
            Subject::OtherClusters => request.cluster().is_some_and(|cluster| cluster != "root"),
            Subject::Mounts => matches!(request.scope(), Scope::Mount(_)),
            Subject::Wildcard => request.scope() == Scope::Wildcard,
            Subject::Workspaces => request.resource() == "workspaces",
        };
        if (request.resource(), request.name()) == ("workspaces", Some("closed")) {
            return Ok(Decision::NoOpinion);
        }
        match self.exceptions.iter().find(|(subject, _)| applies(subject)).map(|(_, reply)| reply) {
            None => Ok(Decision::Allow),
            Some(Reply::Deny) => Ok(Decision::Deny("the case denies it".into())),
            Some(Reply::NoOpinion) => Ok(Decision::NoOpinion),
            Some(Reply::Error) => Err("the case fails it".into()),
            Some(Reply::Delegate) => Ok(Decision::Delegate),
        }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.exceptions
            .iter()
            .try_for_each(|(subject, reply)| write!(f, "{reply:?} for {subject:?}, else "))?;
        f.write_str(if self.waits { "Allow, after a wait" } else { "Allow" })
    }
}
