use futures_executor::block_on;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::{RequestInfo, Verb};
use kcp_registry::{Cluster, GlobalReaders, manifests};
use serde_json::json;

use crate::{GLOBAL, alice, other, root};

const API: &str = "/apis/clusterregistry.k8s.io/v1alpha1";

fn allows(readers: &GlobalReaders, user: &User, scope: Scope<'_>, method: &str, uri: &str) -> bool {
    let info = RequestInfo::parse(&method.parse().unwrap(), uri).unwrap();
    let request = Attributes::for_request(user, scope, &info);
    let decision = block_on(readers.authorize(&request)).unwrap();
    assert_eq!(readers.authorize_now(&request).unwrap().unwrap(), decision);
    assert!(matches!(decision, Decision::Allow | Decision::NoOpinion), "the host must be asked");
    decision == Decision::Allow
}

fn in_root(user: &User, method: &str, uri: &str) -> bool {
    allows(&GlobalReaders::in_cluster(root()), user, Scope::Cluster(&root()), method, uri)
}

fn global(rest: &str) -> String {
    format!("{API}/namespaces/{GLOBAL}/clusters{rest}")
}

#[test]
fn authenticated_users_get_list_and_watch_the_global_namespace() {
    for uri in [global("/prod"), global(""), global("?watch=1")] {
        assert!(in_root(&alice(), "GET", &uri), "{uri}");
    }
}

#[test]
fn nothing_more_is_allowed() {
    for method in ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
        assert!(
            !in_root(&alice(), method, &global("")) && !in_root(&alice(), method, &global("/x"))
        );
    }
    for uri in [
        global("/prod/status"),
        global("ets"),
        format!("{API}/namespaces/a/clusters"),
        format!("{API}/namespaces/{GLOBAL}-2/clusters"),
        format!("{API}/proxy/namespaces/{GLOBAL}/clusters/prod"),
        format!("/apis/cluster.x-k8s.io/v1/namespaces/{GLOBAL}/clusters"),
        format!("/api/v1/namespaces/{GLOBAL}/secrets"),
        format!("/api/v1/namespaces/{GLOBAL}"),
        API.to_owned(),
    ] {
        assert!(!in_root(&alice(), "GET", &uri), "{uri}");
    }
}

#[test]
fn a_list_across_namespaces_is_left_to_the_host_whatever_its_selector() {
    for query in ["", "?watch=1", &format!("?fieldSelector=metadata.namespace%3D{GLOBAL}")] {
        assert!(!in_root(&alice(), "GET", &format!("{API}/clusters{query}")));
    }
}

#[test]
fn only_the_authenticated_group_reads() {
    let odd = User::anonymous().with_groups([User::AUTHENTICATED]);
    for user in [User::anonymous(), odd, User::new(User::AUTHENTICATED)] {
        assert!(!in_root(&user, "GET", &global("")), "{user:?}");
    }
}

#[test]
fn only_the_named_logical_cluster_is_open_and_never_the_wildcard() {
    let (one, every) = (GlobalReaders::in_cluster(root()), GlobalReaders::in_every_cluster());
    let list = |readers, scope| allows(readers, &alice(), scope, "GET", &global(""));
    let other = other();
    assert!(!list(&one, Scope::Cluster(&other)) && list(&every, Scope::Cluster(&other)));
    assert!(!list(&one, Scope::Wildcard) && !list(&every, Scope::Wildcard));
}

#[test]
fn a_user_with_an_origin_reads_only_there_unless_the_host_says_otherwise() {
    assert!(in_root(&alice().with_origin(root()), "GET", &global("")));
    let foreign = alice().with_origin(other());
    assert!(!in_root(&foreign, "GET", &global("")));
    let open = GlobalReaders::in_cluster(root()).allow_foreign_users();
    assert!(allows(&open, &foreign, Scope::Cluster(&root()), "GET", &global("")));
}

#[test]
fn an_export_of_the_same_name_is_not_opened() {
    let (alice, root, identity) = (alice(), root(), "ab".repeat(32).parse().unwrap());
    let list =
        Attributes::new(&alice, Scope::Cluster(&root), &Verb::List, Cluster::GROUP, "clusters");
    let request = list.with_namespace(GLOBAL).with_identity(&identity);
    let decision = block_on(GlobalReaders::in_every_cluster().authorize(&request));
    assert_eq!(decision.unwrap(), Decision::NoOpinion);
}

#[test]
fn the_rule_and_the_manifests_follow_a_configured_namespace() {
    let fleet = "fleet".parse().unwrap();
    let [_, namespace, role, binding] = &manifests::all(&fleet)[..] else { panic!("not four") };
    assert_eq!(namespace["metadata"]["name"], "fleet");
    assert_eq!([role, binding].map(|object| &object["metadata"]["namespace"]), ["fleet"; 2]);
    assert_eq!(role["rules"][0]["verbs"], json!(["get", "list", "watch"]));

    let readers = GlobalReaders::in_every_cluster().with_global_namespace(fleet);
    let list = |uri: &str| allows(&readers, &alice(), Scope::Cluster(&root()), "GET", uri);
    assert!(list(&format!("{API}/namespaces/fleet/clusters")) && !list(&global("")));
}
