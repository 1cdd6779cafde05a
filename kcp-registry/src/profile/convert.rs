use std::time::SystemTime;

use kcp_core::{NameError, ObjectMeta};

use super::loss::{Losses, NO_EQUIVALENT};
use super::{AccessProvider, ClusterProfile, Connection, Loss, conditions};
use crate::Cluster;
use crate::endpoint::{self, ENDPOINTS};
use crate::faults::Faults;
use crate::validate::{CA_BUNDLE, read_ca_bundle};

const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";

/// The result of a conversion, and what it left behind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Converted<T> {
    /// The new object, ready to be created.
    pub object: T,
    /// The fields of the source that the new object lacks. What a server keeps about the stored source
    /// (its `uid`, versions, times and managed fields) is neither copied nor listed.
    pub losses: Vec<Loss>,
}

/// Converts between [`Cluster`] and [`ClusterProfile`] on behalf of one cluster manager.
#[derive(Clone, Debug)]
pub struct Converter {
    manager: String,
    provider: String,
    api_version: &'static str,
}

impl Converter {
    /// `manager` becomes each profile's `spec.clusterManager.name` and, if it is a valid label value,
    /// its `x-k8s.io/cluster-manager` label.
    pub fn new(manager: impl Into<String>) -> Self {
        Self {
            manager: manager.into(),
            provider: "kubeconfig".into(),
            api_version: ClusterProfile::API_VERSION,
        }
    }

    /// Writes `v1alpha2` in place of `v1alpha1`. That version needs the manager's name to be a label value.
    pub fn v1alpha2(self) -> Result<Self, NameError> {
        kcp_core::check_label_value(&self.manager)?;
        // An empty label value is valid, and no name.
        kcp_core::check_label_key(&self.manager)?;
        Ok(Self { api_version: "multicluster.x-k8s.io/v1alpha2", ..self })
    }

    /// Names the access provider that is written, and preferred when reading: `kubeconfig` by default.
    #[must_use]
    pub fn with_provider(self, name: impl Into<String>) -> Self {
        Self { provider: name.into(), ..self }
    }

    /// The widest valid endpoint becomes the access provider, and `OK` becomes `ControlPlaneHealthy`.
    ///
    /// A profile's conditions need a reason and a transition time. One that lacks them gets
    /// `Unspecified`, and its heartbeat or else `now`.
    pub fn to_profile(&self, cluster: &Cluster, now: SystemTime) -> Converted<ClusterProfile> {
        let (mut profile, mut losses) = (ClusterProfile::default(), Losses::default());
        profile.api_version = self.api_version.into();
        profile.metadata = copy_metadata(&cluster.metadata, &mut losses);
        profile.spec.cluster_manager.name.clone_from(&self.manager);
        let old_label = match kcp_core::check_label_value(&self.manager).is_ok() {
            true => profile.metadata.labels.insert(MANAGER_LABEL.into(), self.manager.clone()),
            false => profile.metadata.labels.remove(MANAGER_LABEL),
        };
        if old_label.is_some_and(|old| old != self.manager) {
            losses.add(format!("metadata.labels[{MANAGER_LABEL:?}]"), "it names another manager");
        }
        if let Some(connection) = connection_to(cluster, &mut losses) {
            let name = self.provider.clone();
            let provider = AccessProvider { name, cluster: connection, ..Default::default() };
            profile.status.access_providers.push(provider);
        }
        let auth = &cluster.spec.auth_info;
        for (name, reference) in [("user", &auth.user), ("controller", &auth.controller)] {
            if reference.is_some() {
                losses.add(format!("spec.authInfo.{name}"), NO_EQUIVALENT);
            }
        }
        losses.add_unknown("spec.authInfo", &auth.unknown);
        losses.add_unknown("spec", &cluster.spec.unknown);
        profile.status.conditions =
            conditions::to_profile(&cluster.status.conditions, now, &mut losses);
        losses.add_unknown("status", &cluster.status.unknown);
        losses.add_unknown("", &cluster.unknown);
        Converted { object: profile, losses: losses.0 }
    }

