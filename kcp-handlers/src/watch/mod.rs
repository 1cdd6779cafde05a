//! Watches over any store.
//!
//! The store [records](History::record) each change in a [`History`], and a [`Watch`] is only a
//! position in it. Nothing is buffered for a slow client: it falls off the end, and gets the 410 that
//! makes it list again.
//!
//! ```
//! use http_body_util::BodyExt;
//! use kcp_core::api::{Call, StoredObject};
//! use kcp_core::discovery::{ApiResource, Discovery};
//! use kcp_core::{ClusterName, ObjectKey, RequestInfo, auth::Scope};
//! use kcp_handlers::watch::History;
//!
//! let (pods, root) = (ApiResource::new("v1", "Pod", "pods"), ClusterName::root());
//! let info = RequestInfo::parse(&http::Method::GET, "/api/v1/pods?watch=1")?;
//! let call = Call::new(&Discovery::from_iter([pods.clone()]), &info, Scope::Cluster(&root), None)?;
//!
//! let history = History::new(0);
//! let mut watch = history.watch(&call, 0, []);
//! let pod = StoredObject::new(ObjectKey::new(root, Some("shop"), "web"), r#"{"kind":"Pod"}"#);
//! history.record(&pods, 1, None, Some(pod));
//!
//! let event = futures_executor::block_on(watch.frame()).and_then(|frame| frame.ok()?.into_data().ok());
//! assert_eq!(event.as_deref(), Some(&b"{\"type\":\"ADDED\",\"object\":{\"kind\":\"Pod\"}}\n"[..]));
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

pub(crate) mod event;
mod history;
mod log;
mod stream;

pub use history::History;
pub use stream::Watch;
