//! Layers for clients of a kcp-style server.
