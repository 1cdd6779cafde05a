//! `ws use` and `ws tree` against the `apiserver` example.

use kcp_examples::testing::ExampleServer;

use crate::ws::{apiserver, refused, server_of, ws};

/// The workspace that a context's kubeconfig is in after `ws use`.
#[track_caller]
fn go(server: &ExampleServer, context: &str, typed: &str) -> String {
    let said = ws(&server.kubeconfig(), &["--context", context, "use", typed]).success();
    let url = server_of(&server.kubeconfig(), context);
    let path = url.strip_prefix(&format!("{}/clusters/", server.url())).unwrap();
    assert!(said.ends_with(&format!("Current workspace is \"{path}\".\n")), "{said}");
    path.to_owned()
}

#[test]
fn use_takes_paths_children_the_parent_and_the_last_workspace() {
    let server = apiserver();
    for (typed, reached) in [
        ("org", "root:org"),
        ("team", "root:org:team"),
        ("..", "root:org"),
        ("-", "root:org:team"),
        (".", "root:org:team"),
        ("-", "root:org"),
        ("root", "root"),
        ("org:team", "root:org:team"),
        ("..:top", "root:org:top"),
        (":root:org", "root:org"),
    ] {
        assert_eq!(go(&server, "admin", typed), reached, "{typed}");
    }
    assert!(server_of(&server.kubeconfig(), "alice").ends_with("/clusters/root"));
}

#[test]
fn use_writes_the_url_that_a_redirect_leads_to() {
    let server = apiserver();
    let said = ws(&server.kubeconfig(), &["use", "old:team"]).success();
    assert!(said.starts_with("\"root:old:team\" redirects to https://"), "{said}");
    let expected = format!("{}/clusters/root:org:team", server.url());
    assert_eq!(server_of(&server.kubeconfig(), "admin"), expected);
}

#[test]
fn a_tilde_is_the_callers_home_even_after_a_shell_has_expanded_it() {
    let server = apiserver();
    let home = go(&server, "alice", "~");
    assert_ne!(home, go(&server, "bob", "~"));
    assert_eq!(go(&server, "alice", "root"), "root");
    assert_eq!(go(&server, "alice", "/home/me"), home);
    // From elsewhere, by its whole path.
    assert_eq!(go(&server, "admin", &home), home);
    assert!(refused(&server.kubeconfig(), &["--context", "bob", "use", &home]).contains("403"));
}

#[test]
fn a_workspace_that_cannot_be_entered_changes_nothing() {
    let server = apiserver();
    for (typed, cause) in [
        ("nope", "cannot use \"root:nope\""),
        ("edge", "MountObjectNotFound"),
        ("..", "\"root\" has no parent"),
        ("-", "no previous workspace"),
        ("Org", "\"Org\""),
        ("*", "\"*\""),
        ("", "invalid"),
    ] {
        let message = refused(&server.kubeconfig(), &["use", typed]);
        assert!(message.contains(cause), "{message}");
    }
    server.process().kill();
    assert!(refused(&server.kubeconfig(), &["use", "org"]).contains("cannot reach"));
}

#[test]
fn a_mount_is_a_marked_leaf_even_if_it_leads_to_an_ancestor() {
    let server = apiserver();
    let expected = "\
root
├── edge (mount: proxy to no target yet, Unavailable)
├── old (mount: redirect to /clusters/root:org)
└── org
    ├── team
    └── top (mount: link to /clusters/root)
";
    assert_eq!(ws(&server.kubeconfig(), &["tree"]).success(), expected);
    assert!(refused(&server.kubeconfig(), &["--context", "bob", "tree"]).contains("403"));
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_works_in_the_workspace_that_use_chose() {
    let server = apiserver();
    go(&server, "admin", "old");
    server.kubectl().ok(&["create", "configmap", "here"]);
    server.kubectl_in("root:org").ok(&["get", "configmap", "here"]);
    server.kubectl_in("root").run(&["get", "configmap", "here"]).failure();
}
