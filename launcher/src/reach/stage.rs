//! The private directory that holds, while a job runs, all that its ranks need: the library, the plan, and
//! links to the `mprof` binary under the names of its hooks. Its path is plain however odd the user's are.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use mprof_record::handover::KEEPER_VARIABLE;
use tempfile::TempDir;

use super::hooks::Hook;
use super::plan::Plan;
use super::{library, places};

const PREFIX: &str = ".mprof-stage-";
const BINARY: &str = "mprof";
pub const PLAN_FILE: &str = "plan";

/// Dropping it removes the directory.
pub struct Stage {
    directory: TempDir,
    pub plan: Plan,
}

impl Stage {
    /// `None` if no directory is both fit and writable.
    pub fn build(run_directory: &Path, plan: &Plan) -> Option<Self> {
        places::candidates(run_directory).iter().find_map(|parent| Self::build_in(parent, plan.clone()).ok())
    }

    fn build_in(parent: &Path, mut plan: Plan) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let path = directory.path();
        let is_seen_as_widely = |file: &Path| places::is_on_network(file) || !places::is_on_network(path);

        let binary = std::env::current_exe()?;
        if is_seen_as_widely(&binary) {
            symlink(&binary, path.join(BINARY))?;
        } else {
            fs::copy(&binary, path.join(BINARY))?;
        }
        for hook in Hook::ALL {
            symlink(BINARY, path.join(hook.name()))?;
        }
        let installed = library::installed().filter(|library| is_seen_as_widely(library));
        plan.set_library(&installed.map_or_else(|| library::write_into(path), Ok)?);
        plan.set(KEEPER_VARIABLE, path.join(BINARY));
        fs::write(path.join(PLAN_FILE), plan.encode())?;
        Ok(Self { directory, plan })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn hook(&self, hook: Hook) -> PathBuf {
        self.path(hook.name())
    }

    /// Removes what an mprof that was killed left in the directory of a run that has ended.
    pub fn remove_abandoned(run_directory: &Path) {
        for entry in fs::read_dir(run_directory).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
