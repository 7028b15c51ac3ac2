//! Shows a profile as text, JSON, CSV, HTML or a comparison.
//! Each table is described once, in `tables`, and every format is written from that description.
#![forbid(unsafe_code)]

mod call_totals;
pub mod csv;
pub mod diff;
pub mod folded;
pub mod html;
pub mod json;
mod layout;
mod names;
mod sentences;
pub mod status;
mod style;
mod table;
mod tables;
pub mod text;
mod units;
mod view;

use std::io;

pub use style::{Style, plain};
pub use view::{Selection, View};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The profile cannot give what was asked for; the text names the cause and the remedy.
    #[error("{0}")]
    Request(String),
    #[error("cannot write the report: {0}; check the space and the rights where it goes")]
    Output(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl Error {
    /// The reader left early, as `head` does.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// Runs `write` against a buffer in front of `out`, and flushes it.
fn buffered<W: io::Write>(
    out: W,
    write: impl FnOnce(&mut io::BufWriter<W>) -> io::Result<()>,
) -> Result<(), Error> {
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    Ok(io::Write::flush(&mut out)?)
}
