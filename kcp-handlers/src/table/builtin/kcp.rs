//! kcp's own kinds.

use super::define::*;

const PHASE: Col = text("Phase", "status.phase", "Whether it can be entered.");

/// A Workspace of today keeps its URL in the spec; a LogicalCluster and an older one, in the status.
const URL: Col =
    made("URL", "Where clients reach it.", |o| o.at("spec.URL").or(o.at("status.URL")).text_or(""));

#[rustfmt::skip]
pub(super) const WORKSPACE: Kind = kind("Workspace", &[
    NAME,
    made("Type", "Its workspace type.", |o| o.at("spec.type.name").or(o.at("spec.type")).text_or("")),
    text("Region", "metadata.labels.region", "Its region label."),
    PHASE, URL, AGE,
]);

pub(super) const LOGICAL_CLUSTER: Kind = kind("LogicalCluster", &[NAME, PHASE, URL, AGE]);
