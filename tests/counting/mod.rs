//! End-to-end tests: counting.
