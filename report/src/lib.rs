//! Shows a profile as text, JSON, CSV, HTML or a comparison.
