//! The kinds that have columns of their own, a file for each API group.
//!
//! Where a server would fill in a default, such as one replica, an absent field shows that default.
//! So a manifest prints as it would once applied.

mod admission;
mod apps;
mod autoscaling;
mod batch;
mod cells;
mod core;
mod define;
mod events;
mod flowcontrol;
mod kcp;
mod networking;
mod pod;
mod rbac;
mod resource;
mod small;
mod storage;

use define::Kind;

const GROUPS: &[(&str, &[Kind])] = &[
    ("", core::KINDS),
    ("", &[pod::POD, events::EVENT]),
    ("", storage::VOLUMES),
    ("admissionregistration.k8s.io", admission::KINDS),
    ("apiregistration.k8s.io", &[small::API_SERVICE]),
    ("apps", apps::KINDS),
    ("autoscaling", autoscaling::KINDS),
    ("batch", batch::KINDS),
    ("certificates.k8s.io", &[small::SIGNING_REQUEST]),
    ("coordination.k8s.io", &[small::LEASE]),
    ("core.kcp.io", &[kcp::LOGICAL_CLUSTER]),
    ("discovery.k8s.io", &[networking::ENDPOINT_SLICE]),
    ("events.k8s.io", &[events::EVENT]),
    ("flowcontrol.apiserver.k8s.io", flowcontrol::KINDS),
    ("networking.k8s.io", networking::KINDS),
    ("node.k8s.io", &[small::RUNTIME_CLASS]),
    ("policy", &[small::DISRUPTION_BUDGET]),
    ("rbac.authorization.k8s.io", rbac::KINDS),
    ("resource.k8s.io", resource::KINDS),
    ("scheduling.k8s.io", &[small::PRIORITY_CLASS]),
    ("storage.k8s.io", storage::KINDS),
    ("tenancy.kcp.dev", &[kcp::WORKSPACE]),
    ("tenancy.kcp.io", &[kcp::WORKSPACE]),
];

/// Each kind with its group. A later one takes precedence.
pub(super) fn kinds() -> impl Iterator<Item = (&'static str, &'static Kind)> {
    GROUPS.iter().flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, kind)))
}
