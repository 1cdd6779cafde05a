use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use kcp_core::{ClusterName, ObjectKey, WatchEvent};
use kcp_registry::{Catalog, Cluster, profile::Converter, testing};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestError, TestRunner};

use crate::{GLOBAL, at, read, root};

type Model = BTreeMap<ObjectKey, Cluster>;

fn config() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases: 128, rng_seed, failure_persistence: None, ..Default::default() }
}

fn key(at: &ClusterName, cluster: &Cluster) -> ObjectKey {
    ObjectKey::of(at.clone(), &cluster.metadata)
}

fn contents(catalog: &Catalog) -> Model {
    catalog.iter().map(|(at, cluster)| (key(at, cluster), cluster.clone())).collect()
}

/// What is left after a history: the last finished relist, and every change since it began.
fn model(history: &[WatchEvent<Cluster>]) -> Model {
    let done = history.iter().rposition(|event| *event == WatchEvent::RelistDone).unwrap_or(0);
    let start = history[..done].iter().rposition(|event| *event == WatchEvent::RelistStart);
    let mut model = Model::new();
    for (index, event) in history.iter().enumerate().skip(start.unwrap_or(0)) {
        match event {
            WatchEvent::RelistApply(..) if index > done => None,
            WatchEvent::Apply(at, object) | WatchEvent::RelistApply(at, object) => {
                model.insert(key(at, object), object.clone())
            }
            WatchEvent::Delete(at, object) => model.remove(&key(at, object)),
            _ => None,
        };
    }
    model
}

/// The number of leading bits that `cidr` fixes, if `client` has them; -1 if it fixes not even a family.
fn matched_bits(cidr: &str, client: IpAddr) -> Option<i32> {
    let bits = |address: IpAddr| match address {
        IpAddr::V4(v4) => format!("{:0128b}", v4.to_ipv6_mapped().to_bits()),
        IpAddr::V6(v6) => format!("{:0128b}", v6.to_bits()),
    };
    if matches!(cidr, "" | "0.0.0.0") {
        return Some(-1);
    }
    let (address, length) = cidr.split_once('/').unwrap_or((cidr, ""));
    let address: IpAddr = address.parse().unwrap();
    let length = length.parse().map_or(128, |n: usize| if address.is_ipv4() { n + 96 } else { n });
    let same_family = address.to_canonical().is_ipv4() == client.to_canonical().is_ipv4();
    (same_family && bits(address)[..length] == bits(client)[..length]).then_some(length as i32)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_history_leaves_what_a_flat_map_would(history in testing::history(), tenant in testing::namespace()) {
        let mut catalog = Catalog::new();
        for event in history.clone() {
            let (before, changed) = (contents(&catalog), catalog.apply(event));
            let after = contents(&catalog);
            let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            prop_assert!(changed.iter().eq(keys.into_iter().filter(|key| before.get(key) != after.get(key))));
        }
        let model = model(&history);
        prop_assert_eq!(&contents(&catalog), &model);
        prop_assert_eq!((catalog.len(), catalog.is_empty()), (model.len(), model.is_empty()));
        let visible = model.iter().filter(|(key, cluster)| {
            *key.cluster() == root() && [GLOBAL, &tenant].contains(&cluster.namespace())
        });
        prop_assert!(catalog.view(&root(), &tenant).iter().eq(visible.map(|(_, cluster)| cluster)));
    }

    #[test]
    fn the_order_of_arrival_does_not_matter(
        (sorted, shuffled) in testing::registry().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))
    ) {
        let mut catalog = Catalog::new();
        for (at, cluster) in shuffled {
            catalog.apply(WatchEvent::Apply(at, cluster));
        }
        prop_assert!(catalog.iter().eq(sorted.iter().map(|(at, cluster)| (at, cluster))));
    }

    #[test]
    fn the_endpoint_is_the_one_that_comparing_bits_gives(mut cluster in testing::cluster(), client in testing::client_ip()) {
        let endpoints = &mut cluster.spec.kubernetes_api_endpoints.server_endpoints;
        let mut best = (None, None);
        for (endpoint, port) in endpoints.iter_mut().zip(1u16..) {
            endpoint.server_address = format!("api.example:{port}");
            let bits = matched_bits(&endpoint.client_cidr, client);
            if bits > best.0 {
                best = (bits, Some(port));
            }
        }
        prop_assert_eq!(cluster.server_for(Some(client))?.map(|url| url.port()), best.1);
    }

    #[test]
    fn generated_clusters_are_valid_and_survive_the_wire(cluster in testing::cluster()) {
        cluster.validate()?;
        prop_assert_eq!(read::<Cluster>(serde_json::json!(cluster)), cluster);
    }

    #[test]
    fn a_trip_through_a_profile_keeps_the_server_and_the_health(cluster in testing::cluster()) {
        let converter = Converter::new("fleet");
        let back = converter.to_cluster(&converter.to_profile(&cluster, at(0)).object);
        prop_assert_eq!(back.losses, []);
        back.object.validate()?;
        prop_assert_eq!(back.object.mount_ref(), cluster.mount_ref());
        prop_assert_eq!(back.object.server_for(None)?, cluster.server_for(None)?);
        let health = |cluster: &Cluster| cluster.status.ok().map(|ok| (ok.status, ok.last_transition_time));
        prop_assert_eq!(health(&back.object), health(&cluster));
    }

    #[test]
    fn any_text_is_either_a_valid_endpoint_or_an_error(cidr in "[0-9a-f:./é]{0,12}", address in "[a1:/@.\\[\\]%é]{0,12}") {
        let cluster = Cluster::new("a", "x").with_endpoint(cidr, address);
        prop_assert_eq!(cluster.server_for(None).map(|url| url.is_some()), cluster.validate().map(|()| true));
    }
}

#[test]
fn a_cache_that_forgets_the_logical_cluster_shrinks_to_two_bare_events() {
    let config = ProptestConfig { max_shrink_iters: 100_000, ..config() };
    let outcome = TestRunner::new(config).run(&testing::history(), |history| {
        let mut owners = BTreeMap::new();
        for event in history {
            if let WatchEvent::Apply(at, cluster) = event {
                let old = owners.insert(key(&root(), &cluster), at.clone());
                prop_assert!(old.is_none_or(|old| old == at), "one tenant overwrote another");
            }
        }
        Ok(())
    });
    let Err(TestError::Fail(_, smallest)) = outcome else { panic!("the fault was not found") };
    let [WatchEvent::Apply(_, first), WatchEvent::Apply(_, second)] = &smallest[..] else {
        panic!("not two events: {smallest:#?}")
    };
    assert_eq!([first, second], [&Cluster::new(first.namespace(), first.name()); 2]);
}
