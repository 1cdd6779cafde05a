use std::collections::BTreeMap;

use kcp_core::{FieldSelector, LabelSelector};
use serde_json::json;

#[test]
fn label_selectors_match_as_in_kubernetes() {
    let labels = [("tier", "web"), ("example.com/n", "5"), ("empty", ""), ("in", "in")];
    let labels = BTreeMap::from(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let matching = [
        "",
        " ",
        "tier",
        "!zone",
        "tier=web",
        " tier == web ",
        "tier!=db",
        "zone!=a",
        "tier in (db,web)",
        "zone notin (a)",
        "tier notin (a,b)",
        "empty=",
        "empty in ()",
        "empty in (a,)",
        "example.com/n>4",
        "example.com/n<6",
        "in in (in)",
        "tier,empty",
    ];
    let others = [
        "zone",
        "!tier",
        "tier=db",
        "zone=",
        "tier!=web",
        "tier notin (db,web)",
        "example.com/n>5",
        "example.com/n<5",
        "tier>1",
        "zone<1",
        "tier,zone",
    ];
    for (selectors, expected) in [(&matching[..], true), (&others[..], false)] {
        for text in selectors {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector), "{text}");
        }
    }
}

#[test]
fn a_bad_label_selector_says_what_was_expected() {
    for (text, fault) in [
        ("tier in web", r#"expected '(', found "web""#),
        ("tier in (a", "expected ',' or ')', found the end"),
        ("a,", "expected a label key, found the end"),
        ("a=b c", "expected ',' or the end"),
        ("!a=b", "expected ',' or the end"),
        ("a b", "expected '='"),
        ("a>b", "need an integer"),
        ("a=b-", r#"invalid value "b-""#),
        ("A.com/b", r#"invalid key "A.com/b""#),
        ("a.com/", "invalid key"),
        (&"a".repeat(64), "invalid key"),
        (&format!("{}/a", "a".repeat(254)), "invalid key"),
    ] {
        let error = text.parse::<LabelSelector>().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert!(format!("{}/{}", "a".repeat(253), "b".repeat(63)).parse::<LabelSelector>().is_ok());
}

#[test]
fn field_selectors_match_json() {
    let object =
        json!({"metadata": {"name": "a,b"}, "spec": {"paused": true, "replicas": 3, "node": null}});
    let matching = [
        "",
        r"metadata.name=a\,b",
        "metadata.name!=a",
        "spec.paused==true",
        "spec.replicas=3",
        "spec.node=",
        "spec.none=",
        "spec!=",
        "spec.paused=true,,spec.replicas!=4",
    ];
    let others = [
        "metadata.name=a",
        "spec.paused=false",
        "spec.replicas!=3",
        "spec.none=x",
        "spec=",
        "spec.paused=true,spec.replicas=4",
    ];
    for (selectors, expected) in [(&matching[..], true), (&others[..], false)] {
        for text in selectors {
            let selector: FieldSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&object), expected, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector), "{text}");
        }
    }
}

#[test]
fn a_field_selector_tells_its_fields_and_pinned_values() {
    let selector: FieldSelector = "b!=2,a=1,=".parse().unwrap();
    assert_eq!(Vec::from_iter(selector.fields()), ["a", "b"]);
    assert_eq!((selector.required_value("a"), selector.required_value("b")), (Some("1"), None));
}

#[test]
fn a_bad_field_selector_names_its_fault() {
    for (text, fault) in [
        ("name", "has no '='"),
        ("a=b=c", "needs a backslash"),
        (r"a=b\", "a backslash must come before"),
        (r"a=\n", "a backslash must come before"),
    ] {
        let error = text.parse::<FieldSelector>().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}
