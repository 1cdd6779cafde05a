use std::{net::IpAddr, time::SystemTime};

use kcp_core::workspace::{MountObject, MountRef, Workspace};
use kcp_core::{ClusterName, ConditionStatus, Quoted};

use crate::faults::Faults;
use crate::validate::read_ca_bundle;
use crate::{Catalog, Cluster, GlobalNamespace, endpoint};

/// Where `reference` is looked for, in order. Lookup and admission share this, so they cannot differ.
pub(crate) fn namespaces<'a>(
    reference: &'a MountRef,
    global: &'a GlobalNamespace,
) -> impl Iterator<Item = &'a str> {
    reference.namespaces(Some(global.as_str())).flatten()
}

impl Cluster {
    /// Whether a mount's `ref` is to a Cluster, and not to some other kind.
    fn is_cluster_ref(reference: &MountRef) -> bool {
        reference.api_version == Self::API_VERSION && reference.kind == Self::KIND
    }

    /// A `ref` to this Cluster, for a Workspace's `spec.mount`.
    pub fn mount_ref(&self) -> MountRef {
        MountRef::new(Self::API_VERSION, Self::KIND, Some(self.namespace()), self.name())
    }

    /// This Cluster as the target of a mount, for [`Workspace::propagate_mount`]. `proxy` is the
    /// address of whoever will dial it, and picks the endpoint as in [`server_for`](Self::server_for).
    ///
    /// It is not ready while `OK` is `False`, if no endpoint matches, or if an endpoint or the CA
    /// bundle is malformed. Nothing need report on a Cluster for it to be ready.
    pub fn mount_object(&self, proxy: Option<IpAddr>) -> MountObject {
        self.target(proxy).unwrap_or_else(MountObject::not_ready)
    }

    fn target(&self, proxy: Option<IpAddr>) -> Result<MountObject, String> {
        if let Some(ok) = self.status.ok().filter(|ok| ok.status == ConditionStatus::False) {
            let why = [&ok.message, &ok.reason].into_iter().find(|text| !text.is_empty());
            let why = why.map(|text| format!(": {}", Quoted(text))).unwrap_or_default();
            return Err(format!("its OK condition is False{why}"));
        }
        let mut faults = Faults::default();
        let chosen = endpoint::choose(endpoint::read(self, &mut faults), proxy);
        let ca_bundle = read_ca_bundle(self, &mut faults);
        if let Some(summary) = faults.summary() {
            return Err(summary);
        }
        let endpoint = chosen.ok_or_else(|| match proxy {
            Some(proxy) => format!("it has no server endpoint for {proxy}"),
            None => "it has no server endpoint".to_owned(),
        })?;
        let object = MountObject::ready(endpoint.server.as_str());
        Ok(match ca_bundle {
            Some(ca_bundle) => object.with_ca_bundle(ca_bundle),
            None => object,
        })
    }
}

impl Catalog {
    /// The Cluster that a mount's `ref` names, where `cluster` is the logical cluster that holds the
    /// Workspace. A `ref` with no namespace is a bare name as seen from `default`.
    pub fn mounted(&self, cluster: &ClusterName, reference: &MountRef) -> Option<&Cluster> {
        let namespaces =
            Cluster::is_cluster_ref(reference).then(|| namespaces(reference, &self.global));
        namespaces?.find_map(|namespace| self.get(cluster, namespace, &reference.name))
    }

    /// Gives a Workspace of `cluster` the URL, CA and phase of the Cluster that it mounts, and says
    /// whether anything changed. A Workspace that does not mount a Cluster is left alone.
    ///
    /// Call it when the Workspace changes, and when [`apply`](Self::apply) reports a change in its
    /// logical cluster. `proxy` is as for [`Cluster::mount_object`]. A missing Cluster makes the
    /// Workspace Unavailable, so a controller that writes the result waits for [`is_synced`](Self::is_synced).
    pub fn propagate_mount(
        &self,
        cluster: &ClusterName,
        workspace: &mut Workspace,
        proxy: Option<IpAddr>,
        now: SystemTime,
    ) -> bool {
        let Some(reference) = workspace.mount_ref().filter(|to| Cluster::is_cluster_ref(to)) else {
            return false;
        };
        let object = self.mounted(cluster, reference).map(|target| target.mount_object(proxy));
        workspace.propagate_mount(object.as_ref(), now)
    }
}
