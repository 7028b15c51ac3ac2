//! Writing a report out, and what can go wrong.

use std::io;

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
pub(crate) fn buffered<W: io::Write>(
    out: W,
    write: impl FnOnce(&mut io::BufWriter<W>) -> io::Result<()>,
) -> Result<(), Error> {
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    Ok(io::Write::flush(&mut out)?)
}
