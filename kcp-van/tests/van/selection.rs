use kcp_core::{ClusterName, ObjectMeta};
use kcp_van::*;
use serde_json::json;

use crate::support::*;

fn addresses(topology: &Topology, endpoint: &Endpoint) -> Vec<(String, Option<u64>)> {
    let binding = topology.select(&ROOT, endpoint).into_outcome().unwrap();
    binding.weighted_addresses().map(|(address, weight)| (address.to_string(), weight)).collect()
}

#[test]
fn one_namespace_uses_several_vans_and_a_site_at_once() {
    let more = [site("west", None), attach("partner", "far"), shared_site("far")];
    let topology = topology(network().iter().chain(&more));
    assert_eq!(result(&topology, &listener("a")), "site west");
    assert_eq!(
        result(&topology, &listener("b").with_van(van("eng"))),
        "van eng default infra/edge"
    );
    let far = listener("c").with_van(van("ops").with_network_attach("partner"));
    assert_eq!(result(&topology, &far), "van ops partner infra/far");
}

#[test]
fn addresses_keep_order_and_weights() {
    let topology = site_and_network();
    let priority = multi_key("priority", json!(["z", "a"]));
    assert_eq!(addresses(&topology, &priority), [("z".into(), None), ("a".into(), None)]);
    let priority = priority.with_van(van("eng"));
    assert_eq!(addresses(&topology, &priority), [("eng/z".into(), None), ("eng/a".into(), None)]);
    let weighted = multi_key("weighted", json!({"z": 1, "a": 9})).with_van(van("eng"));
    assert_eq!(
        addresses(&topology, &weighted),
        [("eng/a".into(), Some(9)), ("eng/z".into(), Some(1))]
    );
}

#[test]
fn a_sites_key_with_a_slash_is_not_a_van_address() {
    let topology = site_and_network();
    let endpoints = [Endpoint::connector(meta("a"), "eng/db"), listener("db").with_van(van("eng"))];
    let [on_site, on_van] = endpoints.map(|endpoint| {
        topology.select(&ROOT, &endpoint).into_outcome().unwrap().addresses().next().unwrap()
    });
    assert_eq!(on_site.to_string(), on_van.to_string());
    assert_eq!(on_site, Address::Site("eng/db".into()));
    assert_eq!(on_van, Address::Van("eng/db".parse().unwrap()));
}

#[test]
fn a_van_address_needs_a_label_and_a_key() {
    for text in ["", "eng", "eng/", "/db", "Eng/db", "a b/db"] {
        let error = text.parse::<VanAddress>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("invalid VAN address {text:?}")), "{error}");
    }
}

#[test]
fn the_active_site_wins_then_the_oldest_then_the_first_by_name() {
    let sites = [site("a", None), site("b", Some(9)), site("c", Some(5)), site("d", Some(5))];
    for turn in 0..sites.len() {
        let mut order = sites.clone();
        order.rotate_left(turn);
        let mut topology = topology(&order);
        for (active, winner) in [(Some("b"), "b"), (Some("gone"), "c"), (None, "c")] {
            topology.set_active_site(&ROOT, "shop", active);
            assert_eq!(result(&topology, &listener("db")), format!("site {winner}"));
        }
        for (gone, winner) in [(2, "d"), (3, "b"), (1, "a")] {
            topology.remove(&sites[gone].key(&ROOT));
            assert_eq!(result(&topology, &listener("db")), format!("site {winner}"));
        }
    }
}

#[test]
fn the_site_that_runs_wins_over_an_older_one_in_error() {
    let configured = json!({"conditions": [{"type": "Configured", "status": "True"}]});
    let east = with_status(site("east", Some(1)), json!({"status": "Error"}));
    for runs in [json!({"status": "Ready"}), configured, json!(null)] {
        let west = with_status(site("west", Some(2)), runs);
        assert_eq!(result(&topology([&east, &west]), &listener("db")), "site west");
    }
}

#[test]
fn objects_of_another_cluster_or_namespace_are_never_seen() {
    let other: ClusterName = "other".parse().unwrap();
    let mut topology = Topology::new();
    let default_van = Van::new(meta("default"), van("eng")).into();
    for object in network().iter().chain([&site("west", None), &default_van]) {
        topology.insert(&other, object);
    }
    topology.insert(&ROOT, &Site::new(ObjectMeta::namespaced("bank", "east")).into());
    topology.insert(&ROOT, &Van::new(ObjectMeta::namespaced("bank", "default"), van("a")).into());

    let mut endpoint = listener("db");
    endpoint.metadata_mut().set_cluster(&other);
    assert_eq!(result(&topology, &endpoint), "NoAvailableVAN");
    let endpoint = endpoint.with_van(van("eng"));
    assert_eq!(result(&topology, &endpoint), "NoAvailableNetworkAttach");
    topology.insert(&ROOT, &attach("default", "edge"));
    topology.insert(&ROOT, &MultiTenantSite::new(meta("edge")).into());
    assert_eq!(result(&topology, &endpoint), "MultiTenantSiteNotFound");
}

