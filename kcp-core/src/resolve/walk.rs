//! Follows a path's segments through the tree, whatever the request.

use std::{fmt, sync::Arc};

use smol_str::{SmolStr, format_smolstr};

use super::entry::{Backend, Destination, Entry, Leads, Special};
use super::trace::Trace;
use super::{ClusterEntry, Lookup, Resolution, Unroutable, WorkspaceRef};
use crate::change::Topic;
use crate::{ClusterName, WorkspacePath, home};

/// The most links and local redirects that one resolution follows.
pub const MAX_LINKS: usize = 16;

/// Where a walk has come to.
pub(super) enum Position {
    Cluster(Inside),
    /// `below` holds the segments under the mount, each after a `:`.
    Mount {
        workspace: WorkspaceRef,
        exit: Exit,
        below: SmolStr,
    },
}

pub(super) struct Inside {
    pub(super) name: ClusterName,
    /// Missing only at the end of a path, with `picker` set.
    pub(super) cluster: Option<ClusterEntry>,
    /// The Workspace just passed, if it picks resources from a target.
    pub(super) picker: Option<Picker>,
}

pub(super) type Picker = (WorkspaceRef, Arc<Special>);

pub(super) enum Exit {
    Proxy(Backend),
    Redirect(Destination),
}

/// A walk that ends early has its resolution already.
pub(super) type Walked = Result<Position, Resolution>;

pub(super) struct Walk<'a, L, T> {
    lookup: &'a L,
    pub(super) trace: &'a mut T,
    links: usize,
}

impl<'a, L: Lookup, T: Trace> Walk<'a, L, T> {
    pub(super) fn new(lookup: &'a L, trace: &'a mut T) -> Self {
        Self { lookup, trace, links: 0 }
    }

    /// The same walk, with the links that it has followed, under another trace.
    pub(super) fn traced_by<U>(self, trace: &'a mut U) -> Walk<'a, L, U> {
        Walk { lookup: self.lookup, trace, links: self.links }
    }

    /// `more` says that an outer walk has segments left, so that this path's end is not the request's.
    pub(super) fn path(&mut self, path: &WorkspacePath, more: bool) -> Walked {
        let (mut name, mut rest) = self.start(path);
        let mut cluster = Some(self.existing(&name)?);
        if !T::SEES_EACH_STEP
            && !rest.is_empty()
            && let Some(reached) = self.lookup.shortcut(&name, rest)
        {
            (name, rest) = (reached.cluster, reached.rest);
            cluster = Some(ClusterEntry::new(reached.placement));
        }
        while !rest.is_empty() {
            let segment;
            (segment, rest) = first_segment(rest);
            match self.workspace(&name, segment) {
                Some(Entry::Cluster(child)) => {
                    self.trace
                        .note(format_args!("workspace {segment} in {name} is cluster {child}"));
                    cluster = Some(self.existing(&child)?);
                    name = child;
                }
                Some(Entry::Special(special)) => {
                    let workspace = WorkspaceRef::new(name, segment);
                    match self.special(workspace, &special, more || !rest.is_empty())? {
                        Position::Cluster(inside) if !rest.is_empty() => {
                            (name, cluster) = (inside.name, inside.cluster);
                        }
                        Position::Mount { workspace, exit, below } if !rest.is_empty() => {
                            let below = format_smolstr!("{below}:{rest}");
                            return self.below_mount(workspace, exit, below);
                        }
                        end => return Ok(end),
                    }
                }
                None => return Err(self.unknown(format_args!("{name} has no workspace {segment}"))),
            }
        }
        Ok(Position::Cluster(Inside { name, cluster, picker: None }))
    }

    /// The `owner` of `cluster`, if it picks resources and names no other cluster. One that could not
    /// be read may name none.
    pub(super) fn picker(&mut self, owner: &WorkspaceRef, cluster: &ClusterName) -> Option<Picker> {
        let Entry::Special(special) = self.workspace(owner.parent(), owner.name())? else {
            return None;
        };
        let names_it = special.cluster.as_ref().is_none_or(|own| own == cluster);
        (special.picks.is_some() && names_it).then(|| {
            let (parent, name) = (owner.parent(), owner.name());
            self.trace.note(format_args!(
                "cluster {cluster} belongs to workspace {name} in {parent}, which picks resources"
            ));
            (owner.clone(), special)
        })
    }

    /// Counts one more link, and follows it with `follow`. A loop gives away every link in it.
    pub(super) fn through<R>(
        &mut self,
        link: &WorkspaceRef,
        follow: impl FnOnce(&mut Self) -> Result<R, Resolution>,
    ) -> Result<R, Resolution> {
        self.links += 1;
        let outcome = match self.links > MAX_LINKS {
            true => {
                self.trace.note(format_args!("more than {MAX_LINKS} links were followed"));
                Err(Resolution::refuse(Unroutable::Loop, None, None))
            }
            false => follow(self),
        };
        outcome.map_err(|mut refusal| {
            if refusal.is_loop() && !refusal.gates().contains(link) {
                Arc::make_mut(refusal.details.get_or_insert_default()).gates.push(link.clone());
            }
            refusal
        })
    }

    #[inline]
    fn start<'p>(&mut self, path: &'p WorkspacePath) -> (ClusterName, &'p str) {
        if self.lookup.path_is_name() {
            return (ClusterName::path_is_name(path.clone()), "");
        }
        match path.as_str().strip_prefix("user:").map(first_segment) {
            Some((user, rest)) => {
                let home = home::hashed::cluster_name(user);
                self.trace.note(format_args!("user:{user} stands for the home cluster {home}"));
                (home, rest)
            }
            None => path.split_start(),
        }
    }

