//! A workspace's life, on a store that is a map.

use std::{collections::HashMap, time::SystemTime};

use kcp_core::api::{Result, Stamp};
use kcp_core::json::JsonBuf;
use kcp_core::lifecycle::{Found, Lifecycle, NewCluster, Objects, Put};
use kcp_core::resolve::{Resolver, Route, Unroutable};
use kcp_core::{ClusterName, ObjectKey, auth::User, discovery::ApiResource, workspace::Workspace};
use kcp_core::{RequestInfo, WatchEvent, index::IndexWriter, workspace::LogicalCluster};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::{name, text};

const GROUPS: &str = "authorization.kcp.io/required-groups";
const OWNER: &str = "experimental.tenancy.kcp.io/owner";

#[derive(Default)]
struct Store(HashMap<(String, ObjectKey), Value>);

impl Objects for Store {
    fn get(&self, resource: &ApiResource, key: &ObjectKey) -> Result<Option<JsonBuf>> {
        Ok(self.0.get(&(resource.kind().into(), key.clone())).map(Into::into))
    }

    fn list(&self, resource: &ApiResource, cluster: &ClusterName) -> Result<Vec<JsonBuf>> {
        let found = self
            .0
            .iter()
            .filter(|((kind, key), _)| kind == resource.kind() && key.cluster() == cluster);
        Ok(found.map(|(_, object)| object.into()).collect())
    }
}

struct Host {
    store: Store,
    lifecycle: Lifecycle,
    stamp: Stamp,
}

impl Host {
    fn new() -> Self {
        let lifecycle = Lifecycle::new("https://kcp.test".parse().unwrap());
        let mut host = Self {
            store: Store::default(),
            lifecycle,
            stamp: Stamp::new(SystemTime::UNIX_EPOCH, [1; 32]),
        };
        let root = host.lifecycle.create_root(&host.store, &mut host.stamp).unwrap();
        host.store(root);
        host
    }

    fn store(&mut self, puts: Vec<Put>) {
        self.store.0.extend(
            puts.into_iter()
                .map(|put| ((put.resource.kind().into(), put.key), put.object.to_value())),
        );
    }

    /// An object in the cluster of `workspace`, which must be there.
    fn inside(&self, workspace: &Value, kind: &str, object: &str) -> &Value {
        let cluster = name(text(&workspace["spec"]["cluster"]));
        &self.store.0[&(kind.into(), ObjectKey::new(cluster, None, object))]
    }

    /// Creates or replaces a Workspace, and gives it as it is stored.
    fn write(
        &mut self,
        parent: &Value,
        name: &str,
        mut sent: Value,
        new: NewCluster,
    ) -> Result<Value> {
        sent["metadata"]["name"] = name.into();
        let Self { store, lifecycle, stamp } = self;
        let mut put = Put::new(
            lifecycle.workspaces(),
            &parent.as_str().unwrap().parse().unwrap(),
            sent,
            stamp,
        )?;
        let old = store.get(&put.resource, &put.key)?;
        if let Some(old) = &old {
            put.object.set(&["metadata", "uid"], &old["metadata"]["uid"]);
        }
        let mut puts =
            lifecycle.admit(store, &put.key, old.as_deref(), &mut put.object, new, stamp)?;
        puts.push(put.clone());
        self.store(puts);
        Ok(put.object.to_value())
    }

    fn by_alice(&mut self, parent: &Value, name: &str, sent: Value) -> Value {
        self.write(parent, name, sent, NewCluster::new().owned_by(&User::new("alice"))).unwrap()
    }
}

fn root() -> Value {
    "root".into()
}

#[test]
fn a_new_workspace_gets_a_cluster_a_type_and_an_admin() {
    let mut host = Host::new();
    let org = host.by_alice(&root(), "org", json!({}));
    let team = host.by_alice(&org["spec"]["cluster"], "team", json!({}));
    assert_eq!(org["spec"]["type"], json!({"name": "organization", "path": "root"}));
    assert_eq!(team["spec"]["type"], json!({"name": "universal", "path": "root"}));
    assert_eq!(team["spec"]["URL"], "https://kcp.test/clusters/root:org:team");
    assert_eq!(team["status"], json!({"phase": "Ready"}));

    let cluster = host.inside(&team, "LogicalCluster", "cluster");
    assert_eq!(cluster["metadata"]["annotations"]["kcp.io/path"], "root:org:team");
    let owner = json!({
        "apiVersion": "tenancy.kcp.io/v1alpha1", "resource": "workspaces",
        "cluster": org["spec"]["cluster"], "name": "team", "uid": team["metadata"]["uid"],
    });
    assert_eq!(cluster["spec"]["owner"], owner);
    let binding = host.inside(&team, "ClusterRoleBinding", "workspace-admin");
    assert_eq!(
        [&binding["roleRef"]["name"], &binding["subjects"][0]["name"]],
        ["cluster-admin", "alice"]
    );
}