#[test]
fn an_object_annotated_with_another_cluster_stays_in_its_own() {
    let other: ClusterName = "other".parse().unwrap();
    let mut site = Site::new(meta("west"));
    site.metadata_mut().set_cluster(&other);
    let topology = topology([&site.into()]);
    assert_eq!(result(&topology, &listener("db")), "site west");
    assert_eq!(summary(topology.select(&other, &listener("db")).outcome()), "NoAvailableVAN");
}

#[test]
fn a_network_attach_is_found_whatever_namespace_its_manifest_gives() {
    let attach = NetworkAttach::new(meta("default"), "infra", "edge").into();
    let topology = topology([&attach, &shared_site("edge")]);
    assert_eq!(result(&topology, &listener("db").with_van(van("a"))), "van a default infra/edge");
}

#[test]
fn the_policy_sees_who_joins_what() {
    let topology = topology(&network()).with_policy(|join| {
        let to = join.attachment();
        assert_eq!((join.cluster(), to.multi_tenant_site().name()), (&ROOT, "edge"));
        join.namespace() == to.van().as_str()
    });
    let joining = |name| result(&topology, &listener("db").with_van(van(name)));
    assert_eq!(joining("shop"), "van shop default infra/edge");
    assert_eq!(joining("bank"), "VANNotAllowed");
}

#[test]
fn each_message_says_what_to_create_or_mend() {
    let message = |objects: &[Object], endpoint: &Endpoint| {
        let selection = topology(objects).with_policy(|_| false).select(&ROOT, endpoint);
        selection.into_outcome().unwrap_err().to_string()
    };
    let (plain, joining) = (listener("db"), listener("db").with_van(van("eng")));
    let far = van("eng").with_network_attach("far");
    for (message, expected) in [
        (message(&[], &plain), r#"create a Site or a VAN named "default" in namespace "shop""#),
        (message(&[], &joining), r#"create a NetworkAttach named "default""#),
        (
            message(&[], &plain.clone().with_van(far.clone())),
            r#"create the NetworkAttach "far", or name another in spec.van.networkAttach"#,
        ),
        (
            message(&[Van::new(meta("default"), far).into()], &plain),
            r#"in spec.networkAttach of this namespace's VAN "default""#,
        ),
        (message(&[read("VAN", "default", json!({}))], &plain), r#"VAN "default" at spec.name"#),
        (message(&[attach("default", "x")], &joining), r#"create the MultiTenantSite "infra/x""#),
        (
            message(
                &[read("NetworkAttach", "default", json!({"siteRef": {"name": "x"}}))],
                &joining,
            ),
            r#"mend the NetworkAttach "default" at spec.siteRef.namespace: is missing"#,
        ),
        (message(&network(), &joining), r#"let namespace "shop" join VAN "eng""#),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_steps_follow_the_references() {
    let default_van = Van::new(meta("default"), van("eng")).into();
    let topology = topology(network().iter().chain([&default_van])).with_policy(|_| true);
    let selection = topology.select(&ROOT, &listener("db"));
    assert_eq!(
        Vec::from_iter(selection.steps().iter().map(Step::to_string)),
        [
            "there is no spec.van",
            "the namespace has no Site",
            r#"the VAN object "default" names VAN "eng""#,
            r#"no NetworkAttach is named, and NetworkAttach "default" names MultiTenantSite "infra/edge""#,
            r#"MultiTenantSite "infra/edge" exists"#,
            "the policy lets the namespace join",
        ]
    );
}

#[test]
fn the_steps_say_why_a_site_won() {
    for (other, why) in [(9, "the namespace's oldest Site"), (5, "the first by name")] {
        let topology = topology(&[site("a", Some(5)), site("b", Some(other))]);
        let selection = topology.select(&ROOT, &listener("db"));
        let last = selection.steps().last().unwrap().to_string();
        assert!(last.contains(why) && last.contains("first") == (other == 5), "{last}");
    }
}
