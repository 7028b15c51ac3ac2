//! Shows a profile as text, JSON, CSV, HTML or a comparison.
//! Each table is described once, in `tables`, and every format is written from that description.
#![forbid(unsafe_code)]

mod account;
mod call_totals;
pub mod csv;
pub mod diff;
pub mod folded;
mod hot_code;
pub mod html;
pub mod json;
mod layout;
mod names;
mod output;
mod rank_states;
mod selection;
mod sentences;
pub mod status;
mod style;
mod table;
mod tables;
pub mod text;
mod time_split;
mod units;
mod view;

pub use output::Error;
pub use style::{Style, plain};
pub use view::{Selection, View};