#[test]
fn a_service_account_is_bound_by_its_qualified_name() {
    let (mut host, robot) =
        (Host::new(), User::for_service_account(ClusterName::root(), "ci", "robot"));
    let made = host.write(&root(), "a", json!({}), NewCluster::new().owned_by(&robot)).unwrap();
    let binding = host.inside(&made, "ClusterRoleBinding", "workspace-admin");
    assert_eq!(binding["subjects"][0]["name"], "system:kcp:serviceaccount:root:ci:robot");
}

#[test]
fn no_client_sets_the_cluster_the_owner_or_the_required_groups() {
    let mut host = Host::new();
    let org = host
        .write(&root(), "org", json!({}), NewCluster::new().with_required_groups("staff"))
        .unwrap();
    let parent = &org["spec"]["cluster"];
    let forged = json!({
        "metadata": {"annotations": {GROUPS: "", OWNER: r#"{"username":"bob"}"#}},
        "spec": {"cluster": "root", "URL": "https://evil.test"},
    });
    let created = host.by_alice(parent, "team", forged.clone());
    let updated =
        host.write(parent, "team", forged, NewCluster::new().owned_by(&User::new("bob"))).unwrap();
    assert_eq!(updated, created);
    assert_ne!(created["spec"]["cluster"], "root");
    assert_eq!(created["spec"]["URL"], "https://kcp.test/clusters/root:org:team");
    for object in [&created, host.inside(&created, "LogicalCluster", "cluster")] {
        let annotations = &object["metadata"]["annotations"];
        assert_eq!(
            [&annotations[GROUPS], &annotations[OWNER]],
            ["staff", r#"{"username":"alice"}"#]
        );
    }
}

#[test]
fn a_taken_name_and_a_deleted_parent_are_refused() {
    let mut host = Host::new();
    for (parent, sent, new, code) in [
        ("root", json!({}), NewCluster::new().named(ClusterName::root()), 422),
        ("root", json!({"spec": {"mount": 3}}), NewCluster::new(), 422),
        ("gone", json!({}), NewCluster::new(), 404),
    ] {
        assert_eq!(host.write(&parent.into(), "a", sent, new).unwrap_err().code, code);
    }
}

#[test]
fn a_mount_has_a_cluster_only_if_it_picks_or_had_one() {
    let mut host = Host::new();
    let mount = |mount| json!({"spec": {"URL": "https://edge.test", "mount": mount}});
    let whole = host.by_alice(&root(), "whole", mount(json!({})));
    assert_eq!(
        [&whole["spec"]["cluster"], &whole["spec"]["URL"]],
        [&Value::Null, &"https://edge.test".into()]
    );
    assert!(
        host.by_alice(&root(), "picks", mount(json!({"resources": []})))["spec"]["cluster"]
            .is_string()
    );
    let plain = host.by_alice(&root(), "a", json!({}));
    assert_eq!(
        host.by_alice(&root(), "a", mount(json!({})))["spec"]["cluster"],
        plain["spec"]["cluster"]
    );
    assert_eq!(host.by_alice(&root(), "a", json!({})), plain);

    // Its target is for the object that it names to say.
    let named = host.by_alice(&root(), "ref", mount(json!({"ref": {"kind": "Edge", "name": "e"}})));
    assert_eq!(
        [&named["spec"]["URL"], &named["status"]["phase"]],
        [&Value::Null, &"Unavailable".into()]
    );
}

#[test]
fn a_delete_takes_the_subtree_and_nothing_that_is_only_named() {
    let mut host = Host::new();
    let (a, other) =
        (host.by_alice(&root(), "a", json!({})), host.by_alice(&root(), "other", json!({})));
    let b = host.by_alice(&a["spec"]["cluster"], "b", json!({}));
    let link = json!({"spec": {"URL": "/clusters/root:other", "cluster": other["spec"]["cluster"], "mount": {"type": "LogicalCluster"}}});
    let mut link = host.by_alice(&b["spec"]["cluster"], "link", link);
    let below = |workspace: &Value| {
        json!(host.lifecycle.clusters_below(&host.store, &JsonBuf::from(workspace)).unwrap())
    };
    assert_eq!(below(&a), json!([a["spec"]["cluster"], b["spec"]["cluster"]]));
    // As a host that skipped admission might have stored it.
    link["spec"]["cluster"] = other["spec"]["cluster"].clone();
    assert_eq!(below(&link), json!([]));
}

#[test]
fn another_shard_makes_a_deferred_cluster_once() {
    let (mut host, mut shard) = (Host::new(), Host::new());
    let new = NewCluster::new().owned_by(&User::new("alice")).deferred();
    host.write(&root(), "far", json!({}), new).unwrap();
    let far = host.by_alice(&root(), "far", json!({}));
    let path = "root:far".parse().unwrap();
    assert_eq!(far["status"]["phase"], "Scheduling");
    assert_eq!(host.lifecycle.find(&host.store, &path), Ok(Found::Elsewhere));
    for expected in [2, 0] {
        let (place, new) = ((&ClusterName::root(), &path), NewCluster::new());
        let puts = shard
            .lifecycle
            .create_cluster(&shard.store, place, &JsonBuf::from(&far), new, &mut shard.stamp)
            .unwrap();
        assert_eq!(puts.len(), expected);
        shard.store(puts);
    }
    assert!(shard.inside(&far, "LogicalCluster", "cluster").is_object());

    let (mut other, place) = (JsonBuf::from(&far), (&ClusterName::root(), &path));
    other.set(&["metadata", "uid"], "another");
    let Host { lifecycle, store, stamp, .. } = &mut shard;
    let taken = lifecycle.create_cluster(store, place, &other, NewCluster::new(), stamp);
    assert_eq!(taken.err().map(|status| status.code), Some(409));
}

#[test]
fn ensuring_makes_what_is_missing_and_never_passes_a_mount() {
    let mut host = Host::new();
    host.by_alice(
        &root(),
        "m",
        json!({"spec": {"URL": "/clusters/root", "mount": {"type": "LogicalCluster"}}}),
    );
    for (path, owner, expected) in [
        ("root:a:b", "alice", 4),
        ("root:a:b", "bob", 0),
        ("root:a:c", "bob", 2),
        ("solo", "bob", 1),
        ("root:m:x", "bob", 0),
    ] {
        let path = path.parse().unwrap();
        let puts = host
            .lifecycle
            .ensure(&host.store, &path, Workspace::default(), Some(owner), &mut host.stamp)
            .unwrap();
        assert_eq!(puts.len(), expected, "{path}");
        host.store(puts);
    }
    let owner = |path: &str| match host.lifecycle.find(&host.store, &path.parse().unwrap()).unwrap()
    {
        Found::Cluster(_, cluster) => {
            kcp_core::lifecycle::owner_of(&cluster.metadata).unwrap_or_default()
        }
        other => panic!("{path} is {other:?}"),
    };
    assert_eq!(["root:a", "root:a:b", "root:a:c", "solo"].map(owner), ["", "alice", "bob", "bob"]);
}

#[test]
fn the_picks_of_an_unreadable_workspace_do_not_fall_to_its_cluster() {
    let mut host = Host::new();
    let secrets = json!({"resource": "secrets"});
    let spec = json!({"URL": "https://vault.test", "mount": {"resources": [secrets]}});
    let stored = host.by_alice(&root(), "kid", json!({"spec": spec}));
    let (lifecycle, mut index) = (&host.lifecycle, IndexWriter::new());
    let cluster = name(text(&stored["spec"]["cluster"]));
    let own = LogicalCluster::deserialize(host.inside(&stored, "LogicalCluster", "cluster"));
    index.apply(WatchEvent::Apply(cluster.clone(), own.unwrap()));
    index.mark_all_synced();

    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    // A pick that cannot be read may be of any resource.
    for (pointer, fault, is_rest_served) in [
        ("/status/phase", json!(5), true),
        ("/spec/URL", json!([]), true),
        ("/spec/mount/resources/0", json!({"resource": "secrets", "version": 1}), true),
        ("/spec/mount/resources", json!([3, secrets]), false),
        ("/spec/mount/resources", json!([{"resource": deep}, secrets]), false),
        ("/spec/mount/resources", json!(["secrets"]), false),
        ("/spec/mount/resources", secrets.clone(), false),
        ("/spec/mount/resources/0", json!({"resource": "secrets", "group": ["apps"]}), false),
        ("/spec/mount", json!("secrets"), false),
        ("/spec", json!([spec]), false),
        ("/spec/cluster", json!([cluster]), true),
        ("/spec/mount/resources", json!([secrets, "HUGE"]), false),
        ("/spec/mount/resources", json!([secrets, {"resource": "HALF"}]), false),
    ] {
        let (mut broken, key) = (stored.clone(), ObjectKey::new(name("root"), None, "kid"));
        *broken.pointer_mut(pointer).unwrap() = fault;
        let json = broken.to_string().replace(r#""HUGE""#, "1e999").replace("HALF", r"\ud800");
        lifecycle.feed(&mut index, lifecycle.workspaces(), &key, Some(json.as_bytes()));
        let resolve = |path| {
            let request = RequestInfo::parse(&http::Method::GET, path).unwrap();
            Resolver::new(index.reader()).resolve(&cluster.as_str().parse().unwrap(), &request)
        };
        let (picked, other) = (resolve("/api/v1/secrets"), resolve("/api/v1/pods"));
        assert!(matches!(picked.route(), Route::Refuse(Unroutable::Unavailable { .. })), "{json}");
        assert_eq!(matches!(other.route(), Route::Serve(_)), is_rest_served, "{json}");
        let review = resolve("/apis/authorization.k8s.io/v1/subjectaccessreviews");
        assert!(matches!(review.route(), Route::Serve(_)), "{json}");
    }
}