    #[inline]
    fn cluster(&mut self, name: &ClusterName) -> Option<ClusterEntry> {
        self.trace.will_read(|| Topic::cluster(name));
        self.lookup.cluster_entry(name)
    }

    fn workspace(&mut self, parent: &ClusterName, name: &str) -> Option<Entry> {
        self.trace.will_read(|| Topic::object(parent, name));
        self.lookup.workspace(parent, name).map(|entry| entry.0)
    }

    #[inline]
    fn existing(&mut self, name: &ClusterName) -> Result<ClusterEntry, Resolution> {
        self.cluster(name).ok_or_else(|| self.no_cluster(name))
    }

    pub(super) fn no_cluster(&mut self, name: &ClusterName) -> Resolution {
        self.unknown(format_args!("no logical cluster {name} is served here or on a known shard"))
    }

    fn special(&mut self, workspace: WorkspaceRef, special: &Arc<Special>, more: bool) -> Walked {
        let (parent, name) = (workspace.parent(), workspace.name());
        let exit = match &special.leads {
            Leads::Unscheduled => {
                let why = format_args!("workspace {name} in {parent} is not scheduled yet");
                return Err(self.unknown(why));
            }
            Leads::Unavailable { reason, is_mount } => {
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is unavailable: {}",
                    reason.escape_debug()
                ));
                // Rights in a cluster say nothing about what lies below it.
                let cluster = special.cluster.clone().filter(|_| !more && !is_mount);
                return Err(Resolution::refuse(
                    Unroutable::Unavailable { reason: Arc::clone(reason) },
                    Some(workspace),
                    cluster,
                ));
            }
            Leads::Link(target) => {
                self.trace.note(format_args!("workspace {name} in {parent} links to {target}"));
                return self.through(&workspace, |walk| walk.path(target, more));
            }
            Leads::Proxy(Backend { url, .. })
                if let (Some(own), Some(_)) = (&special.cluster, &special.picks) =>
            {
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is cluster {own}, with some resources from {url}"
                ));
                // Where authors name the cluster, a picked resource must not show whether it exists.
                let cluster = if more { Some(self.existing(own)?) } else { self.cluster(own) };
                let picker = Some((workspace, Arc::clone(special)));
                return Ok(Position::Cluster(Inside { name: own.clone(), cluster, picker }));
            }
            Leads::Proxy(backend) => {
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is a proxy to {}",
                    backend.url
                ));
                Exit::Proxy(backend.clone())
            }
            Leads::Redirect(destination) => {
                let target = match destination {
                    Destination::Local(path) => path.as_str(),
                    Destination::External(url) => url.as_str(),
                };
                self.trace.note(format_args!("workspace {name} in {parent} redirects to {target}"));
                Exit::Redirect(destination.clone())
            }
        };
        Ok(Position::Mount { workspace, exit, below: SmolStr::default() })
    }

    fn below_mount(&mut self, workspace: WorkspaceRef, exit: Exit, below: SmolStr) -> Walked {
        let target = match &exit {
            Exit::Redirect(Destination::Local(path)) => Some(path.clone()),
            Exit::Proxy(Backend { url, .. }) | Exit::Redirect(Destination::External(url)) => {
                url.workspace()
            }
        };
        let Some(path) = target.and_then(|target| extend(&target, &below)) else {
            return Err(self.unknown(format_args!(
                "the target is not a workspace with children, so nothing lies below the mount"
            )));
        };
        self.trace.note(format_args!("the segments below the mount make that {path}"));
        Ok(Position::Mount { workspace, exit, below })
    }

    #[cold]
    fn unknown(&mut self, why: fmt::Arguments<'_>) -> Resolution {
        self.trace.note(why);
        Resolution::refuse(Unroutable::Unknown, None, None)
    }
}

/// `path` with the segments of `below`, unless they would change what its start means.
pub(super) fn extend(path: &WorkspacePath, below: &str) -> Option<WorkspacePath> {
    if below.is_empty() {
        return Some(path.clone());
    }
    let is_prefix = path == "user" || path.segments().next() == Some("system");
    format_smolstr!("{path}{below}").parse().ok().filter(|_| !is_prefix)
}

#[inline]
fn first_segment(segments: &str) -> (&str, &str) {
    segments.split_once(':').unwrap_or((segments, ""))
}
