//! Checks that your own [`HomeStore`] keeps the promises that the layer relies on.
//!
//! ```
//! # use std::{collections::BTreeMap, sync::Mutex};
//! # use kcp_core::{BoxError, WorkspacePath};
//! # use kcp_handlers::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};
//! use kcp_handlers::home::testing::StoreCheck;
//!
//! #[derive(Default)]
//! struct Store(Mutex<BTreeMap<WorkspacePath, StoredWorkspace>>);
//!
//! impl HomeStore for Store {
//!     async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
//!         // The fault: this replaces a home that exists.
//!         let stored = StoredWorkspace::ready().with_owner(new.owner());
//!         self.0.lock().unwrap().insert(new.path().clone(), stored);
//!         Ok(())
//!     }
//!     // ...
//! #   async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
//! #       Ok(self.0.lock().unwrap().get(path).cloned())
//! #   }
//! #   async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
//! #       let mut all = self.0.lock().unwrap();
//! #       let home = all.get_mut(grant.home()).ok_or("no such home")?;
//! #       *home = home.clone().with_granted(true);
//! #       Ok(())
//! #   }
//! }
//!
//! let check = StoreCheck::new();
//! let outcome = futures_executor::block_on(check.run(async || Store::default(), async |_| {}));
//! assert!(outcome.unwrap_err().to_string().contains("the smallest history"));
//! ```

mod history;
mod trial;

use std::fmt;

use kcp_core::home::HomeScheme;
use kcp_core::workspace::TenancyApi;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::HomeStore;
use history::Step;
use trial::{Broken, Trial};

/// Runs random histories of creations, races, grants and dropped calls against a store, and reads
/// every home back after each step.
///
/// | Law | The store must |
/// |---|---|
/// | `calls-succeed` | fail no call: what exists already is no error |
/// | `only-what-was-created` | show no home that nobody created |
/// | `created-becomes-ready` | show a bucket or home as ready once `create` has finished and the store has settled, also after a dropped `create` |
/// | `first-owner-stays` | show a home with one of its creators as owner, from the start and for good, and a bucket with none |
/// | `granted-after-grant` | show a home as granted once `grant` has finished for it, and never change that because of another call |
/// | `nothing-is-replaced` | keep a ready home's cluster and creation time |
/// | `get-now-agrees` | give the same answer from `get_now` as from `get` |
#[derive(Clone, Debug)]
pub struct StoreCheck {
    scheme: HomeScheme,
    api: TenancyApi,
    seed: u64,
    cases: u32,
}

/// A law that a store broke. It prints the law, the smallest history that breaks it, and the seed.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{report}")]
pub struct StoreCheckError {
    law: &'static str,
    report: String,
}

impl StoreCheck {
    /// 64 histories from seed 0, under the default scheme.
    pub fn new() -> Self {
        Self { scheme: HomeScheme::default(), api: TenancyApi::default(), seed: 0, cases: 64 }
    }

    /// Sets where homes are.
    #[must_use]
    pub fn with_scheme(self, scheme: HomeScheme) -> Self {
        Self { scheme, ..self }
    }

    /// Sets the API in which Workspaces are created.
    #[must_use]
    pub fn with_tenancy_api(self, api: TenancyApi) -> Self {
        Self { api, ..self }
    }

    /// Sets the seed. The same seed gives the same histories.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many histories are tried; at least one is.
    #[must_use]
    pub fn with_cases(self, cases: u32) -> Self {
        Self { cases: cases.max(1), ..self }
    }

    /// Runs the check, on whichever executor your store needs.
    ///
    /// `new_store` gives a store that holds the scheme's prefix and nothing below it. `settle` waits
    /// until the store's caches and controllers have caught up; with none, pass `async |_| {}`.
    pub async fn run<S: HomeStore>(
        &self,
        mut new_store: impl AsyncFnMut() -> S,
        mut settle: impl AsyncFnMut(&S),
    ) -> Result<(), StoreCheckError> {
        let config = Config { rng_seed: RngSeed::Fixed(self.seed), ..Config::default() };
        let mut runner = TestRunner::new(config);
        let mut attempt = async |history: Vec<Step>| {
            let store = new_store().await;
            let outcome = Trial::new(self, &store, &mut settle).run(&history).await;
            outcome.err().map(|broken| (broken, history))
        };
        // The strategy filters nothing out, so it always gives a tree.
        let trees = (0..self.cases).flat_map(|_| history::strategy().new_tree(&mut runner));
        for mut tree in trees {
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
            return Err(self.report(smallest.0, &smallest.1));
        }
        Ok(())
    }

    fn report(&self, Broken { law, detail }: Broken, history: &[Step]) -> StoreCheckError {
        let mut lines = vec![
            format!("the home store breaks the law {law}: {detail}"),
            "the smallest history:".to_owned(),
        ];
        lines.extend(history.iter().map(|step| format!("  {step}")));
        lines.push(format!("to replay: with_seed({})", self.seed));
        StoreCheckError { law, report: lines.join("\n") }
    }
}

impl Default for StoreCheck {
    fn default() -> Self {
        Self::new()
    }
}

impl StoreCheckError {
    /// The law's name, from the table at [`StoreCheck`].
    pub fn law(&self) -> &str {
        self.law
    }
}

/// The report as it is, so that `unwrap` in a test prints it legibly.
impl fmt::Debug for StoreCheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}
