//! No strategy here depends on another's value, and the plainest choice always comes first. That
//! is what lets proptest drop any one object or event, and simplify each on its own.

use std::time::{Duration, SystemTime};

use kcp_core::{ClusterName, ObjectMeta, WatchEvent};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use serde_json::{Value, json};

use super::{Event, World};
use crate::{Endpoint, Kind, MultiTenantSite, NetworkAttach, Object, Site, Van, VanName};

/// Any valid VAN name, of any length. It shrinks to one character.
pub fn van_name() -> impl Strategy<Value = VanName> {
    "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?".prop_filter_map("a DNS label", |name| name.parse().ok())
}

/// An endpoint of any kind, with or without `spec.van`, and now and then malformed.
pub fn endpoint() -> impl Strategy<Value = Endpoint> {
    let kinds = Kind::ALL.iter().filter(|kind| kind.is_endpoint());
    Union::new(kinds.map(|&kind| endpoint_of(kind)))
}

/// An object of any kind.
pub fn object() -> impl Strategy<Value = Object> {
    // There are four kinds of endpoint, and a Site hides its namespace's VAN object.
    let weight = |kind| match kind {
        Kind::Van | Kind::NetworkAttach | Kind::MultiTenantSite => 2,
        _ => 1,
    };
    Union::new_weighted(Kind::ALL.iter().map(|&kind| (weight(kind), object_of(kind))).collect())
}

/// Up to 32 objects in two logical clusters that use the same names.
pub fn world() -> impl Strategy<Value = World> {
    vec(prop_oneof![12 => apply(), 1 => active_site()], 0..=32).prop_map(World::from_iter)
}

/// Objects that come, change and go, and Sites that become active. Relists come whole, abandoned,
/// and mixed with other events.
pub fn history() -> impl Strategy<Value = Vec<Event>> {
    let delete = (cluster(), object()).prop_map(|(cluster, object)| Event::delete(cluster, object));
    let single = prop_oneof![12 => apply(), 4 => delete, 1 => active_site()];
    let relist = Union::new(Kind::ALL.iter().map(|&kind| relist(kind)));
    let burst = prop_oneof![7 => single.prop_map(|event| vec![event]), 1 => relist];
    vec(burst, 0..=48).prop_map(|bursts| bursts.concat())
}

fn apply() -> impl Strategy<Value = Event> {
    (cluster(), object()).prop_map(|(cluster, object)| Event::apply(cluster, object))
}

fn active_site() -> impl Strategy<Value = Event> {
    let site = proptest::option::weighted(0.8, site_name().prop_map(str::to_owned));
    (cluster(), namespace(), site)
        .prop_map(|(cluster, namespace, site)| Event::ActiveSite(cluster, namespace.into(), site))
}

/// A relist, or a part of one that another may complete. Now and then a live event overtakes it.
fn relist(kind: Kind) -> impl Strategy<Value = Vec<Event>> {
    let item = (cluster(), object_of(kind), 0..8).prop_map(|(cluster, object, choice)| {
        let listed = WatchEvent::RelistApply(cluster.clone(), object.clone());
        match choice {
            0..6 => vec![listed],
            6 => vec![WatchEvent::Apply(cluster, object)],
            _ => vec![listed, WatchEvent::Delete(cluster, object)],
        }
    });
    let maybe = |event| proptest::option::weighted(0.7, Just(event));
    (maybe(WatchEvent::RelistStart), vec(item, 0..4), maybe(WatchEvent::RelistDone)).prop_map(
        move |(start, items, done)| {
            let events = start.into_iter().chain(items.concat()).chain(done);
            events.map(|event| Event::Watch(kind, Box::new(event))).collect()
        },
    )
}

fn object_of(kind: Kind) -> BoxedStrategy<Object> {
    match kind {
        Kind::Site => (metadata(site_name()), proptest::option::weighted(0.8, 0..3_u64))
            .prop_map(|(mut metadata, second)| {
                let time =
                    second.map(|second| SystemTime::UNIX_EPOCH + Duration::from_secs(second));
                metadata.creation_timestamp = time.map(Into::into);
                Site::new(metadata).into()
            })
            .boxed(),
        Kind::Van => (metadata(mostly("default", "other")), van())
            .prop_map(move |(metadata, spec)| Van::with_spec(kind, metadata, spec).into())
            .boxed(),
        Kind::NetworkAttach => {
            let site = prop_oneof![9 => multi_tenant_site_name(), 1 => Just("")];
            (attach_name(), namespace(), site)
                .prop_map(|(name, namespace, site)| {
                    NetworkAttach::new(ObjectMeta::named(name), namespace, site).into()
                })
                .boxed()
        }
        Kind::MultiTenantSite => metadata(multi_tenant_site_name())
            .prop_map(|metadata| MultiTenantSite::new(metadata).into())
            .boxed(),
        _ => endpoint_of(kind).prop_map(Object::from).boxed(),
    }
}

fn endpoint_of(kind: Kind) -> impl Strategy<Value = Endpoint> {
    let key = || prop_oneof![24 => select(&["db", "web", "eng/db"][..]), 1 => Just("")];
    let spec = match kind {
        Kind::MultiKeyListener => prop_oneof![
            vec(key(), 1..3).prop_map(|keys| json!({"priority": {"routingKeys": keys}})),
            proptest::collection::btree_map(key(), 0..3_u8, 1..3)
                .prop_map(|weights| json!({"weighted": {"routingKeys": weights}})),
        ]
        .prop_map(|strategy| json!({"strategy": strategy}))
        .boxed(),
        _ => key().prop_map(|key| json!({"routingKey": key})).boxed(),
    };
    (metadata(select(&["a", "b"][..])), spec, proptest::option::of(van())).prop_map(
        move |(metadata, spec, van)| {
            let endpoint = Endpoint::with_spec(kind, metadata, spec);
            van.into_iter().fold(endpoint, |endpoint, van| endpoint.with_spec_field("van", van))
        },
    )
}

fn van() -> impl Strategy<Value = Value> {
    let name = || select(&["eng", "ops"][..]);
    prop_oneof![
        6 => name().prop_map(|name| json!({"name": name})),
        3 => (name(), attach_name())
            .prop_map(|(name, attach)| json!({"name": name, "networkAttach": attach})),
        1 => select(vec![
            json!({}),
            json!({"name": "Eng"}),
            json!({"name": "eng/db"}),
            json!({"name": "eng", "network": "other"}),
            json!({"name": "eng", "networkAttach": 1}),
            json!("eng"),
        ]),
    ]
}

fn metadata(name: impl Strategy<Value = &'static str>) -> impl Strategy<Value = ObjectMeta> {
    (namespace(), name).prop_map(|(namespace, name)| ObjectMeta::namespaced(namespace, name))
}

fn cluster() -> impl Strategy<Value = ClusterName> {
    mostly("root", "tenant").prop_filter_map("a cluster name", |name| name.parse().ok())
}

fn namespace() -> impl Strategy<Value = &'static str> {
    mostly("shop", "bank")
}

fn site_name() -> impl Strategy<Value = &'static str> {
    select(&["east", "north", "west"][..])
}

fn attach_name() -> impl Strategy<Value = &'static str> {
    select(&["default", "default", "other"][..])
}

fn multi_tenant_site_name() -> impl Strategy<Value = &'static str> {
    mostly("edge", "core")
}

/// Skewed, so that a chain of four references often holds.
fn mostly(usual: &'static str, rare: &'static str) -> impl Strategy<Value = &'static str> {
    select(vec![usual, usual, usual, rare])
}
