//! The proxy layer's transport.
