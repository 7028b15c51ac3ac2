//! Aligns, matches and exports traced events.
