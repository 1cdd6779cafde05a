//! What a host builds on: the permit, its own layer, and the audit record.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use http::{StatusCode, request::Parts};
use kcp_core::auth::{Attributes, Decision};
use kcp_core::resolve::{Placement, Resolver};
use kcp_handlers::{AuditEvent, FilterLayer, FrontLayer, Permit, PermitScope, Refusal, StackLayer};
use serde_json::json;
use tower::Layer;

use crate::common::{Recorder, Tree, allow_all, request, request_by, send, token_is_name};

#[test]
fn a_layer_after_the_guards_sees_every_permitted_request_and_may_refuse_it() {
    let tree = (Tree::new().child("root", "far", "far"))
        .placed("far", Placement::Shard("https://shard.test".parse().unwrap()))
        .mount("root", "moved", "Redirect", "/clusters/root");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let quota = FilterLayer::new(move |request: &mut Parts| {
        log.lock().unwrap().push(match Permit::of(&request.extensions).unwrap().scope() {
            PermitScope::Cluster(cluster) => format!("cluster {cluster}"),
            PermitScope::Wildcard => "wildcard".to_owned(),
            PermitScope::Shard(cluster) => format!("shard {cluster}"),
            PermitScope::Mount(mount) => format!("mount {}", mount.name()),
        });
        Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "over quota"))
    });
    let stack = StackLayer::new(token_is_name, Resolver::new(tree), allow_all).after_guards(quota);
    let service = stack.boxed(std::convert::identity).layer(Recorder::default());
    for (workspace, code) in
        [("root", 429), ("*", 429), ("root:far", 429), ("root:moved", 429), ("root:no", 403)]
    {
        let request = request_by("alice", &format!("GET /clusters/{workspace}/api/v1/pods"));
        assert_eq!(send(&service, request).status(), code);
    }
    assert_eq!(*seen.lock().unwrap(), ["cluster root", "wildcard", "shard far", "mount moved"]);
}

#[test]
fn a_new_front_stage_keeps_the_default_cluster() {
    let stack = StackLayer::new(token_is_name, Resolver::path_is_name(), allow_all);
    let stack = stack.default_cluster("root".parse().unwrap()).front(FrontLayer::new());
    assert_eq!(
        send(&stack.layer(Recorder::default()), request_by("alice", "GET /api")).status(),
        200
    );
}

#[test]
fn a_refused_request_is_audited_with_who_asked_for_what_and_where() {
    let nobody = |_: &Attributes<'_>| Decision::Deny("closed".into());
    let resolver = Resolver::new(Tree::new().child("root", "a", "2x"));
    let service = StackLayer::new(token_is_name, resolver, nobody).layer(Recorder::default());
    let path = "/clusters/root:a/apis/apps/v1/namespaces/shop/deployments/web";
    let mut request = request_by("bob", &format!("DELETE {path}?dryRun=All&access_%54oken=s3cret"));
    let event = AuditEvent::begin(&mut request, "1", SystemTime::UNIX_EPOCH);
    let code = send(&service, request).status();
    let expected = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "auditID": "1",
        "stage": "ResponseComplete", "requestURI": format!("{path}?dryRun=All&access_%54oken"),
        "verb": "delete", "user": {"username": "bob", "groups": ["system:authenticated"]},
        "objectRef": {
            "apiGroup": "apps", "apiVersion": "v1", "resource": "deployments",
            "namespace": "shop", "name": "web",
        },
        "responseStatus": {"metadata": {}, "code": 403},
        "requestReceivedTimestamp": "1970-01-01T00:00:00.000000Z",
        "stageTimestamp": "1970-01-01T00:00:00.000000Z",
        "annotations": {
            "tenancy.kcp.io/workspace": "root:a", "kcp.io/cluster": "2x",
            "authorization.k8s.io/decision": "forbid", "authorization.k8s.io/reason": "closed",
        },
    });
    assert_eq!(event.finish(Some(code), SystemTime::UNIX_EPOCH), expected);
}

#[test]
fn a_token_in_a_websocket_subprotocol_authenticates() {
    const ALICE: &str = "base64url.bearer.authorization.k8s.io.YWxpY2U";
    let stack = StackLayer::new(token_is_name, Resolver::path_is_name(), allow_all);
    let served = Recorder::default();
    let code = |upgrade, protocols: &str| {
        let headers = [("upgrade", upgrade), ("sec-websocket-protocol", protocols)];
        send(&stack.layer(served.clone()), request("GET /clusters/root/api", &headers)).status()
    };
    assert_eq!(code("websocket", &format!("v5.channel.k8s.io, {ALICE}")), 200);
    assert_eq!(Permit::of(&served.only().extensions).unwrap().user().name(), "alice");
    assert_eq!(code("websocket", &format!("{ALICE}, {ALICE}")), 401);
    assert_eq!(code("websocket", &format!("{ALICE}!")), 401);
    assert_eq!(code("SPDY/3.1", ALICE), 401);
}
