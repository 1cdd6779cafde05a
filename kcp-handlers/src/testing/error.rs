use std::fmt;

/// Why an [`IsolationCheck`](super::IsolationCheck) or an [`AuthorizerCheck`](super::AuthorizerCheck)
/// did not pass. `Debug` prints the same as `Display`, so that `unwrap` and `?` in a test show it
/// readably.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    /// One tenant reaches another.
    #[error("law broken: {law}\n{report}")]
    Leak {
        /// The name of the law.
        law: &'static str,
        /// What was seen, and the few steps that lead to it.
        report: String,
    },
    /// The check could not run, or could try too little for a pass to mean anything.
    #[error("the check could not run: {0}")]
    CannotRun(String),
}

impl fmt::Debug for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
