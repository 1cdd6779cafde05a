//! Endpoints that share a target, and what each target depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::Change;
use crate::select::{Question, Request};
use crate::{Binding, Outcome, ResourceKey, RoutingKeys, SelectError, Target, Topology};

/// The well-formed endpoints, grouped by request, so that one decision serves a whole group.
///
/// The inner collections are trees because walking a hash table costs its largest past size.
#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    groups: HashMap<Arc<Request>, Group>,
    askers: HashMap<Question, BTreeSet<Arc<Request>>>,
}

#[derive(Clone, Debug)]
struct Group {
    decision: Decision,
    members: BTreeMap<ResourceKey, Arc<RoutingKeys>>,
}

#[derive(Clone, Debug)]
struct Decision {
    target: Result<Arc<Target>, SelectError>,
    asked: Vec<Question>,
}

impl Decision {
    fn new(topology: &Topology, request: &Request) -> Self {
        let mut steps = Vec::with_capacity(6);
        let target = topology.decide(request, &mut steps);
        Self { target, asked: steps.iter().filter_map(|step| request.question(step)).collect() }
    }

    fn outcome(&self, keys: &Arc<RoutingKeys>) -> Outcome {
        self.target.clone().map(|target| Binding::new(target, keys.clone()))
    }
}

impl Groups {
    pub fn outcome(&self, request: &Request, keys: &Arc<RoutingKeys>) -> Option<Outcome> {
        Some(self.groups.get(request)?.decision.outcome(keys))
    }

    pub fn join(
        &mut self,
        topology: &Topology,
        request: Request,
        key: ResourceKey,
        keys: Arc<RoutingKeys>,
    ) -> Outcome {
        let group = self.groups.entry(Arc::new(request)).or_insert_with_key(|request| {
            let decision = Decision::new(topology, request);
            link(&mut self.askers, request, &[], &decision.asked);
            Group { decision, members: BTreeMap::new() }
        });
        let outcome = group.decision.outcome(&keys);
        group.members.insert(key, keys);
        outcome
    }

    /// Gives the outcome that the endpoint had.
    pub fn leave(&mut self, request: &Request, key: &ResourceKey) -> Option<Outcome> {
        let group = self.groups.get_mut(request)?;
        let outcome = group.decision.outcome(&group.members.remove(key)?);
        if group.members.is_empty() {
            let (request, group) = self.groups.remove_entry(request)?;
            link(&mut self.askers, &request, &group.decision.asked, &[]);
        }
        Some(outcome)
    }

    /// Decides again for the groups that asked one of `questions`.
    pub fn reconsider(
        &mut self,
        topology: &Topology,
        questions: impl IntoIterator<Item = Question>,
    ) -> Vec<Change> {
        let askers = questions.into_iter().filter_map(|question| self.askers.get(&question));
        self.decide_again(topology, askers.flatten().cloned().collect())
    }

    pub fn reconsider_all(&mut self, topology: &Topology) -> Vec<Change> {
        self.decide_again(topology, self.groups.keys().cloned().collect())
    }

    fn decide_again(
        &mut self,
        topology: &Topology,
        requests: BTreeSet<Arc<Request>>,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        for request in &requests {
            let Some(group) = self.groups.get_mut(request) else { continue };
            let old = std::mem::replace(&mut group.decision, Decision::new(topology, request));
            let new = &group.decision;
            link(&mut self.askers, request, &old.asked, &new.asked);
            if old.target != new.target {
                changes.extend(group.members.iter().map(|(key, keys)| Change {
                    key: key.clone(),
                    before: Some(old.outcome(keys)),
                    after: Some(new.outcome(keys)),
                }));
            }
        }
        changes
    }
}

/// Records that `request` now asks the questions `new`, and no longer `old`.
fn link(
    askers: &mut HashMap<Question, BTreeSet<Arc<Request>>>,
    request: &Arc<Request>,
    old: &[Question],
    new: &[Question],
) {
    for question in old.iter().filter(|question| !new.contains(question)) {
        if let Some(requests) = askers.get_mut(question)
            && requests.remove(request)
            && requests.is_empty()
        {
            askers.remove(question);
        }
    }
    for question in new.iter().filter(|question| !old.contains(question)) {
        askers.entry(question.clone()).or_default().insert(request.clone());
    }
}
