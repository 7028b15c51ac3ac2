//! End-to-end tests: clusters.
