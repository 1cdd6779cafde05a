//! Discovery in a workspace with cherry-picked resources.

use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope};
use kcp_core::resolve::{Placement, Route};
use kcp_handlers::proxy::{Binding, ProxyLayer, Timeout};
use serde_json::{Value, json};
use tower::Layer;

use super::mock::{Answer, EDGE, Mock, by_alice, delegate, stack, target, tree};
use crate::common::{allow_all, document, send, status, token_is_name};

const MAX_DISCOVERY_BYTES: usize = 8 << 20;
const MAX_PICKED_VERSIONS: usize = 64;

const KUBECTL: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Group, version and resources; each resource has a `status`.
type Api = &'static [(&'static str, &'static str, &'static [&'static str])];

const OWN: Api =
    &[("", "v1", &["configmaps", "pods"]), ("apps", "v1", &["things"]), ("own.io", "v1", &["a"])];
const TARGET: Api = &[
    ("", "v1", &["pods", "secrets"]),
    ("apps", "v1", &["deployments", "statefulsets"]),
    ("batch", "v2", &["jobs"]),
    ("batch", "v1", &["jobs", "cronjobs"]),
    ("batch", "v1beta1", &["cronjobs"]),
    ("pinned.io", "v2", &["widgets"]),
    ("pinned.io", "v1", &["widgets"]),
    ("other.io", "v1", &["jobs"]),
];

fn reply(document: &Value) -> Answer {
    let text = document.to_string();
    Ok(Response::builder()
        .header("etag", "1")
        .header("content-length", text.len())
        .body(text.into())?)
}

/// A server of `api`, which marks each resource with `mark` as its kind.
fn serve(api: Api, mark: &str, aggregates: bool, request: &Parts) -> Answer {
    let path = request.uri.path().trim_start_matches("/clusters/far");
    let aggregates =
        aggregates && request.headers["accept"].to_str()?.contains("as=APIGroupDiscoveryList");
    let mut groups: Vec<_> = api.iter().map(|&(group, ..)| group).collect();
    groups.dedup();
    groups.retain(|group| group.is_empty() == (path == "/api"));
    let versions = |group| api.iter().filter(move |entry| entry.0 == group);
    let item = |group| {
        let resource = |name| {
            json!({
                "resource": name, "responseKind": {"group": "", "version": "", "kind": mark}, "scope": "Namespaced",
                "singularResource": "one", "verbs": ["get"], "shortNames": ["s"],
                "subresources": [{"subresource": "status", "responseKind": {"group": "", "version": "", "kind": mark}, "verbs": ["get"]}],
            })
        };
        let versions = versions(group).map(|(_, version, names)| {
            json!({"version": version, "resources": Vec::from_iter(names.iter().map(resource)), "freshness": "Current"})
        });
        json!({"metadata": {"name": group}, "versions": Vec::from_iter(versions)})
    };
    let legacy = |group| {
        let versions = versions(group).map(|(_, version, _)| json!({"groupVersion": format!("{group}/{version}"), "version": version}));
        let versions = Vec::from_iter(versions);
        json!({"kind": "APIGroup", "name": group, "preferredVersion": versions[0], "versions": versions})
    };
    let list = api.iter().find(|(group, version, _)| {
        path == if group.is_empty() {
            format!("/api/{version}")
        } else {
            format!("/apis/{group}/{version}")
        }
    });
    let group = groups.iter().find(|group| path == format!("/apis/{group}"));
    reply(&match (path, list, group) {
        ("/api" | "/apis", ..) if aggregates => {
            json!({"kind": "APIGroupDiscoveryList", "items": Vec::from_iter(groups.into_iter().map(item))})
        }
        ("/api", ..) => json!({"kind": "APIVersions", "versions": ["v1"]}),
        ("/apis", ..) => {
            json!({"kind": "APIGroupList", "groups": Vec::from_iter(groups.into_iter().map(legacy))})
        }
        (_, Some((_, _, names)), _) => {
            let entry = |name| json!({"name": name, "singularName": "one", "namespaced": true, "kind": mark, "verbs": ["get"], "shortNames": ["s"]});
            let names = names.iter().flat_map(|name| [name.to_string(), format!("{name}/status")]);
            json!({"kind": "APIResourceList", "resources": Vec::from_iter(names.map(entry))})
        }
        (_, _, Some(group)) => legacy(group),
        _ => return Ok(Response::builder().status(404).body("404 page not found".into())?),
    })
}

fn own(aggregates: bool) -> Mock {
    Mock::new(move |request| serve(OWN, "Own", aggregates, request))
}

fn edge(aggregates: bool) -> Mock {
    Mock::new(move |request| match request.uri.host() {
        Some("shard.test") => serve(OWN, "Own", true, request),
        _ => serve(TARGET, "Picked", aggregates, request),
    })
}

fn ask(
    own: &Mock,
    proxy: ProxyLayer<Mock>,
    authorizer: impl Authorizer + 'static,
    path: &str,
    headers: &[(&str, &str)],
) -> Response<Bytes> {
    let resources = json!([
        {"resource": "pods"},
        {"group": "apps", "resource": "deployments"},
        {"group": "batch", "resource": "jobs"},
        {"group": "pinned.io", "version": "v1", "resource": "widgets"},
        {"group": "absent.io", "resource": "widgets"},
    ]);
    let picking = |cluster| json!({"spec": {"URL": EDGE, "cluster": cluster, "mount": {"resources": resources}}});
    let tree = tree().placed("near", Placement::Local);
    let tree = tree.workspace("root", "here", picking("near")).workspace(
        "root",
        "sharded",
        picking("far"),
    );
    let service = stack(tree, token_is_name, authorizer).proxy(proxy).layer(own.clone());
    let headers = [headers, &[("accept", KUBECTL)]].concat();
    send(&service, by_alice(&format!("GET /clusters/root:{path}"), &headers))
}

fn get(own: &Mock, edge: &Mock, path: &str) -> Response<Bytes> {
    ask(own, edge.proxy(), allow_all, path, &[])
}

/// Empty if there is none.
fn warning(response: &Response<Bytes>) -> String {
    response.headers().get("warning").map_or("", |text| text.to_str().unwrap()).to_owned()
}

fn each<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[field].as_array().into_iter().flatten()
}

