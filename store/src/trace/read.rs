//! Checks and indexes a trace file, and reads its events a block at a time.

use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::{
    Decoder, Definitions, FRAME_HEAD_BYTES, Identity, MOST_FRAME_BYTES, Progress, SIGNATURE, Skipped,
    VERSION, checksum, frame,
};
use crate::terms::OTHER;
use crate::{Error, Problem, Result, rank};

const THREAD_BYTES: usize = size_of::<u32>();

/// All of a trace but its events. It holds no descriptor, so any number can be open.
#[derive(Debug, Default)]
pub struct TraceFile {
    pub path: PathBuf,
    pub identity: Identity,
    /// Where a number appears twice, the later row holds.
    pub definitions: Definitions,
    /// Format 1 has none. Its `definitions` are given one for each site, with the same number and no callers.
    pub has_paths: bool,
    pub skipped: Vec<Skipped>,
    /// The last one. Events after it are left out, since nothing says what they refer to.
    pub progress: Progress,
    pub blocks: Vec<BlockPlace>,
    /// Why the rest of the file could not be used.
    pub damage: Option<Error>,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockPlace {
    pub thread: u32,
    length: u32,
    offset: u64,
    checksum: u64,
}

impl TraceFile {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, bytes) = crate::open_regular(path).map_err(|error| Problem::Unreadable(error).at(path))?;
        let mut input = Input { reader: BufReader::new(file), bytes, offset: 0, payload: Vec::new() };
        let mut trace = Self { path: path.to_owned(), ..Self::default() };
        let (version, identity) = input.start().map_err(|problem| problem.at(path))?;
        (trace.identity, trace.has_paths) = (identity, version > 1);

        let mut covered_blocks = None;
        let mut read_all = || {
            while input.offset < bytes {
                if trace.take(&mut input)? == frame::PROGRESS {
                    covered_blocks = Some(trace.blocks.len());
                }
            }
            Ok(())
        };
        let damage = read_all().err().map(|problem: Problem| problem.at(path));
        let Some(covered_blocks) = covered_blocks else {
            return Err(damage.unwrap_or_else(|| Problem::Damaged("it ends too early".into()).at(path)));
        };
        trace.blocks.truncate(covered_blocks);
        let stale = || Problem::Damaged("it ends before its rank did; was the disk full?".into()).at(path);
        let damage = damage.or_else(|| trace.is_behind_rank_file().then(stale));
        Ok(Self { damage, ..trace })
    }

    /// A trace that stopped between two frames looks whole by itself.
    fn is_behind_rank_file(&self) -> bool {
        let rank_file = || rank::read(&super::moved(&self.path, super::FOLDER, "ranks").with_extension("h5"));
        !self.progress.finalized
            && rank_file().is_ok_and(|file| file.process.observed_unix_ns > self.progress.observed_unix_ns)
    }

    fn take(&mut self, input: &mut Input) -> std::result::Result<u32, Problem> {
        let offset = input.offset + FRAME_HEAD_BYTES as u64;
        let (kind, checksum) = input.advance()?;
        match kind {
            frame::EVENTS => {
                let thread = input.payload.first_chunk::<THREAD_BYTES>();
                let thread = *thread.ok_or_else(|| Problem::Damaged("a block is empty".into()))?;
                let length = input.payload.len() as u32;
                self.blocks.push(BlockPlace { thread: u32::from_le_bytes(thread), length, offset, checksum });
            }
            frame::DEFINITIONS => {
                let (all, new): (_, Definitions) = (&mut self.definitions, input.json()?);
                all.functions.extend(new.functions);
                all.objects.extend(new.objects);
                all.builds.extend(new.builds);
                if !self.has_paths {
                    all.paths.extend(
                        new.sites.iter().map(|&(site, _)| (site, rank::Path { site, callers: OTHER })),
                    );
                }
                all.sites.extend(new.sites);
                all.callers.extend(new.callers);
                all.paths.extend(new.paths);
                all.channels.extend(new.channels);
                all.regions.extend(new.regions);
            }
            frame::SKIPPED => self.skipped.extend(input.json::<Vec<Skipped>>()?),
            frame::PROGRESS => self.progress = input.json()?,
            _ => {}
        }
        Ok(kind)
    }

    pub fn read_block(&self, place: &BlockPlace) -> Result<Decoder> {
        let mut payload = vec![0; place.length as usize];
        crate::open_regular(&self.path)
            .and_then(|(file, _)| file.read_exact_at(&mut payload, place.offset))
            .map_err(|error| Problem::Unreadable(error).at(&self.path))?;
        if checksum(frame::EVENTS, &payload) != place.checksum {
            return Err(Problem::Damaged("it changed while it was read".into()).at(&self.path));
        }
        payload.drain(..THREAD_BYTES);
        Ok(Decoder::new(payload))
    }
}

struct Input {
    reader: BufReader<std::fs::File>,
    bytes: u64,
    offset: u64,
    payload: Vec<u8>,
}

impl Input {
    /// The version, and whose trace it is.
    fn start(&mut self) -> std::result::Result<(u32, Identity), Problem> {
        if self.array().ok().as_ref() != Some(SIGNATURE) {
            return Err(Problem::Foreign("trace"));
        }
        let version = u32::from_le_bytes(self.array()?);
        if version > VERSION {
            return Err(Problem::Newer { found: version.into(), known: VERSION.into() });
        }
        if self.advance()?.0 != frame::IDENTITY {
            return Err(Problem::Damaged("it does not say whose it is".into()));
        }
        let identity: Identity = self.json()?;
        if identity.rank >= identity.world_size {
            return Err(Problem::Absurd(format!("rank {} of {}", identity.rank, identity.world_size)));
        }
        Ok((version, identity))
    }

    /// Reads the next frame into `payload`, and tells its kind and checksum.
    fn advance(&mut self) -> std::result::Result<(u32, u64), Problem> {
        let start = self.offset;
        let kind = u32::from_le_bytes(self.array()?);
        let length = u32::from_le_bytes(self.array()?) as usize;
        let expected = u64::from_le_bytes(self.array()?);
        let damaged = || Problem::Damaged(format!("the frame at byte {start} fails its checksum"));
        if length > MOST_FRAME_BYTES {
            return Err(damaged());
        }
        self.claim(length)?;
        self.payload.resize(length, 0);
        self.reader.read_exact(&mut self.payload).map_err(Problem::Unreadable)?;
        if checksum(kind, &self.payload) == expected { Ok((kind, expected)) } else { Err(damaged()) }
    }

    fn array<const N: usize>(&mut self) -> std::result::Result<[u8; N], Problem> {
        self.claim(N)?;
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes).map_err(Problem::Unreadable)?;
        Ok(bytes)
    }

    fn claim(&mut self, length: usize) -> std::result::Result<(), Problem> {
        self.offset += length as u64;
        if self.offset > self.bytes {
            return Err(Problem::Truncated { bytes: self.bytes, expected: self.offset });
        }
        Ok(())
    }

    fn json<T: DeserializeOwned>(&self) -> std::result::Result<T, Problem> {
        serde_json::from_slice(&self.payload).map_err(|error| Problem::Damaged(error.to_string()))
    }
}
