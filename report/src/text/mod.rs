//! Reports for a terminal.

mod costly_calls;
mod full;
mod launches;
pub(crate) mod lines;
mod rank_bars;
mod summary;

pub use full::full;
pub use launches::{LaunchRow, launches};
pub use summary::summary;
