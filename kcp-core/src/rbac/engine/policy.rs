//! The roles and bindings of one logical cluster, indexed by whom they name.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;
use smol_str::SmolStr;

use super::collections::{Filed, Map, Trie};
use super::entry::{BindingEntry, ClusterEntry, Entry, Name, Principal, RoleEntry};
use super::kind::Kind;
use crate::ClusterName;

/// All that the engine knows at one moment.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    /// What applies in every cluster.
    pub(super) server: Policy,
    pub(super) clusters: Trie<ClusterName, Policy>,
}

/// A clone shares everything, and a change costs the logarithm of its size.
#[derive(Clone, Default)]
pub(super) struct Policy {
    pub(super) cluster: Option<ClusterEntry>,
    pub(super) roles: Map<Name, Arc<RoleEntry>>,
    /// The ClusterRoles, under each of their [`RoleEntry::label_keys`].
    pub(super) labelled: Filed<Arc<RoleEntry>>,
    pub(super) bindings: RedBlackTreeMapSync<Name, Arc<BindingEntry>>,
    /// For each [`Principal`] and name, its bindings under their namespace.
    bound: [Map<SmolStr, Filed<Arc<BindingEntry>>>; 2],
}

impl Policy {
    #[inline]
    pub(super) fn bindings_of(
        &self,
        principal: Principal,
        name: &str,
    ) -> Option<(&SmolStr, &Filed<Arc<BindingEntry>>)> {
        self.bound[principal as usize].get_key_value(name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cluster.is_none() && self.roles.is_empty() && self.bindings.is_empty()
    }

    pub(super) fn get(&self, kind: Kind, name: &Name) -> Option<Entry> {
        match kind {
            Kind::Role | Kind::ClusterRole => self.roles.get(name).cloned().map(Entry::Role),
            Kind::RoleBinding | Kind::ClusterRoleBinding => {
                self.bindings.get(name).cloned().map(Entry::Binding)
            }
            Kind::LogicalCluster => self.cluster.clone().map(Entry::Cluster),
        }
    }

    pub(super) fn names(&self, kind: Kind) -> Vec<Name> {
        let of_kind = |name: &&Name| name.namespace.is_empty() != kind.is_namespaced();
        match kind {
            Kind::Role | Kind::ClusterRole => self.roles.keys().filter(of_kind).cloned().collect(),
            Kind::RoleBinding | Kind::ClusterRoleBinding => {
                self.bindings.keys().filter(of_kind).cloned().collect()
            }
            Kind::LogicalCluster => {
                self.cluster.iter().flat_map(|_| kind.name(None, "cluster")).collect()
            }
        }
    }

    /// Returns whether anything changed.
    pub(super) fn set(&mut self, kind: Kind, name: &Name, new: Option<Entry>) -> bool {
        let old = self.get(kind, name);
        if old == new {
            return false;
        }
        old.into_iter().for_each(|old| self.remove(&old));
        new.into_iter().for_each(|new| self.insert(new));
        true
    }

    fn insert(&mut self, entry: Entry) {
        match entry {
            Entry::Cluster(cluster) => self.cluster = Some(cluster),
            Entry::Role(role) => {
                for key in role.label_keys() {
                    self.labelled.insert(&key, &role.name.name, Arc::clone(&role));
                }
                self.roles.set(&role.name.clone(), Some(role));
            }
            Entry::Binding(binding) => {
                let Name { namespace, name } = &binding.name;
                for (principal, subject) in &binding.subjects {
                    let bound = &mut self.bound[*principal as usize];
                    let mut filed = bound.get(subject).cloned().unwrap_or_default();
                    filed.insert(namespace, name, Arc::clone(&binding));
                    bound.set(subject, Some(filed));
                }
                self.bindings.insert_mut(binding.name.clone(), binding);
            }
        }
    }

    fn remove(&mut self, entry: &Entry) {
        match entry {
            Entry::Cluster(_) => self.cluster = None,
            Entry::Role(role) => {
                role.label_keys().for_each(|key| self.labelled.remove(&key, &role.name.name));
                self.roles.set(&role.name, None);
            }
            Entry::Binding(binding) => {
                for (principal, subject) in &binding.subjects {
                    let bound = &mut self.bound[*principal as usize];
                    let mut filed = bound.get(subject).cloned().unwrap_or_default();
                    filed.remove(&binding.name.namespace, &binding.name.name);
                    bound.set(subject, Some(filed).filter(|filed| !filed.is_empty()));
                }
                self.bindings.remove_mut(&binding.name);
            }
        }
    }
}
