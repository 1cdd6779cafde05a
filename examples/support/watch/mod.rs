//! A kube-rs watch on any kind, on a plain cluster or across `/clusters/*`, as a stream of
//! [`WatchEvent`](kcp_core::WatchEvent)s that never ends.
//!
//! ```no_run
//! use futures_util::StreamExt;
//! use kcp_core::workspace::Workspace;
//! use kcp_examples::watch::{Kind, Source};
//!
//! # async fn run() -> anyhow::Result<()> {
//! let source = Source::from_kubeconfig(".kcp/kubeconfig".as_ref()).await?;
//! let kind = Kind::new("tenancy.kcp.io/v1alpha1", "Workspace", "workspaces");
//! let mut events = source.watch::<Workspace>(kind);
//! while let Some(event) = events.next().await {
//!     println!("{:?}", event.map(|workspace| workspace.metadata.name));
//! }
//! # Ok(())
//! # }
//! ```

mod kind;
mod raw;
mod source;
mod stream;

pub use kind::Kind;
pub use source::{Source, Style};
pub use stream::WatchError;
