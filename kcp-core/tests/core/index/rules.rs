//! The index's answers, against kcp's own and rule by rule.

use http::uri::PathAndQuery;
use kcp_core::WatchEvent::{Apply, Delete, RelistDone, RelistStart};
use kcp_core::change::Subscription;
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{Lookup, Placement, Route, Unroutable};
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_core::{ClusterName, ObjectMeta};
use serde_json::{from_value, json};

use super::{kcp_annotated, resolve, subscribe, synced, workspace};
use crate::common::{cases, name};

#[test]
fn routes_agree_with_kcps_index_forwards_and_backwards() {
    let mut checked = 0;
    for case in cases(include_str!("../../vectors/routes.jsonl")) {
        let mut objects = case["objects"].as_array().unwrap().clone();
        for _ in 0..2 {
            objects.reverse();
            let (mut writer, index) = synced();
            for object in objects.iter().cloned() {
                let metadata: ObjectMeta = from_value(object["metadata"].clone()).unwrap();
                let at = metadata.cluster().unwrap().unwrap_or(ClusterName::root());
                match object["kind"].as_str().unwrap() {
                    "Shard" => writer.apply::<Shard>(Apply(at, from_value(object).unwrap())),
                    "Workspace" => {
                        writer.apply::<Workspace>(Apply(at, from_value(object).unwrap()))
                    }
                    _ => writer.apply::<LogicalCluster>(Apply(at, from_value(object).unwrap())),
                }
            }
            for request in case["requests"].as_array().unwrap() {
                let uri = request["uri"].as_str().unwrap().strip_prefix("/clusters/").unwrap();
                let (path, rest) = uri.split_at(uri.find('/').unwrap());
                let rest: PathAndQuery = rest.parse().unwrap();
                let mut found = match resolve(&index, path).route() {
                    Route::Proxy(to) => {
                        json!({"decision": "proxy", "url": to.uri(&rest).unwrap().to_string()})
                    }
                    Route::Refuse(why) => {
                        json!({"decision": "refuse", "code": why.status_code().as_u16()})
                    }
                    other => panic!("{request}: {other:?}"),
                };
                found["uri"] = request["uri"].clone();
                assert_eq!(&found, request);
                checked += 1;
            }
        }
    }
    assert!(checked > 200);
}

#[test]
fn requests_are_asked_to_retry_until_every_kind_is_listed_or_marked() {
    let mut writer = IndexWriter::new();
    let index = writer.reader();
    writer.mark_synced::<Shard>();
    writer.apply::<LogicalCluster>(RelistStart);
    writer.apply::<LogicalCluster>(RelistDone);
    writer.apply::<Workspace>(RelistStart);
    assert_eq!(resolve(&index, "root").route(), &Route::Refuse(Unroutable::NotSynced));

    writer.apply::<Workspace>(RelistDone);
    assert_eq!(resolve(&index, "root").route(), &Route::Refuse(Unroutable::Unknown));
    writer.apply::<Workspace>(RelistStart);
    assert!(index.is_synced(), "a later relist serves from the last one");
}

#[test]
fn the_next_lookup_sees_a_new_shard_url_a_changed_mount_and_a_removed_one() {
    let (mut writer, index) = synced();
    let target = || match resolve(&index, "root:a").route() {
        Route::Proxy(forward) => forward.target().to_string(),
        other => format!("{other:?}"),
    };
    let plain = workspace("a", json!({"spec": {"cluster": "c1"}}));
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    writer.apply(Apply(name("c1"), LogicalCluster::on_shard("s")));
    writer.apply(Apply(name("root"), &plain));
    for url in ["https://one.example.com", "https://two.example.com"] {
        writer.apply(Apply(name("root"), Shard::new("s", url)));
        assert_eq!(target(), url);
    }
    for url in ["https://three.example.com", "https://four.example.com"] {
        writer
            .apply(Apply(name("root"), workspace("a", json!({"spec": {"URL": url, "mount": {}}}))));
        assert_eq!(target(), url);
    }
    writer.apply(Apply(name("root"), &plain));
    assert_eq!(target(), "https://two.example.com");
}

#[test]
fn a_tenants_shard_neither_adds_nor_changes_nor_removes_one() {
    let (mut writer, index) = synced();
    let theirs = Shard::new("s", "https://tenant.example.com");
    writer.apply(Apply(name("c1"), LogicalCluster::on_shard("s")));
    writer.apply(Apply(name("tenant"), &theirs));
    assert_eq!((index.cluster(&name("c1")), index.count::<Shard>()), (None, 0));

    writer.apply(Apply(name("root"), Shard::new("s", "https://s.example.com")));
    writer.apply(Apply(name("tenant"), &theirs));
    writer.apply(Delete(name("tenant"), &theirs));
    let expected = Placement::Shard("https://s.example.com".parse().unwrap());
    assert_eq!(index.cluster(&name("c1")), Some(expected));
}

#[test]
fn an_object_stays_in_the_given_cluster_whatever_its_annotation_says() {
    let (mut writer, index) = synced();
    let mut object = workspace("a", json!({"spec": {"cluster": "c1"}}));
    object.metadata.set_cluster(&name("theirs"));
    writer.apply(Apply(name("mine"), object));
    assert!(index.workspace(&name("mine"), "a").is_some());
    assert!(index.workspace(&name("theirs"), "a").is_none());
}

