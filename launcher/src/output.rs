//! Where a report goes: standard output, or a file that appears only when it is whole.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use mprof_report::Style;
use mprof_store::replace::{self, Replacement};

use crate::messages;

const HDF5_SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";

/// The format that the file's extension names, if it names one.
pub fn format_of<Format: ValueEnum>(file: Option<&Path>) -> Option<Format> {
    Format::from_str(file?.extension()?.to_str()?, true).ok()
}

pub fn write(file: Option<&Path>, render: impl FnOnce(&mut dyn Write, &Style) -> Result<()>) -> Result<()> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        let mut out = io::stdout().lock();
        let style = Style::detect(out.is_terminal());
        render(&mut out, &style)?;
        out.flush()?;
        return Ok(replace::flush(out).map_err(mprof_report::Error::Output)?);
    };
    let unwritable = |error: io::Error| {
        anyhow!("cannot write {}: {}; choose another file with -o", path.display(), messages::cause(&error))
    };
    if path.is_file() && is_hdf5(path) {
        bail!(
            "{} holds measurements, which a report would replace; choose another file with -o",
            path.display()
        );
    }
    let Some(target) = replaceable(path) else {
        let mut stream = File::create(path).map_err(unwritable)?;
        render(&mut stream, &Style::detect(false))?;
        return replace::close(stream).map_err(unwritable);
    };
    let draft = Replacement::create(&target).map_err(unwritable)?;
    render(&mut draft.file(), &Style::detect(false))?;
    draft.commit().map_err(unwritable)
}

/// The end of any links. `None` for what must be written through: a device, a pipe, or an open descriptor
/// such as `/dev/stdout`.
fn replaceable(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MOST_LINKS {
        let folder = path.parent()?.to_owned();
        let is_descriptor = folder.canonicalize().is_ok_and(|folder| folder.starts_with("/proc"));
        match path.read_link() {
            _ if is_descriptor => return None,
            Ok(target) => path = folder.join(target),
            Err(_) => return path.metadata().map_or(true, |entry| entry.is_file()).then_some(path),
        }
    }
    None
}

fn is_hdf5(path: &Path) -> bool {
    let mut start = [0; 8];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == HDF5_SIGNATURE
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<mprof_report::Error>().is_some_and(mprof_report::Error::is_broken_pipe)
        || error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
