//! A namespaced, multi-tenant registry of Kubernetes clusters, with no runtime.
