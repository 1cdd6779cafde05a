//! `resource.k8s.io`

use super::cells::{join, or};
use super::define::*;

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("DeviceClass", &[NAME, AGE]),
    kind("ResourceClaim", &[NAME, made("State", "Whether it has devices and users.", state), AGE]),
    kind("ResourceClaimTemplate", &[NAME, AGE]),
    kind("ResourceSlice", &[
        NAME,
        text("Node", "spec.nodeName", "The node that has the devices."),
        text("Driver", "spec.driver", "The driver that offers them."),
        text("Pool", "spec.pool.name", "The pool that they belong to."),
        AGE,
    ]),
];

fn state(claim: Field<'_>) -> String {
    let allocated = claim.has("status.allocation");
    let states = [
        claim.is_deleted().then_some("deleted"),
        allocated.then_some("allocated"),
        (allocated && claim.items("status.reservedFor").count() > 0).then_some("reserved"),
    ];
    or(join(states.into_iter().flatten(), ","), "pending")
}
