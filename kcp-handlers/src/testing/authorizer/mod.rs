mod share;
mod survey;

use http::Method;
use kcp_core::auth::{Authorizer, User};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::workspace::TenancyApi;
use kcp_core::{BoxError, ClusterName, RequestInfo};

use super::CheckError;
use super::question::Place;
pub use share::Share;
use survey::{Action, Survey};

/// Checks that your [`Authorizer`] keeps what is granted in one workspace inside it.
///
/// It grants to each user and group in each workspace, alone and two at a time, and takes the grants
/// back. After every change it asks about each user, in every workspace, in their mounts and on the
/// wildcard. Nothing is random, so there is no seed.
///
/// | Law | It holds if |
/// |---|---|
/// | `grant-stays-inside` | A change in one workspace changes no decision in another, in a mount or on the wildcard. The workspace's own mounts may become [`Delegate`](kcp_core::auth::Decision::Delegate). |
/// | `grant-stands-alone` | A grant has the same effect whatever is granted elsewhere. |
/// | `revocation-restores` | Taking a grant back restores every decision. |
/// | `grant-is-needed` | Somebody is refused something without a grant, and nobody may list on the wildcard what takes a grant in a workspace. |
/// | `now-agrees` | [`authorize_now`](Authorizer::authorize_now) answers as `authorize` does. |
///
/// ```
/// use std::{collections::HashSet, sync::Mutex};
///
/// use kcp_core::auth::{Attributes, Decision, User};
/// use kcp_handlers::testing::{AuthorizerCheck, Share};
///
/// let shares = Mutex::new(HashSet::new());
/// let key = |share: &Share| (share.cluster().clone(), share.user().name().to_owned());
/// let authorizer = |asked: &Attributes<'_>| {
///     let key = asked.cluster().map(|cluster| (cluster.clone(), asked.user().name().to_owned()));
///     Decision::allow_if(key.is_some_and(|key| shares.lock().unwrap().contains(&key)))
/// };
/// let check = AuthorizerCheck::new().user(User::new("alice")).resource("example.com", "widgets");
/// futures_executor::block_on(check.check(
///     &authorizer,
///     async |share| Ok(_ = shares.lock().unwrap().insert(key(share))),
///     async |share| Ok(_ = shares.lock().unwrap().remove(&key(share))),
/// ))?;
/// # Ok::<(), kcp_handlers::testing::CheckError>(())
/// ```
#[derive(Clone, Debug)]
pub struct AuthorizerCheck {
    users: Vec<User>,
    clusters: Vec<ClusterName>,
    resources: Vec<(String, String)>,
}

impl AuthorizerCheck {
    /// A check with no user yet, in the clusters `a`, `ab` and `b`, that asks about ConfigMaps,
    /// Workspaces, role bindings and discovery.
    pub fn new() -> Self {
        let clusters = ["a", "ab", "b"].iter().filter_map(|name| name.parse().ok()).collect();
        let resources = vec![(String::new(), "configmaps".to_owned())];
        Self { users: Vec::new(), clusters, resources }
    }

    /// Adds a user, with its groups. It joins `system:authenticated`, as it would in the stack.
    #[must_use]
    pub fn user(mut self, user: User) -> Self {
        let joins = !user.is_anonymous() && !user.is_in(User::AUTHENTICATED);
        self.users.push(user.with_groups(joins.then_some(User::AUTHENTICATED)));
        self
    }

    /// Sets the two or more logical clusters to grant in.
    #[must_use]
    pub fn clusters(self, clusters: impl IntoIterator<Item = ClusterName>) -> Self {
        Self { clusters: clusters.into_iter().collect(), ..self }
    }

    /// Adds a resource of your own to ask about.
    #[must_use]
    pub fn resource(mut self, group: &str, resource: &str) -> Self {
        self.resources.push((group.to_owned(), resource.to_owned()));
        self
    }

