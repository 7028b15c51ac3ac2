//! End-to-end tests: command.
