//! `additionalPrinterColumns`, and the JSONPath in them.

#![cfg(feature = "tables")]

use std::time::UNIX_EPOCH;

use kcp_handlers::table::{Printer, TableError, TableProvider};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

fn column(type_: &str, path: &str) -> Value {
    json!({"name": "C", "type": type_, "jsonPath": path})
}

fn printer(columns: Value) -> Result<Printer, TableError> {
    Printer::from_crd(
        &json!({"spec": {"versions": [{"name": "v1", "additionalPrinterColumns": columns}]}}),
        "v1",
    )
}

fn cell(type_: &str, path: &str, object: &Value) -> Value {
    let printer = printer(json!([column(type_, path)])).unwrap();
    printer.convert(object, UNIX_EPOCH).unwrap().rows[0].cells[1].take()
}

fn error(columns: Value) -> String {
    printer(columns).unwrap_err().to_string()
}

fn sample() -> Value {
    json!({
        "labels": {"my-key": "dash", "a.b/c": "dots", "é": "accent"},
        "list": [
            {"type": "Synced", "rank": -1, "up": false},
            {"type": "Ready", "rank": 2, "note": "a \"b\" )]"},
            {"type": "Odd", "up": true, "inner": {"deep": "down"}},
        ],
    })
}

#[test]
fn a_path_gives_its_first_match() {
    for (path, found) in [
        (".labels.my-key", "dash"),
        (r".labels.a\.b/c", "dots"),
        (r".labels['a\.b/c']", "dots"),
        (".labels.é", "accent"),
        (".labels['absent', 'my-key']", "dash"),
        (".list[1].type", "Ready"),
        (".list[-1].type", "Odd"),
        (".list[*].note", "a \"b\" )]"),
        (".list[1:].type", "Ready"),
        (".list[::2].inner.*", "down"),
        (".list[2,0].type", "Odd"),
        ("..deep", "down"),
        (r#".list[?(@.type=="Ready")].rank"#, "2"),
        (".list[?( @.type != 'Synced' )].type", "Ready"),
        (r#".list[?(@.note=="a \"b\" )]")].type"#, "Ready"),
        (r#".list[?(@.note=='a "b" )]')].type"#, "Ready"),
        (".list[?(@.rank>=2)].type", "Ready"),
        (".list[?(@.rank<0)].type", "Synced"),
        (".list[?(@.up==true)].type", "Odd"),
        (".list[?(@.inner.deep)].type", "Odd"),
    ] {
        assert_eq!(cell("string", path, &sample()), found, "{path}");
    }
}

#[test]
fn a_path_that_finds_nothing_or_goes_wrong_gives_null() {
    for path in [
        ".absent.deeper",
        ".labels['a.b/c']",
        ".labels[0]",
        ".list[3]",
        ".list[-4]",
        ".list[0:4]",
        ".list[2:1]",
        ".list[-9223372036854775808]",
        ".list[?(@.rank>2)]",
        ".list[?(@.rank=='2')]",
        ".list[?(@.rank>0.5)]",
        ".list[?(@.up<true)]",
        ".labels[?(@.x)]",
    ] {
        assert_eq!(cell("string", path, &sample()), Value::Null, "{path}");
    }
}

#[test]
fn a_cell_has_its_columns_type_or_is_null() {
    for (value, cells) in [
        (json!(-2.75), json!(["-2.75", -2, -2.75, null, null])),
        (json!(1234567.5), json!(["1.2345675e+06", 1234567, 1234567.5, null, null])),
        (json!(true), json!(["true", null, null, true, null])),
        (json!("soon"), json!(["soon", null, null, null, "<invalid>"])),
        (json!("1969-12-31T23:00:00Z"), json!(["1969-12-31T23:00:00Z", null, null, null, "60m"])),
        (json!([1, "<"]), json!([r#"[1,"\u003c"]"#, null, null, null, null])),
        (json!(null), json!(["<no value>", null, null, null, null])),
    ] {
        let types = ["string", "integer", "number", "boolean", "date"];
        assert_eq!(json!(types.map(|type_| cell(type_, ".v", &json!({"v": value})))), cells);
    }
}

#[test]
fn each_version_has_its_own_columns_and_age_is_the_default() {
    let versions = json!([{"name": "v1", "additionalPrinterColumns": [column("string", ".a")]}, {"name": "v2"}]);
    let crd = json!({"spec": {"group": "g", "names": {"kind": "K"}, "versions": versions}});
    let provider = TableProvider::new().with_crd(&crd).unwrap();
    let second = |version| provider.printer(version, "K").columns()[1].name.clone();
    assert_eq!(["g/v1", "g/v2", "g/v3"].map(second), ["C", "Age", "Created At"]);
    assert_eq!(
        Printer::from_crd(&crd, "v3").unwrap_err().to_string(),
        r#"spec.versions has no "v3""#
    );
    assert_eq!(provider.with_crd(&json!({})).unwrap_err().to_string(), "spec.group is required");
}

#[test]
fn a_bad_column_is_an_error_that_names_the_field_and_the_fault() {
    for (column, fault) in [
        (json!({"type": "string", "jsonPath": ".a"}), "name is required"),
        (
            column("text", ".a"),
            r#"type must be string, integer, number, boolean or date, not "text""#,
        ),
        (
            json!({"name": "C", "type": "date", "jsonPath": ".a", "priority": "1"}),
            "priority must be a 32-bit integer",
        ),
        (column("string", "{.a}"), r#"jsonPath "{.a}": it must start with a dot"#),
        (column("string", ".a[0"), r#"jsonPath ".a[0": expected "]" at the end"#),
        (column("string", ".a[::0]"), r#"jsonPath ".a[::0]": a slice's step must be above 0"#),
        (
            column("string", ".a[?(@.b=1)]"),
            r#"jsonPath ".a[?(@.b=1)]": expected ")]" before "=1)]""#,
        ),
        (column("string", ".a[?(@=='b)]"), r#"jsonPath ".a[?(@=='b)]": a string is not closed"#),
    ] {
        assert_eq!(
            error(json!([column])),
            format!("spec.versions[0].additionalPrinterColumns[0].{fault}")
        );
    }
    assert!(error(json!({})).ends_with("must be a list"));
}

#[test]
fn filters_do_not_nest() {
    assert!(error(json!([column("string", ".a[?(@.b[?(@.c)])]")])).contains("expected an index"));
}

#[test]
fn a_path_may_have_1024_bytes() {
    let path = ".a".repeat(512);
    assert!(printer(json!([column("string", &path)])).is_ok());
    assert!(error(json!([column("string", &(path + "a"))])).ends_with("the limit is 1024"));
}

#[test]
fn a_version_may_have_128_columns() {
    let columns = |count| json!(vec![column("string", ".a"); count]);
    assert_eq!(printer(columns(128)).unwrap().columns().len(), 129);
    assert!(error(columns(129)).ends_with("has 129 columns; the limit is 128"));
}

#[test]
fn a_cell_is_cut_after_4096_bytes_and_never_inside_a_character() {
    let text =
        |value: Value| cell("string", ".v", &json!({"v": value})).as_str().unwrap().to_owned();
    let full = "x".repeat(4096);
    assert_eq!(text(json!(full)), full);
    assert_eq!(text(json!(format!("{full}x"))), format!("{full}..."));
    assert_eq!(text(json!(format!("x{}", "é".repeat(3000)))), format!("x{}...", "é".repeat(2047)));
    assert_eq!(text(json!(["€".repeat(9000)])), format!("[\"{}...", "€".repeat(1364)));
}

#[test]
fn a_row_may_take_100_000_steps() {
    // Two steps for `.v`, one to enter the array, and one for each element.
    let first = |length| cell("integer", ".v.*", &json!({"v": vec![7; length]}));
    assert_eq!([first(99_997), first(99_998)], [json!(7), Value::Null]);
}

#[test]
fn the_text_of_a_row_counts_towards_its_steps() {
    let printer = printer(json!(vec![column("string", ".v"); 128])).unwrap();
    let table = printer.convert(&json!({"v": "x".repeat(4000)}), UNIX_EPOCH).unwrap();
    assert_eq!(table.rows[0].cells[1..].iter().filter(|cell| cell.is_string()).count(), 24);
}

#[test]
fn a_path_that_doubles_its_work_at_every_step_is_given_up() {
    let nested = (0..100).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(cell("integer", &format!(".v{}", "[0]".repeat(100)), &json!({"v": nested})), 1);
    for step in ["[0,0]", "..[0]"] {
        assert_eq!(
            cell("integer", &format!(".v{}", step.repeat(100)), &json!({"v": nested})),
            Value::Null
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_path_is_refused_by_name_or_gives_text_or_null(tokens in vec(select(&[
        ".list", ".type", ".", "..", "*", "[", "]", "[*]", "[?(", ")]", "@", "==", "<", "'", "\"", "\\",
        ":", ",", "-", "1", "99999999999999999999", "true", " ", "é", "\n",
    ][..]), 0..10)) {
        match printer(json!([column("string", &format!(".list{}", tokens.concat()))])) {
            Err(error) => prop_assert!(error.to_string().contains("[0].jsonPath")),
            Ok(printer) => {
                let table = printer.convert(&sample(), UNIX_EPOCH).unwrap();
                prop_assert!(matches!(table.rows[0].cells[1], Value::String(_) | Value::Null));
            }
        }
    }
}
