//! [`proptest`](mod@proptest) strategies, for checking your own code against registries.
//!
//! Names come from small pools, so the same name turns up in several namespaces and logical clusters,
//! and addresses fall inside the generated CIDRs. A failure shrinks towards few events on `root` and a
//! Cluster `a/prod` with no endpoint, label or status.
//!
//! ```
//! use kcp_registry::{Catalog, testing};
//! use proptest::prelude::*;
//!
//! proptest!(ProptestConfig::with_cases(32), |(history in testing::history(), tenant in testing::namespace())| {
//!     let mut catalog = Catalog::new();
//!     for event in history {
//!         catalog.apply(event);
//!     }
//!     for cluster in catalog.view(&kcp_core::ClusterName::root(), &tenant).iter() {
//!         prop_assert!([&*tenant, "kube-multicluster-public"].contains(&cluster.namespace()));
//!     }
//! });
//! ```

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, SystemTime};

use kcp_core::{ClusterName, Condition, ConditionStatus, WatchEvent};
use proptest::collection::{btree_map, vec};
use proptest::{option, prelude::*, sample::select};

use crate::{Cluster, ClusterStatus, ObjectReference, ServerEndpoint};

fn word(pool: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(pool).prop_map(String::from)
}

/// One of three logical clusters, `root` first.
pub fn cluster_name() -> impl Strategy<Value = ClusterName> {
    word(&["root", "tenant1", "tenant2"]).prop_filter_map("a valid name", |name| name.parse().ok())
}

/// A tenant's namespace, `default`, or the default global namespace. Some sort before it, some after.
pub fn namespace() -> impl Strategy<Value = String> {
    word(&["a", "kube-multicluster-public", "default", "z"])
}

/// A Cluster's name.
pub fn name() -> impl Strategy<Value = String> {
    word(&["prod", "dev", "eu.prod"])
}

/// An IPv4, IPv6 or IPv4-mapped address, often inside the CIDRs of [`server_endpoint`].
pub fn client_ip() -> impl Strategy<Value = IpAddr> {
    let v4 = || (10..12u8, 0..2u8, 0..2u8).prop_map(|(a, b, d)| Ipv4Addr::new(a, b, 0, d));
    let v6 = (0..2u16, 0..2u16).prop_map(|(b, h)| Ipv6Addr::new(0xfd00, b, 0, 0, 0, 0, 0, h));
    prop_oneof![
        v4().prop_map(IpAddr::V4),
        v6.prop_map(IpAddr::V6),
        v4().prop_map(|address| IpAddr::V6(address.to_ipv6_mapped())),
    ]
}

/// A valid endpoint, in every form that `clientCIDR` and `serverAddress` may take. Its server is at a
/// name or address that is reserved for documentation.
pub fn server_endpoint() -> impl Strategy<Value = ServerEndpoint> {
    let cidr = (client_ip(), 0..=4u8).prop_map(|(address, quarters)| {
        let bits = match (address, address.to_canonical()) {
            (IpAddr::V4(_), _) => 8 * quarters,
            (_, IpAddr::V4(_)) => 96 + 8 * quarters,
            _ => 32 * quarters,
        };
        format!("{address}/{bits}")
    });
    let clients = prop_oneof![
        1 => word(&["", "0.0.0.0"]),
        4 => cidr,
        1 => client_ip().prop_map(|address| address.to_string()),
    ];
    let server = word(&[
        "api.example",
        "api.example:6443",
        "192.0.2.1",
        "192.0.2.1:6443",
        "2001:db8::1",
        "[2001:db8::1]:6443",
        "https://api.example/k8s/prod",
    ]);
    (clients, server).prop_map(|(clients, server)| ServerEndpoint::new(clients, server))
}

/// A valid Cluster. Its labels have the keys `env` and `zone` and the values `x` and `y`, and its CA
/// bundle is base 64 but holds no certificate.
pub fn cluster() -> impl Strategy<Value = Cluster> {
    let labels = btree_map(word(&["env", "zone"]), word(&["x", "y"]), 0..=2);
    let health = select(&[ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown]);
    let spec = (vec(server_endpoint(), 0..=4), word(&["", "Y2E="]), any::<bool>());
    (namespace(), name(), labels, spec, option::of((health, 0..60u64))).prop_map(
        |(namespace, name, labels, (endpoints, ca_bundle, has_secret), report)| {
            let secret = has_secret.then(|| ObjectReference::new("Secret", &namespace, &name));
            let mut cluster = Cluster::new(namespace, name).with_ca_bundle(ca_bundle);
            cluster.metadata.labels = labels;
            cluster.spec.kubernetes_api_endpoints.server_endpoints = endpoints;
            cluster.spec.auth_info.controller = secret;
            if let Some((health, seconds)) = report {
                let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
                cluster.status.report(Condition::new(ClusterStatus::OK, health), now);
            }
            cluster
        },
    )
}

/// Up to 12 valid Clusters, each with its logical cluster. No key comes twice, and they are in order.
pub fn registry() -> impl Strategy<Value = Vec<(ClusterName, Cluster)>> {
    vec((cluster_name(), cluster()), 0..=12).prop_map(|all| {
        let by_key = all.into_iter().map(|(at, cluster)| {
            ((at.clone(), cluster.namespace().to_owned(), cluster.name().to_owned()), (at, cluster))
        });
        by_key.collect::<BTreeMap<_, _>>().into_values().collect()
    })
}

/// What a watch may deliver: changes, deletions (of unknown Clusters too), and relists, of which some
/// are abandoned. It shrinks by whole steps, so a relist keeps its start.
pub fn history() -> impl Strategy<Value = Vec<WatchEvent<Cluster>>> {
    let apply = (cluster_name(), cluster());
    let delete = (cluster_name(), namespace(), name());
    let step = prop_oneof![
        6 => apply.prop_map(|(at, cluster)| vec![WatchEvent::Apply(at, cluster)]),
        4 => delete.prop_map(|(at, ns, name)| vec![WatchEvent::Delete(at, Cluster::new(ns, name))]),
        1 => (registry(), prop::bool::weighted(0.25)).prop_map(|(listed, abandoned)| {
            let listed = listed.into_iter().map(|(at, cluster)| WatchEvent::RelistApply(at, cluster));
            let done = (!abandoned).then_some(WatchEvent::RelistDone);
            [WatchEvent::RelistStart].into_iter().chain(listed).chain(done).collect()
        }),
    ];
    vec(step, 0..=24).prop_map(|steps| steps.concat())
}
