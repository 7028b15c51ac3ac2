//! End-to-end tests: surroundings.
