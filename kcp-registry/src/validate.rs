use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use kcp_core::{Condition, ObjectMeta, Quoted, check_label_key, check_label_value};

use crate::faults::{Faults, ValidationError};
use crate::status::{HEARTBEAT, heartbeat};
use crate::{Cluster, endpoint};

pub(crate) const CA_BUNDLE: &str = "spec.kubernetesApiEndpoints.caBundle";

impl Cluster {
    /// Checks the whole object, and names every bad field at once.
    ///
    /// A server that supports `generateName` calls this after it has chosen the name.
    ///
    /// ```
    /// let cluster = kcp_registry::Cluster::new("team-a", "Prod").with_endpoint("10.0.0.0/33", "");
    /// assert_eq!(cluster.validate().map_err(|error| error.causes().len()), Err(3));
    /// ```
    pub fn validate(&self) -> Result<(), ValidationError> {
        let mut faults = Faults::default();
        faults.expect_word("apiVersion", &self.api_version, Self::API_VERSION);
        faults.expect_word("kind", &self.kind, Self::KIND);
        check_metadata(&self.metadata, &mut faults);
        endpoint::read(self, &mut faults).for_each(drop);
        read_ca_bundle(self, &mut faults);
        let auth = &self.spec.auth_info;
        for (field, reference) in [
            ("spec.authInfo.user.namespace", &auth.user),
            ("spec.authInfo.controller.namespace", &auth.controller),
        ] {
            if let Some(reference) = reference {
                faults.expect_namespace(field, &reference.namespace);
            }
        }
        check_conditions(&self.status.conditions, &mut faults);
        faults.about(self)
    }
}

fn check_metadata(metadata: &ObjectMeta, faults: &mut Faults) {
    faults.expect_name("metadata.name", &metadata.name);
    faults.expect_namespace("metadata.namespace", metadata.namespace.as_deref().unwrap_or(""));
    for (key, value) in &metadata.labels {
        for error in check_label_key(key).err().into_iter().chain(check_label_value(value).err()) {
            faults.invalid(format!("metadata.labels[{}]", Quoted(key)), error);
        }
    }
}

/// The bundle on one line, if there is a valid one. It is never shown: people paste keys there.
pub(crate) fn read_ca_bundle(cluster: &Cluster, faults: &mut Faults) -> Option<String> {
    let written = &cluster.spec.kubernetes_api_endpoints.ca_bundle;
    // `base64` on the command line wraps its output.
    let text: String = written.split_ascii_whitespace().collect();
    if STANDARD.decode(&text).is_ok() {
        return Some(text).filter(|text| !text.is_empty());
    }
    let hint = if text.starts_with("-----") { ", but is plain PEM" } else { "" };
    faults.invalid(CA_BUNDLE, format_args!("must be base 64{hint}"));
    None
}

fn check_conditions(conditions: &[Condition], faults: &mut Faults) {
    let mut seen = HashSet::new();
    for (index, condition) in conditions.iter().enumerate() {
        let field = |name| format!("status.conditions[{index}].{name}");
        if condition.type_.is_empty() {
            faults.required(field("type"));
        } else if !seen.insert(&condition.type_) {
            faults.invalid(field("type"), format_args!("{} is repeated", Quoted(&condition.type_)));
        }
        // Go writes `null` for a time that was never set.
        let written = condition.unknown.get(HEARTBEAT).is_some_and(|time| !time.is_null());
        if written && heartbeat(condition).is_none() {
            faults.invalid(field(HEARTBEAT), "must be a time such as \"2026-01-31T12:00:00Z\"");
        }
    }
}
