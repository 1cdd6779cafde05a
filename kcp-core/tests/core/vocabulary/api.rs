//! Calls, their options, and the metadata that the server owns.

use std::time::{Duration, SystemTime};

use kcp_core::api::{self, Call, DeleteOptions, Outcome, Part, Result, Stamp, StoredObject};
use kcp_core::discovery::{ApiResource, Discovery, Subresource};
use kcp_core::json::JsonBuf;
use kcp_core::{ClusterName, ObjectKey, RequestInfo, Status, auth::Scope};
use serde_json::{Value, json};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";

fn widgets() -> ApiResource {
    let token = Subresource::new("token").with_verbs(["create"]);
    ApiResource::new("example.com/v1", "Widget", "widgets").with_status().with_subresource(token)
}

fn call_in(scope: Scope<'_>, line: &str) -> Result<Call> {
    let namespaces =
        ApiResource::new("v1", "Namespace", "namespaces").cluster_scoped().with_status();
    let all = [widgets(), namespaces, ApiResource::logical_clusters()];
    let discovery = Discovery::from_iter(all.into_iter().chain(ApiResource::rbac()));
    let line = line.replace('@', WIDGETS);
    let (method, uri) = line.split_once(' ').unwrap();
    let info = RequestInfo::parse(&method.parse().unwrap(), uri).unwrap();
    Call::new(&discovery, &info, scope, uri.split_once('?').map(|(_, query)| query))
}

fn call(line: &str) -> Result<Call> {
    call_in(Scope::Cluster(&ClusterName::root()), line)
}

fn code<T>(result: Result<T>) -> u16 {
    result.map_or_else(|status| status.code, |_| 200)
}

fn stamp() -> Stamp {
    Stamp::new(SystemTime::UNIX_EPOCH + Duration::from_secs(86_400), [1; 32])
}

#[test]
fn only_the_paths_and_verbs_that_a_resource_has_are_served() {
    for (line, expected) in [
        ("GET @", 200),
        ("GET /apis/example.com/v1/widgets", 200),
        ("PUT @/a/status", 200),
        ("POST @/a/token", 200),
        ("PUT /api/v1/namespaces/shop/status", 200),
        ("GET /apis/example.com/v2/widgets", 404),
        ("GET /version", 404),
        ("GET /apis/example.com/v1/widgets/a", 404),
        ("GET /apis/example.com/v1/watch/widgets/a", 404),
        ("DELETE /apis/example.com/v1/widgets", 404),
        ("GET @/a/scale", 404),
        ("GET @/a/status/more", 404),
        // These are authorized by the rights of a namespace, and would reach beyond it.
        ("POST /apis/rbac.authorization.k8s.io/v1/namespaces/shop/clusterrolebindings", 404),
        ("GET /api/v1/namespaces/shop/namespaces/other", 404),
        ("GET /api/v1/namespaces/shop/namespaces", 404),
        ("POST @/a", 405),
        ("PUT @", 405),
        ("DELETE @/a/status", 405),
        ("GET @/a/token", 405),
        ("PUT /apis/core.kcp.io/v1alpha1/logicalclusters/cluster", 405),
    ] {
        assert_eq!(code(call(line)), expected, "{line}");
    }
}

#[test]
fn the_wildcard_is_only_listed_and_watched() {
    for (line, expected) in
        [("GET @", 200), ("GET @?watch=1", 200), ("GET @/a", 405), ("DELETE @", 405)]
    {
        assert_eq!(code(call_in(Scope::Wildcard, line)), expected, "{line}");
    }
}

