//! Reduces rank files to one profile.
