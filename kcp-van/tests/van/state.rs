use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kcp_core::WatchEvent::{Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::{ClusterName, ObjectMeta};
use kcp_van::*;

use crate::support::*;

const NONE: [&str; 0] = [];

fn told(changes: Vec<Change>) -> Vec<String> {
    let after = |change: &Change| change.after().map_or("gone".into(), summary);
    changes.iter().map(|change| format!("{}: {}", change.key(), after(change))).collect()
}

fn apply(state: &mut VanState, object: impl Into<Object>) -> Vec<String> {
    let object = object.into();
    told(state.apply(object.kind(), Apply(ROOT, object)))
}

fn delete(state: &mut VanState, object: impl Into<Object>) -> Vec<String> {
    let object = object.into();
    told(state.apply(object.kind(), Delete(ROOT, object)))
}

fn state(objects: impl IntoIterator<Item = Object>) -> VanState {
    let mut state = VanState::new();
    for object in objects {
        apply(&mut state, object);
    }
    state
}

#[test]
fn deleting_an_idle_site_leaves_the_active_one() {
    let mut state = state([site("a", Some(2)), site("b", Some(1)), listener("db").into()]);
    let changes = state.set_active_site(&ROOT, "shop", Some("a"));
    assert_eq!(told(changes), ["Listener root|shop/db: site a"]);
    assert_eq!(delete(&mut state, site("b", None)), NONE);
    assert_eq!(delete(&mut state, site("a", None)), ["Listener root|shop/db: NoAvailableVAN"]);
}

#[test]
fn the_default_attach_flips_only_its_own_endpoints() {
    let far = listener("far").with_van(van("eng").with_network_attach("far"));
    let endpoints = [listener("local"), listener("db").with_van(van("eng")), far].map(Object::from);
    let others = [site("west", None), attach("far", "edge")];
    let mut state = state(network().into_iter().chain(others).chain(endpoints));
    let default = attach("default", "edge");
    assert_eq!(apply(&mut state, default.clone()), NONE);
    let changes = delete(&mut state, default.clone());
    assert_eq!(changes, ["Listener root|shop/db: NoAvailableNetworkAttach"]);
    assert_eq!(apply(&mut state, default), ["Listener root|shop/db: van eng default infra/edge"]);
}

#[test]
fn an_edit_that_leaves_the_result_is_no_change() {
    let endpoint = listener("db").with_van(van("eng"));
    let mut state = state(network().into_iter().chain([endpoint.clone().into()]));
    assert_eq!(apply(&mut state, endpoint.clone().with_spec_field("port", 1)), NONE);
    let explicit = endpoint.with_van(van("eng").with_network_attach("default"));
    assert_eq!(apply(&mut state, explicit.clone()), NONE);
    assert_eq!(apply(&mut state, explicit.with_spec_field("routingKey", "new")).len(), 1);
}

#[test]
fn one_name_in_two_kinds_or_clusters_is_two_endpoints() {
    let other: ClusterName = "other".parse().unwrap();
    let mut state = state([listener("db").into(), Endpoint::connector(meta("db"), "db").into()]);
    state.apply(Kind::Listener, Apply(other.clone(), listener("db").into()));
    assert_eq!(
        apply(&mut state, site("west", None)),
        ["Listener root|shop/db: site west", "Connector root|shop/db: site west"]
    );
    assert_eq!(delete(&mut state, listener("db")), ["Listener root|shop/db: gone"]);
    assert_eq!(summary(&state.outcome(&listener("db").key(&other)).unwrap()), "NoAvailableVAN");
}

#[test]
fn a_relist_takes_effect_whole_and_an_abandoned_one_never() {
    let mut state = state([site("west", None), listener("db").into()]);
    for event in [
        RelistStart,
        RelistApply(ROOT, site("abandoned", Some(1))),
        RelistStart,
        RelistApply(ROOT, site("young", Some(3))),
        RelistApply(ROOT, site("old", Some(2))),
    ] {
        assert_eq!(told(state.apply(Kind::Site, event)), NONE);
    }
    assert_eq!(told(state.apply(Kind::Site, RelistDone)), ["Listener root|shop/db: site old"]);
    assert_eq!(told(state.apply(Kind::Site, RelistDone)), NONE);
}

#[test]
fn it_is_synced_once_each_kind_that_results_depend_on_is_listed() {
    let kinds = [Kind::Site, Kind::Van, Kind::NetworkAttach, Kind::MultiTenantSite];
    for last in kinds {
        let mut state = VanState::new();
        for kind in kinds.into_iter().filter(|kind| *kind != last).chain([last]) {
            state.apply(kind, RelistStart);
            assert!(!state.is_synced());
            state.apply(kind, RelistDone);
        }
        assert!(state.is_synced());
    }
}

#[test]
fn a_new_policy_reports_the_endpoints_that_it_changes() {
    let endpoints = ["eng", "ops"].map(|name| listener(name).with_van(van(name)).into());
    let mut state = state(network().into_iter().chain(endpoints));
    let changes = state.set_policy(|join| join.attachment().van().as_str() == "eng");
    assert_eq!(told(changes), ["Listener root|shop/ops: VANNotAllowed"]);
    let changes = state.set_policy(|_| true);
    assert_eq!(told(changes), ["Listener root|shop/ops: van ops default infra/edge"]);
}

#[test]
fn an_event_decides_again_only_where_it_matters() {
    // Each decision that reaches a VAN asks the policy once.
    let decisions = Arc::new(AtomicUsize::new(0));
    let counter = decisions.clone();
    let mut state = state(network());
    state.set_policy(move |_| {
        counter.fetch_add(1, Relaxed);
        true
    });
    let meta = |namespace, name| ObjectMeta::namespaced(format!("team-{namespace}"), name);
    for namespace in 0..100 {
        apply(&mut state, Van::new(meta(namespace, "default"), van("eng")));
        apply(&mut state, Endpoint::listener(meta(namespace, "a"), "a"));
        apply(&mut state, Endpoint::listener(meta(namespace, "b"), "b"));
    }
    assert_eq!(decisions.swap(0, Relaxed), 100);

    for unchanged in network().into_iter().chain([attach("unused", "edge")]) {
        assert_eq!(apply(&mut state, unchanged), NONE);
    }
    assert_eq!(apply(&mut state, Van::new(meta(7, "default"), van("ops"))).len(), 2);
    assert_eq!(decisions.load(Relaxed), 1);
}

#[test]
fn an_unreadable_site_gives_its_endpoints_an_error() {
    let mut state = state([listener("db").into(), site("east", Some(1))]);
    let changes = apply(&mut state, Object::unreadable(Kind::Site, meta("west")));
    assert_eq!(changes, ["Listener root|shop/db: InvalidSite"]);
}

#[test]
fn no_result_is_trusted_while_any_kind_is_listed_again() {
    let mut state = VanState::new();
    for &kind in Kind::ALL {
        state.apply(kind, RelistStart);
        state.apply(kind, RelistDone);
    }
    for &kind in Kind::ALL {
        assert!(state.is_synced());
        state.apply(kind, RelistStart);
        assert!(!state.is_synced(), "{kind}");
        state.apply(kind, RelistDone);
    }
}