    /// The preferred access provider, or else the first, becomes an endpoint for every client, and
    /// `ControlPlaneHealthy` becomes `OK`. Addresses are copied unread, so
    /// [`validate`](Cluster::validate) the result.
    pub fn to_cluster(&self, profile: &ClusterProfile) -> Converted<Cluster> {
        let (mut cluster, mut losses) = (Cluster::default(), Losses::default());
        let (spec, status) = (&profile.spec, &profile.status);
        cluster.metadata = copy_metadata(&profile.metadata, &mut losses);
        if !spec.display_name.is_empty() {
            losses.add("spec.displayName", NO_EQUIVALENT);
        }
        if spec.cluster_manager.name != self.manager && !spec.cluster_manager.name.is_empty() {
            losses.add("spec.clusterManager.name", NO_EQUIVALENT);
        }
        losses.add_unknown("spec.clusterManager", &spec.cluster_manager.unknown);
        losses.add_unknown("spec", &spec.unknown);
        if let Some(connection) = self.connection_from(profile, &mut losses) {
            cluster = cluster
                .with_endpoint("", &connection.server)
                .with_ca_bundle(&connection.certificate_authority_data);
        }
        cluster.status.conditions = conditions::to_cluster(&status.conditions, &mut losses);
        losses.add_unknown("status", &status.unknown);
        losses.add_unknown("", &profile.unknown);
        Converted { object: cluster, losses: losses.0 }
    }

    fn connection_from<'a>(
        &self,
        profile: &'a ClusterProfile,
        losses: &mut Losses,
    ) -> Option<&'a Connection> {
        let lists = [
            ("accessProviders", &profile.status.access_providers),
            ("credentialProviders", &profile.status.credential_providers),
        ];
        let providers = lists.into_iter().flat_map(|(list, providers)| {
            providers.iter().enumerate().map(move |(index, provider)| ((list, index), provider))
        });
        let chosen = providers
            .clone()
            .filter(|(_, provider)| !provider.cluster.server.is_empty())
            .min_by_key(|(_, provider)| provider.name != self.provider);
        for (place @ (list, index), provider) in providers {
            let field = format!("status.{list}[{index}]");
            if chosen.is_none_or(|(chosen, _)| chosen != place) {
                losses.add(field, "a Cluster takes one provider that has a server");
                continue;
            }
            if provider.name != self.provider {
                losses.add(format!("{field}.name"), NO_EQUIVALENT);
            }
            losses.add_unknown(&format!("{field}.cluster"), &provider.cluster.unknown);
            losses.add_unknown(&field, &provider.unknown);
        }
        chosen.map(|(_, provider)| &provider.cluster)
    }
}

fn connection_to(cluster: &Cluster, losses: &mut Losses) -> Option<Connection> {
    let written = &cluster.spec.kubernetes_api_endpoints;
    let valid = Vec::from_iter(endpoint::read(cluster, &mut Faults::default()));
    let chosen = endpoint::choose(valid.iter().cloned(), None);
    let chosen = chosen.as_ref();
    for (index, endpoint) in written.server_endpoints.iter().enumerate() {
        let field = format!("{ENDPOINTS}[{index}]");
        let Some(chosen) = chosen.filter(|chosen| chosen.index == index) else {
            losses.add(field, "a ClusterProfile takes only the widest valid endpoint");
            continue;
        };
        // Kubernetes' own default for every client is `0.0.0.0/0`, but `::/0` leaves out all of IPv4.
        if chosen
            .clients
            .narrowness()
            .is_some_and(|bits| bits > 0 || endpoint.client_cidr.contains(':'))
        {
            losses
                .add(format!("{field}.clientCIDR"), "a ClusterProfile's server is for all clients");
        }
        losses.add_unknown(&field, &endpoint.unknown);
    }
    let ca_bundle = chosen.and(read_ca_bundle(cluster, &mut Faults::default()));
    if ca_bundle.is_none() && !written.ca_bundle.is_empty() {
        losses.add(CA_BUNDLE, "it is not base 64, or has no endpoint to go with");
    }
    losses.add_unknown("spec.kubernetesApiEndpoints", &written.unknown);
    chosen.map(|chosen| Connection {
        server: chosen.server.to_string(),
        certificate_authority_data: ca_bundle.unwrap_or_default(),
        ..Connection::default()
    })
}

/// What the author wrote, without what describes the stored source.
fn copy_metadata(source: &ObjectMeta, losses: &mut Losses) -> ObjectMeta {
    let mut copy = ObjectMeta::named(&source.name);
    copy.namespace.clone_from(&source.namespace);
    copy.labels.clone_from(&source.labels);
    copy.annotations.clone_from(&source.annotations);
    copy.annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    if copy.annotations.remove(ObjectMeta::CLUSTER_ANNOTATION).is_some_and(|it| it != "root") {
        let field = format!("metadata.annotations[{:?}]", ObjectMeta::CLUSTER_ANNOTATION);
        losses.add(field, "without its logical cluster, it may share a key with another tenant's");
    }
    let mut rest = source.unknown.clone();
    rest.retain(|key, _| !matches!(key.as_str(), "managedFields" | "selfLink"));
    losses.add_unknown("metadata", &rest);
    copy
}
