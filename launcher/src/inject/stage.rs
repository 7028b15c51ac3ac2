//! The private directory that holds, while a job runs, all that its ranks need: the library, their variables, and
//! a link to the `mprof` binary under the name of its hook. Its path is plain however odd the user's are.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use mprof_record::handover::KEEPER_VARIABLE;
use tempfile::TempDir;

use super::hooks::{ENVIRONMENT_FILE, Hook};
use super::rank_environment::RankEnvironment;
use super::{library, library_directories, owner};
use crate::job::keepers;

const PREFIX: &str = ".mprof-stage-";
/// In the run directory, so that a merge finds a stage that lies elsewhere.
const LINK: &str = ".mprof-stage";
const BINARY: &str = "mprof";

/// Dropping it removes the directory.
pub struct StagingDirectory {
    /// Locked for as long as the mprof that built it lives.
    owner: Option<File>,
    directory: TempDir,
    link: PathBuf,
    pub environment: RankEnvironment,
}

impl StagingDirectory {
    /// `None` if no directory is both fit and writable. A container may mount the stage and nothing else of
    /// mprof's, so one that `stands_alone` links to nothing outside.
    pub fn build(run_directory: &Path, environment: &RankEnvironment, stands_alone: bool) -> Option<Self> {
        let link = run_directory.join(LINK);
        let build_in =
            |parent: &PathBuf| Self::build_in(parent, link.clone(), environment.clone(), stands_alone).ok();
        library_directories::candidates(run_directory).iter().find_map(build_in)
    }

    fn build_in(
        parent: &Path,
        link: PathBuf,
        mut environment: RankEnvironment,
        stands_alone: bool,
    ) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let path = directory.path();
        let is_seen_as_widely = |file: &Path| {
            !stands_alone
                && (library_directories::is_on_network(file) || !library_directories::is_on_network(path))
        };

        let binary = std::env::current_exe()?;
        if is_seen_as_widely(&binary) {
            symlink(&binary, path.join(BINARY))?;
        } else {
            fs::copy(&binary, path.join(BINARY))?;
            // NFS reports a full disk only now.
            File::open(path.join(BINARY))?.sync_all()?;
        }
        symlink(BINARY, path.join(Hook::NAME))?;
        let installed = library::installed().filter(|library| is_seen_as_widely(library));
        environment.set_library(&installed.map_or_else(|| library::write_into(path), Ok)?);
        environment.set(KEEPER_VARIABLE, path.join(BINARY));
        fs::write(path.join(ENVIRONMENT_FILE), environment.encode())?;
        let owner = owner::note_in(path)?;
        let _ = symlink(path, &link);
        Ok(Self { owner: Some(owner), directory, link, environment })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn hook(&self) -> PathBuf {
        self.path(Hook::NAME)
    }

    fn of(run_directory: &Path) -> Option<PathBuf> {
        let stage = fs::read_link(run_directory.join(LINK)).ok()?;
        stage.file_name()?.to_string_lossy().starts_with(PREFIX).then_some(stage)
    }

    pub fn exists_for(run_directory: &Path) -> bool {
        Self::of(run_directory).is_some()
    }

    /// Whether it is certain that the mprof that built a run's stage was killed.
    pub fn is_abandoned(run_directory: &Path) -> bool {
        Self::of(run_directory)
            .is_some_and(|stage| owner::has_died_on_this_node(&stage) || owner::job_has_ended(&stage))
    }

    /// Leaves a stage whose job may still run: a launcher can outlive its mprof.
    pub fn remove_abandoned(run_directory: &Path) {
        let Some(stage) = Self::of(run_directory) else { return };
        // A stage that lies elsewhere may be on another node.
        let is_gone =
            !stage.exists() && run_directory.canonicalize().is_ok_and(|run| stage.parent() == Some(&run));
        let is_unused = || !keepers::any_process_names(&stage) && Self::is_abandoned(run_directory);
        // An empty one is what remains of a removal that was cut short.
        if is_gone || fs::remove_dir(&stage).is_ok() || (is_unused() && owner::remove_with(&stage).is_ok()) {
            let _ = fs::remove_file(run_directory.join(LINK));
        }
    }
}

impl Drop for StagingDirectory {
    /// After `scancel`, mprof is killed at about this moment. So the link, by which a report finds the rest, goes last.
    fn drop(&mut self) {
        // NFS would keep a file that is open.
        self.owner = None;
        let _ = owner::remove_with(self.directory.path());
        let _ = fs::remove_file(&self.link);
    }
}
