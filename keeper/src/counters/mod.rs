//! Figures of the whole process and of its node.

mod names;
mod rights;

pub use names::check_counter_names;
pub use rights::{Rights, counter_rights};
