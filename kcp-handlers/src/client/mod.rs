//! Layers for clients of a kcp-style server. They fit any tower client, such as kube-rs's.
//!
//! | Layer | Job |
//! |---|---|
//! | [`TargetClusterLayer`] | Sends each request to a cluster: the client's, or the request's own |
//! | [`AddIdentityLayer`] | Narrows wildcard requests to one export's objects |
//! | [`FollowRedirectLayer`] | Follows a mount's redirect, and tells the new server URL |
//!
//! A request must pass them in that order: each reads what the one before has written.
//!
//! ```
//! use bytes::Bytes;
//! use http::{Request, Response};
//! use http_body_util::Full;
//! use kcp_core::{BoxError, RequestedCluster};
//! use kcp_handlers::client::{AddIdentityLayer, FollowRedirectLayer, TargetClusterLayer};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! let client = ServiceBuilder::new()
//!     .layer(TargetClusterLayer::new(RequestedCluster::Wildcard))
//!     .layer(AddIdentityLayer::new().identity("example.com", "widgets", "5d1c".parse()?))
//!     .layer(FollowRedirectLayer::new("https://kcp.example.com".parse()?))
//!     .service_fn(|request: Request<Full<Bytes>>| async move {
//!         Ok::<_, BoxError>(Response::new(request.uri().to_string()))
//!     });
//!
//! let request = Request::get("/apis/example.com/v1/widgets").body(Full::default())?;
//! let sent_to = futures_executor::block_on(client.oneshot(request))?.into_body();
//! assert_eq!(sent_to, "/clusters/*/apis/example.com/v1/widgets:5d1c");
//! # Ok::<(), BoxError>(())
//! ```

mod cluster;
mod error;
mod identity;
mod redirect;
mod shared;
mod url;

pub use cluster::{InCluster, TargetClusterLayer};
pub use error::ClientError;
pub use identity::AddIdentityLayer;
pub use redirect::{FollowRedirectLayer, FollowRedirectService, Redirected};
pub use url::split_server_url;