/// `root:a` is the cluster `c1`, and `root:a:b` is `c2`.
fn family(mut writer: IndexWriter) -> (IndexWriter, Index) {
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    for (parent, child, cluster) in [("root", "a", "c1"), ("c1", "b", "c2")] {
        let object = workspace(child, json!({"spec": {"cluster": cluster}}));
        let owned = LogicalCluster::local().with_owner(&name(parent), &object);
        writer.apply(Apply(name(cluster), owned));
        writer.apply(Apply(name(parent), object));
    }
    writer.mark_all_synced();
    let index = writer.reader();
    (writer, index)
}

#[test]
fn a_change_wakes_only_the_paths_that_read_it() {
    let (mut writer, index) = family(IndexWriter::new());
    let subscriptions = ["root", "root:a", "root:a:b", "c2"].map(|path| subscribe(&index, path));
    let woken = || subscriptions.each_ref().map(Subscription::has_changed);
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    writer.apply(Apply(name("root"), workspace("a", json!({"spec": {"cluster": "c1"}}))));
    writer.apply(Apply(name("root"), workspace("other", json!({}))));
    assert_eq!(woken(), [false; 4]);
    writer.apply(Delete(name("c1"), Workspace::new("b")));
    assert_eq!(woken(), [false, false, true, true]);
}

#[test]
fn a_cluster_has_the_parent_that_it_names_and_that_names_it() {
    for writer in [IndexWriter::new(), IndexWriter::new().with_children()] {
        let (mut writer, index) = family(writer);
        let path = |cluster| index.path(&name(cluster)).map(|path| path.to_string());
        let children = |cluster| index.children(&name(cluster));
        writer.apply(Apply(name("root"), workspace("0-alias", json!({"spec": {"cluster": "c2"}}))));
        assert_eq!(index.parent(&name("c2")).unwrap().to_string(), "c1:b");
        assert_eq!(index.parent(&name("root")), None);
        assert_eq!(
            ["root", "c2", "c3"].map(path),
            [Some("root".into()), Some("root:a:b".into()), None]
        );
        assert_eq!(Vec::from_iter(children("root").iter().map(|it| it.name())), ["0-alias", "a"]);

        writer.apply(Apply(name("root"), workspace("a", json!({"spec": {"cluster": "c9"}}))));
        assert_eq!(path("c2").as_deref(), Some("c1:b"));
        writer.apply(Delete(name("c1"), Workspace::new("b")));
        assert_eq!((index.parent(&name("c2")), children("c1")), (None, vec![]));
    }
}

#[test]
fn owners_in_a_circle_have_no_path() {
    let (mut writer, index) = family(IndexWriter::new());
    let back = workspace("back", json!({"spec": {"cluster": "c1"}}));
    writer.apply(Apply(name("c1"), LogicalCluster::local().with_owner(&name("c2"), &back)));
    writer.apply(Apply(name("c2"), back));
    assert_eq!(index.path(&name("c2")), None);
}

#[test]
fn kcps_annotation_names_other_shards_and_this_servers_own() {
    let placements = |mut writer: IndexWriter, shards: &[&str]| {
        for shard in shards {
            writer.apply(Apply(name("root"), Shard::new(*shard, format!("https://{shard}"))));
        }
        for (cluster, shard) in [("root", "alpha"), ("near", "alpha"), ("far", "beta")] {
            writer.apply(Apply(name(cluster), kcp_annotated(shard)));
        }
        ["root", "near", "far"].map(|cluster| match writer.reader().cluster(&name(cluster)) {
            Some(Placement::Shard(url)) => url.host().to_owned(),
            Some(_) => "here".to_owned(),
            None => "unknown".to_owned(),
        })
    };
    let (new, both) = (IndexWriter::new, ["alpha", "beta"]);
    assert_eq!(placements(new(), &[]), ["here", "here", "unknown"]);
    assert_eq!(placements(new(), &["beta"]), ["here", "here", "beta"]);
    assert_eq!(placements(new(), &both), ["alpha", "alpha", "beta"]);
    assert_eq!(placements(new().with_local_shard("beta"), &both), ["alpha", "alpha", "here"]);
    assert_eq!(placements(new().with_local_shard("beta"), &[]), ["unknown", "unknown", "here"]);
}

#[test]
fn an_unread_source_holds_up_the_first_sync_and_later_only_completeness() {
    let mut writer = IndexWriter::new();
    let index = writer.reader();
    let state = || (index.is_synced(), index.is_complete());
    writer.add_source("a");
    writer.mark_synced::<Shard>();
    writer.mark_synced::<LogicalCluster>();
    writer.mark_synced::<Workspace>();
    writer.apply_from::<Workspace>("a", RelistDone);
    assert_eq!(state(), (false, false));
    writer.apply_from::<LogicalCluster>("a", RelistDone);
    assert_eq!(state(), (true, true));
    writer.add_source("b");
    assert_eq!(state(), (true, false));
    writer.remove_source("b");
    assert_eq!(state(), (true, true));
}
