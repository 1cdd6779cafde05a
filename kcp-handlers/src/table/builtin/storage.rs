//! `storage.k8s.io`, and the core group's volumes.

use super::cells::{join, or, slashed};
use super::define::*;

const CLASS: Col = made("StorageClass", "Its StorageClass.", |o| {
    let older = o.annotation("volume.beta.kubernetes.io/storage-class").0.as_str();
    older.unwrap_or(o.str("spec.storageClassName")).into()
});
const ATTRIBUTES: Col = text_or(
    "VolumeAttributesClass",
    "spec.volumeAttributesClassName",
    UNSET,
    "Its VolumeAttributesClass.",
);
const MODE: Col =
    text_or("VolumeMode", "spec.volumeMode", "Filesystem", "Filesystem or Block.").wide();
const PHASE: Col = made("Status", "Whether it is bound.", |o| match o.is_deleted() {
    true => "Terminating".into(),
    false => o.at("status.phase").text_or("Pending"),
});

#[rustfmt::skip]
pub(super) const VOLUMES: &[Kind] = &[
    kind("PersistentVolume", &[
        NAME,
        text_or("Capacity", "spec.capacity.storage", "0", "Its size."),
        made("Access Modes", "How it can be mounted.", |o| access_modes(o.at("spec"))),
        text_or("Reclaim Policy", "spec.persistentVolumeReclaimPolicy", "Retain",
            "What becomes of it when its claim goes."),
        PHASE,
        made("Claim", "The claim that it is bound to.", |o| {
            let claim = o.at("spec.claimRef").present();
            claim.map(|claim| slashed(claim, "namespace", "name")).unwrap_or_default()
        }),
        CLASS, ATTRIBUTES,
        text("Reason", "status.reason", "Why it failed."),
        AGE, MODE,
    ]),
    kind("PersistentVolumeClaim", &[
        NAME, PHASE,
        text("Volume", "spec.volumeName", "The volume that it is bound to."),
        made("Capacity", "That volume's size.", |o| {
            bound(o).map(|status| status.at("capacity.storage").text_or("0")).unwrap_or_default()
        }),
        made("Access Modes", "How that volume can be mounted.", |o| {
            bound(o).map(access_modes).unwrap_or_default()
        }),
        CLASS, ATTRIBUTES, AGE, MODE,
    ]),
];

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("CSIDriver", &[
        NAME,
        flag("AttachRequired", "spec.attachRequired", true, "Whether volumes are attached first."),
        flag("PodInfoOnMount", "spec.podInfoOnMount", false, "Whether it is told about the Pod."),
        flag("StorageCapacity", "spec.storageCapacity", false, "Whether it reports free space."),
        made("TokenRequests", "The audiences of the tokens that it gets.", |o| {
            let requests = o.items("spec.tokenRequests");
            match requests.clone().count() {
                0 => UNSET.into(),
                _ => join(requests.map(|request| request.str("audience")), ","),
            }
        }),
        flag("RequiresRepublish", "spec.requiresRepublish", false, "Whether mounts are refreshed."),
        made("Modes", "The lifetimes of volume that it supports.", |o| {
            or(join(o.strs("spec.volumeLifecycleModes"), ","), "Persistent")
        }),
        AGE,
    ]),
    kind("CSINode", &[NAME, count("Drivers", "spec.drivers", "How many drivers the node has."), AGE]),
    kind("StorageClass", &[
        made("Name", "The object's name, marked if it is the default.", class_name).format("name"),
        text("Provisioner", "provisioner", "What makes its volumes."),
        text_or("ReclaimPolicy", "reclaimPolicy", "Delete", "What becomes of a released volume."),
        text_or("VolumeBindingMode", "volumeBindingMode", "Immediate", "When claims are bound."),
        flag("AllowVolumeExpansion", "allowVolumeExpansion", false, "Whether volumes may grow.")
            .declared("string"),
        AGE,
    ]),
    kind("VolumeAttachment", &[
        NAME,
        text("Attacher", "spec.attacher", "The driver that attaches it.").format("name"),
        text("PV", "spec.source.persistentVolumeName", "The volume."),
        text("Node", "spec.nodeName", "The node."),
        flag("Attached", "status.attached", false, "Whether it is attached."),
        AGE,
    ]),
    kind("VolumeAttributesClass", &[NAME, text("DriverName", "driverName", "Its CSI driver."), AGE]),
];

/// A claim's status, once it has a volume.
fn bound(claim: Field<'_>) -> Option<Field<'_>> {
    claim.has("spec.volumeName").then(|| claim.key("status"))
}

fn access_modes(holder: Field<'_>) -> String {
    const SHORT: [(&str, &str); 4] = [
        ("ReadWriteOnce", "RWO"),
        ("ReadOnlyMany", "ROX"),
        ("ReadWriteMany", "RWX"),
        ("ReadWriteOncePod", "RWOP"),
    ];
    let held =
        SHORT.iter().filter(|(long, _)| holder.strs("accessModes").any(|mode| mode == *long));
    join(held.map(|(_, short)| short), ",")
}

fn class_name(class: Field<'_>) -> String {
    let marks = [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ];
    let is_default = marks.iter().any(|mark| class.annotation(mark).as_str() == "true");
    [class.str("metadata.name"), if is_default { " (default)" } else { "" }].concat()
}