#[test]
fn a_malformed_option_is_refused_by_name() {
    for (line, cause) in [
        ("GET @?limit=many", "limit"),
        ("GET @?resourceVersion=-1", "resourceVersion"),
        ("GET @?resourceVersionMatch=Exact", "needs a resourceVersion"),
        ("GET @?resourceVersionMatch=exact&resourceVersion=1", "Exact or NotOlderThan"),
        ("GET @?continue=x&resourceVersion=3", "continue"),
        ("GET @?sendInitialEvents=true", "for watches"),
        ("GET @?labelSelector=a%20b", "label selector"),
        ("POST @?dryRun=true", "dryRun"),
        ("POST @?dryRun=&dryRun=All", "dryRun"),
        ("POST @?fieldValidation=strict", "fieldValidation"),
        // Were the pair skipped, every object would be deleted.
        ("DELETE @?labelSelector=a%zz", "percent-encoded"),
        ("DELETE @?labelSelector=a;b", "percent-encoded"),
    ] {
        let status = call(line).unwrap_err();
        assert!(status.code == 400 && status.message.contains(cause), "{line}: {status}");
    }
}

#[test]
fn options_are_read_as_clients_send_them() {
    let list = call("GET @?limit=500&limit=1&resourceVersion=0&timeoutSeconds=0").unwrap();
    let list = list.list_options();
    assert_eq!((list.limit, list.resource_version, list.timeout), (Some(500), None, None));
    for (query, existing) in [
        ("", true),
        ("resourceVersion=0", true),
        ("resourceVersion=5", false),
        ("resourceVersion=5&sendInitialEvents=true&resourceVersionMatch=NotOlderThan", true),
        ("sendInitialEvents=false", false),
    ] {
        let watch = call(&format!("GET @?watch=true&{query}")).unwrap();
        assert_eq!(watch.list_options().sends_existing(), existing, "{query}");
    }
    let exact = call("GET @?resourceVersion=5&resourceVersionMatch=Exact").unwrap();
    assert_eq!([4, 5, 6].map(|now| code(exact.list_options().check_version(now))), [410, 200, 410]);

    let patch = call("PATCH @/a?fieldManager=my+tool&force=true&dryRun=All").unwrap();
    let write = patch.write_options();
    assert_eq!(
        (write.field_manager.as_deref(), write.force, write.dry_run),
        (Some("my tool"), true, true)
    );
    let delete = |line, body: Value| {
        DeleteOptions::new(&call(line).unwrap(), &JsonBuf::from(body)).map(|it| it.dry_run)
    };
    assert_eq!(delete("DELETE @/a", Value::Null), Ok(false));
    assert_eq!(delete("DELETE @/a", json!({"dryRun": ["All"]})), Ok(true));
    assert_eq!(delete("DELETE @/a?dryRun=All", json!({"dryRun": []})), Ok(true));
    assert_eq!(code(delete("DELETE @/a", json!({"dryRun": "All"}))), 400);
}

#[test]
fn a_selection_keeps_to_its_cluster_namespace_name_and_identity() {
    let object = |cluster: &str, namespace, name| {
        let json = json!({"metadata": {"name": name, "labels": {"a": "1"}}, "spec": {"size": 3}});
        StoredObject::new(
            ObjectKey::new(cluster.parse().unwrap(), Some(namespace), name),
            json.to_string(),
        )
    };
    let all = [
        object("root", "shop", "a"),
        object("root", "shop", "b"),
        object("root", "x", "a"),
        object("other", "shop", "a"),
    ];
    let selected = |call: Call| all.each_ref().map(|it| u8::from(call.selection().matches(it)));
    for (line, expected) in [
        ("GET @", [1, 1, 0, 0]),
        ("GET /apis/example.com/v1/widgets?fieldSelector=metadata.name%3Da", [1, 0, 1, 0]),
        ("GET /apis/example.com/v1/watch/namespaces/shop/widgets/b", [0, 1, 0, 0]),
        ("GET @?labelSelector=a%3D1&fieldSelector=spec.size%3D3", [1, 1, 0, 0]),
        ("GET @?labelSelector=!a", [0; 4]),
        ("DELETE @?fieldSelector=spec.size!%3D3", [0; 4]),
    ] {
        assert_eq!(selected(call(line).unwrap()), expected, "{line}");
    }
    let wildcard = call_in(Scope::Wildcard, "GET @").unwrap();
    assert_eq!(selected(wildcard.clone()), [1, 1, 0, 1]);
    assert_eq!(selected(wildcard.with_identity("abc".parse().ok())), [0; 4]);
}

