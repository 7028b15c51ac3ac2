//! The layer of files: the C library's calls on [`descriptors`], on [`paths`] and on [`streams`].

mod buffer;
mod descriptors;
mod known;
mod names;
mod paths;
mod rows;
mod streams;
mod timing;

pub use rows::{PIPE_ROWS, ROWS};
