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
async fn the_picks_of_a_stored_workspace_that_cannot_be_read_never_reach_its_own_cluster() {
    let dir = TempDir::new().unwrap();
    let spec =
        json!({"URL": "https://vault.test", "mount": {"resources": [{"resource": "secrets"}]}});
    let first = Server::start_in(dir.path(), &[]);
    let mut kid = first.admin("root").post(WORKSPACES, workspace("kid", spec)).await.ok();
    drop(first);
    kid["status"]["phase"] = 5.into();
    let database = rusqlite::Connection::open(dir.path().join("objects.sqlite")).unwrap();
    let update = "UPDATE objects SET json = ? WHERE name = 'kid'";
    assert_eq!(database.execute(update, [kid.to_string().into_bytes()]), Ok(1));
    drop(database);
    let server = Server::start_in(dir.path(), &[]);
    let admin = server.admin(text(&kid["spec"]["cluster"]));
    admin.get("/api/v1/secrets").await.fails(503, "integer");
    admin.get(MAPS).await.ok();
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
