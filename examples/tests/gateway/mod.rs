//! The `gateway` program, and the watch that feeds it.

mod apiserver;
mod e2e;
mod files;
mod shard;
mod shards;
mod soak;
mod watch;
