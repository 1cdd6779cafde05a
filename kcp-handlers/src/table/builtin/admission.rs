//! `admissionregistration.k8s.io`

use super::cells::{join, slashed};
use super::define::*;

const WEBHOOKS: &[Col] = &[NAME, count("Webhooks", "webhooks", "How many webhooks it lists."), AGE];

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("MutatingWebhookConfiguration", WEBHOOKS),
    kind("ValidatingWebhookConfiguration", WEBHOOKS),
    kind("ValidatingAdmissionPolicy", &[
        NAME,
        count("Validations", "spec.validations", "How many checks it makes."),
        made("ParamKind", "The kind of its parameters.", |o| {
            o.at("spec.paramKind").present().map_or(UNSET.into(), |to| slashed(to, "apiVersion", "kind"))
        }),
        AGE,
    ]),
    kind("ValidatingAdmissionPolicyBinding", &[
        NAME,
        text("PolicyName", "spec.policyName", "The policy that it applies."),
        made("ParamRef", "Where the parameters are.", |o| parameters(o.at("spec.paramRef"))),
        AGE,
    ]),
];

fn parameters(reference: Field<'_>) -> String {
    match (reference.str("name"), reference.key("selector").present()) {
        ("", None) => UNSET.into(),
        ("", Some(selector)) => go_selector(selector),
        (name, _) => format!("{}/{name}", reference.key("namespace").text_or("*")),
    }
}

/// Here alone, Kubernetes prints a selector in Go's debugging form.
fn go_selector(selector: Field<'_>) -> String {
    let labels = selector.entries("matchLabels");
    let labels = join(labels.map(|(key, value)| format!("{key}: {},", value.as_str())), "");
    let expressions = selector.items("matchExpressions").map(|term| {
        let (key, operator, values) =
            (term.str("key"), term.str("operator"), join(term.strs("values"), " "));
        format!("LabelSelectorRequirement{{Key:{key},Operator:{operator},Values:[{values}],}},")
    });
    format!(
        "&LabelSelector{{MatchLabels:map[string]string{{{labels}}},\
         MatchExpressions:[]LabelSelectorRequirement{{{}}},}}",
        join(expressions, "")
    )
}
