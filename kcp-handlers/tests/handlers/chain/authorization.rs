use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::Response;
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope};
use kcp_core::resolve::{HostPattern, Placement, Resolver, TargetPolicy};
use kcp_core::workspace::TenancyApi;
use kcp_handlers::{AuditAnnotations, StackLayer};
use serde_json::json;
use tower::Layer;

use crate::common::{Recorder, Tree, request, request_by, send, status, token_is_name};

/// Answers from a table of questions, and keeps the ones that it was asked.
#[derive(Clone)]
struct Table {
    answers: Vec<(&'static str, Decision)>,
    asked: Arc<Mutex<Vec<String>>>,
    ready: bool,
}

impl Table {
    fn answer(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        let scope = match request.scope() {
            Scope::Cluster(cluster) => cluster.to_string(),
            Scope::Mount(mount) => format!("mount {mount}"),
            _ => "*".to_owned(),
        };
        let words = [
            request.api_group(),
            request.resource(),
            request.name().unwrap_or_default(),
            request.identity().map_or("", |identity| identity.as_str()),
        ];
        let object = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join("/");
        let question = format!("{scope}: {} {object}", request.verb());
        self.asked.lock().unwrap().push(question.clone());
        match self.answers.iter().find(|(known, _)| *known == question) {
            Some((_, Decision::Deny(reason))) if reason == "error" => {
                Err("the review server is down".into())
            }
            found => Ok(found.map_or(Decision::NoOpinion, |(_, decision)| decision.clone())),
        }
    }
}

impl Authorizer for Table {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.answer(request)
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        self.ready.then(|| self.answer(request))
    }
}

fn tree() -> Tree {
    Tree::new()
        .child("root", "team", "cteam")
        .child("root", "far", "cfar")
        .placed("cfar", Placement::Shard("https://shard.example".parse().unwrap()))
        .mount("root", "link", "LogicalCluster", "/clusters/root:team")
        .mount("root", "old", "Redirect", "/clusters/root:team")
        .mount("root", "edge", "Proxy", "https://edge.example")
        .mount("root", "ping", "LogicalCluster", "/clusters/cteam:pong")
        .mount("cteam", "pong", "LogicalCluster", "/clusters/root:ping")
        .workspace(
            "root",
            "down",
            json!({"spec": {"cluster": "cdown"}, "status": {"phase": "Unavailable"}}),
        )
}

type Stack = StackLayer<fn(&http::request::Parts) -> Option<kcp_core::auth::User>, Tree, Table>;

