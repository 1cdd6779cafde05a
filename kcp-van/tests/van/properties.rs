use std::collections::{BTreeMap, BTreeSet};

use kcp_van::testing::{Event, World, history, object, van_name, world};
use kcp_van::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestError, TestRunner};

use crate::support::*;

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(5);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn policy(join: &Join<'_>) -> bool {
    join.namespace() == "shop" || join.attachment().van().as_str() == "eng"
}

fn outcomes(state: &VanState) -> BTreeMap<ResourceKey, Outcome> {
    state.outcomes().map(|(key, outcome)| (key.clone(), outcome)).collect()
}

fn state_after(events: &[Event]) -> VanState {
    let mut state = VanState::new();
    for event in events {
        event.apply_to(&mut state);
    }
    state
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn each_event_reports_exactly_what_full_recomputation_changes(events in history()) {
        let (mut state, mut world) = (VanState::new(), World::new());
        state.set_policy(policy);
        let mut old = BTreeMap::new();
        for event in &events {
            world.apply(event);
            let new = world.outcomes_in(&world.topology().with_policy(policy));
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let pairs = keys.into_iter().map(|key| (key, old.get(key), new.get(key)));
            let expected: Vec<_> = pairs.filter(|(_, old, new)| old != new).collect();

            let changes = event.apply_to(&mut state);
            let changes: Vec<_> = changes.iter().map(|it| (it.key(), it.before(), it.after())).collect();
            prop_assert_eq!(changes, expected);
            prop_assert_eq!(&outcomes(&state), &new);
            old = new;
        }
    }

    #[test]
    fn no_result_depends_on_the_order_of_objects(
        (world, events) in world().prop_flat_map(|it| (Just(it.clone()), Just(it.events()).prop_shuffle())),
    ) {
        prop_assert_eq!(outcomes(&state_after(&events)), world.outcomes());
    }

    #[test]
    fn results_in_one_cluster_do_not_depend_on_another(world in world()) {
        let alone = world.events().into_iter().filter(|event| match event {
            Event::Watch(_, event) => matches!(**event, kcp_core::WatchEvent::Apply(ref at, _) if *at == ROOT),
            Event::ActiveSite(at, ..) => *at == ROOT,
            _ => true,
        });
        let mut together = world.outcomes();
        together.retain(|key, _| *key.object().cluster() == ROOT);
        prop_assert_eq!(World::from_iter(alone).outcomes(), together);
    }

    #[test]
    fn nothing_is_left_once_everything_is_deleted(world in world()) {
        let mut state = state_after(&world.events());
        for (cluster, object) in world.objects() {
            Event::delete(cluster.clone(), object.clone()).apply_to(&mut state);
        }
        for event in world.events() {
            if let Event::ActiveSite(cluster, namespace, _) = event {
                state.set_active_site(&cluster, &namespace, None);
            }
        }
        prop_assert_eq!(format!("{state:?}"), format!("{:?}", VanState::new()));
    }

    #[test]
    fn an_address_parses_back_to_its_van_and_key(name in van_name(), key in "[a/]{1,4}|.+") {
        let endpoint = Endpoint::listener(meta("db"), &key).with_van(VanSpec::new(name.clone()));
        let binding = topology(&network()).select(&ROOT, &endpoint).into_outcome().unwrap();
        let address = binding.addresses().next().unwrap();
        // So two VANs never share an address.
        let parsed: VanAddress = address.to_string().parse().unwrap();
        prop_assert_eq!((parsed.van(), parsed.key()), (&name, key.as_str()));
        prop_assert_eq!(Address::Van(parsed), address);
    }

    #[test]
    fn an_objects_debug_output_reads_back_as_that_object(object in object()) {
        prop_assert_eq!(serde_json::from_str::<Object>(&format!("{object:#?}")).unwrap(), object);
    }
}

#[test]
fn worlds_reach_every_kind_of_result() {
    let (mut runner, worlds) = (TestRunner::new(config(0)), world());
    let mut counts = BTreeMap::<String, usize>::new();
    for _ in 0..200 {
        let world = worlds.new_tree(&mut runner).unwrap().current();
        for outcome in world.outcomes_in(&world.topology().with_policy(policy)).values() {
            *counts.entry(summary(outcome).split(' ').next().unwrap().into()).or_default() += 1;
        }
    }
    assert_eq!(counts.len(), 9, "{counts:?}");
    assert!(counts.values().all(|&count| count >= 3), "{counts:?}");
}

#[test]
fn a_failing_history_shrinks_to_the_events_that_matter() {
    // A controller that misses deletions of MultiTenantSites.
    let failure = TestRunner::new(config(2_000)).run(&history(), |events| {
        let (mut state, mut world) = (VanState::new(), World::new());
        for event in &events {
            let missed = matches!(event, Event::Watch(Kind::MultiTenantSite, event)
                if matches!(**event, kcp_core::WatchEvent::Delete(..)));
            if !missed {
                event.apply_to(&mut state);
            }
            world.apply(event);
        }
        prop_assert_eq!(outcomes(&state), world.outcomes());
        Ok(())
    });
    let Err(TestError::Fail(_, events)) = failure else { panic!("{failure:?}") };
    // The site, its deletion, a NetworkAttach and an endpoint, which may need a VAN object.
    assert!(events.len() <= 5, "{events:#?}");
}

#[test]
fn a_failing_world_shrinks_to_the_objects_that_matter() {
    let failure = TestRunner::new(config(200)).run(&world(), |world| {
        prop_assert!(!world.outcomes().values().any(|it| summary(it).starts_with("site")));
        Ok(())
    });
    let Err(TestError::Fail(_, world)) = failure else { panic!("{failure:?}") };
    assert_eq!(world.events().len(), 2, "{world:#?}");
}
