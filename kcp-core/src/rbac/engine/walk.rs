//! Finds the roles that a user holds, and those that a role aggregates.
//!
//! A walk visits each list of bindings, each role and each selector once, however many ways lead
//! there. So it costs no more than the size of the policy, and the search for aggregated roles.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::collections::Bag;
use super::entry::{BindingEntry, Name, Principal, RoleEntry, Selector};
use super::policy::Policy;
use crate::auth::{Attributes, User};

/// The most labels that one question tests in order to aggregate. Which of many selectors match which
/// of many roles cannot be told in linear time.
pub(super) const MAX_LABEL_TESTS: usize = 250_000;

/// The policies that count in one place.
#[derive(Clone, Copy)]
pub(super) struct Policies<'a> {
    /// The cluster's own, whose roles hide the server's of the same name.
    pub(super) local: Option<&'a Policy>,
    pub(super) server: &'a Policy,
}

impl<'a> Policies<'a> {
    #[inline]
    pub(super) fn role(self, name: &Name) -> Option<&'a Arc<RoleEntry>> {
        self.local_role(name).or_else(|| self.server.roles.get(name))
    }

    #[inline]
    fn local_role(self, name: &Name) -> Option<&'a Arc<RoleEntry>> {
        self.local?.roles.get(name)
    }

    /// Where a binding finds its role. No tenant's role can change what a server-wide one gives.
    #[inline]
    pub(super) fn seen_by(self, via: Via) -> Self {
        Self { local: self.local.filter(|_| !via.is_server_wide), ..self }
    }
}

/// What sort of binding leads to a role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Via {
    pub(super) is_server_wide: bool,
    pub(super) is_namespaced: bool,
    /// Its subject is `system:authenticated` or `system:unauthenticated`.
    pub(super) is_for_everyone: bool,
}

impl Via {
    /// Whether the host itself picked out the subject.
    pub(super) fn is_hosts_choice(self) -> bool {
        self.is_server_wide && !self.is_for_everyone
    }
}

/// A role that a subject holds.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub(super) subject: (Principal, &'a str),
    pub(super) binding: &'a Arc<BindingEntry>,
    /// The one that the binding names, or one that this aggregates.
    pub(super) role: &'a Arc<RoleEntry>,
    pub(super) via: Via,
}

/// The aggregated roles that are yet to be visited.
type Pending<'a> = SmallVec<[&'a Arc<RoleEntry>; 16]>;

pub(super) struct Walk<'a> {
    policies: Policies<'a>,
    addresses: Seen<(usize, Via)>,
    selectors: Seen<(&'a str, Via)>,
    /// `None` once they have run out.
    tests_left: Option<usize>,
}

impl<'a> Walk<'a> {
    #[inline]
    pub(super) fn new(policies: Policies<'a>) -> Self {
        Self {
            policies,
            addresses: Seen::new(),
            selectors: Seen::new(),
            tests_left: Some(MAX_LABEL_TESTS),
        }
    }

    /// Whether aggregated roles were left out, past [`MAX_LABEL_TESTS`].
    pub(super) fn is_cut_short(&self) -> bool {
        self.tests_left.is_none()
    }

    /// Lets what was visited be visited again. The labels that were tested still count.
    pub(super) fn forget(&mut self) {
        *self = Self { tests_left: self.tests_left, ..Self::new(self.policies) };
    }

