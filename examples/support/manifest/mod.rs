//! Reads the manifests that `-f` names.
