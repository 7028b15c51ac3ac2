//! The words of a job's command: its launcher, that launcher's options and variables, and its programs.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::family::{Family, base_name, is_launcher_name};
use super::options::Layout;
use super::search;

/// Commands that users put before a launcher, and that run it in the same surroundings.
const PREFIXES: [&str; 9] =
    ["env", "time", "timeout", "nice", "nohup", "taskset", "numactl", "stdbuf", "salloc"];

/// Of an option or a variable, without its value.
pub(super) fn name_in(word: &OsStr) -> String {
    word.to_string_lossy().split('=').next().unwrap_or_default().to_owned()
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

    pub(super) fn uses_slurm(&self) -> bool {
        self.family == Family::Slurm || self.variable("SLURM_JOB_ID").is_some() || self.has_own_allocation()
    }

    pub fn has_own_allocation(&self) -> bool {
        self.words[..self.launcher].iter().any(|word| base_name(word) == "salloc")
    }

    /// Of the variables that the launcher would get without mprof.
    pub(super) fn variable_names(&self) -> impl Iterator<Item = String> {
        let inherited = std::env::vars_os().map(|(name, _)| name_in(&name));
        let assigned = self.words[..self.launcher].iter().map(|word| name_in(word));
        inherited.chain(assigned).filter(|name| !name.is_empty() && self.variable(name).is_some())
    }
}
