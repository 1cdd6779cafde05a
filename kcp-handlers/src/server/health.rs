//! `/readyz`, `/livez` and `/healthz`.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, Uri, header::CONTENT_TYPE};

use super::StopSignal;

type ReadyCheck = Box<dyn Fn() -> Result<String, String> + Send>;

/// How far the server has come, shared by `run` and the layer.
pub(super) struct Health {
    pending_hooks: Mutex<BTreeSet<String>>,
    checks: Mutex<Vec<(String, ReadyCheck)>>,
    /// Shutdown has begun.
    pub(super) stopping: StopSignal,
    /// The pre-shutdown hooks are done.
    pub(super) draining: StopSignal,
}

impl Health {
    pub(super) fn new() -> Self {
        Self {
            pending_hooks: Mutex::default(),
            checks: Mutex::default(),
            stopping: StopSignal::new(),
            draining: StopSignal::new(),
        }
    }

    pub(super) fn pending_hooks(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.pending_hooks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A check that has panicked must not take the others out of `/readyz`.
    pub(super) fn checks(&self) -> MutexGuard<'_, Vec<(String, ReadyCheck)>> {
        self.checks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The report, in kube-apiserver's form, if the request is a probe.
    pub(super) fn probe(&self, method: &Method, uri: &Uri) -> Option<Response<Bytes>> {
        let check = uri
            .path()
            .strip_prefix('/')
            .filter(|check| matches!(*check, "readyz" | "livez" | "healthz"))?;
        if !matches!(*method, Method::GET | Method::HEAD) {
            return None;
        }
        let mut failures: String = self
            .pending_hooks()
            .iter()
            .map(|hook| format!("[-]poststarthook/{hook} failed: not finished\n"))
            .collect();
        // A server that is draining is alive: a restart would cut its requests short.
        if check == "readyz" && self.stopping.is_stopped() {
            failures.push_str("[-]shutdown failed: the server is shutting down\n");
        }
        let mut passed = String::new();
        for (name, state) in self.checks().iter().filter(|_| check == "readyz") {
            match state() {
                Ok(detail) => passed.push_str(&format!("[+]{name} ok: {detail}\n")),
                Err(detail) => failures.push_str(&format!("[-]{name} failed: {detail}\n")),
            }
        }
        let mut response = Response::new(Bytes::from_static(b"ok"));
        if uri.query().is_some_and(|query| query.split(['&', '=']).any(|key| key == "verbose")) {
            *response.body_mut() = format!("{passed}{check} check passed\n").into();
        }
        if !failures.is_empty() {
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
            *response.body_mut() = format!("{passed}{failures}{check} check failed\n").into();
        }
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        Some(response)
    }
}

impl std::fmt::Debug for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Health").field("pending_hooks", &self.pending_hooks).finish_non_exhaustive()
    }
}
