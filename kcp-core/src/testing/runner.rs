use std::{cell::RefCell, fmt};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

/// Tries a property on generated cases, and shrinks the first that fails.
///
/// The seed is fixed unless you set it, so a run gives the same result every time. It writes no files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runner {
    cases: u32,
    seed: u64,
}

/// A law that one case broke.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{law}: {detail}")]
pub struct Violation {
    law: String,
    detail: String,
}

/// The smallest case found that breaks a law. `Debug` prints the same report as `Display`, so that
/// `unwrap` and `?` in a test show it readably.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("law broken: {}\n  {}\n\nsmallest case:\n  {}\n\nto replay: Runner::new().seed({}).cases({})",
    violation.law, violation.detail, case.replace('\n', "\n  "), runner.seed, runner.cases)]
pub struct Failure {
    violation: Violation,
    case: String,
    runner: Runner,
}

impl Runner {
    /// 1,000 cases from seed 0.
    pub fn new() -> Self {
        Self { cases: 1000, seed: 0 }
    }

    /// Sets how many cases are tried. At least one always is.
    #[must_use]
    pub fn cases(self, cases: u32) -> Self {
        Self { cases: cases.max(1), ..self }
    }

    /// Sets the seed, to replay a failure or to explore other cases.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks `property` on values of `strategy`. A panic counts as breaking the law `no-panic`.
    pub fn run<S: Strategy>(
        self,
        strategy: S,
        property: impl Fn(&S::Value) -> Result<(), Violation>,
    ) -> Result<(), Failure> {
        let last = RefCell::new(None);
        let outcome = self.proptest_runner().run(&strategy, |value| {
            property(&value).map_err(|violation| {
                let error = TestCaseError::fail(violation.to_string());
                last.replace(Some(violation));
                error
            })
        });
        let (violation, case) = match outcome {
            Ok(()) => return Ok(()),
            Err(TestError::Abort(why)) => return Err(self.gave_up(why.message())),
            Err(TestError::Fail(why, value)) => {
                let broken = last.take().filter(|violation| violation.to_string() == why.message());
                (
                    broken.unwrap_or_else(|| Violation::new("no-panic", why.message())),
                    format!("{value:#?}"),
                )
            }
        };
        Err(Failure { violation, case, runner: self })
    }

    /// Like [`run`](Self::run), for a property that awaits, on any executor. Panics are not caught.
    pub async fn run_async<S: Strategy>(
        self,
        strategy: S,
        mut property: impl AsyncFnMut(&S::Value) -> Result<(), Violation>,
    ) -> Result<(), Failure> {
        let mut runner = self.proptest_runner();
        let mut attempt = async |value: S::Value| {
            let violation = property(&value).await.err()?;
            Some(Failure { violation, case: format!("{value:#?}"), runner: self })
        };
        for _ in 0..self.cases {
            let mut tree =
                strategy.new_tree(&mut runner).map_err(|why| self.gave_up(why.message()))?;
            let Some(mut smallest) = attempt(tree.current()).await else { continue };
            let mut more = tree.simplify();
            while more {
                more = match attempt(tree.current()).await {
                    Some(smaller) => {
                        smallest = smaller;
                        tree.simplify()
                    }
                    None => tree.complicate(),
                };
            }
            return Err(smallest);
        }
        Ok(())
    }

    /// The cases themselves, for a check that shrinks them in its own way.
    pub fn generate<S: Strategy>(self, strategy: S) -> impl Iterator<Item = S::Value> {
        let mut runner = self.proptest_runner();
        (0..self.cases).map_while(move |_| Some(strategy.new_tree(&mut runner).ok()?.current()))
    }

    /// A failure of the run as a whole, and of no one case: it checked too little to count.
    pub fn gave_up(self, why: impl Into<String>) -> Failure {
        Failure {
            violation: Violation::new("enough-cases", why),
            case: "none".to_owned(),
            runner: self,
        }
    }

    fn proptest_runner(self) -> TestRunner {
        TestRunner::new(Config {
            cases: self.cases,
            rng_seed: RngSeed::Fixed(self.seed),
            failure_persistence: None,
            max_shrink_iters: 20_000,
            ..Config::default()
        })
    }
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl Violation {
    /// Says which law was broken, and how.
    pub fn new(law: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { law: law.into(), detail: detail.into() }
    }
}

impl Failure {
    /// The name of the law.
    pub fn law(&self) -> &str {
        &self.violation.law
    }

    /// The smallest case, as its `Debug` prints it.
    pub fn case(&self) -> &str {
        &self.case
    }

    /// The runner that finds this failure again.
    pub fn runner(&self) -> Runner {
        self.runner
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
