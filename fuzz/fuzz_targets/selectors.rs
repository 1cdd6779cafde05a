//! Label and field selectors. The input is a selector, which is read as both, and then one
//! `key=value` a line for the object that it is tried on.
#![no_main]

use std::collections::BTreeMap;

use http::Method;
use kcp_core::{FieldSelector, LabelSelector, RequestInfo};
use kcp_fuzz::check_error;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

type Pairs = BTreeMap<String, String>;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = String::from_utf8_lossy(data);
    let (text, rest) = input.split_once('\n').unwrap_or((&input, ""));
    let pairs = rest.lines().filter_map(|line| line.split_once('='));
    let pairs: Pairs = pairs.map(|(key, value)| (key.into(), value.into())).collect();
    match text.parse() {
        Ok(selector) => check_labels(text, &selector, &pairs),
        Err(error) => check_error(error),
    }
    match text.parse() {
        Ok(selector) => check_fields(text, &selector, &pairs),
        Err(error) => check_error(error),
    }
    check_pinned_name(text);
});

fn check_labels(text: &str, selector: &LabelSelector, labels: &Pairs) {
    assert_eq!(selector.to_string().parse().as_ref(), Ok(selector));
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    let mut all = true;
    for term in terms.map(str::trim).filter(|term| !term.is_empty()) {
        let holds = label_term_holds(term, labels);
        assert_eq!(term.parse::<LabelSelector>().unwrap().matches(labels), holds, "{term}");
        all &= holds;
    }
    assert_eq!(selector.matches(labels), all);
}

/// What one term means, given that it is valid.
fn label_term_holds(term: &str, labels: &Pairs) -> bool {
    let label = |key: &str| labels.get(key.trim()).map(String::as_str);
    let number = |text: &str| text.parse::<i64>().ok();
    if let Some((head, set)) = term.trim_end_matches(')').split_once('(') {
        let (key, operator) = head.trim().rsplit_once(char::is_whitespace).unwrap();
        set.split(',').any(|value| label(key) == Some(value.trim())) == (operator == "in")
    } else if let Some((key, value)) = term.split_once("!=") {
        label(key) != Some(value.trim())
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        label(key) == Some(value.trim())
    } else if let Some((key, bound)) = term.split_once(['<', '>']) {
        let order = label(key).and_then(number).map(|n| n.cmp(&number(bound.trim()).unwrap()));
        order.is_some_and(|order| if term.contains('<') { order.is_lt() } else { order.is_gt() })
    } else {
        label(term.trim_start_matches('!')).is_some() != term.starts_with('!')
    }
}

fn check_fields(text: &str, selector: &FieldSelector, fields: &Pairs) {
    let object = nested(fields.iter().map(|(field, value)| (&**field, &**value)));
    let matches = |selector: &FieldSelector| selector.matches(&object);
    // Terms are sorted as written, so `==` may change their order but never their meaning.
    let reread: FieldSelector = selector.to_string().parse().unwrap();
    assert_eq!(reread.to_string().parse().as_ref(), Ok(&reread));
    assert_eq!(reread.fields().count(), selector.fields().count());
    assert_eq!(matches(&reread), matches(selector));

    if !text.contains('\\') {
        let holds = |term: &str| {
            let operators = ["!=", "==", "="].into_iter();
            let (at, operator) =
                operators.filter_map(|op| Some((term.find(op)?, op))).min_by_key(|(at, _)| *at)?;
            let (field, value) = (&term[..at], &term[at + operator.len()..]);
            let found = field.split('.').fold(&object, |it, key| &it[key]);
            let same = !found.is_object() && found.as_str().unwrap_or("") == value;
            (term != operator).then_some(same == (operator != "!="))
        };
        assert_eq!(matches(selector), text.split(',').filter_map(holds).all(|holds| holds));
    }
}

/// An object with each value at its dotted path. Of two that collide, the later stands.
fn nested<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let mut object = json!({});
    for (field, value) in fields {
        let place = field.splitn(16, '.').fold(&mut object, |parent, key| {
            if !parent.is_object() {
                *parent = json!({});
            }
            &mut parent[key]
        });
        *place = value.into();
    }
    object
}

/// A list is authorized by name only if its selector lets no other name through.
fn check_pinned_name(text: &str) {
    let uri = format!("/api/v1/pods?fieldSelector={}", utf8_percent_encode(text, NON_ALPHANUMERIC));
    let info = RequestInfo::parse(&Method::GET, &uri).unwrap();
    assert_eq!(info.field_selector().unwrap_or_default(), text);
    if let Some(name) = info.name() {
        assert!(!matches!(name, "" | "." | "..") && !name.contains(['/', '%']));
        let (selector, other) = (text.parse::<FieldSelector>().unwrap(), format!("{name}x"));
        assert_eq!(selector.required_value("metadata.name"), Some(name));
        let pinned = selector.fields().filter_map(|it| Some((it, selector.required_value(it)?)));
        assert!(!selector.matches(&nested(pinned.chain([("metadata.name", &*other)]))));
    }
}
