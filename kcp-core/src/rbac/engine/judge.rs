//! The steps of a decision, in their order.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::policy::Snapshot;
use super::walk::{Held, Policies, Walk};
use crate::auth::{Attributes, Decision, Scope, User};
use crate::rbac::{ADMINS, PolicyRule};

pub(super) static EVERYTHING: LazyLock<[PolicyRule; 2]> =
    LazyLock::new(crate::rbac::policy::everything);

/// A rule that a user holds, by its place in the role.
pub(super) type Found<'a> = (Held<'a>, usize);

pub(super) enum Verdict<'a> {
    Master,
    Barred(Bar<'a>),
    /// The bindings were read.
    Searched(Search<'a>),
}

/// What refuses a user whatever the bindings say.
pub(super) enum Bar<'a> {
    OutOfScope,
    SystemCluster,
    NoLogicalCluster,
    RequiredGroups(&'a str),
}

pub(super) struct Search<'a> {
    pub(super) entry: Option<Entry<'a>>,
    pub(super) rule: Option<Found<'a>>,
    /// Whether the rule only lets a mount's target decide.
    pub(super) delegates: bool,
    pub(super) is_cut_short: bool,
}

/// Why a user may enter.
pub(super) enum Entry<'a> {
    OwnServiceAccount,
    Rule(Found<'a>),
    /// The wildcard is open to those whom a server-wide binding names.
    Named,
}

impl Verdict<'_> {
    #[inline]
    pub(super) fn decision(&self) -> Decision {
        match self {
            Self::Master => Decision::Allow,
            Self::Barred(Bar::OutOfScope) => {
                Decision::Deny("the user's scopes leave it out".into())
            }
            Self::Barred(Bar::RequiredGroups(_)) => {
                Decision::Deny("the user lacks the workspace's required groups".into())
            }
            Self::Searched(Search { entry: Some(_), rule: Some(_), delegates, .. }) => {
                if *delegates { Decision::Delegate } else { Decision::Allow }
            }
            Self::Barred(Bar::SystemCluster | Bar::NoLogicalCluster) | Self::Searched(_) => {
                Decision::NoOpinion
            }
        }
    }
}

impl Snapshot {
    #[inline]
    pub(super) fn judge(&self, question: &Attributes<'_>) -> Verdict<'_> {
        if is_plainly_in(question.user(), User::MASTERS) {
            return Verdict::Master;
        }
        match self.approach(question) {
            Ok(policies) => Verdict::Searched(search(policies, question)),
            Err(bar) => Verdict::Barred(bar),
        }
    }

    /// The rules that the question's user holds in its place and namespace, and whether they are all.
    pub(super) fn rules(&self, question: &Attributes<'_>) -> (Vec<&PolicyRule>, bool) {
        let mut rules = Vec::new();
        let mut walk = match (self.judge(question), self.policies(question.scope())) {
            (Verdict::Master, _) => return (Vec::from_iter(&*EVERYTHING), true),
            (Verdict::Searched(Search { entry: Some(_), .. }), Ok(policies)) => Walk::new(policies),
            _ => return (rules, true),
        };
        _ = walk.held(question, &mut |held| {
            rules.extend(&held.role.rules);
            Continue(())
        });
        (rules, !walk.is_cut_short())
    }

    /// The policies that count in a place. A mount has those of the cluster that holds its Workspace.
    #[inline]
    pub(super) fn policies(&self, scope: Scope<'_>) -> Result<Policies<'_>, Bar<'_>> {
        let cluster = match scope {
            Scope::Cluster(cluster) => cluster,
            Scope::Mount(mount) => mount.parent(),
            Scope::Wildcard => return Ok(Policies { local: None, server: &self.server }),
        };
        if cluster.as_str().starts_with("system:") {
            return Err(Bar::SystemCluster);
        }
        let local = self.clusters.get(cluster).filter(|policy| policy.cluster.is_some());
        Ok(Policies { local: Some(local.ok_or(Bar::NoLogicalCluster)?), server: &self.server })
    }

    #[inline]
    fn approach(&self, question: &Attributes<'_>) -> Result<Policies<'_>, Bar<'_>> {
        if question.is_out_of_scope() {
            return Err(Bar::OutOfScope);
        }
        let policies = self.policies(question.scope())?;
        match policies.local.and_then(|local| local.cluster.as_ref()?.required_groups.as_deref()) {
            Some(required) if !meets(question, required) => Err(Bar::RequiredGroups(required)),
            _ => Ok(policies),
        }
    }
}

/// Whether the user is in a group, and no tenant can have put it there.
#[inline]
fn is_plainly_in(user: &User, group: &str) -> bool {
    user.is_in(group) && !user.is_confined()
}

fn meets(question: &Attributes<'_>, required: &str) -> bool {
    let user = question.user();
    if user.service_account().is_some() || is_plainly_in(user, ADMINS) {
        return true;
    }
    let qualified = user.qualified();
    let known_as = if question.is_foreign() { &qualified } else { user };
    let mut groups = SmallVec::<[_; 32]>::from_iter(known_as.groups());
    groups.sort_unstable();
    required.split(';').any(|all| all.split(',').all(|group| groups.binary_search(&group).is_ok()))
}

/// Looks for the right to enter and for the right that is asked for, in one walk.
#[inline]
fn search<'a>(policies: Policies<'a>, question: &Attributes<'_>) -> Search<'a> {
    let (user, scope) = (question.user(), question.scope());
    let is_at_home = user.is_confined() && !question.is_foreign();
    let is_own_account = is_at_home && user.service_account().is_some();
    let mut entry = is_own_account.then_some(Entry::OwnServiceAccount);
    let (mut rule, mut delegates) = (None, false);

    let mut walk = Walk::new(policies);
    _ = walk.held(question, &mut |held| {
        let rules = &held.role.rules;
        if entry.is_none() && !held.via.is_namespaced {
            entry = held.role.entry_rule.map(|at| Entry::Rule((held, at)));
        }
        if matches!(scope, Scope::Wildcard) && held.via.is_hosts_choice() {
            entry.get_or_insert(Entry::Named);
        }
        // A mount may be reached with the host's credential, which only the host can lend.
        let only_delegates = matches!(scope, Scope::Mount(_)) && !held.via.is_hosts_choice();
        if (rule.is_none() || (delegates && !only_delegates))
            && let Some(at) = rules.iter().position(|rule| rule.allows(question))
        {
            (rule, delegates) = (Some((held, at)), only_delegates);
        }
        if entry.is_some() && rule.is_some() && !delegates { Break(()) } else { Continue(()) }
    });
    Search { entry, rule, delegates, is_cut_short: walk.is_cut_short() }
}
