use http::StatusCode;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, TryAgain, User};
use kcp_core::workspace::{MountRef, TenancyApi, Workspace};
use kcp_core::{BoxError, ClusterName, Quoted, Status, Verb};

use crate::faults::Faults;
use crate::{Cluster, GlobalNamespace, mount};

/// Checks that whoever mounts a Cluster may `get` it.
///
/// A mount copies the Cluster's address into the Workspace and sends requests there, so without this
/// check a user could use any Cluster of the logical cluster.
///
/// ```
/// use kcp_core::workspace::{Mount, Workspace};
/// use kcp_core::{ClusterName, Status, auth::User};
/// use kcp_registry::{Cluster, GlobalReaders, MountAdmission};
///
/// let root = ClusterName::root();
/// let admission = MountAdmission::new(GlobalReaders::in_cluster(root.clone()));
/// let alice = User::new("alice").with_groups([User::AUTHENTICATED]);
///
/// let mut workspace = Workspace::new("prod");
/// let mount = workspace.spec.mount.insert(Mount::default());
/// mount.reference = Some(Cluster::new("team-b", "prod").mount_ref());
///
/// let answer = futures_executor::block_on(admission.check(&alice, &root, None, &workspace));
/// assert_eq!(answer.map_err(|error| Status::from(error).code), Err(403));
/// ```
#[derive(Clone, Debug)]
pub struct MountAdmission<A> {
    authorizer: A,
    global: GlobalNamespace,
}

/// Why a Workspace may not be written. It converts to the [`Status`] that a server should send: 403,
/// 422 for a malformed `ref`, 503 if the authorizer says "try again", or 500 if it failed, whose error is then the source.
#[derive(Debug, thiserror::Error)]
#[error("{status}")]
pub struct AdmissionError {
    status: Box<Status>,
    source: Option<BoxError>,
}

impl AdmissionError {
    fn new(status: Status, source: Option<BoxError>) -> Self {
        Self { status: Box::new(status), source }
    }
}

impl From<AdmissionError> for Status {
    fn from(error: AdmissionError) -> Self {
        *error.status
    }
}

impl<A: Authorizer> MountAdmission<A> {
    /// Asks `authorizer`, which should be the one that guards the Clusters themselves.
    pub fn new(authorizer: A) -> Self {
        Self { authorizer, global: GlobalNamespace::default() }
    }

    /// Sets the global namespace, which must be the [`Catalog`](crate::Catalog)'s.
    #[must_use]
    pub fn with_global_namespace(self, global: GlobalNamespace) -> Self {
        Self { global, ..self }
    }

    /// Decides whether `user` may write `new` in the logical cluster `cluster`. On an update or a
    /// patch, `old` is the stored Workspace.
    ///
    /// - Any change of `spec.mount` is checked, and a write that leaves it alone passes.
    /// - A `ref` with no namespace needs the right in both `default` and the global namespace, since it
    ///   may come to mean either.
    /// - A user whose origin is another logical cluster is refused. A host that admits such users passes
    ///   [`User::qualified`].
    /// - The Cluster need not exist yet, and the answer does not tell whether it does.
    pub async fn check(
        &self,
        user: &User,
        cluster: &ClusterName,
        old: Option<&Workspace>,
        new: &Workspace,
    ) -> Result<(), AdmissionError> {
        let unchanged = old.is_some_and(|old| old.spec.mount == new.spec.mount);
        let Some(reference) = new.mount_ref().filter(|to| !unchanged && resembles_cluster(to))
        else {
            return Ok(());
        };
        check_syntax(new, reference)?;
        for namespace in mount::namespaces(reference, &self.global) {
            let scope = Scope::Cluster(cluster);
            let get = Attributes::new(user, scope, &Verb::Get, Cluster::GROUP, Cluster::RESOURCE)
                .with_namespace(namespace)
                .with_name(&reference.name);
            match self.ask(&get).await? {
                Decision::Allow => {}
                _ => return Err(forbidden(user, new, reference, namespace)),
            }
        }
        Ok(())
    }

    async fn ask(&self, request: &Attributes<'_>) -> Result<Decision, AdmissionError> {
        if request.is_foreign() {
            return Ok(Decision::NoOpinion);
        }
        self.authorizer.authorize(request).await.map_err(|error| {
            let message = "the right to mount the Cluster could not be checked";
            let failed = || Status::failure(StatusCode::INTERNAL_SERVER_ERROR, message);
            AdmissionError::new(
                TryAgain::behind(&*error).map_or_else(failed, TryAgain::status),
                Some(error),
            )
        })
    }
}

/// Wider than `Cluster::is_cluster_ref`: a host that finds objects by group alone, whatever the version
/// or the kind's spelling, must not find one that went unchecked. The group has no other kind.
fn resembles_cluster(reference: &MountRef) -> bool {
    let group = reference.api_version.split('/').next();
    group.is_some_and(|group| group.trim().eq_ignore_ascii_case(Cluster::GROUP))
}

fn group_of(workspace: &Workspace) -> &str {
    workspace.api_version.split('/').next().unwrap_or_default()
}

fn check_syntax(workspace: &Workspace, reference: &MountRef) -> Result<(), AdmissionError> {
    let mut faults = Faults::default();
    faults.expect_word("spec.mount.ref.apiVersion", &reference.api_version, Cluster::API_VERSION);
    faults.expect_word("spec.mount.ref.kind", &reference.kind, Cluster::KIND);
    let namespace = reference.namespace.as_deref().unwrap_or_default();
    faults.expect_namespace("spec.mount.ref.namespace", namespace);
    faults.expect_name("spec.mount.ref.name", &reference.name);
    // Other kcp references reach into other workspaces by these. Ignoring one would mount a namesake.
    for field in ["cluster", "path"].into_iter().filter(|&key| reference.unknown.contains_key(key))
    {
        let message =
            "is not supported: a Workspace mounts only Clusters of its own logical cluster";
        faults.invalid(format!("spec.mount.ref.{field}"), message);
    }
    let status = faults.into_status(group_of(workspace), "Workspace", &workspace.metadata.name);
    status.map_or(Ok(()), |status| Err(AdmissionError::new(status, None)))
}

fn forbidden(user: &User, workspace: &Workspace, to: &MountRef, namespace: &str) -> AdmissionError {
    let name = &workspace.metadata.name;
    let hint = match to.namespace.as_deref() == Some(namespace) {
        true => "",
        false => ", where a ref with no namespace is looked for",
    };
    let message = format!(
        "Workspace {} is forbidden: user {} cannot get Cluster {} in the namespace {}{hint}",
        Quoted(name),
        Quoted(user.name()),
        Quoted(&to.name),
        Quoted(namespace),
    );
    let status = Status::failure(StatusCode::FORBIDDEN, message);
    AdmissionError::new(status.with_object(group_of(workspace), TenancyApi::RESOURCE, name), None)
}
