//! `networking.k8s.io` and `discovery.k8s.io`

use super::cells::{and_more, first_three, join, load_balancer, or, qualified, selector};
use super::define::*;

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("IPAddress", &[NAME, made("ParentRef", "What holds the address.", parent)]),
    kind("Ingress", &[
        NAME,
        text_or("Class", "spec.ingressClassName", NONE, "Its IngressClass."),
        made("Hosts", "The hosts that its rules match.", hosts),
        made("Address", "Its load balancer's addresses.", |o| join(load_balancer(o), ",")),
        made("Ports", "The ports that it is served on.", |o| {
            if o.items("spec.tls").count() == 0 { "80" } else { "80, 443" }.into()
        }),
        AGE,
    ]),
    kind("IngressClass", &[
        NAME,
        text("Controller", "spec.controller", "What implements it."),
        made("Parameters", "The object that configures it.", parameters),
        AGE,
    ]),
    kind("NetworkPolicy", &[
        NAME,
        made("Pod-Selector", "Which Pods it governs.", |o| selector(o.at("spec.podSelector"))),
        AGE,
    ]),
    kind("ServiceCIDR", &[
        NAME,
        made("CIDRs", "The ranges that it offers Services.", |o| join(o.strs("spec.cidrs"), ",")),
        AGE,
    ]),
];

#[rustfmt::skip]
pub(super) const ENDPOINT_SLICE: Kind = kind("EndpointSlice", &[
    NAME,
    text("AddressType", "addressType", "IPv4, IPv6 or FQDN."),
    made("Ports", "The ports of each endpoint.", slice_ports),
    made("Endpoints", "The endpoints' addresses.", |o| {
        let addresses = o.items("endpoints").flat_map(|endpoint| endpoint.strs("addresses"));
        or(first_three(addresses.clone(), addresses.count()), UNSET)
    }),
    AGE,
]);

fn parent(address: Field<'_>) -> String {
    let Some(parent) = address.at("spec.parentRef").present() else { return NONE.into() };
    let resource = qualified(parent.str("resource"), parent.str("group")).to_lowercase();
    match parent.str("namespace") {
        "" => format!("{resource}/{}", parent.str("name")),
        namespace => format!("{resource}/{namespace}/{}", parent.str("name")),
    }
}

fn hosts(ingress: Field<'_>) -> String {
    let mut rules = ingress.items("spec.rules");
    let total = rules.clone().count();
    let named = rules.by_ref().map(|rule| rule.str("host")).filter(|host| !host.is_empty());
    let shown = or(join(named.take(3), ","), "*");
    // Kubernetes counts the rules that it left out, with or without a host.
    and_more(shown, if rules.clone().count() == 0 { 0 } else { total.saturating_sub(3) })
}

fn parameters(class: Field<'_>) -> String {
    class.at("spec.parameters").present().map_or(NONE.into(), |to| {
        format!("{}/{}", qualified(to.str("kind"), to.str("apiGroup")), to.str("name"))
    })
}

fn slice_ports(slice: Field<'_>) -> String {
    let ports = slice.items("ports").map(|port| port.key("port").or(port.key("name")).text_or(""));
    or(first_three(ports, slice.items("ports").count()), UNSET)
}
