//! The run directory: where each file lies, and how rank files and runs are found.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::rank::Process;
use crate::{Problem, Result, replace};

/// Parallel file systems slow down badly in large directories.
const RANKS_PER_DIRECTORY: u32 = 1000;
const MOST_MANIFEST_BYTES: u64 = 16 << 20;

/// What only the launcher knows. It writes this before the job and again after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub run_id: String,
    /// The launcher and its arguments.
    pub command: Vec<String>,
    /// 128 plus the number of a signal; `None` until the job has ended.
    pub exit_status: Option<i32>,
    pub started_unix_ns: u64,
    pub ended_unix_ns: Option<u64>,
    /// The batch system's job id, or empty.
    pub job_id: String,
    /// What the launcher knows to be lost or unavailable.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunDirectory {
    path: PathBuf,
}

/// The files that a search found, in the order of their paths, and the places it could not look into.
#[derive(Debug, Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<crate::Error>,
}

impl RunDirectory {
    /// Touches nothing on disk.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn ranks(&self) -> PathBuf {
        self.path.join("ranks")
    }

    pub fn profile(&self) -> PathBuf {
        self.path.join("profile.h5")
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.html")
    }

    pub fn manifest(&self) -> PathBuf {
        self.path.join("run.json")
    }

    /// Keepers write here, if they have something to say.
    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// Where a rank writes. The name depends on `run_id`, `world`, `host` and `pid`, so that neither a
    /// second run nor a second process that believes it has this rank replaces the file.
    pub fn rank_file(&self, rank: u32, process: &Process) -> PathBuf {
        let Process { run_id, world, host, pid, .. } = process;
        let tag = xxh3_64(format!("{run_id}\0{world}\0{host}\0{pid}").as_bytes()) as u32;
        let mut path = self.ranks();
        if !world.is_empty() {
            path.push(format!("spawned-{:02x}", xxh3_64(world.as_bytes()) as u8));
        }
        path.push(format!("{:03}", rank / RANKS_PER_DIRECTORY));
        path.join(format!("rank-{rank:06}-{tag:08x}.h5"))
    }

    /// Every file under `ranks/` but temporary files. Reading one tells whether it is a rank file.
    pub fn rank_files(&self) -> Listing {
        list(&self.ranks(), &|_| true)
    }

    /// Whether a job has been started into this directory, whatever became of it.
    pub fn holds_run(&self) -> bool {
        self.manifest().exists() || self.profile().exists() || self.ranks().is_dir()
    }

    /// When a rank file was last added, replaced or removed. Looks only at directories.
    pub fn ranks_changed(&self) -> Option<SystemTime> {
        let mut latest = None;
        walk(&self.ranks(), &mut Vec::new(), |found| {
            if let Found::Directory(metadata) = found {
                latest = latest.max(metadata.modified().ok());
            }
        });
        latest
    }

    /// The run that began last among `directory` itself and the directories in it.
    pub fn newest_in(directory: &Path) -> Option<Self> {
        let children = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        children
            .chain([directory.to_owned()])
            .map(Self::new)
            .filter_map(|run| Some((run.began()?, run.path)))
            .max()
            .map(|(_, path)| Self::new(path))
    }

    /// Merging an old run again must not make it the newest, so the profile's time comes last.
    fn began(&self) -> Option<SystemTime> {
        let recorded = self.read_manifest().ok().flatten().filter(|manifest| manifest.started_unix_ns > 0);
        if let Some(manifest) = recorded {
            return Some(SystemTime::UNIX_EPOCH + std::time::Duration::from_nanos(manifest.started_unix_ns));
        }
        let ranks = fs::metadata(self.ranks()).ok().filter(fs::Metadata::is_dir);
        ranks.or_else(|| fs::metadata(self.profile()).ok())?.modified().ok()
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        let path = self.manifest();
        let text = serde_json::to_string_pretty(manifest)
            .map_err(|error| Problem::Unwritable(error.into()).at(&path))?;
        replace::write(&path, (text + "\n").as_bytes())
    }

    /// `None` for a run that had no launcher of ours, as with `mprof exec`.
    pub fn read_manifest(&self) -> Result<Option<Manifest>> {
        let path = self.manifest();
        let mut text = Vec::new();
        let read = crate::open_regular(&path)
            .and_then(|(file, _)| file.take(MOST_MANIFEST_BYTES).read_to_end(&mut text));
        match read {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Problem::Unreadable(error).at(&path)),
            Ok(_) => serde_json::from_slice(&text)
                .map(Some)
                .map_err(|error| Problem::Damaged(error.to_string()).at(&path)),
        }
    }
}

pub(crate) fn list(top: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> Listing {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    walk(top, &mut unreadable, |found| {
        if let Found::File(entry) = found {
            let name = entry.file_name();
            // NFS keeps a replaced snapshot as `.nfs...` while somebody still reads it.
            if !replace::is_temporary(&name) && !name.as_encoded_bytes().starts_with(b".nfs") && wanted(&name)
            {
                files.push(entry.path());
            }
        }
    });
    files.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    // A rename during the listing can show a name twice.
    files.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
    Listing { files, unreadable }
}

enum Found<'a> {
    Directory(&'a fs::Metadata),
    File(&'a fs::DirEntry),
}

/// Follows links, visits a directory once, and holds one descriptor at a time.
fn walk(top: &Path, unreadable: &mut Vec<crate::Error>, mut visit: impl FnMut(Found)) {
    let mut pending = vec![top.to_owned()];
    let mut seen = HashSet::new();
    while let Some(directory) = pending.pop() {
        let mut read = || -> io::Result<()> {
            let metadata = fs::metadata(&directory)?;
            if !seen.insert((metadata.dev(), metadata.ino())) {
                return Ok(());
            }
            visit(Found::Directory(&metadata));
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                // A temporary file may be gone already.
                let Ok(kind) = entry.file_type() else { continue };
                if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                    pending.push(entry.path());
                } else {
                    visit(Found::File(&entry));
                }
            }
            Ok(())
        };
        match read() {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                unreadable.push(Problem::Unreadable(error).at(&directory))
            }
            _ => {}
        }
    }
}
