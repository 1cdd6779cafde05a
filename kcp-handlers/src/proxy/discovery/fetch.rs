//! Reads discovery documents, within a limit.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use http::header::ACCEPT;
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use kcp_core::discovery::{Document, Form, Listing};
use kcp_core::resolve::Forward;
use kcp_core::{BoxError, Quoted};
use tower::{ServiceExt, util::BoxCloneService};

use crate::proxy::{Target, exchange::causes};

pub(super) const CONCURRENT_REQUESTS: usize = 8;

/// The most bytes of discovery that are read from either source for one merged answer.
const MAX_DISCOVERY_BYTES: usize = 8 * 1024 * 1024;

/// The most JSON objects and arrays in a target's documents. Real discovery has far fewer in 8 MiB.
const MAX_CONTAINERS: usize = 1 << 18;

type Chunks = UnsyncBoxBody<Bytes, BoxError>;

/// The host's transport, for requests that have no body.
pub(in crate::proxy) type Transport = BoxCloneService<Request<()>, Response<Chunks>, BoxError>;

/// What one source may still send, over all of its documents.
pub(super) struct Budget {
    bytes: AtomicUsize,
    containers: AtomicUsize,
    /// How many documents did not arrive. Each may have taken a whole timeout.
    lost: AtomicUsize,
}

impl Budget {
    pub(super) fn of_own_cluster() -> Self {
        Self { bytes: MAX_DISCOVERY_BYTES.into(), containers: usize::MAX.into(), lost: 0.into() }
    }

    pub(super) fn of_target() -> Self {
        Self { containers: MAX_CONTAINERS.into(), ..Self::of_own_cluster() }
    }

    pub(super) async fn read(
        &self,
        document: Document<'_>,
        mut body: Chunks,
    ) -> Result<Listing, String> {
        let too_large = || format!("it is larger than {} MiB", MAX_DISCOVERY_BYTES >> 20);
        if body.size_hint().lower() > MAX_DISCOVERY_BYTES as u64 {
            return Err(too_large());
        }
        let mut json = Vec::new();
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|error| self.lose(error))?.into_data().unwrap_or_default();
            if !spend(&self.bytes, data.len()) {
                return Err(too_large());
            }
            if !spend(&self.containers, data.iter().filter(|byte| b"[{".contains(byte)).count()) {
                return Err(format!("it has more than {MAX_CONTAINERS} objects and arrays"));
            }
            json.extend_from_slice(&data);
        }
        Listing::parse(document, &json)
            .map_err(|error| format!("it is malformed: {}", Quoted(&error.to_string())))
    }

    fn lose(&self, error: BoxError) -> String {
        self.lost.fetch_add(1, Ordering::Relaxed);
        format!("it did not arrive: {}", Quoted(&causes(&*error)))
    }
}

fn spend(left: &AtomicUsize, cost: usize) -> bool {
    left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(cost)).is_ok()
}

/// Asks a target on the caller's behalf.
pub(super) struct Fetcher<'a> {
    /// Locked only to be cloned: a transport need not be `Sync`.
    pub(super) transport: Mutex<Transport>,
    pub(super) forward: &'a Forward,
    pub(super) target: Target,
    pub(super) headers: HeaderMap,
    pub(super) budget: Budget,
}

impl Fetcher<'_> {
    /// `None` if the target has no such document. An error is for the caller to read.
    pub(super) async fn get(&self, document: Document<'_>) -> Result<Option<Listing>, String> {
        let path = document.path();
        let form = if document.is_root() { Form::Aggregated } else { Form::Legacy };
        let failed = |fault| format!("the target's {path}: {fault}");
        if self.budget.lost.load(Ordering::Relaxed) >= CONCURRENT_REQUESTS {
            return Err(failed("it was not asked for, since too many did not arrive".to_owned()));
        }
        let rest = PathAndQuery::try_from(path.as_str()).ok();
        let uri = rest.and_then(|rest| self.forward.uri(&rest).ok());
        let mut request = Request::new(());
        *request.uri_mut() = uri.ok_or_else(|| failed("its URI is too long".to_owned()))?;
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(form.accept()));
        request.extensions_mut().insert(self.target.clone());

        let transport = self.transport.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let response = transport.oneshot(request).await;
        let response = response.map_err(|error| failed(self.budget.lose(error)))?;
        match response.status() {
            StatusCode::OK => {
                self.budget.read(document, response.into_body()).await.map(Some).map_err(failed)
            }
            StatusCode::NOT_FOUND => Ok(None),
            status => Err(failed(format!("it gave {status}"))),
        }
    }
}
