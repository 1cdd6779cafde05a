use std::collections::BTreeMap;

use kcp_core::LabelSelector;

use crate::Cluster;

/// The Clusters of one namespace, by name. A node has room for eleven, so they are boxed.
pub(crate) type Names = BTreeMap<String, Box<Cluster>>;

/// A namespace that holds Clusters.
pub(crate) type Shelf<'a> = Option<(&'a str, &'a Names)>;

/// The Clusters that one tenant sees: those of its namespace and of the global one.
///
/// It borrows from the [`Catalog`](crate::Catalog), and nothing that it does visits another tenant's
/// Clusters or allocates.
///
/// ```
/// use kcp_core::{ClusterName, WatchEvent};
/// use kcp_registry::{Catalog, Cluster};
///
/// let mut catalog = Catalog::new();
/// for namespace in ["team-a", "team-b", "kube-multicluster-public"] {
///     catalog.apply(WatchEvent::Apply(ClusterName::root(), Cluster::new(namespace, "prod")));
/// }
/// let view = catalog.view(&ClusterName::root(), "team-a");
/// assert_eq!(view.get("prod").map(Cluster::namespace), Some("team-a"));
/// assert!(view.get("kube-multicluster-public/prod").is_some());
/// assert!(view.get("team-b/prod").is_none());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    own: Shelf<'a>,
    global: Shelf<'a>,
}

impl<'a> View<'a> {
    pub(crate) fn new(own: Shelf<'a>, global: Shelf<'a>) -> Self {
        let same = own.zip(global).is_some_and(|((own, _), (global, _))| own == global);
        Self { own: own.filter(|_| !same), global }
    }

    /// The Cluster that `name` means. A bare name is looked for in the tenant's namespace, then in the
    /// global one. `namespace/name` is exact, and finds nothing outside the view.
    pub fn get(self, name: &str) -> Option<&'a Cluster> {
        let (wanted, name) = name.split_once('/').map_or((None, name), |(a, b)| (Some(a), b));
        self.shelves()
            .filter(|&(namespace, _)| wanted.is_none_or(|wanted| wanted == namespace))
            .find_map(|(_, names)| names.get(name).map(Box::as_ref))
    }

    /// All of them, by namespace and then name. A global Cluster is listed even if the tenant has one
    /// of the same name.
    pub fn iter(self) -> impl Iterator<Item = &'a Cluster> {
        let mut shelves = [self.own, self.global];
        shelves.sort_unstable_by_key(|shelf| shelf.map(|(namespace, _)| namespace));
        shelves.into_iter().flatten().flat_map(|(_, names)| names.values().map(Box::as_ref))
    }

    /// Those whose labels match, in the same order.
    pub fn select(self, selector: &LabelSelector) -> impl Iterator<Item = &'a Cluster> {
        self.iter().filter(|cluster| selector.matches(&cluster.metadata.labels))
    }

    /// How many there are.
    pub fn len(self) -> usize {
        self.shelves().map(|(_, names)| names.len()).sum()
    }

    /// Whether there is none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    fn shelves(self) -> impl Iterator<Item = (&'a str, &'a Names)> {
        self.own.into_iter().chain(self.global)
    }
}
