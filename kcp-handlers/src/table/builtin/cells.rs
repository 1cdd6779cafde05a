//! Text that several kinds print alike.

use std::collections::BTreeSet;

use super::define::{Col, Field, NONE, made};

pub(super) const CONTAINERS: Col = made("Containers", "The containers in each Pod.", |object| {
    containers(object.at("spec.template"), "name")
})
.wide();

pub(super) const IMAGES: Col = made("Images", "The images of those containers.", |object| {
    containers(object.at("spec.template"), "image")
})
.wide();

pub(super) const SELECTOR: Col =
    made("Selector", "Which Pods it owns.", |object| selector(object.at("spec.selector"))).wide();

pub(super) fn or(text: String, default: &str) -> String {
    if text.is_empty() { default.into() } else { text }
}

pub(super) fn join(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    let mut text = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        text.extend([if index == 0 { "" } else { separator }, part.as_ref()]);
    }
    text
}

/// The first three parts, and how many of `total` that leaves out.
pub(super) fn first_three(parts: impl Iterator<Item = impl AsRef<str>>, total: usize) -> String {
    and_more(join(parts.take(3), ","), total.saturating_sub(3))
}

pub(super) fn and_more(shown: String, more: usize) -> String {
    if more == 0 { shown } else { format!("{shown} + {more} more...") }
}

/// `name.group`, or the name alone in the core group.
pub(super) fn qualified(name: &str, group: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{name}.{group}") }
}

/// Two fields of a reference, such as `Deployment/web`.
pub(super) fn slashed(reference: Field<'_>, first: &str, second: &str) -> String {
    format!("{}/{}", reference.str(first), reference.str(second))
}

/// One field of each container of a Pod template.
pub(super) fn containers(template: Field<'_>, field: &str) -> String {
    join(template.items("spec.containers").map(|container| container.str(field)), ",")
}

/// The map at `path`, as `a=b,c=d`.
pub(super) fn labels(object: Field<'_>, path: &str) -> String {
    let pairs = object.entries(path);
    or(join(pairs.map(|(key, value)| format!("{key}={}", value.as_str())), ","), NONE)
}

pub(super) fn selector(selector: Field<'_>) -> String {
    selector_text(selector).map_or_else(|| "<error>".into(), |text| or(text, NONE))
}

/// A `LabelSelector` as `kubectl -l` takes it, or `None` if an expression makes no sense.
pub(super) fn selector_text(selector: Field<'_>) -> Option<String> {
    let labels = selector.entries("matchLabels");
    let mut terms: Vec<_> =
        labels.map(|(key, value)| (key, format!("{key}={}", value.as_str()))).collect();
    for expression in selector.items("matchExpressions") {
        let (key, mut values) = (expression.str("key"), Vec::from_iter(expression.strs("values")));
        values.sort_unstable();
        let term = match (expression.str("operator"), values.is_empty()) {
            ("In", false) => format!("{key} in ({})", values.join(",")),
            ("NotIn", false) => format!("{key} notin ({})", values.join(",")),
            ("Exists", true) => key.into(),
            ("DoesNotExist", true) => format!("!{key}"),
            _ => return None,
        };
        terms.push((key, term));
    }
    terms.sort_by_key(|(key, _)| *key);
    Some(join(terms.into_iter().map(|(_, term)| term), ","))
}

/// The addresses that a load balancer gave a Service or an Ingress.
pub(super) fn load_balancer(object: Field<'_>) -> BTreeSet<&str> {
    let points = object.items("status.loadBalancer.ingress");
    let addresses = points.map(|point| point.key("ip").or(point.key("hostname")).as_str());
    addresses.filter(|address| !address.is_empty()).collect()
}
