//! End-to-end tests: scale.