    /// Runs the check. `grant` and `revoke` return once the authorizer can see their change. Every
    /// share that was granted is taken back, also after a failure.
    pub async fn check(
        &self,
        authorizer: &impl Authorizer,
        mut grant: impl AsyncFnMut(&Share) -> Result<(), BoxError>,
        mut revoke: impl AsyncFnMut(&Share) -> Result<(), BoxError>,
    ) -> Result<(), CheckError> {
        let mut distinct = self.clusters.clone();
        distinct.sort();
        distinct.dedup();
        if self.users.is_empty() || distinct.len() < self.clusters.len().max(2) {
            let why = "it needs a user, and two or more clusters that all differ";
            return Err(CheckError::CannotRun(why.to_owned()));
        }
        let (places, actions) = (self.places(), self.actions()?);
        let mut survey = Survey::new(&self.users, &places, &actions);
        survey.start(authorizer).await?;

        for shares in self.histories() {
            survey.steps.clear();
            let mut outcome = Ok(());
            let mut granted = Vec::new();
            for share in &shares {
                outcome = grant(share).await.map_err(|error| failed("grant to", share, &error));
                if outcome.is_ok() {
                    granted.push(share);
                    outcome = survey.after(authorizer, share, true).await;
                }
                if outcome.is_err() {
                    break;
                }
            }
            for share in granted {
                let revoked = revoke(share).await;
                outcome = outcome.and(revoked.map_err(|error| failed("revoke", share, &error)));
                if outcome.is_ok() {
                    outcome = survey.after(authorizer, share, false).await;
                }
            }
            outcome?;
        }
        survey.every_cluster_was_tried(&self.clusters)
    }

    /// Each share alone, then beside one in each other cluster.
    fn histories(&self) -> Vec<Vec<Share>> {
        let subjects = Vec::from_iter(self.users.iter().flat_map(|user| {
            let groups = user.groups().filter(|group| *group != User::AUTHENTICATED).map(Some);
            [None].into_iter().chain(groups).map(move |group| (user, group))
        }));
        let share = |cluster: &ClusterName, &(user, group): &(&User, Option<&str>)| Share {
            cluster: cluster.clone(),
            user: user.clone(),
            group: group.map(Into::into),
        };
        let (mut alone, mut paired) = (Vec::new(), Vec::new());
        for (at, first) in self.clusters.iter().enumerate() {
            for (subject, next) in subjects.iter().zip(subjects.iter().cycle().skip(1)) {
                alone.push(vec![share(first, subject)]);
                for (other, second) in self.clusters.iter().enumerate().filter(|(i, _)| *i != at) {
                    let neighbour = if other > at { subject } else { next };
                    paired.push(vec![share(first, subject), share(second, neighbour)]);
                }
            }
        }
        [alone, paired].concat()
    }

    fn places(&self) -> Vec<Place> {
        let mut clusters = self.clusters.clone();
        clusters.extend(Some(ClusterName::root()).filter(|root| !self.clusters.contains(root)));
        // A mount is named as a cluster is, for the authorizer that takes one for the other.
        let names = self.clusters.iter().cycle().skip(1);
        let mounts = Vec::from_iter(clusters.iter().zip(names).map(|(parent, name)| {
            let name = name.as_str().rsplit(':').next().unwrap_or_default();
            Place::Mount(WorkspaceRef::new(parent.clone(), name))
        }));
        clusters.into_iter().map(Place::Cluster).chain(mounts).chain([Place::Wildcard]).collect()
    }

    fn actions(&self) -> Result<Vec<Action>, CheckError> {
        let mut lines = vec![(Method::GET, "/api".to_owned()), (Method::GET, "/metrics".into())];
        for (group, resource) in &self.resources {
            let api = if group.is_empty() { "/api/v1".into() } else { format!("/apis/{group}/v1") };
            let all = format!("{api}/{resource}");
            let some = format!("{api}/namespaces/default/{resource}");
            lines.extend([
                (Method::GET, format!("{all}?watch=true")),
                (Method::GET, format!("{all}/x")),
                (Method::GET, all),
                (Method::GET, some.clone()),
                (Method::GET, format!("{some}/x")),
                (Method::POST, some.clone()),
                (Method::PUT, format!("{some}/x")),
                (Method::PUT, format!("{some}/x/status")),
                (Method::PATCH, format!("{some}/x")),
                (Method::DELETE, format!("{some}/x")),
                (Method::DELETE, some),
            ]);
        }
        let tenancy = TenancyApi::default().group();
        let checks = [
            ("get", tenancy, TenancyApi::RESOURCE),
            ("create", tenancy, TenancyApi::RESOURCE),
            ("create", "rbac.authorization.k8s.io", "clusterrolebindings"),
            ("impersonate", "", "users"),
        ];
        let requests = lines.into_iter().map(|(method, path)| {
            let info = RequestInfo::parse(&method, &path);
            info.map(Action::Request).map_err(|error| CheckError::CannotRun(error.to_string()))
        });
        let checks = checks.map(|(verb, group, name)| Ok(Action::Check(verb.into(), group, name)));
        requests.chain(checks).collect()
    }
}

impl Default for AuthorizerCheck {
    fn default() -> Self {
        Self::new()
    }
}

fn failed(act: &str, share: &Share, error: &BoxError) -> CheckError {
    CheckError::CannotRun(format!("cannot {act} {share}: {error}"))
}
