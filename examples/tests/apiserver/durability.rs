//! What `--dir` keeps.

use std::{collections::BTreeSet, fs, time::Duration};

use kcp_examples::testing::{example, run};
use serde_json::json;
use tempfile::TempDir;

use crate::common::*;

#[tokio::test]
async fn objects_rights_tokens_and_the_ca_survive_unless_it_is_in_memory() {
    for (flags, is_kept) in [(&[][..], true), (&["--in-memory"], false)] {
        let dir = TempDir::new().unwrap();
        let first = Server::start_in(dir.path(), flags);
        let made = first.at_home("alice").await.make(MAPS, "diary").await;
        let (token, ca) = (first.token("alice"), fs::read(dir.path().join("ca.crt")).unwrap());
        drop(first);

        let second = Server::start_in(dir.path(), flags);
        let listed = second.at_home("alice").await.get(MAPS).await.ok();
        assert_eq!(listed["items"], if is_kept { json!([made]) } else { json!([]) });
        assert_eq!(second.token("alice") == token, is_kept);
        assert_eq!(fs::read(dir.path().join("ca.crt")).unwrap(), ca);
        second.caller("bob", &second.home("alice").await).get(MAPS).await.fails(403, "bob");
        #[cfg(unix)]
        for file in fs::read_dir(dir.path()).unwrap().map(Result::unwrap) {
            let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap());
            assert!(mode & 0o077 == 0 || file.file_name() == "ca.crt", "{file:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_write_is_lost_and_no_version_is_given_twice_however_often_it_is_killed() {
    let (dir, mut acknowledged) = (TempDir::new().unwrap(), Vec::new());
    for round in 0..5 {
        let server = Server::start_in(dir.path(), &[]);
        let mut writers =
            [(); 8].map(|()| Writer::start(server.admin("root"), MAPS.into(), Duration::ZERO));
        writers[0].advance(4 + round).await;
        server.process().kill();
        acknowledged.extend(writers.into_iter().flat_map(Writer::stop));
    }
    let stored = Server::start_in(dir.path(), &[]).admin("root").get(MAPS).await.ok();
    assert_none_lost(&acknowledged, &stored);
    let stored = stored["items"].as_array().unwrap();
    assert_eq!(BTreeSet::from_iter(stored.iter().map(version)).len(), stored.len());
}

#[cfg(unix)]
#[tokio::test]
async fn a_full_disk_gives_an_error_and_damages_nothing() {
    let dir = TempDir::new().unwrap();
    let flags = ["--dir", dir.path().to_str().unwrap()];
    let full = Server::start_under("trap '' XFSZ; ulimit -f 2048", &flags);
    let admin = full.admin("root");
    let mut kept = Vec::new();
    let refusal = loop {
        let name = format!("m{:03}", kept.len());
        let reply = admin
            .post(MAPS, json!({"metadata": {"name": name}, "data": {"a": "x".repeat(200_000)}}))
            .await;
        if reply.code != 201 || kept.len() > 100 {
            break reply;
        }
        kept.push(name);
    };
    refusal.fails(507, "cannot write its database");
    assert_eq!(admin.names(MAPS).await, kept);
    drop(full);
    let server = Server::start_in(dir.path(), &[]);
    assert_eq!(server.admin("root").names(MAPS).await, kept);
    server.admin("root").make(MAPS, "more").await;
}

fn sample() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("objects.sqlite"), include_bytes!("format-1.sqlite")).unwrap();
    let tokens =
        json!({"tokens": {"admin": "one", "alice": "two", "bob": "three"}, "signingKey": "four"});
    fs::write(dir.path().join("tokens.json"), tokens.to_string()).unwrap();
    dir
}

/// The sample holds `explain/sharing.yaml`, and a ConfigMap in that workspace.
#[tokio::test]
async fn a_folder_of_format_1_opens_whole() {
    let dir = sample();
    let server = Server::start_in(dir.path(), &[]);
    let bob = server.caller("bob", "root:team");
    assert_eq!(bob.get(&format!("{MAPS}/colours")).await.ok()["data"], json!({"sky": "blue"}));
    bob.post(MAPS, named("mine")).await.fails(403, "bob");
    assert_eq!(server.token("bob"), "three");
    let team = server.admin("root").get(&format!("{WORKSPACES}/team")).await.ok();
    assert_eq!(team["spec"]["URL"], format!("{}/clusters/root:team", server.url()));
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let dir = sample();
    let file = dir.path().join("objects.sqlite");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 2).unwrap();
    let before = fs::read(&file).unwrap();
    let error =
        run(example("apiserver").args(["--listen", "127.0.0.1:0", "--dir"]).arg(dir.path()), "")
            .failure();
    assert!(error.contains("it has format 2") && fs::read(&file).unwrap() == before, "{error}");
}