/// All that a client learns from discovery in either form, as `group/version/resource=Kind`.
fn crawl(get: impl Fn(&str) -> Response<Bytes>) -> Vec<String> {
    let mut found = Vec::new();
    let mut add = |path: &str, name: &Value, kind: &Value| {
        found.push(format!("{path}/{name}={kind}").replace('"', ""));
    };
    for root in ["/api", "/apis"].map(|path| document(&get(path))) {
        for item in each(&root, "items") {
            for version in each(item, "versions") {
                let path = format!(
                    "{}/{}",
                    item["metadata"]["name"].as_str().unwrap_or(""),
                    version["version"]
                );
                for resource in each(version, "resources") {
                    assert_eq!(resource["subresources"][0]["subresource"], "status");
                    add(&path, &resource["resource"], &resource["responseKind"]["kind"]);
                }
            }
        }
        let core = each(&root, "versions")
            .map(|version| ("/api", format!("/{}", version.as_str().unwrap())));
        let named = each(&root, "groups").flat_map(|group| each(group, "versions"));
        for (prefix, path) in core.chain(
            named.map(|entry| ("/apis/", entry["groupVersion"].as_str().unwrap().to_owned())),
        ) {
            let list = document(&get(&format!("{prefix}{path}")));
            for [resource, status] in list["resources"].as_array().unwrap().as_chunks().0 {
                assert!(status["name"].as_str().unwrap().ends_with("/status"));
                add(&path, &resource["name"], &resource["kind"]);
            }
        }
    }
    found
}

const OWN_ONLY: [&str; 4] =
    ["/v1/configmaps=Own", "/v1/pods=Own", "apps/v1/things=Own", "own.io/v1/a=Own"];
const MERGED: [&str; 8] = [
    "/v1/configmaps=Own",
    "/v1/pods=Picked",
    "apps/v1/things=Own",
    "apps/v1/deployments=Picked",
    "own.io/v1/a=Own",
    "batch/v2/jobs=Picked",
    "batch/v1/jobs=Picked",
    "pinned.io/v1/widgets=Picked",
];

#[test]
fn discovery_shows_both_sources_whichever_form_each_speaks() {
    for (own_aggregates, edge_aggregates) in
        [(true, true), (true, false), (false, true), (false, false)]
    {
        let (own, edge) = (own(own_aggregates), edge(edge_aggregates));
        assert_eq!(crawl(|path| get(&own, &edge, &format!("here{path}"))), MERGED);
        let kind = if own_aggregates { "APIGroupDiscoveryList" } else { "APIGroupList" };
        assert_eq!(document(&get(&own, &edge, "here/apis"))["kind"], kind);
    }
    let from = |aggregates| document(&get(&own(true), &edge(aggregates), "here/apis"));
    assert_eq!(from(false), from(true));
}