    /// Visits the roles that the question's user holds in its namespace. The user must be in scope.
    ///
    /// | The user | A cluster's own bindings know it | Server-wide ones know it |
    /// |---|---|---|
    /// | plain | as it is | as it is |
    /// | with an origin | qualified, and in its origin also as it is | qualified |
    /// | with scopes | as above | only as one of everyone |
    #[inline]
    pub(super) fn held(
        &mut self,
        question: &Attributes<'_>,
        visit: &mut impl FnMut(Held<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (user, namespace) = (question.user(), question.namespace());
        let Policies { local, server } = self.policies;
        if let Some(local) = local.filter(|_| !question.is_foreign()) {
            self.bound(local, false, names(user), namespace, visit)?;
        }
        let qualified = user.qualified();
        if let Some(local) = local.filter(|_| user.origin().is_some()) {
            self.bound(local, false, names(&qualified), namespace, visit)?;
        }
        let has_scopes = user.has_scopes();
        let trusted = names(&qualified).filter(|&name| !has_scopes || is_everyone(name));
        self.bound(server, true, trusted, namespace, visit)
    }

    #[inline]
    fn bound<'n>(
        &mut self,
        policy: &'a Policy,
        is_server_wide: bool,
        names: impl Iterator<Item = (Principal, &'n str)>,
        namespace: Option<&str>,
        visit: &mut impl FnMut(Held<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for (principal, name) in names {
            let Some((name, filed)) = policy.bindings_of(principal, name) else { continue };
            let subject = (principal, name.as_str());
            let mut via =
                Via { is_server_wide, is_namespaced: false, is_for_everyone: is_everyone(subject) };
            if let Some(bindings) = filed.get("") {
                self.follow(bindings, subject, via, visit)?;
            }
            if let Some(bindings) =
                namespace.filter(|it| !it.is_empty()).and_then(|it| filed.get(it))
            {
                via.is_namespaced = true;
                self.follow(bindings, subject, via, visit)?;
            }
        }
        Continue(())
    }

    fn follow(
        &mut self,
        bindings: &'a Bag<Arc<BindingEntry>>,
        subject: (Principal, &'a str),
        via: Via,
        visit: &mut impl FnMut(Held<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if !self.is_new(bindings, via) {
            return Continue(());
        }
        let policies = self.policies.seen_by(via);
        bindings.try_for_each(|binding| {
            let Some(role) = binding.role.as_ref().and_then(|name| policies.role(name)) else {
                return Continue(());
            };
            self.expand(role, via, &mut |role| visit(Held { subject, binding, role, via }))
        })
    }

    /// Visits `role` and all that it aggregates, at any depth.
    #[inline]
    pub(super) fn expand(
        &mut self,
        role: &'a Arc<RoleEntry>,
        via: Via,
        visit: &mut impl FnMut(&'a Arc<RoleEntry>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (mut next, mut pending) = (Some(role), Pending::new());
        while let Some(role) = next {
            if self.is_new(&**role, via) {
                visit(role)?;
                role.selectors.iter().for_each(|it| self.select(it, via, &mut pending));
            }
            next = pending.pop();
        }
        Continue(())
    }

    /// Adds the roles that `selector` matches to `pending`.
    fn select(&mut self, selector: &'a Selector, via: Via, pending: &mut Pending<'a>) {
        if !self.selectors.insert((&selector.text, via)) {
            return;
        }
        let policies = self.policies.seen_by(via);
        for (policy, is_local) in [(policies.local, true), (Some(policies.server), false)] {
            let Some(labelled) = policy.and_then(|it| it.labelled.get(&selector.label_key)) else {
                continue;
            };
            _ = labelled.try_for_each(|role| {
                if is_local || policies.local_role(&role.name).is_none() {
                    self.tests_left = self.tests_left.and_then(|it| it.checked_sub(selector.tests));
                    if self.is_cut_short() {
                        return Break(());
                    }
                    if selector.parsed.matches(&role.labels) {
                        pending.push(role);
                    }
                }
                Continue(())
            });
        }
    }

    #[inline]
    fn is_new<T>(&mut self, item: &'a T, via: Via) -> bool {
        self.addresses.insert((std::ptr::from_ref(item).addr(), via))
    }
}

#[inline]
fn names(user: &User) -> impl Iterator<Item = (Principal, &str)> {
    let groups = user.groups().map(|group| (Principal::Group, group));
    std::iter::once((Principal::User, user.name())).chain(groups)
}

#[inline]
fn is_everyone(subject: (Principal, &str)) -> bool {
    matches!(subject, (Principal::Group, User::AUTHENTICATED | "system:unauthenticated"))
}

/// A set that allocates nothing while it is small.
struct Seen<T> {
    few: ArrayVec<T, 24>,
    rest: BTreeSet<T>,
}

impl<T: Ord> Seen<T> {
    #[inline]
    fn new() -> Self {
        Self { few: ArrayVec::new(), rest: BTreeSet::new() }
    }

    /// Returns whether it is new.
    #[inline]
    fn insert(&mut self, item: T) -> bool {
        !self.few.contains(&item)
            && self
                .few
                .try_push(item)
                .map_or_else(|full| self.rest.insert(full.element()), |()| true)
    }
}
