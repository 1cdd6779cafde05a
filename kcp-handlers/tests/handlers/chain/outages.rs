//! Unknown and closed workspaces look alike, whatever state the server is in.

use http::request::Parts;
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Decision, TryAgain, User, try_fn};
use kcp_core::resolve::{MAX_LINKS, Resolver};
use kcp_handlers::{Authenticator, StackLayer};
use tower::Layer;

use crate::common::{Recorder, Tree, allow_all, request_by, send, status, token_is_name};

#[test]
fn an_authorizer_that_cannot_know_gives_the_same_503_everywhere() {
    let tree =
        Tree::new().child("root", "closed", "c").mount("root", "m", "Redirect", "/clusters/c");
    let later = try_fn(|_: &Attributes<'_>| Err::<Decision, _>(TryAgain::new("etcd is down")));
    let service =
        StackLayer::new(token_is_name, Resolver::new(tree), later).layer(Recorder::default());
    let answers = ["root:closed", "root:unknown", "root:m", "unknown", "*"].map(|workspace| {
        let response = send(&service, request_by("bob", &format!("GET /clusters/{workspace}/api")));
        assert_eq!(
            (response.status().as_u16(), &response.headers()["retry-after"]),
            (503, &1.into())
        );
        response.into_body()
    });
    assert!(answers.iter().all(|body| *body == answers[0]), "{answers:?}");
    assert!(!String::from_utf8_lossy(&answers[0]).contains("etcd"));
}

#[test]
fn an_authenticator_that_cannot_know_gives_503() {
    struct Away;

    impl Authenticator for Away {
        async fn authenticate(&self, _: &Parts) -> Result<Option<User>, BoxError> {
            Err(TryAgain::new("the provider is away").into())
        }
    }

    let service =
        StackLayer::new(Away, Resolver::path_is_name(), allow_all).layer(Recorder::default());
    let response = send(&service, request_by("bob", "GET /clusters/root/api"));
    assert_eq!((response.status().as_u16(), &response.headers()["retry-after"]), (503, &1.into()));
}

#[test]
fn a_chain_that_uses_up_its_steps_does_not_show_what_it_ends_at() {
    let own_only = |asked: &Attributes<'_>| {
        Decision::allow_if(asked.cluster().is_none_or(|cluster| cluster == "own"))
    };
    for first in ["Redirect", "LogicalCluster"] {
        let answer = |end: &str| {
            let mut tree = Tree::new().child("root", "own", "own").child("root", "other", "other");
            tree = tree.mount("other", "link", "LogicalCluster", "/clusters/other");
            for step in 0..MAX_LINKS {
                let next = if step + 1 < MAX_LINKS { &format!("own:s{}", step + 1) } else { end };
                let type_ = if step == 0 { first } else { "LogicalCluster" };
                tree = tree.mount("own", &format!("s{step}"), type_, &format!("/clusters/{next}"));
            }
            let stack = StackLayer::new(token_is_name, Resolver::new(tree), own_only);
            let request = request_by("alice", "GET /clusters/own:s0/api");
            status(&send(&stack.layer(Recorder::default()), request))
        };
        assert_eq!(answer("other:link"), answer("other:nothing"), "{first}");
        assert_eq!(answer("own:s0").code, 508, "{first}");
    }
}
