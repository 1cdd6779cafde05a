//! A black-box check that nothing passes between a server's workspaces.
//!
//! | File | Job |
//! |---|---|
//! | `op`, `plan` | Histories of operations by two sides |
//! | `kind`, `session` | What the server offers for a sample; cleaning up |
//! | `compose`, `wire`, `watch`, `run`, `actor`, `play` | Playing one history |
//! | `pointer`, `view`, `judge` | Comparing runs, and shrinking |
//! | `report`, `replay` | Saying what came of it |

mod actor;
mod compose;
mod credentials;
mod judge;
mod kind;
mod op;
mod plan;
mod play;
mod pointer;
mod replay;
mod report;
mod run;
mod session;
mod view;
mod watch;
mod wire;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::{fmt, sync::Arc, time::Duration};

use http::{Request, Response};
use http_body::Body;
use kcp_core::testing::Runner;
use kcp_core::{BoxError, WorkspacePath};
use serde_json::{Value, json};
use tower::Service;

pub use credentials::Credentials;
pub use report::Report;

use super::{CheckError, TestBody};
use kind::Kind;
use run::Trial;
use session::Session;
use wire::{Halt, Host, Party, Wire};

/// Checks that what a caller sees in one workspace is the same whether or not anything happened in
/// another. It takes any service that speaks the Kubernetes API in JSON below `/clusters/<path>`, and
/// needs no model of it.
///
/// For each two workspaces it plays histories of reads, writes and watches, with the same names,
/// namespaces and labels on both sides: once together, and once for each side alone.
///
/// | Law | It holds if |
/// |---|---|
/// | `no-foreign-data` | No answer or event holds anything that was written in another workspace. |
/// | `non-interference` | Status codes, headers, bodies, list metadata and events are the same together as alone. Versions, UIDs, times and whatever else differs between two runs alone are left out. |
/// | `closed-looks-unknown` | An [outsider](Self::outsider) gets the same answers as from a workspace that does not exist. |
///
/// It writes only objects whose names start with `isolation-` and a random word, and deletes them
/// again. Where the server allows, it lengthens a sample's plain words and raises its whole numbers by
/// one, so that the two sides' contents differ.
///
/// ```no_run
/// # async fn test(server: impl tower::Service<http::Request<kcp_handlers::testing::TestBody>, Response = http::Response<String>, Error = kcp_core::BoxError>) -> Result<(), kcp_core::BoxError> {
/// # let sleep = async |_: std::time::Duration| {};
/// use kcp_handlers::testing::IsolationCheck;
/// use serde_json::json;
///
/// let report = IsolationCheck::new()
///     .workspace("root:a", "alice-token")
///     .workspace("root:ab", "bob-token")
///     .outsider("root:a", "bob-token")
///     .sample(json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"colour": "red"}}))
///     .check(server, sleep) // such as `tokio::time::sleep`
///     .await?;
/// println!("{report}");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct IsolationCheck {
    workspaces: Vec<(String, Credentials)>,
    outsiders: Vec<(String, Credentials)>,
    samples: Vec<(Option<String>, Value)>,
    seed: u64,
    cases: u32,
    progress: Arc<dyn Fn(usize, usize) -> ControlFlow<()> + Send + Sync>,
}

impl IsolationCheck {
    /// A check with no workspace yet, and 24 random histories from seed 0 beside the fixed ones.
    pub fn new() -> Self {
        Self {
            workspaces: Vec::new(),
            outsiders: Vec::new(),
            samples: Vec::new(),
            seed: 0,
            cases: 24,
            progress: Arc::new(|_, _| ControlFlow::Continue(())),
        }
    }

    /// Adds a workspace that exists, with credentials that may read and write the samples there. Give
    /// two or more. Where one's name starts the other's, keys that are matched by prefix show up too.
    #[must_use]
    pub fn workspace(
        mut self,
        path: impl fmt::Display,
        credentials: impl Into<Credentials>,
    ) -> Self {
        self.workspaces.push((path.to_string(), credentials.into()));
        self
    }

    /// Adds a user who may not enter `path`, which is one of the workspaces. The best is one with
    /// rights elsewhere, such as another workspace's owner.
    #[must_use]
    pub fn outsider(
        mut self,
        path: impl fmt::Display,
        credentials: impl Into<Credentials>,
    ) -> Self {
        self.outsiders.push((path.to_string(), credentials.into()));
        self
    }

