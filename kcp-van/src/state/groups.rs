//! Endpoints that share a target, and what each target depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::Change;
use crate::select::{Question, Wish};
use crate::{Binding, Outcome, ResourceKey, RoutingKeys, SelectError, Target, Topology};

/// The well-formed endpoints, grouped by wish, so that one decision serves a whole group.
///
/// The inner collections are trees because walking a hash table costs its largest past size.
#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    groups: HashMap<Arc<Wish>, Group>,
    askers: HashMap<Question, BTreeSet<Arc<Wish>>>,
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
    fn new(topology: &Topology, wish: &Wish) -> Self {
        let mut steps = Vec::with_capacity(6);
        let target = topology.decide(wish, &mut steps);
        Self { target, asked: steps.iter().filter_map(|step| wish.question(step)).collect() }
    }

    fn outcome(&self, keys: &Arc<RoutingKeys>) -> Outcome {
        self.target.clone().map(|target| Binding::new(target, keys.clone()))
    }
}

impl Groups {
    pub fn outcome(&self, wish: &Wish, keys: &Arc<RoutingKeys>) -> Option<Outcome> {
        Some(self.groups.get(wish)?.decision.outcome(keys))
    }

    pub fn join(
        &mut self,
        topology: &Topology,
        wish: Wish,
        key: ResourceKey,
        keys: Arc<RoutingKeys>,
    ) -> Outcome {
        let group = self.groups.entry(Arc::new(wish)).or_insert_with_key(|wish| {
            let decision = Decision::new(topology, wish);
            link(&mut self.askers, wish, &[], &decision.asked);
            Group { decision, members: BTreeMap::new() }
        });
        let outcome = group.decision.outcome(&keys);
        group.members.insert(key, keys);
        outcome
    }

    /// Gives the outcome that the endpoint had.
    pub fn leave(&mut self, wish: &Wish, key: &ResourceKey) -> Option<Outcome> {
        let group = self.groups.get_mut(wish)?;
        let outcome = group.decision.outcome(&group.members.remove(key)?);
        if group.members.is_empty() {
            let (wish, group) = self.groups.remove_entry(wish)?;
            link(&mut self.askers, &wish, &group.decision.asked, &[]);
        }
        Some(outcome)
    }

    /// Decides again for the groups that asked one of `questions`.
    pub fn reconsider(
        &mut self,
        topology: &Topology,
        questions: impl IntoIterator<Item = Question>,
        changes: &mut Vec<Change>,
    ) {
        let askers = questions.into_iter().filter_map(|question| self.askers.get(&question));
        let wishes: BTreeSet<_> = askers.flatten().cloned().collect();
        wishes.iter().for_each(|wish| self.decide_again(topology, wish, changes));
    }

    pub fn reconsider_all(&mut self, topology: &Topology, changes: &mut Vec<Change>) {
        let wishes: Vec<_> = self.groups.keys().cloned().collect();
        wishes.iter().for_each(|wish| self.decide_again(topology, wish, changes));
    }

    fn decide_again(&mut self, topology: &Topology, wish: &Arc<Wish>, changes: &mut Vec<Change>) {
        let Some(group) = self.groups.get_mut(wish) else { return };
        let old = std::mem::replace(&mut group.decision, Decision::new(topology, wish));
        let new = &group.decision;
        link(&mut self.askers, wish, &old.asked, &new.asked);
        if old.target != new.target {
            changes.extend(group.members.iter().map(|(key, keys)| Change {
                key: key.clone(),
                before: Some(old.outcome(keys)),
                after: Some(new.outcome(keys)),
            }));
        }
    }
}

/// Records that `wish` now asks the questions `new`, and no longer `old`.
fn link(
    askers: &mut HashMap<Question, BTreeSet<Arc<Wish>>>,
    wish: &Arc<Wish>,
    old: &[Question],
    new: &[Question],
) {
    for question in old.iter().filter(|question| !new.contains(question)) {
        if let Some(wishes) = askers.get_mut(question)
            && wishes.remove(wish)
            && wishes.is_empty()
        {
            askers.remove(question);
        }
    }
    for question in new.iter().filter(|question| !old.contains(question)) {
        askers.entry(question.clone()).or_default().insert(wish.clone());
    }
}
