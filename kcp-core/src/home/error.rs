/// A scheme's setting that is not valid, or a user's name for which the scheme has no home.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HomeError(pub(super) String);
