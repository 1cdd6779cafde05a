//! Certificates and kubeconfigs for the example servers.