/// The response and the questions, which must not depend on whether the authorizer has to wait.
fn ask_with(
    options: fn(Stack) -> Stack,
    tree: &Tree,
    user: &str,
    line: &str,
    answers: &[(&'static str, Decision)],
) -> (Response<Bytes>, Vec<String>) {
    let [waited, ready] = [false, true].map(|ready| {
        let (host, table) = (
            Recorder::default(),
            Table { answers: answers.to_vec(), asked: Arc::default(), ready },
        );
        let resolver = Resolver::new(tree.clone())
            .with_policy(TargetPolicy::new().allow_proxy_to(HostPattern::any()));
        let service =
            options(StackLayer::new(token_is_name, resolver, table.clone())).layer(host.clone());
        let response = send(&service, request_by(user, line));
        assert_eq!(host.take().len(), usize::from(response.status() == 200));
        (response, table.asked.lock().unwrap().clone())
    });
    assert_eq!(
        (waited.0.status(), waited.0.body(), &waited.1),
        (ready.0.status(), ready.0.body(), &ready.1)
    );
    ready
}

fn ask(
    user: &str,
    line: &str,
    answers: &[(&'static str, Decision)],
) -> (Response<Bytes>, Vec<String>) {
    ask_with(|stack| stack, &tree(), user, line, answers)
}

/// The status code of alice's list of pods in `path`, if exactly `allowed` is allowed.
fn code(path: &str, allowed: &[&'static str]) -> u16 {
    let answers = Vec::from_iter(allowed.iter().map(|&question| (question, Decision::Allow)));
    ask("alice", &format!("GET /clusters/{path}/api/v1/pods"), &answers).0.status().as_u16()
}

#[test]
fn access_is_decided_on_the_resolved_cluster() {
    for path in ["root:team", "cteam", "root:link"] {
        assert_eq!(
            ask("alice", &format!("GET /clusters/{path}/api/v1/pods"), &[]).1,
            ["cteam: list pods"]
        );
        assert_eq!(code(path, &["cteam: list pods"]), 200);
        assert_eq!(
            code(path, &["root: list pods", "root: get tenancy.kcp.io/workspaces/link"]),
            403
        );
    }
}

#[test]
fn the_authorizer_sees_the_identity_apart_from_the_resource() {
    assert_eq!(
        ask("alice", "GET /clusters/*/api/v1/pods:abc?watch=1", &[]).1,
        ["*: watch pods/abc"]
    );
}

#[test]
fn a_403_is_worded_as_in_kubernetes_and_names_the_path() {
    let place = r#"workspace "root:team" does not exist, or does not allow this"#;
    for (line, head) in [
        (
            "GET /api/v1/namespaces/shop/pods",
            r#"pods is forbidden: User "bob" cannot list resource "pods" in API group "" in the namespace "shop""#,
        ),
        (
            "PUT /apis/apps/v1/widgets/w/scale",
            r#"widgets.apps "w" is forbidden: User "bob" cannot update resource "widgets/scale" in API group "apps" at the cluster scope"#,
        ),
        ("GET /api", r#"forbidden: User "bob" cannot get path "/api""#),
    ] {
        let (response, _) = ask("bob", &line.replace(" /", " /clusters/root:team/"), &[]);
        assert_eq!(status(&response).message, format!("{head}: {place}"));
        assert!(
            response.headers()["warning"].to_str().unwrap().contains(r#"workspace \"root:team\""#)
        );
    }
    let details =
        status(&ask("bob", "GET /clusters/root/apis/apps/v1/widgets/w", &[]).0).details.unwrap();
    assert_eq!([details.group, details.kind, details.name], ["apps", "widgets", "w"]);
}

#[test]
fn nothing_tells_a_closed_workspace_from_an_unknown_one() {
    let question = "cteam: list pods";
    for (path, answers, reason) in [
        ("root:team", vec![], "no rule allows it"),
        ("root:team", vec![(question, Decision::Deny("frozen".into()))], "frozen"),
        (
            "root:team",
            vec![(question, Decision::Deny("error".into()))],
            "the review server is down",
        ),
        ("root:team", vec![(question, Decision::Delegate)], "left the decision to a backend"),
        ("root:old", vec![], "may not get the mounted workspace root:old"),
        ("root:edge", vec![], "may not get the mounted workspace root:edge"),
        ("root:down", vec![], "is unavailable"),
        ("root:ping", vec![], "loop"),
    ] {
        let line = format!("GET /clusters/{path}/api/v1/pods");
        let (closed, _) = ask("bob", &line, &answers);
        let (unknown, _) = ask_with(|stack| stack, &Tree::new(), "bob", &line, &answers);
        assert_eq!(
            (closed.status().as_u16(), closed.headers(), closed.body()),
            (403, unknown.headers(), unknown.body())
        );
        let audit = closed.extensions().get::<AuditAnnotations>().unwrap();
        assert_eq!(audit.get("authorization.k8s.io/decision").unwrap(), "forbid");
        assert!(audit.get("authorization.k8s.io/reason").unwrap().contains(reason), "{audit:?}");
    }
}

#[test]
fn a_mount_needs_both_the_workspace_and_the_request() {
    let (gate, request) = ("root: get tenancy.kcp.io/workspaces/old", "mount root:old: list pods");
    assert_eq!(
        [
            code("root:old", &[gate, request]),
            code("root:old", &[gate]),
            code("root:old", &[request])
        ],
        [301, 403, 403]
    );
    let line = "GET /clusters/root:old/api/v1/pods";
    assert_eq!(
        ask("alice", line, &[(gate, Decision::Allow), (request, Decision::Delegate)]).0.status(),
        301
    );
    assert_eq!(
        ask("alice", line, &[(gate, Decision::Delegate), (request, Decision::Allow)]).0.status(),
        403
    );
}

#[test]
fn the_gates_group_is_configuration() {
    let (_, asked) = ask_with(
        |stack| stack.tenancy_api(TenancyApi::KCP_DEV),
        &tree(),
        "alice",
        "GET /clusters/root:old/api",
        &[],
    );
    assert_eq!(asked, ["root: get tenancy.kcp.dev/workspaces/old"]);
}

#[test]
fn an_unavailable_workspace_is_revealed_to_those_who_may_see_it_or_use_it() {
    let (gate, inside) = ("root: get tenancy.kcp.io/workspaces/down", "cdown: list pods");
    assert_eq!(
        [
            code("root:down", &[gate]),
            code("root:down", &[inside]),
            code("root:down:below", &[inside])
        ],
        [503, 503, 403]
    );
    let (response, _) =
        ask("alice", "GET /clusters/root:down/api/v1/pods", &[(gate, Decision::Allow)]);
    assert_eq!(
        status(&response).message,
        r#"workspace "root:down" is unavailable: its phase is Unavailable"#
    );
    assert!(!response.headers().contains_key("retry-after"));
    assert_eq!(
        ask("alice", "GET /clusters/root:down/api/v1/pods", &[(inside, Decision::Delegate)])
            .0
            .status(),
        403
    );
}

#[test]
fn a_loop_is_revealed_only_to_those_who_may_see_all_of_it() {
    let (ping, pong) =
        ("root: get tenancy.kcp.io/workspaces/ping", "cteam: get tenancy.kcp.io/workspaces/pong");
    assert_eq!(
        [code("root:ping", &[ping, pong]), code("root:ping", &[ping]), code("root:ping", &[pong])],
        [508, 403, 403]
    );
}

#[test]
fn a_refusal_with_no_gate_is_not_revealed_to_everyone() {
    let line = "GET /clusters/root:far/clusters/other";
    assert_eq!(ask("bob", line, &[]).0.status(), 403);
    assert_eq!(ask("bob", line, &[("cfar: get ", Decision::Allow)]).0.status(), 400);
}

#[test]
fn what_is_served_elsewhere_never_reaches_the_hosts_service() {
    assert_eq!(code("root:far", &["cfar: list pods"]), 503);
    assert_eq!(
        code(
            "root:edge",
            &["root: get tenancy.kcp.io/workspaces/edge", "mount root:edge: list pods"]
        ),
        503
    );
}

#[test]
fn one_tenants_service_account_is_refused_in_another() {
    let answers = ["cteam: list pods", "root: list pods", "*: list pods"]
        .map(|question| (question, Decision::Allow));
    let code = |options, path: &str| {
        ask_with(
            options,
            &tree(),
            "default@cteam",
            &format!("GET /clusters/{path}/api/v1/pods"),
            &answers,
        )
        .0
        .status()
    };
    assert_eq!(["root:team", "root", "*"].map(|path| code(|stack| stack, path)), [200, 403, 403]);
    assert_eq!(
        ["root:team", "root", "*"].map(|path| code(Stack::allow_foreign_users, path)),
        [200, 200, 200]
    );
}

#[test]
fn an_anonymous_caller_learns_nothing_of_any_workspace() {
    let host = Recorder::default();
    let service = StackLayer::new(token_is_name, Resolver::new(tree()), crate::common::allow_all)
        .projection()
        .layer(host.clone());
    for path in
        ["root:old", "root:edge", "root:down", "root:nope", "root/services/workspaces/root/all"]
    {
        assert_eq!(
            send(
                &service,
                request(
                    &format!("GET /clusters/{path}/apis/tenancy.kcp.io/v1alpha1/workspaces"),
                    &[]
                )
            )
            .status(),
            401
        );
    }
    assert!(host.take().is_empty());
}
