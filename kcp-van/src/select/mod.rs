//! Where an endpoint is configured, and why.

mod binding;
mod decide;
mod error;
mod sites;
mod step;
mod topology;

pub use binding::{Attachment, Binding, Target};
pub use error::{Reason, SelectError};
pub use step::Step;
pub use topology::{Join, Topology};

pub(crate) use decide::Request;
pub(crate) use topology::{Fact, Question};

/// An endpoint's result.
pub type Outcome = Result<Binding, SelectError>;

/// An endpoint's result, and the steps that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    outcome: Outcome,
    steps: Vec<Step>,
}

impl Selection {
    /// The result.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The result alone.
    pub fn into_outcome(self) -> Outcome {
        self.outcome
    }

    /// What was looked at, in order. There is at least one step.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }
}
