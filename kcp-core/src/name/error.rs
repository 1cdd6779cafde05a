use super::{MAX_SEGMENT, WorkspacePath, syntax::MAX_SUBDOMAIN};
use crate::Quoted;

/// Text that is not a valid path or name. The message says which segment is wrong, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NameError(Box<str>);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("is empty")]
    Empty,
    #[error("contains {0:?}; only a-z, 0-9 and '-' are allowed")]
    Character(char),
    #[error("starts or ends with '-'")]
    Dash,
    #[error("is {0} bytes long; the limit is {MAX_SEGMENT}")]
    SegmentTooLong(usize),
    #[error("is {0} bytes long; the limit is {limit}", limit = WorkspacePath::MAX_LEN)]
    PathTooLong(usize),
    #[error("has several segments, so it is a path that must be resolved first")]
    NotAName,
    #[error("cannot have children: all that starts with \"system:\" is one name")]
    System,
    #[error(
        "must be at most {MAX_SUBDOMAIN} of a-z, 0-9, '-' and '.', \
        and each part between dots must start and end with a letter or digit"
    )]
    NotASubdomain,
    #[error("must be an optional DNS name and '/', then {LABEL_RULE}")]
    NotAKey,
    #[error("must be {LABEL_RULE}")]
    NotAValue,
}

const LABEL_RULE: &str =
    "up to 63 letters, digits, '-', '_' and '.' that start and end with a letter or digit";

impl NameError {
    #[cold]
    pub(super) fn new(what: &str, input: &str, fault: Fault) -> Self {
        Self(format!("invalid {what} {}: it {fault}", Quoted(input)).into())
    }

    #[cold]
    pub(super) fn in_segment(
        what: &str,
        input: &str,
        index: usize,
        segment: &str,
        fault: Fault,
    ) -> Self {
        let (input, number, segment) = (Quoted(input), index + 1, Quoted(segment));
        Self(format!("invalid {what} {input}: segment {number} ({segment}) {fault}").into())
    }
}