    /// Adds an object that the server would accept under any name. With none, a ConfigMap is used.
    ///
    /// Discovery gives its resource and scope. Without discovery the resource is the kind's plural,
    /// and is namespaced if the sample has a namespace.
    #[must_use]
    pub fn sample(mut self, object: Value) -> Self {
        self.samples.push((None, object));
        self
    }

    /// Like [`sample`](Self::sample), for a resource that neither discovery nor the plural gives.
    #[must_use]
    pub fn sample_of(mut self, resource: &str, object: Value) -> Self {
        self.samples.push((Some(resource.to_owned()), object));
        self
    }

    /// Sets the seed, which picks the random histories, and which workspace goes first in the others.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many random histories are played for each sample and each two workspaces.
    #[must_use]
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// Calls `progress` often, with the histories done and their total, which is 0 until it is known.
    /// On `Break` the check removes what it made, and ends as [`CheckError::CannotRun`].
    #[must_use]
    pub fn on_progress(
        self,
        progress: impl Fn(usize, usize) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    /// Runs the check. Every wait is bounded by `sleep`, which is your runtime's timer.
    ///
    /// A service that takes one type of body needs
    /// `.map_request(|request: Request<_>| request.map(Body::new))`.
    pub async fn check<S, B, W>(
        &self,
        service: S,
        sleep: impl Fn(Duration) -> W,
    ) -> Result<Report, CheckError>
    where
        S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
        B: Body<Error: Into<BoxError>> + 'static,
        W: Future<Output = ()>,
    {
        self.check_host(&(RefCell::new(service), sleep)).await
    }

    fn check_host<'a>(
        &'a self,
        host: &'a dyn Host,
    ) -> futures_util::future::LocalBoxFuture<'a, Result<Report, CheckError>> {
        Box::pin(async move {
            let (mut tenants, outsiders) = self.parties().map_err(CheckError::CannotRun)?;
            let mut kinds = self.kinds().map_err(CheckError::CannotRun)?;
            let progress = Cell::new((0, 0));
            let goes_on = || (self.progress)(progress.get().0, progress.get().1).is_continue();
            let wire = Wire { host, requests: Cell::new(0) };
            let session = Session::new(wire, &goes_on);

            let outcome = match self.prepare(&session, &mut tenants, &outsiders, &mut kinds).await {
                Ok(()) => self.examine(&session, &tenants, &outsiders, &kinds, &progress).await,
                Err(halt) => Err(CheckError::CannotRun(halt)),
            };
            let mut left_behind = Vec::new();
            for tenant in &tenants {
                left_behind.extend(session.sweep(tenant, &kinds).await.unwrap_or_else(|_| {
                    vec![format!("perhaps some {}* in {}", session.tag, tenant.path)]
                }));
            }
            outcome.map_err(|error| self.finish(error, &left_behind))?;

            let coverage = session.coverage.take();
            let mut not_tried = coverage.not_tried();
            if outsiders.is_empty() {
                not_tried.push("whether a closed workspace looks unknown (no outsider)".to_owned());
            }
            let (histories, requests) = (coverage.histories, session.wire.requests.get());
            Ok(Report { histories, requests, not_tried, left_behind })
        })
    }

    fn parties(&self) -> Result<(Vec<Party>, Vec<Party>), Halt> {
        let parse = |given: &[(String, Credentials)], is_outsider| {
            Result::<Vec<_>, Halt>::from_iter(given.iter().map(|(path, credentials)| {
                let path = path.parse::<WorkspacePath>().map_err(|error| error.to_string())?;
                Ok(Party { path, credentials: credentials.clone(), is_outsider, cluster: None })
            }))
        };
        let (tenants, outsiders) = (parse(&self.workspaces, false)?, parse(&self.outsiders, true)?);
        let count =
            |party: &Party| tenants.iter().filter(|tenant| tenant.path == party.path).count();
        if tenants.len() < 2 || tenants.iter().any(|tenant| count(tenant) > 1) {
            return Err("it needs two or more workspaces that all differ".to_owned());
        }
        match outsiders.iter().find(|outsider| count(outsider) == 0) {
            Some(stray) => {
                Err(format!("{} has an outsider, but is not one of the workspaces", stray.path))
            }
            None => Ok((tenants, outsiders)),
        }
    }

    fn kinds(&self) -> Result<Vec<Kind>, Halt> {
        let config_map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": "default"},
            "data": {"key": "value"},
        });
        let given =
            self.samples.iter().map(|(resource, sample)| Kind::of(sample, resource.as_deref()));
        given.chain(self.samples.is_empty().then(|| Kind::of(&config_map, None))).collect()
    }

    async fn prepare(
        &self,
        session: &Session<'_>,
        tenants: &mut [Party],
        outsiders: &[Party],
        kinds: &mut [Kind],
    ) -> Result<(), Halt> {
        for (at, kind) in kinds.iter_mut().enumerate() {
            let is_named = self.samples.get(at).is_some_and(|(resource, _)| resource.is_some());
            kind.discover(&session.wire.get(&tenants[0], &kind.api).await?.json(), is_named);
        }
        if kinds.iter().any(|kind| kind.namespaces.is_some()) {
            for tenant in &*tenants {
                session.create_namespace(tenant).await?;
            }
        }
        for kind in kinds {
            session.probe(kind, tenants).await?;
            let parties = [tenants[0].clone(), tenants[1].clone()];
            kind.watches = Trial { session, kind, parties }.watch_works().await?;
            for outsider in outsiders {
                session.probe_outsider(outsider, kind).await?;
            }
        }
        Ok(())
    }

    async fn examine(
        &self,
        session: &Session<'_>,
        tenants: &[Party],
        outsiders: &[Party],
        kinds: &[Kind],
        progress: &Cell<(usize, usize)>,
    ) -> Result<(), CheckError> {
        let mut trials = Vec::new();
        for kind in kinds {
            let trial = |first: &Party, second: &Party| Trial {
                session,
                kind,
                parties: [first.clone(), second.clone()],
            };
            for (at, tenant) in tenants.iter().enumerate() {
                for other in &tenants[at + 1..] {
                    let seed = self.seed.wrapping_add((trials.len() as u64) << 32);
                    let trial = if seed.is_multiple_of(2) {
                        trial(tenant, other)
                    } else {
                        trial(other, tenant)
                    };
                    trials.push((trial, Some(Runner::new().seed(seed).cases(self.cases))));
                }
                let own = outsiders.iter().filter(|outsider| outsider.path == tenant.path);
                trials.extend(own.map(|outsider| (trial(tenant, outsider), None)));
            }
        }
        // First all that is fixed, whose histories are the plainest.
        let fixed = trials.iter().flat_map(|(trial, runner)| {
            let histories = match runner {
                Some(_) => plan::between_tenants(trial.kind),
                None => plan::with_outsider(trial.kind),
            };
            histories.into_iter().map(move |history| (trial, history))
        });
        let fixed = Vec::from_iter(fixed);
        let random = || trials.iter().filter_map(|(trial, runner)| Some((trial, (*runner)?)));
        let total = fixed.len() + random().count() * self.cases as usize;
        let random = random().flat_map(|(trial, runner)| {
            runner
                .generate(plan::random())
                .take(self.cases as usize)
                .map(move |history| (trial, history))
        });
        for (done, (trial, history)) in fixed.into_iter().chain(random).enumerate() {
            progress.set((done, total));
            if let Some(finding) = trial.examine(&history).await.map_err(CheckError::CannotRun)? {
                return Err(trial.accuse(&finding));
            }
        }
        let barren = session.coverage.borrow().barren;
        if barren * 4 > total {
            return Err(CheckError::CannotRun(format!(
                "it tried too little: in {barren} of {total} histories the server created nothing, or was too busy"
            )));
        }
        Ok(())
    }

    /// Adds what was left behind, and takes out any credential that the server has quoted.
    fn finish(&self, mut error: CheckError, left_behind: &[String]) -> CheckError {
        let (CheckError::Leak { report: text, .. } | CheckError::CannotRun(text)) = &mut error;
        *text += &report::section("left behind", left_behind);
        let all = self.workspaces.iter().chain(&self.outsiders);
        // A token as short as a word is a test's, and may well be part of a workspace's name.
        for (.., secret) in all.flat_map(|(_, credentials)| credentials.secrets()) {
            if secret.len() >= 12 {
                *text = text.replace(secret, "<credential>");
            }
        }
        error
    }
}

impl Default for IsolationCheck {
    fn default() -> Self {
        Self::new()
    }
}

/// Leaves out the samples, which may be Secrets.
impl fmt::Debug for IsolationCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IsolationCheck")
            .field("workspaces", &self.workspaces)
            .field("seed", &self.seed)
            .field("cases", &self.cases)
            .finish_non_exhaustive()
    }
}
