use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem, pin::pin};

use http::{Request, Response, Uri, header::LOCATION};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::resolve::{MAX_LINKS, Resolver};
use kcp_core::testing::{Failure, Runner, Tree, tree};
use kcp_core::{BoxError, WorkspacePath};
use proptest::strategy::Strategy;
use tower::Service;

use super::access::{Access, access};
use super::observation::Outcome;
use super::request::Names;
use super::{Law, Observation, TestBody, TestRequest, World, request};

/// Sends generated requests through a stack, and judges them; the [module's page](super) has an example.
#[derive(Clone, Debug)]
pub struct Harness {
    runner: Runner,
    laws: Vec<Law>,
    default_cluster: Option<WorkspacePath>,
}

struct Case {
    tree: Tree,
    request: TestRequest,
    access: Access,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tree = format!("{:?}", self.tree).replace('\n', "\n  ");
        write!(f, "tree:\n  {tree}\nauthorizer: {:?}\nrequest: {:?}", self.access, self.request)
    }
}

impl Harness {
    /// Every [built-in law](Law::built_in), on the default [`Runner`]'s cases.
    pub fn new() -> Self {
        Self::from_laws(Law::built_in())
    }

    /// Only these laws, as for a stack that breaks a built-in one on purpose.
    pub fn from_laws(laws: impl IntoIterator<Item = Law>) -> Self {
        Self { runner: Runner::new(), laws: laws.into_iter().collect(), default_cluster: None }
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

    /// Checks the stacks that `assemble` builds, a new one for each case.
    ///
    /// A run in which no request reaches [`World::service`] has shown nothing, and fails as `enough-cases`.
    pub fn check<S, B>(&self, assemble: impl Fn(&World) -> S) -> Result<(), Failure>
    where
        S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
        B: Body<Error: Into<BoxError>>,
    {
        // The tree shrinks last, when the request needs as little of it as it can.
        let cases = (request(), access(), tree()).prop_map(|(request, access, tree)| Case {
            tree,
            request,
            access,
        });
        let has_served = Cell::new(false);
        self.runner.run(cases, |Case { tree, request, access }| {
            let world = World::new(tree.clone(), access.clone());
            let mut stack = assemble(&world);
            let outcome = send(&mut stack, request.to_http());
            let record = mem::take(&mut *world.record());
            has_served.set(has_served.get() || !record.served.is_empty());
            let seen = Observation {
                resolver: Resolver::new(tree).with_policy(world.policy()),
                cluster: match request.names {
                    Names::Nothing => self.default_cluster.clone().map(Into::into),
                    _ => request.cluster().cloned(),
                },
                redirects_for_ever: redirects_for_ever(&mut stack, request, &outcome),
                request,
                record,
                outcome,
            };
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

fn redirects_for_ever<S, B>(stack: &mut S, request: &TestRequest, first: &Outcome) -> bool
where
    S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>>,
{
    let local_location = |outcome: &Outcome| match outcome {
        Outcome::Answered(response) if response.status().is_redirection() => {
            Uri::try_from(response.headers().get(LOCATION)?.as_bytes())
                .ok()
                .filter(|uri| uri.authority().is_none())
        }
        _ => None,
    };
    let locations = std::iter::successors(local_location(first), |location| {
        local_location(&send(
            stack,
            TestRequest { uri: location.clone(), ..request.clone() }.to_http(),
        ))
    });
    locations.take(2 * MAX_LINKS).count() == 2 * MAX_LINKS
}

fn send<S, B>(stack: &mut S, request: Request<TestBody>) -> Outcome
where
    S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>>,
{
    let exchange = async {
        poll_fn(|cx| stack.poll_ready(cx)).await.map_err(Into::into)?;
        let (parts, body) = stack.call(request).await.map_err(Into::into)?.into_parts();
        Ok::<_, BoxError>(Response::from_parts(
            parts,
            body.collect().await.map_err(Into::into)?.to_bytes(),
        ))
    };
    match run_until_stalled(exchange) {
        Some(Ok(response)) => Outcome::Answered(response),
        Some(Err(error)) => Outcome::Failed(error.to_string()),
        None => Outcome::Stalled,
    }
}

/// Polls while the future wakes itself. With no runtime, nothing else could.
fn run_until_stalled<F: Future>(future: F) -> Option<F::Output> {
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::SeqCst);
        }
    }

    let woken = Arc::new(Woken(AtomicBool::new(true)));
    let (waker, mut future) = (Waker::from(Arc::clone(&woken)), pin!(future));
    (0..10_000).take_while(|_| woken.0.swap(false, Ordering::SeqCst)).find_map(|_| {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    })
}
