//! Finds the files that describe one build of a program or library, and looks up addresses in them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mprof_store::rank::Object;

use super::arithmetic::Code;
use super::debug_files::{by_build_id, by_debug_link, shared_debug_file};
use super::demangle::{demangle, without_variant};
use super::elf::Elf;
use super::file_times::{SECOND_NS, compare_file_times};
use super::frame::Frame;
use super::lines::Lines;
use crate::own_frame::is_runtime_object;

pub struct Image {
    /// The object's own file and its separate debug file. The one whose names are better comes first.
    files: Vec<Elf>,
    lines: Lines,
    is_runtime: bool,
}

/// Why an object cannot be looked into.
pub enum Absence {
    /// It never was a file, like the kernel's vDSO.
    Virtual,
    Unreadable,
    Rebuilt,
}

impl Absence {
    pub fn warning(&self, path: &str) -> Option<String> {
        let (cause, remedy) = match self {
            Self::Virtual => return None,
            Self::Unreadable => ("is gone or cannot be read here", "merge again where it can be read"),
            Self::Rebuilt => {
                ("has been rebuilt since the run", "put back the build that ran, and merge again")
            }
        };
        Some(format!("{path} {cause}, so code in it is shown without function or line: {remedy}"))
    }
}

impl Image {
    pub fn open(object: &Object) -> Result<Self, Absence> {
        let own = own_file(object);
        let debug = match &own {
            Ok(own) if own.has_lines => None,
            _ => by_build_id(&object.build_id).or_else(|| by_debug_link(own.as_ref().ok()?)),
        };
        let mut files: Vec<Elf> = match (debug, own) {
            (None, Err(absence)) => return Err(absence),
            (debug, own) => debug.into_iter().chain(own.ok()).collect(),
        };
        // Users know a language's library by the names that it exports, and have no use for its lines.
        let is_runtime = is_runtime_object(&object.path);
        if is_runtime {
            files.reverse();
        }
        tracing::debug!(object = object.path, from = ?files[0].path, "reading symbols");
        let described = files.iter().find(|file| file.has_lines && !is_runtime);
        let lines = described.map_or(Lines::None, |file| Lines::open(file, shared_debug_file(file).as_ref()));
        Ok(Self { files, lines, is_runtime })
    }

    pub fn warning(&self, path: &str) -> Option<String> {
        matches!(self.lines, Lines::Overwritten).then(|| {
            format!(
                "{path} was overwritten during the merge, so some code in it is shown without its line: put back the \
                 build that ran, and merge again"
            )
        })
    }

    pub fn arithmetic_at(&self, address: u64) -> Option<Code> {
        self.files.iter().find_map(|file| file.arithmetic_at(address))
    }

    /// Innermost first; none if nothing is known.
    pub fn frames(&mut self, path: &str, address: u64) -> Vec<Frame> {
        let mut frames = self.lines.frames(address);
        if let Some(symbol) = self.files.iter().find_map(|file| file.symbol_at(address)) {
            frames.resize(frames.len().max(1), Frame::default());
            if let Some(outermost) = frames.last_mut().filter(|frame| frame.function.is_empty()) {
                let symbol = if self.is_runtime { without_variant(symbol) } else { symbol };
                outermost.function = demangle(symbol, false);
            }
        }
        if frames.is_empty() {
            let start = self.files.iter().find_map(|file| file.unwind_entries.around(address));
            frames.extend(start.map(|extent| Frame::unnamed(path, extent.start)));
        }
        frames
    }
}

/// The file at the object's path, if it is still the one that ran.
fn own_file(object: &Object) -> Result<Elf, Absence> {
    if !object.path.contains('/') {
        return Err(Absence::Virtual);
    }
    let files = spelled_like(&object.path).into_iter().map(|path| same_build(&path, object));
    files.reduce(Result::or).unwrap_or(Err(Absence::Unreadable))
}

/// Rank files hold paths as text, in which U+FFFD stands for any bytes that are not UTF-8.
fn spelled_like(text: &str) -> Vec<PathBuf> {
    Path::new(text).iter().fold(vec![PathBuf::new()], |parents, name| {
        let name = name.to_string_lossy();
        if !name.contains(char::REPLACEMENT_CHARACTER) {
            return parents.iter().map(|parent| parent.join(&*name)).collect();
        }
        let entries = parents.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let alike = entries.filter(|entry| entry.file_name().to_string_lossy() == name);
        alike.map(|entry| entry.path()).collect()
    })
}

fn same_build(path: &Path, object: &Object) -> Result<Elf, Absence> {
    let (file, metadata) = Elf::read(path).zip(path.metadata().ok()).ok_or(Absence::Unreadable)?;
    let modified_unix_ns =
        (metadata.mtime() as u64).wrapping_mul(SECOND_NS).wrapping_add(metadata.mtime_nsec() as u64);
    let is_same = if object.build_id.is_empty() {
        metadata.len() == object.file_bytes
            && compare_file_times(modified_unix_ns, object.modified_unix_ns).is_eq()
    } else {
        file.build_id == object.build_id
    };
    if is_same { Ok(file) } else { Err(Absence::Rebuilt) }
}
