//! Runs several checks and filters as one service, so that the request and its response are not moved
//! from each to the next.

use http::{Response, request::Parts};
use tower::layer::util::Identity;

use crate::{AuditAnnotations, Filter, Refusal, RequestContext, Then, filter::Answer};

/// The asynchronous counterpart of [`Filter`]. Users cannot name it.
pub trait Check: Send + Sync + 'static {
    /// What a request that passed keeps until its response takes it over.
    type Held: Send + 'static;

    /// The outcome, if it is known without waiting. On `None` it must have decided nothing.
    fn check_now(&self, request: &mut Parts) -> Option<Result<Self::Held, Answer>>;

    /// The outcome, when `check_now` had none.
    fn check(&self, request: &mut Parts)
    -> impl Future<Output = Result<Self::Held, Answer>> + Send;
}

/// One or more [`Check`]s. Users cannot name it.
pub trait Stage: Send + Sync + 'static {
    /// What all of them hold.
    type Held: Send + 'static;

    /// How far it came without waiting.
    type Paused: Send + 'static;

    /// Goes as far as it can without waiting.
    fn start(&self, request: &mut Parts) -> Result<Outcome<Self>, Self::Paused>;

    /// Goes on from there.
    fn resume(
        &self,
        from: Self::Paused,
        request: &mut Parts,
    ) -> impl Future<Output = Outcome<Self>> + Send;
}

type Outcome<S> = Result<<S as Stage>::Held, Answer>;

impl<C: Check> Stage for C {
    type Held = C::Held;
    type Paused = ();

    #[inline]
    fn start(&self, request: &mut Parts) -> Result<Outcome<Self>, ()> {
        self.check_now(request).ok_or(())
    }

    fn resume(&self, (): (), request: &mut Parts) -> impl Future<Output = Outcome<Self>> + Send {
        // An outer layer may give up on the request, and log it, before it drops this future.
        report(request);
        self.check(request)
    }
}

/// A [`Check`] that never waits. Unlike a [`Filter`] it leaves the [`report`] to its service.
pub trait Step {
    /// See [`Check::Held`].
    type Held: Send + 'static;

    /// Passes the request or refuses it.
    fn run(&self, request: &mut Parts) -> Result<Self::Held, Refusal>;
}

impl<S: Step + Send + Sync + 'static> Check for S {
    type Held = S::Held;

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Outcome<Self>> {
        Some(self.run(request).map_err(Answer::from))
    }

    async fn check(&self, request: &mut Parts) -> Outcome<Self> {
        Ok(self.run(request)?)
    }
}

impl<A: Filter, B: Filter> Step for Then<A, B> {
    type Held = ();

    #[inline]
    fn run(&self, request: &mut Parts) -> Result<(), Refusal> {
        self.apply(request)
    }
}

/// Stands for a stage that is left out.
impl Step for Identity {
    type Held = ();

    #[inline]
    fn run(&self, _: &mut Parts) -> Result<(), Refusal> {
        Ok(())
    }
}

/// Brings the request's audit annotations up to date.
#[inline]
pub(crate) fn report(request: &Parts) {
    RequestContext::of(&request.extensions).inspect(|context| context.report());
}

/// The second runs on what the first passes.
#[derive(Debug)]
pub struct And<A, B>(pub(crate) A, pub(crate) B);

/// In which of two stages a request waits.
#[derive(Debug)]
pub enum Paused<A, H, B> {
    First(A),
    Second(H, B),
}

impl<A: Stage, B: Stage> Stage for And<A, B> {
    type Held = (A::Held, B::Held);
    type Paused = Paused<A::Paused, A::Held, B::Paused>;

    #[inline]
    fn start(&self, request: &mut Parts) -> Result<Outcome<Self>, Self::Paused> {
        match self.0.start(request).map_err(Paused::First)? {
            Ok(held) => self.after_first(held, request),
            Err(answer) => Ok(Err(answer)),
        }
    }

    async fn resume(&self, mut from: Self::Paused, request: &mut Parts) -> Outcome<Self> {
        loop {
            from = match from {
                Paused::First(from) => {
                    let held = self.0.resume(from, request).await?;
                    match self.after_first(held, request) {
                        Ok(outcome) => return outcome,
                        Err(paused) => paused,
                    }
                }
                Paused::Second(held, from) => {
                    return Ok((held, self.1.resume(from, request).await?));
                }
            };
        }
    }
}

impl<A: Stage, B: Stage> And<A, B> {
    #[inline]
    fn after_first(
        &self,
        held: A::Held,
        request: &mut Parts,
    ) -> Result<Outcome<Self>, <Self as Stage>::Paused> {
        match self.1.start(request) {
            Ok(outcome) => Ok(outcome.map(|second| (held, second))),
            Err(paused) => Err(Paused::Second(held, paused)),
        }
    }
}

/// How a [`Check::Held`] gets into a response with the body `B`.
pub trait Attach<B> {
    /// Hands it over.
    fn attach(self, response: &mut Response<B>);
}

impl<B> Attach<B> for () {
    #[inline]
    fn attach(self, _: &mut Response<B>) {}
}

impl<B> Attach<B> for AuditAnnotations {
    #[inline]
    fn attach(self, response: &mut Response<B>) {
        response.extensions_mut().insert(self);
    }
}

impl<B, H: Attach<B>> Attach<B> for Option<H> {
    #[inline]
    fn attach(self, response: &mut Response<B>) {
        if let Some(held) = self {
            held.attach(response);
        }
    }
}

impl<Body, A: Attach<Body>, B: Attach<Body>> Attach<Body> for (A, B) {
    #[inline]
    fn attach(self, response: &mut Response<Body>) {
        self.1.attach(response);
        self.0.attach(response);
    }
}
