//! Says why, and who.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::entry::{BindingEntry, Principal, RoleEntry};
use super::judge::{Bar, Entry, Found, Search, Verdict};
use super::policy::Snapshot;
use super::walk::{Held, MAX_LABEL_TESTS, Via, Walk};
use crate::Quoted;
use crate::auth::{Attributes, Decision};
use crate::rbac::{PolicyRule, RoleRef, Subject};

/// A decision, and how it came about. It tells of other tenants' policies, so it is not for the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// What the engine answers.
    pub decision: Decision,
    /// The steps that had something to say, in order. The last one decided.
    pub steps: Vec<Step>,
}

/// One step of an [`Explanation`]. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Allowed: the user is in `system:masters`, and has no origin or scopes.
    Master,
    /// Refused: the user's scopes leave this place out.
    OutOfScope,
    /// Refused: a `system:` cluster is only for `system:masters`.
    SystemCluster,
    /// Refused: the engine was given no LogicalCluster for this cluster.
    NoLogicalCluster,
    /// Refused: the user is not in the groups that the LogicalCluster requires, given here.
    RequiredGroups(String),
    /// The user was issued by another cluster, and goes by this name here.
    Foreign(String),
    /// The search for aggregated roles reached its limit, and the rest of them gave nothing.
    AggregationLimit,
    /// The user enters as a service account of this cluster.
    OwnServiceAccount,
    /// The user enters the wildcard, because a server-wide binding names it.
    NamedServerWide,
    /// The user enters by this rule.
    Entered(Permission),
    /// Refused: no ClusterRoleBinding gives the user `access` on `/`.
    NoEntry,
    /// This rule allows the request.
    Allowed(Permission),
    /// Refused: no rule allows the request.
    NoRule,
    /// The place is a mount, and the rule is not the host's own, so the mount's target decides.
    Delegated,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Master => f.write_str("the group system:masters may do anything"),
            Self::OutOfScope => f.write_str("the user's scopes leave this place out"),
            Self::SystemCluster => f.write_str("a system: cluster is only for system:masters"),
            Self::NoLogicalCluster => f.write_str("the cluster has no LogicalCluster"),
            Self::RequiredGroups(groups) => {
                write!(f, "the user is not in the required groups {}", Quoted(groups))
            }
            Self::Foreign(name) => {
                write!(f, "the user is of another cluster, and is known here as {}", Quoted(name))
            }
            Self::AggregationLimit => write!(
                f,
                "aggregation takes more than {MAX_LABEL_TESTS} tests of labels, so some roles were left out"
            ),
            Self::OwnServiceAccount => f.write_str("enters as a service account of this cluster"),
            Self::NamedServerWide => {
                f.write_str("enters, since a server-wide binding names the user")
            }
            Self::Entered(permission) => write!(f, "enters by {permission}"),
            Self::NoEntry => f.write_str(
                "may not enter: no ClusterRoleBinding gives the user `access` on `/`, \
                 as the ClusterRole system:kcp:workspace:access would",
            ),
            Self::Allowed(permission) => {
                write!(f, "allowed by {permission}: {}", permission.rule())
            }
            Self::NoRule => f.write_str("no rule allows it"),
            Self::Delegated => f.write_str("this is a mount, so its target decides"),
        }
    }
}

/// One rule that one binding gives to one subject. It displays as all of that but the rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    subject: Subject,
    binding: Arc<BindingEntry>,
    role: Arc<RoleEntry>,
    rule: usize,
    is_server_wide: bool,
}

impl Permission {
    fn new((held, rule): Found<'_>) -> Self {
        let subject = match held.subject {
            (Principal::User, name) => Subject::user(name),
            (Principal::Group, name) => Subject::group(name),
        };
        let (binding, role) = (Arc::clone(held.binding), Arc::clone(held.role));
        Self { subject, binding, role, rule, is_server_wide: held.via.is_server_wide }
    }

    /// The user or the group. A service account is given as the user `system:serviceaccount:…`.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The binding's name.
    pub fn binding(&self) -> &str {
        &self.binding.name.name
    }

    /// The binding's namespace, unless it is a ClusterRoleBinding.
    pub fn namespace(&self) -> Option<&str> {
        Some(&*self.binding.name.namespace).filter(|namespace| !namespace.is_empty())
    }

