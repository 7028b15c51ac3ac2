//! End-to-end tests: damage.
