//! Serves a tower service over TLS.
