//! A test's own directory, and the commands that run in it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Cmd, MPROF, Mpi, PYTHON, Report, in_tests};

/// Removed when dropped, unless the test is failing.
pub struct Scratch {
    root: TempDir,
    work: PathBuf,
}

impl Scratch {
    pub fn new() -> Scratch {
        super::machine::share();
        let root = tempfile::Builder::new().prefix("mpi-test-").tempdir().unwrap();
        // Some tests run their job as another user.
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let work = root.path().canonicalize().unwrap().join("work");
        let sessions = root.path().join("mpi");
        fs::create_dir(&work).unwrap();
        fs::create_dir(&sessions).unwrap();
        fs::set_permissions(&sessions, fs::Permissions::from_mode(0o1777)).unwrap();
        Scratch { root, work }
    }

    pub fn path(&self) -> &Path {
        &self.work
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.work.join(path)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable `sh` script.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let text = self.root.path().join("script");
        fs::write(&text, format!("#!/bin/sh\n{body}\n")).unwrap();
        self.install(text, name)
    }

    /// Copies an executable here.
    pub fn install(&self, program: impl AsRef<Path>, name: &str) -> PathBuf {
        // A file written by this process would be "busy" while another test's fork held it open.
        self.command("install").arg("-D").arg(program.as_ref()).arg(name).succeeds();
        self.join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.join(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        // Concurrent Open MPI jobs race to make and remove a shared session directory.
        let sessions = self.root.path().join("mpi");
        Cmd::new(program).current_dir(&self.work).env("OMPI_MCA_orte_tmpdir_base", sessions)
    }

    pub fn mprof(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Cmd {
        self.command(MPROF).args(args)
    }

    /// `mpirun -np RANKS`, without mprof.
    pub fn mpirun(&self, mpi: &Mpi, ranks: u32) -> Cmd {
        self.command(mpi.mpirun()).environment_of(mpi).args(["-np", &ranks.to_string()])
    }

    /// A command that runs beside a throw-away Slurm cluster of two nodes.
    pub fn in_slurm(&self, program: impl AsRef<OsStr>) -> Cmd {
        self.command(in_tests("slurm-sandbox")).arg(program)
    }

    /// `python3 -c CODE`, with the distribution's packages.
    pub fn python(&self, code: &str) -> Cmd {
        self.command(PYTHON).args(["-c", code])
    }

    /// `mprof report RUN --format json`.
    #[track_caller]
    pub fn report(&self, run: impl AsRef<OsStr>) -> Report {
        Report(self.mprof(["report"]).arg(run).args(["--format", "json"]).succeeds().json())
    }

    /// How many samples of time the only rank of a run with `--log trace` has had.
    pub fn logged_samples(&self, run: &str) -> usize {
        let log = fs::read_dir(self.join(run).join("logs")).unwrap().next().unwrap().unwrap().path();
        fs::read_to_string(log).unwrap().matches("a sample age_ns").count()
    }

    /// The `.h5` files under `RUN/ranks`, sorted.
    pub fn rank_files(&self, run: impl AsRef<Path>) -> Vec<PathBuf> {
        let mut folders = vec![self.join(run).join("ranks")];
        let mut files = Vec::new();
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|end| end == "h5") {
                    files.push(path);
                }
            }
        }
        files.sort();
        files
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.root.disable_cleanup(true);
            eprintln!("the test's files are in {}", self.work.display());
        }
    }
}