#[tokio::test]
async fn the_same_files_twice_change_nothing_and_lose_nothing() {
    let (dir, file) =
        (TempDir::new().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/explain/sharing.yaml"));
    let flags = ["-f", file, "--external-url", "https://kcp.example.com"];
    let first = Server::start_in(dir.path(), &flags);
    let between = first.admin("root:team").make(MAPS, "between").await;
    drop(first);
    let listed = Server::start_in(dir.path(), &flags).admin("root:team").get(MAPS).await.ok();
    assert_eq!((version(&listed), &listed["items"]), (version(&between), &json!([between])));
}

#[tokio::test]
async fn nothing_that_is_done_to_the_objects_of_the_files_stops_the_next_start() {
    let object = |version: &str, kind: &str, name: &str, place: &str| {
        let metadata = json!({"name": name, "annotations": {"kcp.io/cluster": place}});
        json!({"apiVersion": version, "kind": kind, "metadata": metadata})
    };
    let map = |name, place| object("v1", "ConfigMap", name, place);
    let mut site = object("skupper.io/v2alpha1", "Site", "full", "root");
    site["spec"] = json!({"serviceAccount": "x".repeat(1 << 20)});
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("objects.json");
    let flags = ["-f", file.to_str().unwrap()];
    let mut objects = vec![
        workspace("remade", json!({"cluster": "first"})),
        workspace("leaving", json!({})),
        map("lost", "first"),
        map("frozen", "root:outside"),
        map("plain", "root:leaving"),
        site,
    ];
    fs::write(&file, list(&objects)).unwrap();
    Server::start_in(dir.path(), &[]).admin("root").workspace("outside").await;

    let server = Server::start_in(dir.path(), &flags);
    let (root, path) = (server.admin("root"), |of, name| format!("{of}/{name}"));
    root.delete(&path(WORKSPACES, "remade")).await.ok();
    root.workspace("remade").await;
    let held = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    root.patch(&path(WORKSPACES, "leaving"), MERGE, held).await.ok();
    root.delete(&path(WORKSPACES, "leaving")).await.ok();
    server.admin("root:leaving").delete(&path(MAPS, "plain")).await.ok();
    let frozen = json!({"immutable": true, "data": {"a": "b"}});
    server.admin("root:outside").patch(&path(MAPS, "frozen"), MERGE, frozen).await.ok();
    root.patch(&path(SITES, "full"), MERGE, json!({"spec": null})).await.ok();
    for field in ["a", "b"] {
        let status = json!({"status": {field: "x".repeat(1_800_000)}});
        root.patch(&path(SITES, "full/status"), MERGE, status).await.ok();
    }
    drop(server);

    let server = Server::start_in(dir.path(), &flags);
    for (name, cause) in
        [("lost", "first"), ("leaving", "deleted"), ("frozen", "immutable"), ("full", "4 MiB")]
    {
        let note = server.process().wait_for(&format!("{name}\":"));
        assert!(note.contains(cause) && note.contains("skipped"), "{note}");
    }
    let kept = server.admin("root:outside").get(&path(MAPS, "frozen")).await.ok();
    assert_eq!(kept["data"], json!({"a": "b"}));
    assert_eq!(server.admin("root:leaving").names(MAPS).await, ["plain"]);
    drop(server);

    // A fault of the file still does, whatever is stored under that name.
    objects[3]["date"] = json!({"a": "b"});
    fs::write(&file, list(&objects)).unwrap();
    let mut command = example("apiserver");
    command.args(["--listen", "127.0.0.1:0", "--dir"]).arg(dir.path()).args(flags);
    let error = run(&mut command, "").failure();
    assert!(error.contains("date: unknown field") && !error.contains("skipped"), "{error}");
}

#[tokio::test]
async fn a_list_pages_through_one_snapshot() {
    let (server, admin) = root();
    for name in ["a", "b", "c"] {
        admin.make(MAPS, name).await;
    }
    let first = admin.get(&format!("{MAPS}?limit=1")).await.ok();
    admin.delete(&format!("{MAPS}/b")).await.ok();
    admin.make(MAPS, "d").await;
    let next = format!("{MAPS}?limit=5&continue={}", text(&first["metadata"]["continue"]));
    assert_eq!(admin.names(&next).await, ["b", "c"]);
    assert_eq!(
        admin.get(&next).await.ok()["metadata"],
        json!({"resourceVersion": version(&first)})
    );
    server.at_home("bob").await.get(&next).await.fails(400, "continue token");
}

#[tokio::test]
async fn what_a_user_stores_is_bounded_across_all_of_their_workspaces() {
    let server = Server::start(&["--user-storage", "1"]);
    let (alice, large) = (
        server.at_home("alice").await,
        json!({"metadata": {"name": "a"}, "data": {"a": "x".repeat(600_000)}}),
    );
    let below = server.caller("alice", &alice.workspace("more").await);
    alice.post(MAPS, large.clone()).await.ok();
    below.post(MAPS, large.clone()).await.fails(403, "MiB");
    server.at_home("bob").await.post(MAPS, large.clone()).await.ok();
    alice.delete(&format!("{MAPS}/a")).await.ok();
    below.post(MAPS, large).await.ok();
}
