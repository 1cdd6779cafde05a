//! The provider, its built-in columns, and what it makes of objects and lists.

#![cfg(feature = "tables")]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use kcp_handlers::table::{Column, Printer, Row, Table, TableOptions, TableProvider, age};
use serde_json::{Value, json};

fn table(source: Value) -> Table {
    TableProvider::new().convert(&source, UNIX_EPOCH + Duration::from_secs(90)).unwrap()
}

fn headings(table: &Table) -> Vec<&str> {
    table.column_definitions.iter().map(|column| column.name.as_str()).collect()
}

fn cells(api_version: &str, kind: &str, mut object: Value) -> Value {
    (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
    object["metadata"]["name"] = "x".into();
    object["metadata"]["creationTimestamp"] = "1970-01-01T00:00:00Z".into();
    json!(table(object).rows[0].cells)
}

#[test]
fn every_built_in_kind_has_the_columns_of_kube_apiserver() {
    let provider = TableProvider::new();
    let kinds = include_str!("../vectors/table_columns.jsonl").lines();
    assert_eq!(kinds.clone().count(), 54);
    for line in kinds {
        let case: Value = serde_json::from_str(line).unwrap();
        let [group, version, kind] =
            ["group", "version", "kind"].map(|key| case[key].as_str().unwrap());
        let api_version = format!("{group}/{version}");
        let ours = provider.printer(api_version.trim_start_matches('/'), kind).columns();
        assert!(ours.iter().all(|column| !column.description.is_empty()), "{kind}");
        let ours = Vec::from_iter(ours.iter().map(|column| column.clone().with_description("")));
        assert_eq!(
            ours,
            serde_json::from_value::<Vec<Column>>(case["columns"].clone()).unwrap(),
            "{kind}"
        );
    }
}

#[test]
fn an_age_changes_its_units_where_kubectl_does() {
    let (minute, hour, day, year) = (60, 3600, 86_400, 365 * 86_400);
    for (edge, before, at) in [
        (2 * minute, "119s", "2m"),
        (10 * minute, "9m59s", "10m"),
        (3 * hour, "179m", "3h"),
        (8 * hour, "7h59m", "8h"),
        (2 * day, "47h", "2d"),
        (8 * day, "7d23h", "8d"),
        (2 * year, "729d", "2y"),
        (8 * year, "7y364d", "8y"),
    ] {
        let ages = [edge - 1, edge].map(|s| age(UNIX_EPOCH, UNIX_EPOCH + Duration::from_secs(s)));
        assert_eq!(ages, [before, at]);
    }
    let ahead = |millis| age(UNIX_EPOCH + Duration::from_millis(millis), UNIX_EPOCH);
    assert_eq!([ahead(1999), ahead(2000)], ["0s", "<invalid>"]);
}

#[test]
fn an_unknown_kind_gets_the_default_table() {
    let object = json!({
        "apiVersion": "example.com/v1",
        "kind": "Pod",
        "metadata": {"name": "x", "creationTimestamp": "2026-01-01T02:00:00+02:00"},
    });
    let table = table(object);
    assert_eq!(headings(&table), ["Name", "Created At"]);
    assert_eq!(table.rows[0].cells, ["x", "2026-01-01T00:00:00Z"]);
}

#[test]
fn workspaces_of_both_generations_and_logical_clusters_have_columns() {
    let today = json!({
        "metadata": {"labels": {"region": "eu"}},
        "spec": {"type": {"name": "team"}, "URL": "u"},
        "status": {"phase": "Ready"},
    });
    assert_eq!(
        cells("tenancy.kcp.io/v1alpha1", "Workspace", today),
        json!(["x", "team", "eu", "Ready", "u", "90s"])
    );
    let older = json!({"spec": {"type": "Universal"}, "status": {"phase": "Ready", "URL": "u"}});
    assert_eq!(
        cells("tenancy.kcp.dev/v1beta1", "Workspace", older.clone()),
        json!(["x", "Universal", "", "Ready", "u", "90s"])
    );
    assert_eq!(
        cells("core.kcp.io/v1alpha1", "LogicalCluster", older),
        json!(["x", "Ready", "u", "90s"])
    );
}

/// A real server would dial out if it held these.
#[test]
fn component_statuses_and_remote_api_services_show_their_health() {
    let component = |conditions| cells("v1", "ComponentStatus", json!({"conditions": conditions}));
    assert_eq!(component(json!([])), json!(["x", "Unknown", "", ""]));
    let healthy = json!([{"type": "Healthy", "status": "True", "message": "ok"}]);
    assert_eq!(component(healthy), json!(["x", "Healthy", "ok", ""]));
    let sick = json!([{"type": "Healthy", "status": "False", "error": "refused"}]);
    assert_eq!(component(sick), json!(["x", "Unhealthy", "", "refused"]));

    let service = json!({
        "spec": {"service": {"namespace": "a", "name": "b"}},
        "status": {"conditions": [{"type": "Available", "status": "False", "reason": "MissingEndpoints"}]},
    });
    assert_eq!(
        cells("apiregistration.k8s.io/v1", "APIService", service),
        json!(["x", "a/b", "False (MissingEndpoints)", "90s"])
    );
}

#[test]
fn a_closure_replaces_a_built_in_kind_in_its_own_provider_only() {
    let plain = TableProvider::new();
    let own =
        Printer::new([Column::new("Own", "string")], |_: &Value, _: SystemTime| Row::new(["cell"]));
    let extended = plain.clone().with_kind("autoscaling", "HorizontalPodAutoscaler", own);
    for version in ["autoscaling/v1", "autoscaling/v2"] {
        assert_eq!(extended.printer(version, "HorizontalPodAutoscaler").columns()[0].name, "Own");
        assert_eq!(plain.printer(version, "HorizontalPodAutoscaler").columns()[0].name, "Name");
    }
}

#[test]
fn a_row_always_has_one_cell_a_column() {
    let columns = ["A", "B"].map(|name| Column::new(name, "integer"));
    let printer =
        Printer::new(columns, |object: &Value, _| Row::new(0..object["n"].as_i64().unwrap()));
    let table = printer.convert(&json!({"items": [{"n": 1}, {"n": 3}]}), UNIX_EPOCH).unwrap();
    assert_eq!(json!([table.rows[0].cells, table.rows[1].cells]), json!([[0, null], [0, 1]]));
}

#[test]
fn a_list_takes_its_kind_from_its_items_or_else_from_its_own() {
    let item = json!({"apiVersion": "v1", "kind": "Secret"});
    for list in [
        json!({"apiVersion": "v1", "kind": "List", "items": [item]}),
        json!({"apiVersion": "v1", "kind": "SecretList", "items": [{}]}),
        json!({"apiVersion": "v1", "kind": "SecretList", "items": null}),
    ] {
        assert_eq!(headings(&table(list)), ["Name", "Type", "Data", "Age"]);
    }
}

#[test]
fn a_named_object_is_no_list_whatever_it_holds() {
    let table = table(json!({"kind": "AllowList", "metadata": {"name": "x"}, "items": [{}, {}]}));
    assert_eq!(Vec::from_iter(table.rows.iter().map(|row| &row.cells[0])), ["x"]);
}

#[test]
fn mixed_kinds_and_values_that_are_not_objects_are_errors() {
    let error = |source| TableProvider::new().convert(&source, UNIX_EPOCH).unwrap_err().to_string();
    let items = ["Pod", "Secret"]
        .map(|kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}}));
    assert_eq!(
        error(json!({"items": items})),
        r#"a table holds one kind, but "x" is a "v1 Secret" among "v1 Pod""#
    );
    assert!(error(json!([1])).contains("only a JSON object"));
}

#[test]
fn flow_schemas_are_in_the_order_tried_with_or_without_a_cluster_column() {
    let items = [("b", 10), ("c", 9), ("a", 10)].map(
        |(name, rank)| json!({"metadata": {"name": name}, "spec": {"matchingPrecedence": rank}}),
    );
    let list = json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchemaList", "items": items});
    for cluster in [false, true] {
        let options = TableOptions::new(UNIX_EPOCH).with_cluster_column(cluster);
        let rows = TableProvider::new().convert(&list, options).unwrap().rows;
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| &row.cells[usize::from(cluster)])),
            ["c", "a", "b"]
        );
    }
}

#[test]
fn endpoints_are_counted_without_being_multiplied_out() {
    let subset = json!({"addresses": vec![json!({"ip": "a"}); 30_000], "ports": vec![json!({"port": 1}); 30_000]});
    assert_eq!(
        cells("v1", "Endpoints", json!({"subsets": [subset]}))[1],
        "a:1,a:1,a:1 + 899999997 more..."
    );
}
