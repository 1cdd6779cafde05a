//! The check that hosts run on their stores passes a sound one, and names the fault of each broken one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures_executor::block_on;
use kcp_core::home::HomeScheme;
use kcp_core::testing::{Failure, Runner};
use kcp_core::{BoxError, WorkspacePath};
use kcp_handlers::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};
use kcp_handlers::testing::StoreCheck;

use super::host::FORMATS;
use super::store::Store;
use crate::common::waiting::yield_now;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    ExistingIsAnError,
    EveryPathExists,
    NeverFinishesADroppedCreate,
    LastOwnerWins,
    ChecksThenInserts,
    SetsTheOwnerLater,
    ForgetsTheGrant,
    GrantsEveryHome,
    NewClusterEachTime,
    StaleCache,
}

struct Faulty(Fault, Mutex<BTreeMap<WorkspacePath, StoredWorkspace>>);

impl Faulty {
    fn read(&self, path: &WorkspacePath) -> Option<StoredWorkspace> {
        self.1.lock().unwrap().get(path).cloned()
    }

    fn put(&self, path: &WorkspacePath, stored: StoredWorkspace) {
        self.1.lock().unwrap().insert(path.clone(), stored);
    }
}

impl HomeStore for Faulty {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.read(path).or((self.0 == Fault::EveryPathExists).then(StoredWorkspace::ready)))
    }

    fn get_now(&self, _: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        (self.0 == Fault::StaleCache).then_some(Ok(None))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        let (path, whole) = (new.path(), StoredWorkspace::ready().with_owner(new.owner()));
        let stored = match (self.0, self.read(path)) {
            (Fault::ExistingIsAnError, Some(_)) => return Err("it exists already".into()),
            (Fault::LastOwnerWins, Some(old)) => old.with_owner(new.owner()),
            (Fault::NewClusterEachTime, Some(old)) => old.with_cluster("another".parse()?),
            (_, Some(old)) => old,
            (Fault::ChecksThenInserts, None) => {
                yield_now().await;
                whole
            }
            (Fault::SetsTheOwnerLater, None) => {
                self.put(path, StoredWorkspace::ready());
                yield_now().await;
                whole
            }
            (Fault::NeverFinishesADroppedCreate, None) => {
                self.put(path, StoredWorkspace::pending().with_owner(new.owner()));
                yield_now().await;
                whole
            }
            (_, None) => whole,
        };
        self.put(path, stored);
        Ok(())
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        for (path, stored) in self.1.lock().unwrap().iter_mut() {
            if path == grant.home() || self.0 == Fault::GrantsEveryHome {
                *stored = stored.clone().with_granted(self.0 != Fault::ForgetsTheGrant);
            }
        }
        Ok(())
    }
}

fn check(check: &StoreCheck, fault: Fault) -> Result<(), Failure> {
    block_on(check.check(async || Faulty(fault, Mutex::default()), async |_| {}))
}

#[test]
fn sound_stores_pass_under_every_scheme_even_if_they_settle_late() {
    for scheme in FORMATS.map(HomeScheme::new) {
        let under = StoreCheck::new().scheme(scheme.clone());
        check(&under, Fault::None).unwrap();
        let slow = async || {
            let store = Store::new(&scheme);
            let mut state = store.state();
            (state.slow, state.cached) = (true, true);
            drop(state);
            store
        };
        block_on(under.check(slow, async |store| store.schedule())).unwrap();
        let unsettled = block_on(under.check(slow, async |_| {}));
        assert_eq!(unsettled.unwrap_err().law(), "created-becomes-ready");
    }
}

#[test]
fn each_broken_store_fails_the_law_that_it_breaks() {
    for (fault, law) in [
        (Fault::ExistingIsAnError, "calls-succeed"),
        (Fault::EveryPathExists, "only-what-was-created"),
        (Fault::NeverFinishesADroppedCreate, "created-becomes-ready"),
        (Fault::LastOwnerWins, "first-owner-stays"),
        (Fault::ChecksThenInserts, "first-owner-stays"),
        (Fault::SetsTheOwnerLater, "first-owner-stays"),
        (Fault::ForgetsTheGrant, "granted-after-grant"),
        (Fault::GrantsEveryHome, "granted-after-grant"),
        (Fault::NewClusterEachTime, "nothing-is-replaced"),
        (Fault::StaleCache, "get-now-agrees"),
    ] {
        for seed in 0..4 {
            let error = check(&StoreCheck::new().runner(Runner::new().cases(64).seed(seed)), fault)
                .unwrap_err();
            assert_eq!(error.law(), law, "{fault:?}: {error}");
        }
    }
}

#[test]
fn a_report_has_the_law_the_smallest_history_and_a_seed_that_replays_it() {
    let run = || {
        check(&StoreCheck::new().runner(Runner::new().seed(9)), Fault::ChecksThenInserts)
            .unwrap_err()
    };
    let failure = run();
    assert_eq!((failure.law(), failure.runner()), ("first-owner-stays", Runner::new().seed(9)));
    let step = r#"the home of "alice": create for that user and for "rival" at once"#;
    assert_eq!(failure.case(), format!("[\n    {step},\n]"));
    assert_eq!(run(), run());
}
