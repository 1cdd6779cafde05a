use std::{fmt, pin::pin, sync::Arc};

use futures_util::future::{BoxFuture, Either, FutureExt, pending, select};
use futures_util::stream::{FuturesUnordered, TryStreamExt};
use kcp_core::BoxError;

use super::health::Health;
use super::{ServerLayer, StopSignal};

type Hook<C> = Box<dyn FnOnce(C, StopSignal) -> BoxFuture<'static, Result<(), BoxError>> + Send>;

/// Named hooks around a server that the host runs; the [module's page](super) has an example.
///
/// Each hook gets a clone of a context `C` of the host's choosing, such as a loopback client, and a
/// [`StopSignal`] that completes when shutdown begins.
pub struct Server<C = ()> {
    health: Arc<Health>,
    post_start: Vec<(String, Hook<C>)>,
    pre_shutdown: Vec<(String, Hook<C>)>,
}

/// Why a hook could not be added, or why [`Server::run`] ended badly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// Another hook of the same sort has this name.
    #[error("a hook named {0:?} has already been added")]
    DuplicateHook(String),
    /// A hook returned an error.
    #[error("hook {name:?} failed: {cause}")]
    #[non_exhaustive]
    HookFailed {
        /// The hook's name.
        name: String,
        /// Its error.
        cause: BoxError,
    },
    /// The future that serves returned an error.
    #[error("serving failed: {0}")]
    Serve(BoxError),
}

impl<C: Clone> Server<C> {
    /// A server with no hooks.
    pub fn new() -> Self {
        Self { health: Arc::new(Health::new()), post_start: Vec::new(), pre_shutdown: Vec::new() }
    }

    /// Adds a hook that runs once the server serves, beside the others. The server is ready when all
    /// have returned, so a hook spawns any lasting work and hands it the stop signal.
    pub fn add_post_start_hook<F>(
        &mut self,
        name: impl Into<String>,
        hook: impl FnOnce(C, StopSignal) -> F + Send + 'static,
    ) -> Result<&mut Self, ServerError>
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let name = name.into();
        add(&mut self.post_start, name.clone(), hook)?;
        self.health.pending_hooks().insert(name);
        Ok(self)
    }

    /// Adds a hook that runs at shutdown, while the server still serves. These run one by one in the
    /// order added, and all of them run even if one fails.
    pub fn add_pre_shutdown_hook<F>(
        &mut self,
        name: impl Into<String>,
        hook: impl FnOnce(C, StopSignal) -> F + Send + 'static,
    ) -> Result<&mut Self, ServerError>
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        add(&mut self.pre_shutdown, name.into(), hook)?;
        Ok(self)
    }

    /// Adds a check of `/readyz`. Its text shows while it fails, and with `?verbose`, to anyone.
    pub fn add_ready_check(
        &mut self,
        name: impl Into<String>,
        check: impl Fn() -> Result<String, String> + Send + 'static,
    ) -> &mut Self {
        self.health.checks().push((name.into(), Box::new(check)));
        self
    }

    /// The layer that answers the health endpoints and ends watches at the drain.
    pub fn layer(&self) -> ServerLayer {
        ServerLayer(Arc::clone(&self.health))
    }

    /// Serves until `shutdown` completes or a post-start hook fails, then shuts down in order.
    ///
    /// 1. `/readyz` fails, and the hooks' stop signal completes.
    /// 2. The pre-shutdown hooks run.
    /// 3. Open watches end, and the signal given to `serve` completes. `serve` should then stop
    ///    accepting, and return when its connections have closed or a deadline of its own has passed.
    ///
    /// It ends when `serve` does, dropping any hook that is still running, and gives the first error.
    pub async fn run<F, E>(
        self,
        context: C,
        serve: impl FnOnce(StopSignal) -> F,
        shutdown: impl Future,
    ) -> Result<(), ServerError>
    where
        F: IntoFuture<Output = Result<(), E>>,
        E: Into<BoxError>,
    {
        let health = Arc::clone(&self.health);
        let _signal_on_drop = SignalOnDrop(&health);
        let serving = pin!(serve(health.draining.clone()).into_future());
        let mut first_error = None;
        let served = {
            let life = pin!(self.live(context, shutdown, &mut first_error));
            match select(serving, life).await {
                Either::Left((served, _)) => served,
                Either::Right(((), serving)) => serving.await,
            }
        };
        first_error.map_or_else(|| served.map_err(|cause| ServerError::Serve(cause.into())), Err)
    }

    /// All that happens beside serving.
    async fn live(self, context: C, shutdown: impl Future, first_error: &mut Option<ServerError>) {
        let Self { health, post_start, pre_shutdown } = self;
        let mut starting = FuturesUnordered::new();
        for (name, hook) in post_start {
            starting.push(named(name, hook(context.clone(), health.stopping.clone())));
        }
        let failure = async {
            loop {
                match starting.try_next().await {
                    Ok(Some(name)) => drop(health.pending_hooks().remove(&name)),
                    Ok(None) => pending().await,
                    Err(error) => break error,
                }
            }
        };
        if let Either::Left((error, _)) = select(pin!(failure), pin!(shutdown)).await {
            *first_error = Some(error);
        }

        health.stopping.fire();
        // A hook that gives up because it was told to stop has not failed.
        let winding_down = async { while !matches!(starting.try_next().await, Ok(None)) {} };
        let shutting_down = async move {
            for (name, hook) in pre_shutdown {
                if let Err(error) =
                    named(name, hook(context.clone(), health.stopping.clone())).await
                {
                    tracing::warn!(%error, "a pre-shutdown hook failed");
                    first_error.get_or_insert(error);
                }
            }
            health.draining.fire();
        };
        futures_util::future::join(winding_down, shutting_down).await;
    }
}

fn add<C, F>(
    hooks: &mut Vec<(String, Hook<C>)>,
    name: String,
    hook: impl FnOnce(C, StopSignal) -> F + Send + 'static,
) -> Result<(), ServerError>
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    if hooks.iter().any(|(other, _)| *other == name) {
        return Err(ServerError::DuplicateHook(name));
    }
    hooks.push((name, Box::new(|context, stop| hook(context, stop).boxed())));
    Ok(())
}

async fn named(
    name: String,
    hook: BoxFuture<'static, Result<(), BoxError>>,
) -> Result<String, ServerError> {
    match hook.await {
        Ok(()) => Ok(name),
        Err(cause) => Err(ServerError::HookFailed { name, cause }),
    }
}

/// However `run` ends, even by being dropped, what waits on its signals is released.
struct SignalOnDrop<'a>(&'a Health);

impl Drop for SignalOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stopping.fire();
        self.0.draining.fire();
    }
}

impl<C: Clone> Default for Server<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> fmt::Debug for Server<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("health", &self.health).finish_non_exhaustive()
    }
}
