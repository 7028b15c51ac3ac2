//! Finds the files that describe one build of a program or library, and looks up addresses in them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mprof_store::rank::Object;

use super::demangle::demangle;
use super::elf::Elf;
use super::lines::Lines;
use super::{Frame, SECOND_NS, compare_file_times};

/// More directories to search like `/usr/lib/debug`, separated by colons.
const DEBUG_PATH_VARIABLE: &str = "MPROF_DEBUG_PATH";

pub struct Image {
    /// The separate debug file, if any, comes first: it has the fuller symbol table.
    files: Vec<Elf>,
    lines: Lines,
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
        let files: Vec<Elf> = match (debug, own) {
            (None, Err(absence)) => return Err(absence),
            (debug, own) => debug.into_iter().chain(own.ok()).collect(),
        };
        tracing::debug!(object = object.path, from = ?files[0].path, "reading symbols");
        let described = files.iter().find(|file| file.has_lines);
        let lines = described.map_or(Lines::None, |file| Lines::open(file, shared_debug_file(file).as_ref()));
        Ok(Self { files, lines })
    }

    pub fn warning(&self, path: &str) -> Option<String> {
        matches!(self.lines, Lines::Overwritten).then(|| {
            format!(
                "{path} was overwritten during the merge, so some code in it is shown without its line: put back the \
                 build that ran, and merge again"
            )
        })
    }

    /// Innermost first; none if nothing is known.
    pub fn frames(&mut self, address: u64) -> Vec<Frame> {
        let mut frames = self.lines.frames(address);
        if let Some(symbol) = self.files.iter().find_map(|file| file.symbol_at(address)) {
            frames.resize(frames.len().max(1), Frame::default());
            if let Some(outermost) = frames.last_mut().filter(|frame| frame.function.is_empty()) {
                outermost.function = demangle(symbol, false);
            }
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

fn debug_roots() -> Vec<PathBuf> {
    let added = std::env::var_os(DEBUG_PATH_VARIABLE).unwrap_or_default();
    let added = std::env::split_paths(&added).filter(|root| !root.as_os_str().is_empty());
    added.chain(["/usr/lib/debug".into()]).collect()
}

fn by_build_id(build_id: &str) -> Option<Elf> {
    let (head, tail) = build_id.split_at_checked(2)?;
    let paths = debug_roots().into_iter().map(|root| root.join(format!(".build-id/{head}/{tail}.debug")));
    paths.filter_map(|path| Elf::read(&path)).find(|file| file.build_id == build_id)
}

/// Looks where GDB does.
fn by_debug_link(own: &Elf) -> Option<Elf> {
    let (name, expected) = own.debug_link.as_ref()?;
    let real_path = own.path.canonicalize().ok()?;
    let beside = real_path.parent()?;
    let relative = beside.strip_prefix("/").ok()?;
    let mirrored = debug_roots().into_iter().map(|root| root.join(relative));
    let directories = [beside.to_owned(), beside.join(".debug")].into_iter().chain(mirrored);
    directories.map(|directory| directory.join(name)).filter_map(|path| Elf::read(&path)).find(|file| {
        let is_same_build = match own.build_id.as_str() {
            "" => checksum(&file.path) == Some(*expected),
            build_id => file.build_id == build_id,
        };
        is_same_build && file.path != real_path
    })
}

/// Distributions move what their debug files have in common into one more file.
fn shared_debug_file(debug: &Elf) -> Option<Elf> {
    let (path, build_id) = debug.shared_link.as_ref()?;
    let linked = Elf::read(&debug.path.canonicalize().ok()?.parent()?.join(path));
    linked.filter(|file| file.build_id == *build_id).or_else(|| by_build_id(build_id))
}

fn checksum(path: &Path) -> Option<u32> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let bytes = reader.fill_buf().ok()?;
        if bytes.is_empty() {
            return Some(hasher.finalize());
        }
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
}
