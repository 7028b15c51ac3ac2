//! End-to-end tests: endings.
