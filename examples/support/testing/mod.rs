//! What the tests of the example programs share. A helper that cannot do its job panics.
//!
//! The tests run the programs as built. A whole `cargo test` builds them, but
//! **`cargo test --test NAME` does not**, so after changing one, first run
//! `cargo build --workspace --all-features --example PROGRAM`.
//!
//! ```no_run
//! use kcp_examples::testing::{self, ExampleServer};
//!
//! let answer = testing::explain(&["-o", "json", "path", "root:org"], "").json();
//! assert_eq!(answer["base"], "org");
//!
//! let server = ExampleServer::start("apiserver", &[]);
//! let kubectl = server.kubectl();
//! let watch = kubectl.spawn(&["get", "configmaps", "--watch"]);
//! kubectl.ok(&["create", "configmap", "colours"]);
//! watch.wait_for("colours");
//! kubectl.context("bob").run(&["get", "secrets"]).fails("forbidden");
//! ```

#![expect(clippy::expect_used, clippy::panic, reason = "a panic is how a test fails")]

mod endpoint;
mod example;
mod kube_apiserver;
mod kubectl;
mod mock_server;
mod mock_shard;
mod poll;
mod process;

pub use endpoint::Endpoint;
pub use example::{ExampleServer, example, explain};
pub use kube_apiserver::KubeApiserver;
pub use kubectl::Kubectl;
pub use mock_server::{Health, MockServer, lines};
pub use mock_shard::{EDGE_API, HANGING_TOKEN, MockShard, ShardData, token_of};
pub use poll::{DEADLINE, eventually, eventually_async};
pub use process::{Output, Process, run};
