use std::{cell::Cell, fmt, mem, rc::Rc, sync::Arc};

use http::{Request, Response};
use http_body::Body;
use kcp_core::resolve::WorkspaceRef;
use kcp_core::testing::{Event, Failure, Runner, Tree, tree};
use kcp_core::{
    BoxError, RequestedCluster, WatchEvent, WorkspacePath, auth::User, home::HomeScheme,
};
use proptest::prelude::*;
use proptest::{option, sample::Index};
use tower::Service;

use super::access::{Access, access};
use super::homes::Homes;
use super::request::{Cast, Names, recipe};
use super::send::{redirects_for_ever, send};
use super::{Law, Observation, TestBody, TestRequest, World, laws};

/// Sends generated requests through a stack, and judges them; the [module's page](super) has an example.
#[derive(Clone, Debug)]
pub struct Harness {
    runner: Runner,
    laws: Vec<Law>,
    default_cluster: Option<WorkspacePath>,
    cast: Cast,
}

struct Case {
    tree: Tree,
    has_homes: bool,
    request: TestRequest,
    access: Access,
    /// Whether any stack of this run has asked the generated authorizer.
    uses_access: Rc<Cell<bool>>,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "tree:\n  {}", format!("{:?}", self.tree).replace('\n', "\n  "))?;
        if self.has_homes {
            writeln!(f, "  and every user's home")?;
        }
        match self.uses_access.get() {
            true => writeln!(f, "authorizer: {:?}", self.access)?,
            false => writeln!(f, "authorizer: your own")?,
        }
        write!(f, "request: {:?}", self.request)
    }
}

impl Harness {
    /// Every [built-in law](Law::built_in), on the default [`Runner`]'s cases.
    pub fn new() -> Self {
        Self::from_laws(Law::built_in())
    }

    /// Only these laws, as for a stack that breaks a built-in one on purpose.
    pub fn from_laws(laws: impl IntoIterator<Item = Law>) -> Self {
        Self {
            runner: Runner::new(),
            laws: laws.into_iter().collect(),
            default_cluster: None,
            cast: Cast::default(),
        }
    }

    /// Adds a law.
    #[must_use]
    pub fn law(mut self, law: Law) -> Self {
        self.laws.push(law);
        self
    }

    /// Sets the seed and the number of cases.
    #[must_use]
    pub fn runner(self, runner: Runner) -> Self {
        Self { runner, ..self }
    }

    /// Says where your stack serves the requests that name no workspace. Otherwise it must refuse them.
    #[must_use]
    pub fn default_cluster(self, path: WorkspacePath) -> Self {
        Self { default_cluster: Some(path), ..self }
    }

    /// Adds a user, with its groups, to send requests in place of alice and bob.
    #[must_use]
    pub fn user(mut self, user: User) -> Self {
        self.cast.users.push(user);
        self
    }

    /// Adds a resource of your own, such as `("example.com/v1", "widgets")`. Most requests then name one.
    #[must_use]
    pub fn resource(mut self, api_version: &str, resource: &str) -> Self {
        self.cast.resources.push((api_version.into(), resource.into()));
        self
    }

    /// Says where your users' homes are, if not under the default scheme.
    #[must_use]
    pub fn homes(mut self, scheme: HomeScheme) -> Self {
        self.cast.homes = scheme;
        self
    }

    /// Checks the stacks that `assemble` builds, a new one for each case.
    ///
    /// A run in which no request reaches [`World::service`] has shown nothing, and fails as `enough-cases`.
    pub fn check<S, B>(&self, assemble: impl Fn(&World) -> S) -> Result<(), Failure>
    where
        S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
        B: Body<Error: Into<BoxError>>,
    {
        let (cast, uses_access) = (Arc::new(self.cast.clone()), Rc::new(Cell::new(false)));
        // The tree shrinks last, when the request needs as little of it as it can.
        let parts =
            (option::weighted(0.5, any::<Index>()), recipe(&cast), access(), any::<bool>(), tree());
        let cases = parts.prop_filter_map(
            "a URI that parses",
            |(aim, mut recipe, access, has_homes, tree)| {
                if let Some(aim) = aim {
                    recipe.cluster = RequestedCluster::Path(aim.get(&paths(&tree)).clone());
                }
                Some(Case {
                    request: recipe.request(&cast)?,
                    tree,
                    has_homes,
                    access,
                    uses_access: Rc::clone(&uses_access),
                })
            },
        );
        let has_served = Cell::new(false);
        self.runner.run(cases, |case| {
            let world_of = |tree: Tree| {
                let mut homes = Homes::new(tree);
                for (owner, home) in cast.homes().into_iter().filter(|_| case.has_homes) {
                    homes.make(&home, Some(&owner), true);
                }
                World::new(homes, case.access.clone(), Arc::clone(&cast))
            };
            let (world, request) = (world_of(case.tree.clone()), &case.request);
            let mut stack = assemble(&world);
            let outcome = send(&mut stack, request.to_http(), || {
                if laws::serves_a_watch(&world.record()) {
                    world.revoke();
                }
            });
            let record = mem::take(&mut *world.record());
            has_served.set(has_served.get() || !record.served.is_empty());
            uses_access.set(uses_access.get() || record.asked_generated_authorizer);
            let cluster = match request.names {
                Names::Nothing => self.default_cluster.clone().map(Into::into),
                _ => request.cluster().cloned(),
            };
            let redirects_for_ever = redirects_for_ever(&mut stack, request, &outcome);
            let tree = world.homes().tree.clone();
            let mut seen = Observation {
                tree,
                request,
                cluster,
                record,
                outcome,
                redirects_for_ever,
                expected: None,
                twin: None,
            };
            seen.expected = laws::expected(&seen);
            seen.twin = laws::closed_end(&seen).and_then(|closed| {
                let mut stack = assemble(&world_of(without(&case.tree, &closed)?));
                Some((closed, send(&mut stack, request.to_http(), || {})))
            });
            self.laws.iter().try_for_each(|law| law.judge(&seen))
        })?;
        has_served.get().then_some(()).ok_or_else(|| {
            self.runner.gave_up(
                "no request was served: build the stack from `world.authenticator()`, around `world.service()`",
            )
        })
    }
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

/// `root`, and the way to each Workspace from its parent's name. A chain counts once.
fn paths(tree: &Tree) -> Vec<WorkspacePath> {
    let below = tree.events().into_iter().filter_map(|event| match event {
        Event::Workspace(WatchEvent::Apply(parent, it)) if it.metadata.name.len() == 1 => {
            WorkspacePath::from(parent).join(&it.metadata.name).ok()
        }
        _ => None,
    });
    [WorkspacePath::root()].into_iter().chain(below).collect()
}

/// The tree as it would be with no such Workspace, if it has one.
fn without(tree: &Tree, workspace: &WorkspaceRef) -> Option<Tree> {
    let mut events = tree.events();
    let at = events.iter().position(|event| {
        matches!(event, Event::Workspace(WatchEvent::Apply(parent, it))
            if (parent, &*it.metadata.name) == (workspace.parent(), workspace.name()))
    })?;
    events.remove(at);
    Some(Tree::from_events(&events))
}
