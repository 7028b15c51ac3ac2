//! Runs a command under a time limit, and leaves none of its processes behind.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::mpi::LOCAL_ONLY;
use super::{Mpi, TIME_LIMIT};

/// A command with the environment for local MPI jobs, and without the caller's `MPROF_*` variables.
pub struct Cmd {
    command: Command,
    limit: Duration,
}

/// A command in the background. Dropping it ends it and its descendants.
pub struct Running {
    child: Child,
    description: String,
    deadline: Instant,
    // Files, not pipes: a process that outlives the command must not hold up the test.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Output {
    /// The exit status, or 128 plus the number of the signal.
    pub code: i32,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    description: String,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Cmd {
        super::machine::share();
        let mut command = Command::new(program);
        command.envs(LOCAL_ONLY.iter().copied()).stdin(Stdio::null()).process_group(0);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"MPROF_") {
                command.env_remove(name);
            }
        }
        Cmd { command, limit: TIME_LIMIT }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Cmd {
        self.args([arg])
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Cmd {
        self.with(|command| command.args(args))
    }

    /// Appends `mpirun -np RANKS`.
    pub fn launch(self, mpi: &Mpi, ranks: u32) -> Cmd {
        self.environment_of(mpi).arg(mpi.mpirun()).args(["-np", &ranks.to_string()])
    }

    /// Adds the variables that the library's commands need.
    pub fn environment_of(self, mpi: &Mpi) -> Cmd {
        self.with(|command| command.envs(mpi.environment()))
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Cmd {
        self.with(|command| command.env(name, value))
    }

    pub fn env_remove(self, name: impl AsRef<OsStr>) -> Cmd {
        self.with(|command| command.env_remove(name))
    }

    pub fn current_dir(self, directory: impl AsRef<Path>) -> Cmd {
        self.with(|command| command.current_dir(directory))
    }

    pub fn stdin(self, input: impl AsRef<[u8]>) -> Cmd {
        let mut file: File = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.with(|command| command.stdin(file))
    }

    /// Anything else that [`Command`] offers.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Cmd {
        change(&mut self.command);
        self
    }

    pub fn time_limit(self, seconds: u64) -> Cmd {
        Cmd { limit: Duration::from_secs(seconds), ..self }
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let description = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = match self.command.stdout(append(&stdout)).stderr(append(&stderr)).spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{description}`: {error}; has scripts/setup been run?"),
        };
        Running { child, description, deadline: Instant::now() + self.limit, stdout, stderr }
    }

    /// Runs it to its end, whatever its exit status.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Runs it to its end, and fails the test unless it exits with 0.
    #[track_caller]
    pub fn succeeds(self) -> Output {
        self.run().exited_with(0)
    }
}

impl Running {
    /// Also the id of its process group.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Sends a signal, such as `libc::SIGTERM`, to the command alone.
    pub fn signal(&self, signal: i32) {
        send(self.pid(), signal);
    }

    /// Sends a signal to the command's process group, as a terminal does.
    pub fn signal_group(&self, signal: i32) {
        send(-self.pid(), signal);
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until its standard output holds `text` at least `times` times.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str, times: usize) {
        loop {
            let ended = self.has_ended();
            if self.stdout().matches(text).count() >= times {
                return;
            }
            assert!(!ended, "ended without printing {text:?}: {}", self.transcript());
            self.pause();
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        while !self.has_ended() {
            self.pause();
        }
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        let description = self.description.clone();
        Output { code, status, stdout: self.stdout(), stderr: self.stderr(), description }
    }

    #[track_caller]
    fn pause(&self) {
        assert!(Instant::now() < self.deadline, "ran past its time limit: {}", self.transcript());
        std::thread::sleep(Duration::from_millis(10));
    }

    fn transcript(&self) -> String {
        transcript(&self.description, &self.stdout(), &self.stderr())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.has_ended() {
            return;
        }
        // Launchers put ranks in process groups of their own, so follow parentage instead.
        for pid in with_descendants(self.pid()) {
            send(pid, libc::SIGKILL);
        }
        self.child.wait().ok();
    }
}

impl Output {
    #[track_caller]
    pub fn exited_with(self, code: i32) -> Output {
        assert_eq!(self.code, code, "wrong exit status: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&transcript(&self.description, &self.stdout, &self.stderr))
    }
}

fn transcript(description: &str, stdout: &str, stderr: &str) -> String {
    format!("`{description}`\n--- stdout\n{stdout}--- stderr\n{stderr}")
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

fn send(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

fn with_descendants(root: i32) -> Vec<i32> {
    let with_parent = |entry: fs::DirEntry| -> Option<(i32, i32)> {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((pid, stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?))
    };
    let processes: Vec<_> = fs::read_dir("/proc").unwrap().flatten().filter_map(with_parent).collect();
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(processes.iter().filter(|process| process.1 == parent).map(|process| process.0));
        next += 1;
    }
    found
}
