//! End-to-end tests: real programs.
