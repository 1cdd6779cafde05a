//! Checks that your own [`HomeStore`] keeps the promises that the layer relies on.

mod history;
mod trial;

use kcp_core::home::HomeScheme;
use kcp_core::testing::{Failure, Runner};
use kcp_core::workspace::TenancyApi;

use super::HomeStore;
use trial::Trial;

/// Runs random histories of creations, races, grants and dropped calls against a [`HomeStore`], and reads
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
///
/// ```
/// # use std::{collections::BTreeMap, sync::Mutex};
/// # use kcp_core::{BoxError, WorkspacePath};
/// # use kcp_handlers::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};
/// use kcp_handlers::testing::StoreCheck;
///
/// #[derive(Default)]
/// struct Store(Mutex<BTreeMap<WorkspacePath, StoredWorkspace>>);
///
/// impl HomeStore for Store {
///     async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
///         // The fault: this replaces a home that exists.
///         let stored = StoredWorkspace::ready().with_owner(new.owner());
///         self.0.lock().unwrap().insert(new.path().clone(), stored);
///         Ok(())
///     }
///     // ...
/// #   async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
/// #       Ok(self.0.lock().unwrap().get(path).cloned())
/// #   }
/// #   async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
/// #       let mut all = self.0.lock().unwrap();
/// #       let home = all.get_mut(grant.home()).ok_or("no such home")?;
/// #       *home = home.clone().with_granted(true);
/// #       Ok(())
/// #   }
/// }
///
/// let check = StoreCheck::new();
/// let outcome = futures_executor::block_on(check.check(async || Store::default(), async |_| {}));
/// assert!(outcome.is_err_and(|failure| failure.law() == "first-owner-stays"));
/// ```
#[derive(Clone, Debug)]
pub struct StoreCheck {
    scheme: HomeScheme,
    api: TenancyApi,
    runner: Runner,
}

impl StoreCheck {
    /// 64 histories from seed 0, under the default scheme.
    pub fn new() -> Self {
        Self {
            scheme: HomeScheme::default(),
            api: TenancyApi::default(),
            runner: Runner::new().cases(64),
        }
    }

    /// Sets where homes are.
    #[must_use]
    pub fn scheme(self, scheme: HomeScheme) -> Self {
        Self { scheme, ..self }
    }

    /// Sets the API in which Workspaces are created.
    #[must_use]
    pub fn tenancy_api(self, api: TenancyApi) -> Self {
        Self { api, ..self }
    }

    /// Sets the seed and the number of histories.
    #[must_use]
    pub fn runner(self, runner: Runner) -> Self {
        Self { runner, ..self }
    }

    /// Runs the check, on whichever executor your store needs.
    ///
    /// `new_store` gives a store that holds the scheme's prefix and nothing below it. `settle` waits
    /// until the store's caches and controllers have caught up; with none, pass `async |_| {}`.
    pub async fn check<S: HomeStore>(
        &self,
        mut new_store: impl AsyncFnMut() -> S,
        mut settle: impl AsyncFnMut(&S),
    ) -> Result<(), Failure> {
        let trial = async |history: &Vec<history::Step>| {
            let store = new_store().await;
            Trial::new(&self.scheme, self.api, &store, &mut settle).run(history).await
        };
        self.runner.run_async(history::strategy(), trial).await
    }
}

impl Default for StoreCheck {
    fn default() -> Self {
        Self::new()
    }
}
