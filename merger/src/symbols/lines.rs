//! Reads debug information from mapped files, which a rebuild may overwrite at any moment.

use std::path::PathBuf;

use addr2line::Loader;
use mprof_mapping::guarded;

use super::demangle::{demangle, is_fortran};
use super::elf::{Elf, Stamp};
use super::frame::Frame;

pub enum Lines {
    None,
    Mapped { loader: Box<Loader>, files: Vec<(PathBuf, Stamp)> },
    Overwritten,
}

impl Lines {
    /// `shared` has the debug information that `file` shares with others.
    pub fn open(file: &Elf, shared: Option<&Elf>) -> Self {
        let files: Vec<_> =
            shared.into_iter().chain([file]).map(|file| (file.path.clone(), file.stamp)).collect();
        let loaded = guarded(|| Loader::new_with_sup(&file.path, shared.map(|shared| &shared.path)));
        match loaded.filter(|_| files.iter().all(|(path, stamp)| Stamp::of(path) == Some(*stamp))) {
            Some(Ok(loader)) => Self::Mapped { loader: Box::new(loader), files },
            Some(Err(_)) => Self::None,
            None => Self::Overwritten,
        }
    }

    /// Innermost first; none if nothing is known.
    pub fn frames(&mut self, address: u64) -> Vec<Frame> {
        let Self::Mapped { loader, files } = self else { return Vec::new() };
        // A file that is as long as before raises no fault, but shows the lines of another build.
        let is_intact =
            |(path, stamp): &(PathBuf, Stamp)| !Stamp::of(path).is_some_and(|now| now.overwrites(*stamp));
        let frames = guarded(|| look_up(loader, address)).filter(|_| files.iter().all(is_intact));
        if frames.is_none() {
            *self = Self::Overwritten;
        }
        frames.unwrap_or_default()
    }
}

fn look_up(loader: &Loader, address: u64) -> Vec<Frame> {
    let Ok(mut found) = loader.find_frames(address) else { return Vec::new() };
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let function = frame.function.and_then(|function| {
            Some(demangle(&function.raw_name().ok()?, function.language.is_some_and(is_fortran)))
        });
        let (file, line) = frame.location.map(|place| (place.file, place.line)).unwrap_or_default();
        frames.push(Frame {
            function: function.unwrap_or_default(),
            file: file.unwrap_or_default().to_owned(),
            line: line.unwrap_or_default(),
        });
    }
    frames
}
