//! The core group, but for Pods, Events and volumes.

use std::collections::BTreeSet;

use super::apps::{CURRENT, DESIRED, READY};
use super::cells::{CONTAINERS, IMAGES, containers, first_three, join, labels, load_balancer, or};
use super::define::*;

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("ComponentStatus", &[
        NAME,
        made("Status", "Whether the component is healthy.", component_status),
        made("Message", "What its health check said.", |o| health(o).str("message").into()),
        made("Error", "Why its health check failed.", |o| health(o).str("error").into()),
    ]),
    kind("ConfigMap", &[
        NAME,
        value("Data", "How many keys it holds.", |o| keys(o, ["data", "binaryData"]).into()),
        AGE,
    ]),
    kind("Endpoints", &[NAME, made("Endpoints", "The ready addresses.", endpoints), AGE]),
    kind("Namespace", &[
        NAME,
        text_or("Status", "status.phase", "Active", "Whether it is in use or being deleted."),
        AGE,
    ]),
    kind("Node", &[
        NAME,
        made("Status", "Whether it is ready, and takes new Pods.", node_status),
        made("Roles", "The roles that its labels give it.", node_roles),
        AGE,
        text("Version", "status.nodeInfo.kubeletVersion", "Its kubelet's version."),
        made("Internal-IP", "Its address inside the cluster.", |o| address(o, "InternalIP")).wide(),
        made("External-IP", "Its address from outside.", |o| address(o, "ExternalIP")).wide(),
        text_or("OS-Image", "status.nodeInfo.osImage", UNKNOWN, "Its operating system.").wide(),
        text_or("Kernel-Version", "status.nodeInfo.kernelVersion", UNKNOWN, "Its kernel.").wide(),
        text_or("Container-Runtime", "status.nodeInfo.containerRuntimeVersion", UNKNOWN,
            "What runs its containers.").wide(),
    ]),
    kind("PodTemplate", &[
        NAME,
        made("Containers", "The containers in each Pod.", |o| containers(o.at("template"), "name")),
        made("Images", "The images of those containers.", |o| containers(o.at("template"), "image")),
        made("Pod Labels", "The labels of each Pod.", |o| labels(o, "template.metadata.labels")),
    ]),
    kind("ReplicationController", &[
        NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES,
        made("Selector", "Which Pods it owns.", |o| match o.has("spec.selector") {
            true => labels(o, "spec.selector"),
            false => labels(o, "spec.template.metadata.labels"),
        }).wide(),
    ]),
    kind("ResourceQuota", &[
        NAME,
        made("Request", "Use and cap of each request and object count.", |o| quota(o, false)),
        made("Limit", "Use and cap of each limit.", |o| quota(o, true)),
        AGE,
    ]),
    kind("Secret", &[
        NAME,
        text_or("Type", "type", "Opaque", "What it is for."),
        value("Data", "How many keys it holds.", |o| keys(o, ["data", "stringData"]).into()),
        AGE,
    ]),
    kind("Service", &[
        NAME,
        text_or("Type", "spec.type", "ClusterIP", "How it is exposed."),
        made("Cluster-IP", "Its address inside the cluster.", |o| {
            o.items("spec.clusterIPs").next().unwrap_or(o.at("spec.clusterIP")).text_or(NONE)
        }),
        made("External-IP", "Its addresses from outside.", external_addresses),
        made("Port(s)", "Its ports, each with its node port.", service_ports),
        AGE,
        made("Selector", "Which Pods it leads to.", |o| labels(o, "spec.selector")).wide(),
    ]),
    kind("ServiceAccount", &[
        NAME,
        count("Secrets", "secrets", "How many Secrets it lists.").declared("string"),
        AGE,
    ]),
];

fn health(component: Field<'_>) -> Field<'_> {
    component.of_type("conditions", "Healthy").unwrap_or(Field::ABSENT)
}

fn component_status(component: Field<'_>) -> String {
    match health(component).present().map(|health| health.str("status")) {
        Some("True") => "Healthy".into(),
        Some(_) => "Unhealthy".into(),
        None => "Unknown".into(),
    }
}

fn keys(object: Field<'_>, maps: [&str; 2]) -> usize {
    let keys = maps.into_iter().flat_map(|map| object.entries(map).map(|(key, _)| key));
    keys.collect::<BTreeSet<_>>().len()
}

fn endpoints(object: Field<'_>) -> String {
    let subsets = object.items("subsets");
    if subsets.clone().count() == 0 {
        return NONE.into();
    }
    // Every address pairs with every port, so the pairs are counted without being made.
    let pairs = |set: Field<'_>| {
        set.items("addresses").count().saturating_mul(set.items("ports").count().max(1))
    };
    let total = subsets.clone().map(pairs).fold(0, usize::saturating_add);
    let shown = subsets.flat_map(|subset| {
        let ports = subset.items("ports").map(|port| Some(port.int("port")));
        let headless = (ports.clone().count() == 0).then_some(None);
        let addresses = subset.items("addresses");
        ports.chain(headless).flat_map(move |port| {
            addresses.clone().map(move |address| match (address.str("ip"), port) {
                (ip, None) => ip.into(),
                (ip, Some(port)) if ip.contains(':') => format!("[{ip}]:{port}"),
                (ip, Some(port)) => format!("{ip}:{port}"),
            })
        })
    });
    first_three(shown, total)
}

fn node_status(node: Field<'_>) -> String {
    let ready = match node.condition("Ready").map(|ready| ready.str("status")) {
        Some("True") => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    [ready, if node.is_true("spec.unschedulable") { ",SchedulingDisabled" } else { "" }].concat()
}

fn node_roles(node: Field<'_>) -> String {
    let roles = node.entries("metadata.labels").filter_map(|(key, value)| match key {
        "kubernetes.io/role" => Some(value.as_str()),
        _ => key.strip_prefix("node-role.kubernetes.io/"),
    });
    or(join(roles.filter(|role| !role.is_empty()).collect::<BTreeSet<_>>(), ","), NONE)
}

fn address(node: Field<'_>, kind: &str) -> String {
    node.of_type("status.addresses", kind).map_or(NONE, |found| found.str("address")).into()
}

fn quota(quota: Field<'_>, limits: bool) -> String {
    let both = quota.at("status.hard").0.join(quota.at("status.used").0);
    let lines = both.filter_map(|(name, cap, used)| {
        let cap = cap.filter(|_| name.starts_with("limits.") == limits)?;
        let [used, cap] = [used.unwrap_or_default(), cap].map(|it| Field(it).text_or("0"));
        Some(format!("{name}: {used}/{cap}"))
    });
    join(lines, ", ")
}

fn external_addresses(service: Field<'_>) -> String {
    let listed = service.strs("spec.externalIPs");
    match service.str("spec.type") {
        "" | "ClusterIP" | "NodePort" => or(join(listed, ","), NONE),
        "LoadBalancer" => {
            or(join(load_balancer(service).into_iter().chain(listed), ","), "<pending>")
        }
        "ExternalName" => service.str("spec.externalName").into(),
        _ => UNKNOWN.into(),
    }
}

fn service_ports(service: Field<'_>) -> String {
    let ports = service.items("spec.ports").map(|port| {
        let (number, protocol) = (port.int("port"), port.key("protocol").text_or("TCP"));
        match port.int("nodePort") {
            ..=0 => format!("{number}/{protocol}"),
            node_port => format!("{number}:{node_port}/{protocol}"),
        }
    });
    or(join(ports, ","), NONE)
}