#[test]
fn a_field_selector_reads_no_deeper_than_its_paths() {
    let json = format!(r#"{{"a":{}{},"b":{{"c":1}}}}"#, "[".repeat(1000), "]".repeat(1000));
    let object = StoredObject::new(ObjectKey::new(ClusterName::root(), Some("shop"), "a"), json);
    assert!(call("GET @?fieldSelector=b.c%3D1,a!%3D").unwrap().selection().matches(&object));
}

#[test]
fn an_object_must_agree_with_its_url_and_have_sound_metadata() {
    for (sent, expected, cause) in [
        (json!([]), 400, "must be objects"),
        (json!({"metadata": 3}), 400, "must be objects"),
        (json!({"kind": "Secret"}), 400, "kind"),
        (json!({"metadata": {"name": "b"}}), 400, "name"),
        (json!({"metadata": {"namespace": "other"}}), 400, "namespace"),
        (
            json!({"metadata": {"labels": {"a": 1}}}),
            422,
            "metadata.labels: must be a map of strings",
        ),
        (json!({"metadata": {"labels": {"a": "b c"}}}), 422, "metadata.labels"),
        (json!({"metadata": {"annotations": ["a"]}}), 422, "metadata.annotations"),
        (json!({"metadata": {"annotations": {"a": "x".repeat(256 << 10)}}}), 422, "262144 bytes"),
        (json!({"metadata": {"finalizers": "a"}}), 422, "metadata.finalizers"),
        (json!({"metadata": {"resourceVersion": 3}}), 422, "metadata.resourceVersion"),
        (
            json!({"metadata": {"ownerReferences": [{"name": "a"}]}}),
            422,
            "metadata.ownerReferences",
        ),
    ] {
        let status = call("PUT @/a").unwrap().identify(&mut sent.into(), &mut stamp()).unwrap_err();
        assert!(status.code == expected && status.message.contains(cause), "{cause}: {status}");
    }
    let named = |line: &str, metadata| {
        call(line)?.identify(&mut json!({"metadata": metadata}).into(), &mut stamp())
    };
    let roles = "POST /apis/rbac.authorization.k8s.io/v1/clusterroles";
    assert_eq!(
        named(roles, json!({"name": "system:A b", "namespace": "x"})).unwrap().to_string(),
        "root|system:A b"
    );
    for (line, name) in [(roles, "a/b"), (roles, ".."), ("POST @", "system:a"), ("POST @", "")] {
        assert_eq!(code(named(line, json!({"name": name}))), 422, "{name}");
    }
    let generated = named("POST @", json!({"name": "", "generateName": "a".repeat(100)})).unwrap();
    assert!(generated.name().len() == 63 && generated.name().starts_with("aaaa"));
}

fn created(sent: Value) -> (ObjectKey, JsonBuf) {
    let mut sent = sent.into();
    let key = call("PUT @/a").unwrap().identify(&mut sent, &mut stamp()).unwrap();
    api::prepare_create(&widgets(), &key, &mut sent, &mut stamp()).unwrap();
    api::set_revision(&mut sent, 1);
    (key, sent)
}

fn update(
    (key, old): &(ObjectKey, JsonBuf),
    part: Part,
    edit: impl Fn(&mut Value),
) -> Result<(Outcome, JsonBuf)> {
    let mut new = old.to_value();
    edit(&mut new);
    let mut new = new.into();
    call("PUT @/a")?.identify(&mut new, &mut stamp())?;
    api::prepare_update(&widgets(), key, old, &mut new, part)?;
    Ok((api::finish_update(old, &mut new), new))
}

#[test]
fn no_client_sets_the_servers_metadata() {
    let forged = json!({
        "generation": 9, "creationTimestamp": "2000-01-01T00:00:00Z", "deletionTimestamp": "2000-01-01T00:00:00Z",
        "annotations": {"kcp.io/cluster": "other"},
    });
    let stored = created(json!({"metadata": forged, "status": {"ready": true}}));
    let uid = stored.1["metadata"]["uid"].as_str().unwrap();
    assert!(uid.len() == 36 && &uid[14..15] == "4" && "89ab".contains(&uid[19..20]), "{uid}");
    let metadata = json!({
        "name": "a", "namespace": "shop", "uid": uid, "resourceVersion": "1", "generation": 1,
        "creationTimestamp": "1970-01-02T00:00:00Z", "annotations": {"kcp.io/cluster": "root"},
    });
    assert_eq!(
        stored.1,
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata})
    );
    let forge = |new: &mut Value| new["metadata"] = forged.clone();
    assert_eq!(update(&stored, Part::Main, forge), Ok((Outcome::Unchanged, stored.1.clone())));
}

