//! End-to-end tests: regions.