#[test]
fn the_own_document_may_come_from_a_shard() {
    let (own, edge) = (own(true), edge(true));
    assert_eq!(crawl(|path| get(&own, &edge, &format!("sharded{path}"))), MERGED);
    assert!(own.seen.take().is_empty());
    assert!(matches!(get(&own, &edge, "sharded/apis").extensions().get(), Some(Route::Proxy(_))));
}

#[test]
fn a_group_that_only_the_target_has_gets_documents_of_its_own() {
    let (own, edge) = (own(true), edge(true));
    let version = |name: &str| json!({"groupVersion": format!("batch/{name}"), "version": name});
    let expected = json!({
        "kind": "APIGroup", "apiVersion": "v1", "name": "batch",
        "versions": [version("v2"), version("v1")], "preferredVersion": version("v2"),
    });
    let response = get(&own, &edge, "here/apis/batch");
    assert_eq!(
        (document(&response), &response.headers()["content-type"]),
        (expected, &"application/json".parse().unwrap())
    );
    assert_eq!(document(&get(&own, &edge, "here/apis/batch/v1"))["groupVersion"], "batch/v1");
    for path in ["batch/v1beta1", "pinned.io/v2", "absent.io", "absent.io/v1", "other.io/v1"] {
        assert_eq!(get(&own, &edge, &format!("here/apis/{path}")).status(), 404, "{path}");
    }
}

#[test]
fn both_sources_are_asked_for_whole_json_and_the_target_gets_no_credential() {
    let (own, edge) = (own(true), edge(true));
    let headers = [
        ("accept", "application/vnd.kubernetes.protobuf,*/*"),
        ("accept-encoding", "gzip"),
        ("if-none-match", "1"),
    ];
    let response = ask(&own, edge.proxy(), allow_all, "here/api/v1", &headers);
    assert!(
        !response.headers().contains_key("etag")
            && !response.headers().contains_key("content-length")
    );
    let (own, edge) = (own.seen.only(), edge.seen.only());
    for headers in [&own.headers, &edge.headers] {
        assert_eq!(headers["accept"], "application/json");
        assert!(!headers.contains_key("accept-encoding") && !headers.contains_key("if-none-match"));
    }
    assert!(
        edge.headers["x-remote-user"] == "alice" && !edge.headers.contains_key("authorization")
    );
    assert_eq!(target(&edge).timeout(), Timeout::Brief);
}

#[test]
fn a_broken_target_does_not_hide_the_own_resources() {
    let malformed = json!({"items": 7, "resources": [{"name": "pods", "verbs": 7}]});
    for (edge, cause) in [
        (Mock::new(|_| Err("refused".into())), "refused"),
        (Mock::answering(403, &[]), "403 Forbidden"),
        (Mock::answering(302, &[("location", "https://evil.test")]), "302 Found"),
        (Mock::ok(), "malformed"),
        (Mock::new(move |_| reply(&malformed)), "malformed"),
        (Mock::new(|_| Ok(Response::new("[".repeat(100_000).into()))), "malformed"),
    ] {
        for own in [own(true), own(false)] {
            assert_eq!(crawl(|path| get(&own, &edge, &format!("here{path}"))), OWN_ONLY);
            assert!(warning(&get(&own, &edge, "here/apis")).contains(cause));
            assert_eq!(status(&get(&own, &edge, "here/apis/batch/v1")).code, 502);
        }
    }
}

#[test]
fn a_version_that_the_target_fails_is_named_and_its_others_are_still_shown() {
    for (group, version) in [("apps", "v1"), ("batch", "v2"), ("pinned.io", "v1")] {
        let failing = format!("/apis/{group}/{version}");
        let cause = format!("{failing}: it gave 503");
        let edge = Mock::new(move |request| match request.uri.path() == failing {
            true => Ok(Response::builder().status(503).body("down".into())?),
            false => serve(TARGET, "Picked", false, request),
        });
        let is_lost =
            |it: &&str| it.starts_with(&format!("{group}/{version}/")) && it.ends_with("Picked");
        let rest = Vec::from_iter(MERGED.into_iter().filter(|it| !is_lost(it)));
        for own in [own(true), own(false)] {
            let get = |path: &str| get(&own, &edge, &format!("here{path}"));
            for path in
                ["/apis".into(), format!("/apis/{group}"), format!("/apis/{group}/{version}")]
            {
                assert!(warning(&get(&path)).contains(&cause), "{path}");
            }
            assert_eq!(crawl(get), rest);
            // With no version left, a group that only the target has is not known to be missing.
            assert_eq!(
                get(&format!("/apis/{group}")).status(),
                if group == "pinned.io" { 502 } else { 200 }
            );
        }
    }
}

