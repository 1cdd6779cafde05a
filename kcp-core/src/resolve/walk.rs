//! Follows a path's segments through the tree, whatever the request.

use std::{fmt, sync::Arc};

use smol_str::{SmolStr, format_smolstr};

use super::entry::{Backend, Destination, Entry, Picked, Special};
use super::{Lookup, Placement, Resolution, Unroutable, WorkspaceRef};
use crate::text::split_at_byte;
use crate::{ClusterName, WorkspacePath, home};

/// The most links and local redirects that one resolution follows.
pub const MAX_LINKS: usize = 16;

/// One step of a resolution, for people to read; see [`Resolver::explain`](super::Resolver::explain).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step(String);

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Takes the steps. Unless it keeps them, they are never formatted.
pub(super) trait Trace {
    const KEEPS_STEPS: bool;

    fn note(&mut self, step: fmt::Arguments<'_>);
}

impl Trace for () {
    const KEEPS_STEPS: bool = false;

    #[inline]
    fn note(&mut self, _: fmt::Arguments<'_>) {}
}

impl Trace for Vec<Step> {
    const KEEPS_STEPS: bool = true;

    fn note(&mut self, step: fmt::Arguments<'_>) {
        self.push(Step(step.to_string()));
    }
}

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
    pub(super) placement: Placement,
    /// The Workspace just passed, if it picks resources from a target.
    pub(super) picked: Option<(WorkspaceRef, Picked)>,
}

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

#[allow(clippy::result_large_err, reason = "boxing a refusal would make resolution allocate")]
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
        let mut placement = self.placement(&name)?;
        if !T::KEEPS_STEPS
            && !rest.is_empty()
            && let Some(reached) = self.lookup.shortcut(&name, rest)
        {
            (name, placement, rest) = (reached.cluster, reached.placement, reached.rest);
        }
        while !rest.is_empty() {
            let segment;
            (segment, rest) = first_segment(rest);
            match self.lookup.workspace(&name, segment).map(|entry| entry.0) {
                Some(Entry::Cluster(child)) => {
                    self.trace
                        .note(format_args!("workspace {segment} in {name} is cluster {child}"));
                    placement = self.placement(&child)?;
                    name = child;
                }
                Some(Entry::Special(special)) => {
                    match self.special(
                        WorkspaceRef::new(name, segment),
                        &special,
                        more || !rest.is_empty(),
                    )? {
                        Position::Cluster(inside) if !rest.is_empty() => {
                            (name, placement) = (inside.name, inside.placement)
                        }
                        Position::Mount { workspace, exit, below } if !rest.is_empty() => {
                            return self.below_mount(
                                workspace,
                                exit,
                                format_smolstr!("{below}:{rest}"),
                            );
                        }
                        end => return Ok(end),
                    }
                }
                Some(Entry::Unscheduled) => {
                    return Err(self.unknown(format_args!(
                        "workspace {segment} in {name} is not scheduled yet"
                    )));
                }
                None => return Err(self.unknown(format_args!("{name} has no workspace {segment}"))),
            }
        }
        Ok(Position::Cluster(Inside { name, placement, picked: None }))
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
            if refusal.is_loop() && !refusal.gates.contains(link) {
                refusal.gates.push(link.clone());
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
    fn placement(&mut self, name: &ClusterName) -> Result<Placement, Resolution> {
        self.lookup.cluster(name).ok_or_else(|| {
            self.unknown(format_args!(
                "no logical cluster {name} is served here or on a known shard"
            ))
        })
    }

    fn special(&mut self, workspace: WorkspaceRef, special: &Special, more: bool) -> Walked {
        let (parent, name) = (workspace.parent(), workspace.name());
        let exit = match special {
            Special::Unavailable { reason, cluster } => {
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is unavailable: {}",
                    reason.escape_debug()
                ));
                // Rights in a cluster say nothing about what lies below it.
                let cluster = cluster.clone().filter(|_| !more);
                return Err(Resolution::refuse(
                    Unroutable::Unavailable { reason: Arc::clone(reason) },
                    Some(workspace),
                    cluster,
                ));
            }
            Special::Link(target) => {
                self.trace.note(format_args!("workspace {name} in {parent} links to {target}"));
                return self.through(&workspace, |walk| walk.path(target, more));
            }
            Special::Picked(picked) => {
                let (own, url) = (&picked.cluster, &picked.backend.url);
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is cluster {own}, with some resources from {url}"
                ));
                let placement = self.placement(own)?;
                return Ok(Position::Cluster(Inside {
                    name: own.clone(),
                    placement,
                    picked: Some((workspace, picked.clone())),
                }));
            }
            Special::Proxy(backend) => {
                self.trace.note(format_args!(
                    "workspace {name} in {parent} is a proxy to {}",
                    backend.url
                ));
                Exit::Proxy(backend.clone())
            }
            Special::Redirect(destination) => {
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
    split_at_byte(segments, b':')
}
