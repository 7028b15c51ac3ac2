//! End-to-end tests: hangs.