#[test]
fn a_version_that_the_target_marks_stale_has_failed() {
    let edge = Mock::new(|_| {
        let version = |name, freshness| json!({"version": name, "freshness": freshness, "resources": [{"resource": "jobs"}]});
        let group = |name, versions| json!({"metadata": {"name": name}, "versions": versions});
        reply(&json!({"kind": "APIGroupDiscoveryList", "items": [
            group("other.io", json!([version("v1", "Stale")])),
            group("batch", json!([version("v2", "Stale"), version("v1", "Current")])),
            group("pinned.io", json!([version("v1", "Stale")])),
        ]}))
    });
    let get = |path: &str| get(&own(true), &edge, &format!("here{path}"));
    assert!(warning(&get("/apis")).contains("/apis/batch/v2: it is marked stale"));
    assert_eq!(
        document(&get("/apis/batch"))["versions"],
        json!([{"groupVersion": "batch/v1", "version": "v1"}])
    );
    assert_eq!(get("/apis/pinned.io").status(), 502);
}

#[test]
fn both_forms_hide_an_own_resource_that_is_picked_unless_its_version_has_failed() {
    const SHADOWED: Api =
        &[("", "v1", &["configmaps"]), ("apps", "v1", &["deployments", "things"])];
    for (code, is_shown) in [(503, true), (404, false)] {
        let edge = Mock::new(move |request| match request.uri.path() {
            "/apis/apps/v1" => Ok(Response::builder().status(code).body("no".into())?),
            _ => serve(TARGET, "Picked", false, request),
        });
        for aggregates in [true, false] {
            let own = Mock::new(move |request| serve(SHADOWED, "Own", aggregates, request));
            let found = crawl(|path| get(&own, &edge, &format!("here{path}")));
            assert_eq!(found.contains(&"apps/v1/deployments=Own".into()), is_shown, "{found:?}");
        }
    }
}

