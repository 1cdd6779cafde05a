//! A server's life: hooks after start and before shutdown, health endpoints, and the drain.
//!
//! [`Server::run`] is one future for any executor. It neither listens nor spawns: the host passes in
//! the future that serves, and wraps its service in [`Server::layer`].
//!
//! ```
//! use kcp_handlers::server::Server;
//!
//! let mut server = Server::new();
//! server.add_post_start_hook("greet", |address: String, _stop| async move {
//!     println!("serving on {address}");
//!     Ok(())
//! })?;
//!
//! // With axum, for an `app` that is a tower service:
//! // `|stop| axum::serve(listener, ServiceExt::<Request>::into_make_service(app)).with_graceful_shutdown(stop)`
//! let serve = |stop| async {
//!     stop.await;
//!     Ok::<(), std::io::Error>(())
//! };
//! // With tokio: a wait for Ctrl-C.
//! let shutdown = async {};
//! futures_executor::block_on(server.run("127.0.0.1:6443".to_owned(), serve, shutdown))?;
//! # Ok::<(), kcp_handlers::server::ServerError>(())
//! ```

mod drain;
mod health;
mod layer;
mod run;
mod signal;

pub use layer::{ServerFuture, ServerLayer, ServerService};
pub use run::{Server, ServerError};
pub use signal::StopSignal;
