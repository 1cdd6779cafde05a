//! Tables and partial metadata for any JSON API.

mod layout;
mod negotiate;
mod render;
mod service;
mod watch;

use std::{fmt, sync::Arc, time::SystemTime};

use super::TableProvider;
pub use service::{TableFuture, TableService};

/// Answers requests for a `Table` or for `PartialObjectMetadata` from a service that speaks only
/// plain JSON. Objects, lists and watches are converted; errors and all else pass through.
///
/// It wraps the host's service, inside the [stack](crate::StackLayer), which tells it when a
/// request is a wildcard one and needs a `Cluster` column. It also works alone.
///
/// A [`Printer`](super::Printer) in the response's extensions takes the place of the provider's.
/// That is how a host prints a custom resource with the columns of the tenant's own CRD.
///
/// ```
/// use std::time::SystemTime;
///
/// use http::{Request, Response};
/// use http_body_util::{BodyExt, Full};
/// use kcp_handlers::table::{Table, TableLayer, TableProvider};
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let service = ServiceBuilder::new()
///     .layer(TableLayer::new(TableProvider::new(), SystemTime::now))
///     .service_fn(async |_: Request<()>| {
///         let json = r#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}"#;
///         Response::builder().header("content-type", "application/json").body(Full::from(json))
///     });
/// let request = Request::get("/api/v1/namespaces/shop")
///     .header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1");
/// # futures_executor::block_on(async {
/// let body = service.oneshot(request.body(())?).await?.collect().await?.to_bytes();
/// let table: Table = serde_json::from_slice(&body)?;
/// assert_eq!(table.rows[0].cells, ["shop", "Active", "<unknown>"]);
/// # Ok::<(), kcp_core::BoxError>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct TableLayer {
    provider: TableProvider,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
    buffer_limit: usize,
}

impl TableLayer {
    /// The most bytes held of one response, or of one event in a watch: 128 MiB.
    const DEFAULT_BUFFER_LIMIT: usize = 128 << 20;

    /// Ages are counted up to what `clock` says: usually [`SystemTime::now`].
    pub fn new(
        provider: TableProvider,
        clock: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Self {
        Self { provider, clock: Arc::new(clock), buffer_limit: Self::DEFAULT_BUFFER_LIMIT }
    }

    /// Sets the most bytes held for conversion. A longer response becomes a 406 that names the
    /// limit, and a longer event ends its watch with that error.
    #[must_use]
    pub fn buffer_limit(self, bytes: usize) -> Self {
        Self { buffer_limit: bytes, ..self }
    }
}

impl fmt::Debug for TableLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableLayer")
            .field("buffer_limit", &self.buffer_limit)
            .finish_non_exhaustive()
    }
}
