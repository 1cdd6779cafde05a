//! kubectl's tables.
