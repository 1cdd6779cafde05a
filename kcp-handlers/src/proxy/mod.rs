//! Forwards requests to shards and mounts.
