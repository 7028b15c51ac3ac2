//! End-to-end tests: activity.
