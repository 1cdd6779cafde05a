//! Home workspaces: `~`, and a home that is created by its owner's first request.
//!
//! [`HomeLayer`] makes every decision. The host supplies a [`HomeStore`], which reads and writes, and
//! an authorizer that lets users `get` and `create` the Workspace `~` in root.
//!
//! ```
//! use std::{collections::BTreeMap, sync::Mutex};
//!
//! use http::{Request, Response, request::Parts};
//! use http_body_util::{BodyExt, Full};
//! use kcp_core::auth::{Attributes, Decision, User};
//! use kcp_core::{BoxError, WorkspacePath, resolve::Resolver};
//! use kcp_handlers::StackLayer;
//! use kcp_handlers::home::{Grant, HomeLayer, HomeStore, NewWorkspace, StoredWorkspace};
//! use tower::{Layer, ServiceExt, service_fn};
//!
//! #[derive(Default)]
//! struct Store(Mutex<BTreeMap<WorkspacePath, StoredWorkspace>>);
//!
//! impl HomeStore for Store {
//!     async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
//!         Ok(self.0.lock().unwrap().get(path).cloned())
//!     }
//!
//!     async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
//!         let stored = StoredWorkspace::ready().with_owner(new.owner());
//!         self.0.lock().unwrap().entry(new.path().clone()).or_insert(stored);
//!         Ok(())
//!     }
//!
//!     async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
//!         // A real store first writes `grant.objects()` for its authorizer.
//!         let mut all = self.0.lock().unwrap();
//!         let home = all.get_mut(grant.home()).ok_or("no such home")?;
//!         *home = home.clone().with_granted(true);
//!         Ok(())
//!     }
//! }
//!
//! let allow = |_: &Attributes<'_>| Decision::Allow;
//! let homes = HomeLayer::new(Store::default(), allow, "https://kcp.example.com".parse()?);
//! let service = StackLayer::new(|_: &Parts| Some(User::new("alice")), Resolver::path_is_name(), allow)
//!     .homes(homes)
//!     .layer(service_fn(async |_: Request<()>| Ok::<_, BoxError>(Response::new(Full::<bytes::Bytes>::default()))));
//!
//! let request = Request::get("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces/~").body(())?;
//! let body = futures_executor::block_on(async {
//!     Ok::<_, BoxError>(service.oneshot(request).await?.collect().await?.to_bytes())
//! })?;
//! let home: serde_json::Value = serde_json::from_slice(&body)?;
//! assert_eq!(
//!     home["spec"]["URL"],
//!     "https://kcp.example.com/clusters/root:users:fp:ma:alice-7j3dvetjoi6i3oh2",
//! );
//! # Ok::<(), BoxError>(())
//! ```

#[cfg(feature = "proptest")]
pub(crate) mod testing;

mod homes;
mod layer;
mod objects;
mod settings;
mod store;
mod tilde;
mod visit;

pub use homes::{Homes, Transact};
pub use layer::HomeLayer;
pub use objects::{Grant, NewWorkspace};
pub use store::{HomeStore, StoredWorkspace};
