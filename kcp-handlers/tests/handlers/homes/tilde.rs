//! The Workspace called `~`.

use kcp_core::auth::{Attributes, Decision};
use kcp_core::home::HomeFormat;
use kcp_core::workspace::TenancyApi;
use serde_json::{Value, json};

use super::host::{FORMATS, Host, TILDE, write_in};
use crate::common::{document, request, request_by, send, status};

const KUBECTL: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,\
    application/json;as=Table;v=v1beta1;g=meta.k8s.io,application/json";

fn get(host: &Host, query: &str, headers: &[(&str, &str)]) -> Value {
    let headers = [headers, &[("authorization", "Bearer alice")]].concat();
    let response = send(&host.stack(), request(&format!("{TILDE}{query}"), &headers));
    assert_eq!(response.headers()["content-type"], "application/json");
    assert_eq!(response.headers()["cache-control"], "no-store");
    serde_json::from_slice(response.body()).unwrap()
}

#[test]
fn it_gives_the_homes_url_before_the_home_exists_and_never_from_host() {
    for format in FORMATS {
        let host = Host::new(format);
        let home = host.home("alice");
        let spoofed = [("host", "evil.example.com"), ("x-forwarded-host", "evil.example.com")];
        let workspace = get(&host, "", &spoofed);
        assert_eq!(workspace["kind"], "Workspace");
        assert_eq!(workspace["apiVersion"], "tenancy.kcp.io/v1alpha1");
        assert_eq!(workspace["metadata"]["name"], home.base());
        assert_eq!(
            workspace["spec"]["URL"],
            format!("https://kcp.example.com:6443/clusters/{home}")
        );
        assert_eq!(workspace["status"], Value::Null);
        assert_eq!(host.store.state().writes, 0);
        assert!(host.served.take().is_empty());
    }
}

#[test]
fn it_shows_how_far_the_home_has_come() {
    let host = Host::new(HomeFormat::Hashed);
    let (home, phase) = (host.home("alice"), || get(&host, "", &[])["status"]["phase"].clone());
    host.store.state().slow = true;
    host.write("alice", &home);
    assert_eq!(phase(), "Initializing");
    host.store.schedule();
    assert_eq!(phase(), "Initializing", "its owner has no rights yet");
    host.write("alice", &home);
    assert_eq!(phase(), "Ready");
    let workspace = get(&host, "", &[]);
    assert_eq!(workspace["spec"]["cluster"], home.as_str());
    assert_eq!(workspace["metadata"]["creationTimestamp"], "2027-01-15T08:00:00Z");

    host.store.state().unschedulable = Some(home);
    let condition = &get(&host, "", &[])["status"]["conditions"][0];
    assert_eq!(
        [&condition["reason"], &condition["message"]],
        ["Unschedulable", "no shard has room"]
    );
    assert_eq!(phase(), "Scheduling");
}

#[test]
fn it_is_a_table_for_kubectl() {
    let host = Host::new(HomeFormat::Buckets);
    host.write("alice", host.home("alice"));
    let table = |query| get(&host, query, &[("accept", KUBECTL)]);
    let (plain, workspace) = (table(""), get(&host, "", &[]));
    assert_eq!([&plain["kind"], &plain["apiVersion"]], ["Table", "meta.k8s.io/v1"]);
    let columns = plain["columnDefinitions"].as_array().unwrap().iter();
    assert!(columns.map(|column| &column["name"]).eq(&["Name", "Type", "Phase", "URL"]));
    let row = &plain["rows"][0];
    assert_eq!(row["cells"], json!(["alice", "home", "Ready", workspace["spec"]["URL"]]));
    assert_eq!(row["object"]["kind"], "PartialObjectMetadata");
    assert_eq!(row["object"]["metadata"], workspace["metadata"]);
    assert_eq!(table("?includeObject=Object")["rows"][0]["object"], workspace);
    assert_eq!(table("?timeout=5s&includeObject=None")["rows"][0]["object"], Value::Null);
    assert_eq!(table("?includeObject=all")["code"], 400);
}

#[test]
fn the_best_form_that_the_client_accepts_is_chosen() {
    let host = Host::new(HomeFormat::Base32);
    let table = "application/json;as=Table;g=meta.k8s.io";
    for (accept, kind, version) in [
        (format!("{table};v=v1beta1"), "Table", "meta.k8s.io/v1beta1"),
        (format!("*/*;q=0.5,{table};v=v1"), "Table", "meta.k8s.io/v1"),
        (format!("application/json,{table};v=v1"), "Workspace", "tenancy.kcp.io/v1alpha1"),
        (format!("{table};v=v1;q=0"), "Workspace", "tenancy.kcp.io/v1alpha1"),
        (format!("{table};v=v9,*/*"), "Workspace", "tenancy.kcp.io/v1alpha1"),
        (
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1".into(),
            "PartialObjectMetadata",
            "meta.k8s.io/v1",
        ),
    ] {
        let answer = get(&host, "", &[("accept", &accept)]);
        assert_eq!([&answer["kind"], &answer["apiVersion"]], [kind, version], "{accept}");
    }
}

#[test]
fn the_older_api_is_configuration() {
    let host = Host::new(HomeFormat::Buckets);
    let old_rules =
        |asked: &Attributes<'_>| Decision::allow_if(asked.api_group() == "tenancy.kcp.dev");
    let stack = host.stack_with(host.layer_with(old_rules).tenancy_api(TenancyApi::KCP_DEV));
    let line = "GET /clusters/root/apis/tenancy.kcp.dev/v1beta1/workspaces/~";
    let workspace = document(&send(&stack, request_by("alice", line)));
    assert_eq!(workspace["apiVersion"], "tenancy.kcp.dev/v1beta1");
    let home = host.home("alice");
    assert_eq!(workspace["status"]["URL"], format!("https://kcp.example.com:6443/clusters/{home}"));
    assert_eq!(send(&stack, request_by("alice", TILDE)).body(), "served");

    assert_eq!(send(&stack, request_by("alice", &write_in(&home))).status(), 200);
    let state = host.store.state();
    assert_eq!(state.workspaces[&home].object.api_version, "tenancy.kcp.dev/v1beta1");
    assert_eq!(state.rbac[0].1["rules"][0]["apiGroups"], json!(["tenancy.kcp.dev"]));
}

#[test]
fn only_a_get_of_that_workspace_in_root_is_answered() {
    let host = Host::new(HomeFormat::Base32);
    for (from, to) in [
        ("GET", "DELETE"),
        ("GET", "PUT"),
        ("root", "root:users"),
        ("~", "~/status"),
        ("~", "~x"),
        ("workspaces", "workspacesets"),
        ("workspaces", "namespaces/default/workspaces"),
        ("workspaces", "watch/workspaces"),
        ("tenancy.kcp.io", "example.com"),
    ] {
        assert_eq!(host.send("admin", &TILDE.replace(from, to)).body(), "served", "{to}");
    }
    assert_eq!(host.store.state().steps, 0);
    assert!(host.send("admin", &TILDE.replace('~', "%7E")).body().starts_with(b"{"));
}

#[test]
fn a_name_that_the_scheme_cannot_place_is_told_why() {
    let refusal = status(&Host::new(HomeFormat::Buckets).send("123", TILDE));
    assert_eq!(refusal.code, 403);
    assert!(refusal.message.contains(r#"no home for the user "123""#), "{refusal}");
}
