//! Runs several checks and filters as one service, so that the request and its response are not moved
//! from each to the next.

use futures_util::future::Either;
use http::{Response, request::Parts};
use tower::layer::util::Identity;

use crate::{AuditAnnotations, Filter, Refusal, RequestContext, Then, filter::Answer};

/// The asynchronous counterpart of [`Filter`]. Users cannot name it.
pub trait Check: Send + Sync + 'static {
    /// What a request that passed keeps until its response takes it over.
    type Held: Default + Send + 'static;

    /// The outcome, if it is known without waiting. On `None` it must have decided nothing.
    fn check_now(&self, request: &mut Parts) -> Option<Result<Self::Held, Answer>>;

    /// The outcome, when `check_now` had none.
    fn check(&self, request: &mut Parts)
    -> impl Future<Output = Result<Self::Held, Answer>> + Send;
}

/// One or more [`Check`]s. Users cannot name it.
pub trait Stage: Send + Sync + 'static {
    /// What all of them hold.
    type Held: Default + Send + 'static;

    /// Which of them must wait.
    type Paused: Send + 'static;

    /// Goes as far as it can without waiting.
    fn start(&self, request: &mut Parts, held: &mut Self::Held) -> Result<(), Stop<Self::Paused>>;

    /// Goes on from where it stopped.
    fn resume(
        &self,
        from: Self::Paused,
        request: &mut Parts,
        held: &mut Self::Held,
    ) -> impl Future<Output = Result<(), Answer>> + Send;
}

/// Why a [`Stage`] has not passed a request.
#[derive(Debug)]
pub enum Stop<P> {
    Answered(Answer),
    Paused(P),
}

impl<P> Stop<P> {
    #[cold]
    fn within<Q>(self, place: fn(P) -> Q) -> Stop<Q> {
        match self {
            Self::Answered(answer) => Stop::Answered(answer),
            Self::Paused(at) => Stop::Paused(place(at)),
        }
    }
}

impl<C: Check> Stage for C {
    type Held = C::Held;
    type Paused = ();

    #[inline]
    fn start(&self, request: &mut Parts, held: &mut C::Held) -> Result<(), Stop<()>> {
        *held = self.check_now(request).ok_or(Stop::Paused(()))?.map_err(Stop::Answered)?;
        Ok(())
    }

    async fn resume(&self, (): (), request: &mut Parts, held: &mut C::Held) -> Result<(), Answer> {
        // An outer layer may give up on the request, and log it, before it drops this future.
        report(request);
        *held = self.check(request).await?;
        Ok(())
    }
}

/// A [`Check`] that never waits. Unlike a [`Filter`] it leaves the [`report`] to its service.
pub trait Step {
    /// See [`Check::Held`].
    type Held: Default + Send + 'static;

    /// Passes the request or refuses it.
    fn run(&self, request: &mut Parts) -> Result<Self::Held, Refusal>;
}

impl<S: Step + Send + Sync + 'static> Check for S {
    type Held = S::Held;

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Result<S::Held, Answer>> {
        Some(self.run(request).map_err(Answer::from))
    }

    async fn check(&self, request: &mut Parts) -> Result<S::Held, Answer> {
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

impl<A: Stage, B: Stage> Stage for And<A, B> {
    type Held = (A::Held, B::Held);
    type Paused = Either<A::Paused, B::Paused>;

    #[inline(always)]
    fn start(&self, request: &mut Parts, held: &mut Self::Held) -> Result<(), Stop<Self::Paused>> {
        self.0.start(request, &mut held.0).map_err(|stop| stop.within(Either::Left))?;
        self.1.start(request, &mut held.1).map_err(|stop| stop.within(Either::Right))
    }

    async fn resume(
        &self,
        from: Self::Paused,
        request: &mut Parts,
        (first, second): &mut Self::Held,
    ) -> Result<(), Answer> {
        let from = match from {
            Either::Left(from) => {
                self.0.resume(from, request, first).await?;
                match self.1.start(request, second) {
                    Ok(()) => return Ok(()),
                    Err(Stop::Answered(answer)) => return Err(answer),
                    Err(Stop::Paused(from)) => from,
                }
            }
            Either::Right(from) => from,
        };
        self.1.resume(from, request, second).await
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