    /// Whether the binding applies in every cluster.
    pub fn is_server_wide(&self) -> bool {
        self.is_server_wide
    }

    /// The role that has the rule: the one that the binding names, or one that this aggregates.
    pub fn role(&self) -> RoleRef {
        match self.role.name.namespace.is_empty() {
            true => RoleRef::cluster_role(&*self.role.name.name),
            false => RoleRef::role(&*self.role.name.name),
        }
    }

    /// The rule.
    pub fn rule(&self) -> &PolicyRule {
        &self.role.rules[self.rule]
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (binding, role) = (Quoted(self.binding()), self.role());
        f.write_str(if self.is_server_wide { "the server-wide " } else { "" })?;
        match self.namespace() {
            Some(namespace) => write!(f, "RoleBinding {binding} in {}", Quoted(namespace))?,
            None => write!(f, "ClusterRoleBinding {binding}")?,
        }
        write!(f, " of {} to {} ", self.subject, role.kind)?;
        if let Some(bound) = self.binding.role.as_ref().filter(|&bound| *bound != self.role.name) {
            write!(f, "{}, which aggregates ", Quoted(&bound.name))?;
        }
        Quoted(&role.name).fmt(f)
    }
}

impl Snapshot {
    pub(super) fn explain(&self, question: &Attributes<'_>) -> Explanation {
        let verdict = self.judge(question);
        let decision = verdict.decision();
        let steps = match verdict {
            Verdict::Master => vec![Step::Master],
            Verdict::Barred(Bar::OutOfScope) => vec![Step::OutOfScope],
            Verdict::Barred(Bar::SystemCluster) => vec![Step::SystemCluster],
            Verdict::Barred(Bar::NoLogicalCluster) => vec![Step::NoLogicalCluster],
            Verdict::Barred(Bar::RequiredGroups(groups)) => {
                vec![Step::RequiredGroups(groups.into())]
            }
            Verdict::Searched(search) => steps(question, search),
        };
        Explanation { decision, steps }
    }

    pub(super) fn who_can(&self, question: &Attributes<'_>) -> Vec<Permission> {
        let Ok(policies) = self.policies(question.scope()) else { return Vec::new() };
        let (mut walk, mut rules, mut all) = (Walk::new(policies), BTreeMap::new(), Vec::new());
        for (policy, is_server_wide) in [(policies.local, false), (Some(policies.server), true)] {
            let via = Via { is_server_wide, ..Via::default() };
            for binding in policy.into_iter().flat_map(|policy| policy.bindings.values()) {
                let namespace = binding.name.namespace.as_str();
                let applies = namespace.is_empty() || Some(namespace) == question.namespace();
                let Some(name) = binding.role.as_ref().filter(|_| applies) else { continue };
                let found = rules.entry((name, via)).or_insert_with(|| {
                    let mut found = None;
                    walk.forget();
                    _ = walk.expand(policies.seen_by(via).role(name)?, via, &mut |role| {
                        let at = role.rules.iter().position(|rule| rule.allows(question));
                        found = at.map(|at| (role, at));
                        if found.is_some() { Break(()) } else { Continue(()) }
                    });
                    found
                });
                let Some((role, at)) = *found else { continue };
                all.extend(binding.subjects.iter().map(|(principal, name)| {
                    Permission::new((Held { subject: (*principal, name), binding, role, via }, at))
                }));
            }
        }
        all
    }
}

fn steps(question: &Attributes<'_>, search: Search<'_>) -> Vec<Step> {
    let foreign = || Step::Foreign(question.user().qualified().name().into());
    let mut steps = Vec::from_iter(question.is_foreign().then(foreign));
    steps.extend(search.is_cut_short.then_some(Step::AggregationLimit));
    steps.push(match search.entry {
        Some(Entry::OwnServiceAccount) => Step::OwnServiceAccount,
        Some(Entry::Named) => Step::NamedServerWide,
        Some(Entry::Rule(found)) => Step::Entered(Permission::new(found)),
        None => Step::NoEntry,
    });
    if search.entry.is_some() {
        steps.push(search.rule.map_or(Step::NoRule, |found| Step::Allowed(Permission::new(found))));
        steps.extend(search.delegates.then_some(Step::Delegated));
    }
    steps
}