#[test]
fn an_update_changes_its_own_part_of_the_version_that_it_read() {
    let stored = created(json!({"spec": 1}));
    for (part, spec, status, generation) in [
        (Part::Main, 2, Value::Null, 2),
        (Part::Status, 1, json!(2), 1),
        (Part::Whole, 2, json!(2), 2),
    ] {
        let (outcome, new) =
            update(&stored, part, |new| (new["spec"], new["status"]) = (2.into(), 2.into()))
                .unwrap();
        assert_eq!(outcome, Outcome::Store);
        assert_eq!(
            json!([&new["spec"], &new["status"], &new["metadata"]["generation"]]),
            json!([spec, status, generation])
        );
        for field in ["uid", "resourceVersion"] {
            assert_eq!(code(update(&stored, part, |new| new["metadata"][field] = "7".into())), 409);
        }
    }
}

#[test]
fn an_object_with_finalizers_goes_with_the_last_of_them() {
    let delete = |object: &mut JsonBuf, body: Value| {
        let options = DeleteOptions::new(&call("DELETE @/a")?, &JsonBuf::from(body))?;
        api::prepare_delete(&widgets(), object, &options, &stamp())
    };
    assert_eq!(delete(&mut created(json!({})).1, Value::Null), Ok(Outcome::Remove));
    let mut stored = created(json!({"metadata": {"finalizers": ["a", "b"]}}));
    assert_eq!(code(delete(&mut stored.1, json!({"preconditions": {"uid": "other"}}))), 409);
    assert_eq!(delete(&mut stored.1, Value::Null), Ok(Outcome::Store));
    assert_eq!(delete(&mut stored.1, Value::Null), Ok(Outcome::Unchanged));
    let keep = |names: Value| {
        update(&stored, Part::Main, |new| new["metadata"]["finalizers"] = names.clone())
            .map(|it| it.0)
    };
    assert_eq!(keep(json!(["a"])), Ok(Outcome::Store));
    assert_eq!(keep(json!([])), Ok(Outcome::Remove));
    assert_eq!(code(keep(json!(["a", "c"]))), 422);
}

#[test]
fn failures_read_as_kube_apiservers() {
    let response =
        Status::not_found(&widgets(), "a").with_retry_after(2).into_response::<bytes::Bytes>();
    assert_eq!((response.status().as_u16(), &response.headers()["retry-after"]), (404, &2.into()));
    let expected = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 404,
        "message": "widgets.example.com \"a\" not found", "reason": "NotFound",
        "details": {"name": "a", "group": "example.com", "kind": "widgets", "retryAfterSeconds": 2},
    });
    assert_eq!(serde_json::from_slice::<Value>(response.body()).unwrap(), expected);
    let invalid = Status::invalid(&widgets(), "a", [("spec.x", "too big"), ("spec.y", "missing")]);
    assert_eq!(invalid.message, "Widget \"a\" is invalid: spec.x: too big, spec.y: missing");
    assert_eq!(invalid.details.unwrap().causes[1].field, "spec.y");
}

