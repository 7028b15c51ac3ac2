//! The run directory: where each file lies, and how rank files and runs are found.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::rank::{self, Process};
use crate::{Problem, Result, profile, replace};

/// Parallel file systems slow down badly in large directories.
const RANKS_PER_DIRECTORY: u32 = 1000;
const SPAWNED_PREFIX: &str = "spawned-";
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
    /// Set in the directory of one of a run's several launches: the name of that launch's first rank file.
    pub launch: Option<String>,
}

impl Manifest {
    /// One that only claims its directory has no id yet.
    pub fn is_foreign_to(&self, run_id: &str) -> bool {
        !self.run_id.is_empty() && self.run_id != run_id
    }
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

    /// Points to those logs, if there are any.
    pub fn logs_hint(&self) -> Option<String> {
        // A directory that the user chose may have logs of their own.
        let is_a_keepers = |name: &str| {
            let parts: Vec<_> = name.strip_suffix(".log").unwrap_or_default().split('-').collect();
            matches!(parts[..], ["rank", _, _, .., pid] | ["keeper", _, .., pid] if pid.parse::<u32>().is_ok())
        };
        let mut names = fs::read_dir(self.logs()).ok()?.flatten().map(|entry| entry.file_name());
        (names.any(|name| is_a_keepers(&name.to_string_lossy())))
            .then(|| format!("the ranks' keepers left messages in {}", self.logs().display()))
    }

    /// Where a rank writes. The name depends on `run_id`, `world`, `host` and `pid`, so that neither a
    /// second run nor a second process that believes it has this rank replaces the file.
    pub fn rank_file(&self, rank: u32, process: &Process) -> PathBuf {
        let Process { run_id, world, host, pid, .. } = process;
        let tag = xxh3_64(format!("{run_id}\0{world}\0{host}\0{pid}").as_bytes()) as u32;
        let mut path = self.ranks();
        if !world.is_empty() {
            path.push(format!("{SPAWNED_PREFIX}{:02x}", xxh3_64(world.as_bytes()) as u8));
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

    /// Changes when a rank file is added, replaced or removed. It rests on inodes, since times may have only
    /// whole seconds, and looks only at directories.
    pub fn ranks_stamp(&self) -> u64 {
        let mut stamp = 0u64;
        walk(&self.ranks(), &mut Vec::new(), |entry| {
            stamp = stamp.wrapping_add(xxh3_64_with_seed(entry.file_name().as_encoded_bytes(), entry.ino()));
        });
        stamp
    }

    /// That of the first rank file that can be read.
    pub fn ranks_run_id(&self) -> Option<String> {
        self.first_process().map(|process| process.run_id)
    }

    fn first_process(&self) -> Option<Process> {
        self.rank_files().files.iter().find_map(|path| rank::read(path).ok()).map(|file| file.process)
    }

    /// Removes what keepers that were killed while writing left under `ranks/`. For a job that has ended.
    pub fn remove_temporary_files(&self) {
        walk(&self.ranks(), &mut Vec::new(), |entry| {
            if replace::is_temporary(&entry.file_name()) {
                let _ = fs::remove_file(entry.path());
            }
        });
    }

    /// The run that began last among `directory` itself and the directories in it.
    pub fn newest_in(directory: &Path) -> Option<Self> {
        let children = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        children
            .chain([directory.to_owned()])
            .map(Self::new)
            .filter_map(|run| Some((run.began_unix_ns()?, run.path)))
            .max()
            .map(|(_, path)| Self::new(path))
    }

    /// By what the files say, since their times may have whole seconds, and change with a merge or a copy.
    fn began_unix_ns(&self) -> Option<u64> {
        let by_manifest = || Some(self.read_manifest().ok()??.started_unix_ns).filter(|&start| start > 0);
        let by_rank = || {
            let process = self.first_process()?;
            [process.started_unix_ns, process.observed_unix_ns].into_iter().find(|&moment| moment > 0)
        };
        let by_profile = || {
            let names = profile::Reader::open(&self.profile()).and_then(|reader| reader.names()).ok()?;
            Some((names.job.started_unix_s * 1e9) as u64).filter(|&start| start > 0)
        };
        let by_file_time = || {
            let ranks = fs::metadata(self.ranks()).ok().filter(fs::Metadata::is_dir);
            let seconds = ranks.or_else(|| fs::metadata(self.profile()).ok())?.mtime();
            Some(u64::try_from(seconds).ok()?.saturating_mul(1_000_000_000))
        };
        by_manifest().or_else(by_rank).or_else(by_profile).or_else(by_file_time)
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        let path = self.manifest();
        let text = serde_json::to_string_pretty(manifest)
            .map_err(|error| Problem::Unwritable(error.into()).at(&path))?;
        replace::write(&path, (text + "\n").as_bytes())
    }

    pub fn foreign_manifest_warning(&self, manifest: &Manifest) -> String {
        format!(
            "{} is of run {}, and these figures are of another, so it is ignored: were files of two runs copied \
             together?",
            self.manifest().display(),
            manifest.run_id
        )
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

/// The rank that a keeper's name for a file stands for, unless it is of a spawned world.
pub(crate) fn named_rank(path: &Path) -> Option<u32> {
    let world = path.ancestors().nth(2).and_then(Path::file_name).and_then(OsStr::to_str);
    let (rank, _tag) = path.file_name()?.to_str()?.strip_prefix("rank-")?.split_once('-')?;
    rank.parse().ok().filter(|_| !world.is_some_and(|world| world.starts_with(SPAWNED_PREFIX)))
}

pub(crate) fn list(top: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> Listing {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    walk(top, &mut unreadable, |entry| {
        let name = entry.file_name();
        // NFS keeps a replaced snapshot as `.nfs...` while somebody still reads it.
        if !replace::is_temporary(&name) && !name.as_encoded_bytes().starts_with(b".nfs") && wanted(&name) {
            files.push(entry.path());
        }
    });
    files.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    // A rename during the listing can show a name twice.
    files.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
    Listing { files, unreadable }
}

/// Follows links, visits a directory once, and holds one descriptor at a time.
fn walk(top: &Path, unreadable: &mut Vec<crate::Error>, mut visit: impl FnMut(&fs::DirEntry)) {
    let mut pending = vec![top.to_owned()];
    let mut seen = HashSet::new();
    while let Some(directory) = pending.pop() {
        let mut read = || -> io::Result<()> {
            let metadata = fs::metadata(&directory)?;
            if !seen.insert((metadata.dev(), metadata.ino())) {
                return Ok(());
            }
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                // A temporary file may be gone already.
                let Ok(kind) = entry.file_type() else { continue };
                if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                    pending.push(entry.path());
                } else {
                    visit(&entry);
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
