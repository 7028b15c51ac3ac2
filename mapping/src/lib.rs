//! Reads the user's programs and libraries through mappings, which costs no memory, and survives their truncation.
//!
//! Reading past the end of a truncated file raises `SIGBUS`. The handler then puts zeros in the file's place.

mod guard;
mod mapped;
mod zeros;

pub use guard::guarded;
pub use mapped::{Mapped, blank_file_at};
