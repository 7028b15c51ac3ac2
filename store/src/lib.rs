//! The run directory and the HDF5 formats.
#![forbid(unsafe_code)]

mod error;
pub mod launches;
mod parts;
pub mod profile;
pub mod ranges;
pub mod rank;
mod references;
pub mod replace;
pub mod run;
mod tables;
pub mod terms;
pub mod trace;
pub mod units;

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use error::{Error, Problem, Result};

/// The version of both file formats. A change that an older reader would misread raises it.
pub const FORMAT_VERSION: u64 = 2;

/// Opens a file and tells its length. A pipe or device in its place is refused, not waited for.
fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok((file, metadata.len()))
}
