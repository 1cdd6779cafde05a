//! The flag for an audit log, and the layer that writes it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs::File, time::SystemTime};

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::{body::Body, middleware::Next, response::Response};
use http::StatusCode;
use http_body_util::BodyExt;
use kcp_handlers::AuditEvent;
use kcp_hyper::Peer;
use serde_json::Value;

/// Flatten these into a program's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct AuditFlags {
    /// Append an audit.k8s.io/v1 Event for each request to this file, or - for standard output
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
}

/// Where the events go, if anywhere. It is the state of [`record`].
#[derive(Clone)]
pub struct AuditLog(Option<Arc<Mutex<dyn Write + Send>>>);

impl AuditFlags {
    /// Opens the log. Each event is one write at the file's end, so it can be rotated by truncation.
    pub fn open(&self) -> Result<AuditLog> {
        Ok(AuditLog(match &self.audit_log {
            None => None,
            Some(path) if path.as_os_str() == "-" => Some(Arc::new(Mutex::new(io::stdout()))),
            Some(path) => {
                let file = crate::files::private(File::options().append(true)).open(path);
                let file =
                    file.with_context(|| format!("--audit-log: cannot open {}", path.display()))?;
                Some(Arc::new(Mutex::new(file)))
            }
        }))
    }
}

impl AuditLog {
    fn write(&self, event: &Value) {
        let (Some(log), line) = (&self.0, format!("{event}\n")) else { return };
        let written = log.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes());
        if let Err(error) = written {
            tracing::error!(%error, "cannot write the audit log");
        }
    }
}

impl std::fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditLog").finish_non_exhaustive()
    }
}

/// The middleware, for `axum::middleware::from_fn_with_state`. It goes outside the stack.
pub async fn record(State(log): State<AuditLog>, mut request: Request, next: Next) -> Response {
    if log.0.is_none() {
        return next.run(request).await;
    }
    let id = kcp_hyper::random_token().unwrap_or_default();
    let source = Peer::of(request.extensions()).map(|peer| peer.address().ip());
    let event = AuditEvent::begin(&mut request, id.get(..32).unwrap_or(&id), SystemTime::now());
    let event = source.into_iter().fold(event, AuditEvent::with_source);
    let mut logged = Logged { event: Some(event), code: None, log };

    let (head, body) = next.run(request).await.into_parts();
    logged.code = Some(head.status);
    let started = logged.event.as_ref().filter(|_| head.status.as_u16() < 300);
    if let Some(started) = started.and_then(|it| it.started(head.status, SystemTime::now())) {
        logged.log.write(&started);
    }
    // The body holds the event until it is dropped, and keeps its length.
    let body = body.map_err(move |error| {
        let _ = &logged;
        error
    });
    Response::from_parts(head, Body::new(body))
}

/// Writes its event when it is dropped, so that a cancelled request is logged too.
struct Logged {
    event: Option<AuditEvent>,
    code: Option<StatusCode>,
    log: AuditLog,
}

impl Drop for Logged {
    fn drop(&mut self) {
        if let Some(event) = self.event.take() {
            self.log.write(&event.finish(self.code, SystemTime::now()));
        }
    }
}
