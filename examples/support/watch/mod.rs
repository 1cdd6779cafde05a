//! Watches any kind through kube-rs.
