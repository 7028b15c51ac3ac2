//! End-to-end tests: tracing.
