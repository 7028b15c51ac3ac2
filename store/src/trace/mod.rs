//! A rank's trace file: a signature and version, then checksummed frames that are only ever appended.
//!
//! It names its own functions, call paths, regions and communicators, so it outlives the rank file.
//! Its times are ticks of the node's clock, and its [`ClockReading`]s tie them to the wall clock.

mod codec;
mod measured;
mod read;
mod write;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use codec::{Decoder, Encoder};
pub use measured::{Measured, SiteWait, is_measured};
pub use read::{BlockPlace, TraceFile};
pub use write::{Appender, Frames};

pub use mprof_record::trace::Event;

use crate::rank;
use crate::run::{Listing, RunDirectory};

/// The values of [`Event::kind`]: those of the shim, and two that the keeper adds.
pub mod kind {
    pub use mprof_record::trace::kind::*;

    /// `count` events of this thread were lost here.
    pub const GAP: u8 = 64;
    /// A call, or a run of failed polls, that had not ended when the rank was last seen.
    pub const UNFINISHED: u8 = 65;
}

/// For each rank.
pub const DEFAULT_LIMIT_BYTES: u64 = 100 << 20;

const SIGNATURE: &[u8; 8] = b"mproftrc";
/// In version 1, an event holds the number of its site where it now holds that of its path.
const VERSION: u32 = 2;
const FOLDER: &str = "traces";
const EXTENSION: &str = "trace";
/// A frame starts with its kind, its length and its checksum.
const FRAME_HEAD_BYTES: usize = 16;
const MOST_FRAME_BYTES: usize = 64 << 20;

/// The kinds of frame. Events are a thread's number and an [`Encoder`]'s bytes; the others are JSON.
mod frame {
    pub const IDENTITY: u32 = 1;
    pub const DEFINITIONS: u32 = 2;
    pub const EVENTS: u32 = 3;
    pub const PROGRESS: u32 = 4;
    pub const SKIPPED: u32 = 5;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub run_id: String,
    pub world: String,
    pub rank: u32,
    pub world_size: u32,
    pub host: String,
    /// Ranks that agree in this and in `host` read the same clock.
    pub clock: String,
    pub first_reading: ClockReading,
}

/// One moment on three scales.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockReading {
    pub ticks: u64,
    pub monotonic_ns: u64,
    pub unix_ns: u64,
}

/// What events refer to, by number. A frame holds what is new or has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definitions {
    pub functions: Vec<(u16, rank::Function)>,
    pub objects: Vec<(u32, String)>,
    /// By object: its [`rank::build_name`], by which the profile knows its symbols.
    pub builds: Vec<(u32, String)>,
    pub sites: Vec<(u32, rank::Site)>,
    pub callers: Vec<(u32, rank::Caller)>,
    pub paths: Vec<(u32, rank::Path)>,
    pub channels: Vec<(u32, rank::Resource)>,
    pub regions: Vec<(u32, String)>,
}

/// How the trace stood after the frames before this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub reading: ClockReading,
    /// The rank's wall time, so far.
    pub wall_start: u64,
    pub wall_end: u64,
    /// The part of it that the window and the size limit let through.
    pub traced_from: u64,
    pub traced_to: u64,
    pub finalized: bool,
    /// That of the rank file that was written with it.
    pub observed_unix_ns: u64,
    /// The thread whose MPI time stands for the rank's.
    pub busiest_thread: u32,
    pub outside_window: u64,
    pub over_limit: u64,
    pub overflowed: u64,
    /// Messages cannot be told apart, because their count before the window is unknown.
    pub lost_count: bool,
    pub unfinished: Vec<Unfinished>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub thread: u32,
    pub start: u64,
    /// For polls, the end of the last one. Else it lasts to the end of the wall time.
    pub end: Option<u64>,
    pub function: u16,
    #[serde(alias = "site")]
    pub path: u32,
}

/// How many messages or collectives went before the window, which later ones are matched by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// [`kind::SEND`], [`kind::RECEIVE`] or [`kind::COLLECTIVE`].
    pub kind: u8,
    pub channel: u32,
    pub peer: i32,
    pub tag: i32,
    pub count: u64,
}

/// Where the rank that has this rank file writes its trace: the same place under `traces/`.
pub fn path_for(rank_file: &Path) -> PathBuf {
    moved(rank_file, "ranks", FOLDER).with_extension(EXTENSION)
}

fn moved(path: &Path, from: &str, to: &str) -> PathBuf {
    let folder = path.ancestors().find(|folder| folder.ends_with(from));
    let moved =
        folder.and_then(|folder| Some(folder.with_file_name(to).join(path.strip_prefix(folder).ok()?)));
    moved.unwrap_or_else(|| path.to_owned())
}

pub(crate) fn folder_of(run: &RunDirectory) -> PathBuf {
    run.path().join(FOLDER)
}

pub fn files_of(run: &RunDirectory) -> Listing {
    crate::run::list(&folder_of(run), &|name| Path::new(name).extension() == Some(EXTENSION.as_ref()))
}

fn checksum(kind: u32, payload: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(payload, kind.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_three_blocks(path: &Path) -> Vec<u8> {
        let mut frames = Frames::new(&Identity { world_size: 1, ..Identity::default() });
        for start in 1..=3 {
            let mut encoder = Encoder::default();
            encoder.push(&Event { start, end: start + 1, count: 1, ..Event::default() });
            frames.events(0, &mut encoder);
            frames.progress(&Progress { wall_end: start, ..Progress::default() });
        }
        Appender::default().append(path, frames.take()).unwrap();
        std::fs::read(path).unwrap()
    }

    fn starts(file: &TraceFile) -> Vec<u64> {
        let events = file.blocks.iter().flat_map(|place| file.read_block(place).unwrap());
        events.map(|event| event.start).collect()
    }

    #[test]
    fn damage_anywhere_is_noticed_and_what_precedes_it_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("one.trace");
        let whole = write_three_blocks(&path);
        let file = TraceFile::open(&path).unwrap();
        assert_eq!((starts(&file), file.damage.is_none()), (vec![1, 2, 3], true));

        let mut most_kept = 0;
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x40;
            std::fs::write(&path, flipped).unwrap();
            if let Ok(file) = TraceFile::open(&path) {
                assert!(file.damage.is_some(), "byte {at}");
                assert!([1, 2, 3].starts_with(&starts(&file)));
                most_kept = most_kept.max(file.blocks.len());
            }
        }
        assert_eq!(most_kept, 2);
        std::fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert_eq!(TraceFile::open(&path).unwrap().progress.wall_end, 2);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("one.trace");
        let mut bytes = write_three_blocks(&path);
        bytes[SIGNATURE.len()] += 1;
        std::fs::write(&path, bytes).unwrap();
        assert!(TraceFile::open(&path).unwrap_err().to_string().contains("use a newer mprof"));
    }

    #[test]
    fn traces_lie_apart_from_rank_files() {
        let path = path_for(Path::new("/ranks/out/ranks/000/rank-1.h5"));
        assert_eq!(path, Path::new("/ranks/out/traces/000/rank-1.trace"));
    }
}