#[test]
fn a_target_is_asked_no_more_once_eight_documents_have_not_arrived() {
    for (lost, shown) in [(7, MAX_PICKED_VERSIONS - 7), (MAX_PICKED_VERSIONS, 0)] {
        let versions = (0..MAX_PICKED_VERSIONS).map(|it| json!({"version": format!("v{it}")}));
        let groups = json!([{"name": "batch", "versions": Vec::from_iter(versions)}]);
        let edge =
            Mock::new(move |request| match request.uri.path().strip_prefix("/apis/batch/v") {
                None => reply(&json!({"kind": "APIGroupList", "groups": groups})),
                Some(number) if number.parse::<usize>()? < lost => Err("timed out".into()),
                Some(_) => reply(&json!({"resources": [{"name": "jobs"}]})),
            });
        let response = get(&own(true), &edge, "here/apis");
        assert!(warning(&response).contains("timed out"));
        assert_eq!(document(&response).to_string().matches(r#""jobs""#).count(), shown);
        // The list of groups, those eight, and seven that may have been under way.
        assert!(edge.seen.take().len() <= 1 + 8 + 7 + shown);
    }
}

#[test]
fn the_own_clusters_refusal_stands() {
    assert_eq!(get(&Mock::answering(503, &[]), &edge(true), "here/apis").status(), 503);
}

#[test]
fn a_caller_who_may_not_use_the_mount_learns_nothing_of_it() {
    let (own, edge) = (own(true), edge(true));
    let no_mounts =
        |request: &Attributes<'_>| Decision::allow_if(!matches!(request.scope(), Scope::Mount(_)));
    assert_eq!(
        crawl(|path| ask(&own, edge.proxy(), no_mounts, &format!("here{path}"), &[])),
        OWN_ONLY
    );
    let untold = || edge.bound(Binding::no_identity());
    assert_eq!(crawl(|path| ask(&own, untold(), delegate, &format!("here{path}"), &[])), OWN_ONLY);
    assert!(edge.seen.take().is_empty());
    assert_eq!(
        crawl(|path| ask(&own, edge.proxy(), delegate, &format!("here{path}"), &[])),
        MERGED
    );
}

#[test]
fn a_mount_that_picks_from_itself_stops_at_the_hop_limit() {
    let edge = edge(true);
    let response =
        ask(&own(true), edge.proxy(), allow_all, "here/apis", &[("x-kcp-mount-hops", "3")]);
    assert!(response.status() == 200 && response.headers().contains_key("warning"));
    assert!(edge.seen.take().is_empty());
}

#[test]
fn a_document_may_be_as_large_as_the_limit_and_no_larger() {
    let padded = |size: usize| {
        Mock::new(move |_| {
            let json = r#"{"resources":[{"name":"pods"}]}"#;
            Ok(Response::new((json.to_owned() + &" ".repeat(size - json.len())).into()))
        })
    };
    let (full, over) = (padded(MAX_DISCOVERY_BYTES), padded(MAX_DISCOVERY_BYTES + 1));
    let response = get(&full, &full, "here/api/v1");
    assert!(response.status() == 200 && !response.headers().contains_key("warning"));
    let response = get(&own(true), &over, "here/api/v1");
    assert!(response.status() == 200 && warning(&response).contains("8 MiB"));
    assert!(status(&get(&over, &edge(true), "here/api/v1")).message.contains("8 MiB"));
}

/// A legacy target with these versions of `batch`, whose lists have `padding` bytes to spare.
fn versioned(versions: Vec<String>, padding: usize) -> Mock {
    let versions = Vec::from_iter(versions.into_iter().map(|name| json!({"version": name})));
    Mock::new(move |request| match request.uri.path() {
        "/apis" => reply(
            &json!({"kind": "APIGroupList", "groups": [{"name": "batch", "versions": versions}]}),
        ),
        _ => Ok(Response::new((" ".repeat(padding) + r#"{"resources":[{"name":"jobs"}]}"#).into())),
    })
}

#[test]
fn a_target_cannot_make_the_proxy_ask_or_read_without_end() {
    let numbered = |count: usize| Vec::from_iter((0..count).map(|number| format!("v{number}")));
    let outcome = |edge: Mock| {
        let warning = warning(&get(&own(true), &edge, "here/apis"));
        (edge.seen.take().len(), warning)
    };
    assert_eq!(
        outcome(versioned(numbered(MAX_PICKED_VERSIONS), 0)),
        (1 + MAX_PICKED_VERSIONS, String::new())
    );
    let (asked, warning) = outcome(versioned(numbered(MAX_PICKED_VERSIONS + 1), 0));
    assert!(asked == 1 && warning.contains("more than 64"));
    assert!(outcome(versioned(numbered(2), MAX_DISCOVERY_BYTES / 2)).1.contains("8 MiB"));
    let hostile =
        ["../../api/v1/secrets", "v1/jobs", "v1?watch=1", "", "v1", "v1"].map(String::from);
    assert_eq!(outcome(versioned(hostile.into(), 0)), (2, String::new()));
}

#[test]
fn a_small_document_cannot_swell_in_memory() {
    let warning = |entry: &str, count: usize| {
        let json = format!(r#"{{"resources":[{}]}}"#, vec![entry; count].join(","));
        let edge = Mock::new(move |_| Ok(Response::new(json.clone().into())));
        warning(&get(&own(true), &edge, "here/api/v1"))
    };
    // The document and its list are two more.
    assert_eq!(warning("{}", 262_144 - 2), "");
    assert!(warning("{}", 262_144 - 1).contains("262144 objects and arrays"));
    assert_eq!(warning(r#"{"name":"pods/x"}"#, 4096), "");
    assert!(warning(r#"{"name":"pods/x"}"#, 4097).contains("more than 4096"));
}

#[test]
fn a_large_document_takes_memory_in_proportion_to_its_size() {
    let list = |item: &str, count: usize| vec![item; count].join(",");
    let words = list(r#""a""#, 100_000);
    let aggregated = |resources: String| {
        let group = format!(r#"{{"versions":[{{"version":"v1","resources":[{resources}]}}]}}"#);
        format!(r#"{{"kind":"APIGroupDiscoveryList","items":[{group}]}}"#)
    };
    for (path, json) in [
        ("api/v1", format!(r#"{{"resources":[{{"name":"pods","verbs":[{words}]}}]}}"#)),
        ("api/v1", format!(r#"{{"resources":[{}]}}"#, list(r#"{"name":"a"}"#, 1 << 15))),
        ("api", format!(r#"{{"kind":"APIVersions","versions":[{}]}}"#, list(r#""""#, 100_000))),
        ("api", aggregated(format!(r#"{{"resource":"pods","shortNames":[{words}]}}"#))),
        ("api", aggregated(list(r#"{"resource":"a"}"#, 1 << 15))),
    ] {
        let (size, json) = (json.len() as u64, Bytes::from(json));
        let large = Mock::new(move |_| Ok(Response::new(json.clone().into())));
        // A shard's document is as much a tenant's as a target's is. It is written out again too,
        // with the fields that its entries lack.
        for (own, times) in [(own(true), 20), (large.clone(), 30)] {
            let used = allocation_counter::measure(|| {
                let response = get(&own, &large, &format!("here/{path}"));
                assert!(response.status() == 200 && !response.headers().contains_key("warning"));
            });
            assert!(used.bytes_max < times * size, "{path}: {} for {size}", used.bytes_max);
        }
    }
}
