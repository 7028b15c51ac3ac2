//! Reads the user's command: which launcher it starts, and where its programs stand.

mod configuration;
mod containers;
mod nodes;
mod options;
pub mod search;

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use containers::Container;
pub use options::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    IntelMpi,
    Hydra,
    OpenMpi5,
    OpenMpi4,
    Slurm,
    /// Another launcher, a script, or the program itself.
    Unknown,
}

/// In this order: Intel's launcher derives from Hydra, and Hydra links Slurm's library.
const MARKS: [(&str, Family); 5] = [
    ("I_MPI_", Family::IntelMpi),
    ("HYDRA_", Family::Hydra),
    ("prterun", Family::OpenMpi5),
    ("libopen-rte", Family::OpenMpi4),
    ("libslurm", Family::Slurm),
];

const LAUNCHER_NAMES: [&str; 6] = ["mpirun", "mpiexec", "srun", "orterun", "prterun", "oshrun"];

/// Commands that users put before a launcher, and that run it in the same surroundings.
const PREFIXES: [&str; 9] =
    ["env", "time", "timeout", "nice", "nohup", "taskset", "numactl", "stdbuf", "salloc"];

impl Family {
    /// Tells the family from the file, since `--version` can mislead or wait for the network.
    pub fn of(launcher: &Path) -> Self {
        let resolved = launcher.canonicalize().unwrap_or_else(|_| launcher.to_owned());
        // A program may name a launcher's library too.
        if !is_launcher_name(launcher.as_os_str()) && !is_launcher_name(resolved.as_os_str()) {
            return Self::Unknown;
        }
        // Sites wrap `srun` in scripts, which set variables for any MPI.
        if [launcher, &resolved].iter().any(|file| base_name(file.as_os_str()) == "srun") {
            return Self::Slurm;
        }
        let mut content = Vec::new();
        let _ = std::fs::File::open(&resolved).and_then(|file| file.take(64 << 20).read_to_end(&mut content));
        let mark = MARKS.iter().find(|(mark, _)| memchr::memmem::find(&content, mark.as_bytes()).is_some());
        mark.map_or(Self::Unknown, |&(_, family)| family)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::IntelMpi => "Intel MPI",
            Self::Hydra => "MPICH (Hydra)",
            Self::OpenMpi5 => "Open MPI 5",
            Self::OpenMpi4 => "Open MPI 4",
            Self::Slurm => "Slurm",
            Self::Unknown => "unknown",
        }
    }
}

pub fn base_name(word: &OsStr) -> String {
    Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Also with a suffix, as in `mpirun.mpich` and `mpiexec-openmpi-gcc`.
pub fn is_launcher_name(word: &OsStr) -> bool {
    base_name(word).split(['.', '-']).next().is_some_and(|stem| LAUNCHER_NAMES.contains(&stem))
}

#[derive(Clone)]
pub struct JobCommand {
    pub words: Vec<OsString>,
    pub family: Family,
    /// The launcher's position in `words`: 0, unless a command such as `time` stands before it.
    pub launcher: usize,
    pub launcher_file: PathBuf,
    pub layout: Layout,
}

impl JobCommand {
    /// `None` if the first word names nothing that can be run.
    pub fn read(words: Vec<OsString>) -> Option<Self> {
        let first = search::on_path(words.first()?)?;
        let later = || {
            let position = words.iter().position(|word| is_launcher_name(word))?;
            Some((position, search::on_path(&words[position])?))
        };
        let is_prefix = PREFIXES.contains(&base_name(&words[0]).as_str());
        let (launcher, launcher_file) = is_prefix.then(later).flatten().unwrap_or((0, first));
        let family = Family::of(&launcher_file);
        let layout = Layout::read(family, &words, launcher + 1);
        Some(Self { words, family, launcher, launcher_file, layout })
    }

    pub fn launcher_is_script(&self) -> bool {
        let mut start = [0; 2];
        std::fs::File::open(&self.launcher_file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && &start == b"#!"
    }

    /// The words that surely are the launcher's own options.
    pub fn launcher_options(&self) -> impl Iterator<Item = &OsString> {
        self.layout.options.iter().map(|&position| &self.words[position])
    }

    /// Their positions, and all behind an unknown option, where any word may still be the launcher's.
    pub fn possible_options(&self) -> impl Iterator<Item = usize> {
        let Layout { options, complete, .. } = &self.layout;
        let unread = options.last().filter(|_| !complete).map(|last| last + 1..self.words.len());
        options.iter().copied().chain(unread.into_iter().flatten())
    }

    /// For each `OPTION VALUE` or `OPTION=VALUE` of the launcher: the word with the value, what precedes the value
    /// in that word, and the value.
    pub fn option_values(&self, option: &str) -> Vec<(usize, OsString, OsString)> {
        let joined = format!("{option}=");
        let value_at = |position: usize| match self.words[position].as_bytes().strip_prefix(joined.as_bytes())
        {
            Some(value) => Some((position, joined.as_str().into(), OsStr::from_bytes(value).into())),
            None if self.words[position] == option => {
                Some((position + 1, "".into(), self.words.get(position + 1)?.clone()))
            }
            None => None,
        };
        self.possible_options().filter_map(value_at).collect()
    }

    /// The position of an `env` before the launcher.
    pub fn env_command(&self) -> Option<usize> {
        self.words[..self.launcher].iter().position(|word| base_name(word) == "env")
    }

    /// A variable as the launcher would get it without mprof.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let mut value = std::env::var_os(name);
        let assignment = format!("{name}=");
        for position in self.env_command().map_or(0..0, |env| env + 1..self.launcher) {
            let (earlier, word) = (&self.words[position - 1], &self.words[position]);
            let unsets = (word == name && (earlier == "-u" || earlier == "--unset"))
                || [format!("-u{name}"), format!("--unset={name}")].iter().any(|form| word == form.as_str());
            if let Some(assigned) = word.as_bytes().strip_prefix(assignment.as_bytes()) {
                value = Some(OsStr::from_bytes(assigned).into());
            } else if unsets || ["-i", "-", "--ignore-environment"].iter().any(|form| word == form) {
                value = None;
            }
        }
        value
    }

    /// The first program, or the best guess at it.
    pub fn program(&self) -> &OsStr {
        let is_program = |word: &&OsString| search::as_launchers_do(word).is_some();
        let guess = || match self.family {
            Family::Unknown if !is_launcher_name(&self.words[self.launcher]) => None,
            _ => self.words[self.launcher + 1..].iter().find(is_program),
        };
        let known = self.layout.programs.first().map(|&position| &self.words[position]);
        known.or_else(guess).unwrap_or(&self.words[self.launcher])
    }

    /// A program that the launcher is certain not to find.
    pub fn missing_program(&self) -> Option<&OsStr> {
        if self.launcher > 0
            || self.layout.looks_elsewhere
            || self.container().is_some()
            || (if self.family == Family::Slurm { self.launcher_is_script() } else { self.names_hosts() })
        {
            return None;
        }
        let has_other_nodes = self.may_use_other_nodes();
        let may_be_node_local = |program: &OsStr| {
            has_other_nodes && !(Path::new(program).is_relative() && search::is_path(program))
        };
        let mut programs = self.layout.programs.iter().map(|&position| self.words[position].as_os_str());
        programs.find(|program| !may_be_node_local(program) && search::as_launchers_do(program).is_none())
    }
}