#[test]
fn a_write_needs_create_if_it_creates_and_get_on_what_it_mounts() {
    use kcp_core::auth::{Attributes, Decision, User};

    let edges = ApiResource::new("example.com/v1", "Edge", "edges");
    let discovery = Discovery::from_iter([ApiResource::workspaces(Default::default()), edges]);
    let path = "/apis/tenancy.kcp.io/v1alpha1/workspaces/w";
    let info = RequestInfo::parse(&http::Method::PATCH, path).unwrap();
    let call = Call::new(&discovery, &info, Scope::Cluster(&ClusterName::root()), None).unwrap();
    let code = |held: &str, old: Option<&Value>, new: &Value| {
        let rights = |asked: &Attributes<'_>| {
            let place = asked.namespace().unwrap_or("-");
            Decision::allow_if(held == format!("{} {} {place}", asked.verb(), asked.resource()))
        };
        let bob = User::new("bob");
        let (old, new) = (old.map(JsonBuf::from), JsonBuf::from(new));
        let checked = futures_executor::block_on(call.authorize_write(
            &rights,
            &discovery,
            &bob,
            old.as_deref(),
            &new,
        ));
        checked.map_or_else(|status| status.code, |()| 200)
    };
    let plain = json!({"metadata": {"name": "w"}});
    assert_eq!([code("", None, &plain), code("create workspaces -", None, &plain)], [403, 200]);

    let mount = |kind| json!({"spec": {"mount": {"ref": {"apiVersion": "example.com/v1", "kind": kind, "name": "e"}}}});
    assert_eq!(code("get edges default", Some(&plain), &mount("Edge")), 200);
    assert_eq!(code("get edges other", Some(&plain), &mount("Edge")), 403);
    assert_eq!(code("get edges default", Some(&plain), &mount("Later")), 403);
    assert_eq!(code("", Some(&mount("Edge")), &mount("Edge")), 200);
}

#[test]
fn an_object_past_the_limits_is_refused_whatever_it_is_made_of() {
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let managed = |entry: Value| json!({"metadata": {"managedFields": [entry]}});
    let (key, old) = created(json!({}));
    for (sent, expected, cause) in [
        (json!({"spec": deep}), 400, "100 levels"),
        (managed(json!({"fieldsV1": [[[deep]]]})), 400, "100 levels"),
        (json!({"spec": "x".repeat(4 << 20)}), 413, "4 MiB"),
        (json!({"spec": "\u{1}".repeat(700_000)}), 413, "4 MiB"),
        (json!({"spec": {"\u{1}".repeat(700_000): 1}}), 413, "4 MiB"),
        (json!({"spec": vec![u64::MAX; 200_000]}), 413, "4 MiB"),
        (managed(json!({"manager": "x".repeat(4 << 20)})), 413, "4 MiB"),
    ] {
        let (mut first, mut later) = (JsonBuf::from(sent.clone()), JsonBuf::from(sent));
        for status in [
            api::prepare_create(&widgets(), &key, &mut first, &mut stamp()).unwrap_err(),
            api::prepare_update(&widgets(), &key, &old, &mut later, Part::Main).unwrap_err(),
        ] {
            assert!(status.code == expected && status.message.contains(cause), "{cause}: {status}");
        }
    }
}

#[test]
fn a_status_counts_with_its_spec_and_an_object_that_is_too_large_may_only_lose_finalizers() {
    let half = "x".repeat(2 << 20);
    let (key, mut old) = created(json!({"metadata": {"finalizers": ["a"]}, "spec": half}));
    let update = |old: &JsonBuf, patch: Value, part| {
        let mut new = old.merged(&JsonBuf::from(patch));
        api::prepare_update(&widgets(), &key, old, &mut new, part).map_err(|status| status.code)
    };
    assert_eq!(update(&old, json!({"spec": null, "status": half}), Part::Status), Err(413));

    // As the server's own additions can leave it.
    old.set(&["status"], &*half);
    assert_eq!(update(&old, json!({"metadata": {"finalizers": null}}), Part::Main), Ok(()));
    assert_eq!(update(&old, json!({"spec": "less"}), Part::Main), Ok(()));
    for patch in [
        json!({"more": 1, "status": null}),
        json!({"metadata": {"finalizers": ["a", "a"]}}),
        json!({"metadata": {"finalizers": null}, "spec": null, "another": half[9..]}),
        json!({"metadata": {"finalizers": null, "managedFields": [{"manager": half.repeat(2)}]}}),
    ] {
        assert_eq!(update(&old, patch, Part::Main), Err(413));
    }
}
