//! The part of mprof that launchers start before each program. This hook is a link to the binary, told by its
//! name, because some launchers take a bare path; a shell script would drop variables with unusual names.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::rank_environment::RankEnvironment;
use crate::launchers::search;
use crate::{messages, system};

/// It lies beside the hook.
pub const ENVIRONMENT_FILE: &str = "environment";

pub struct Hook {
    /// Open MPI can add a rank's number to the name, and the program then expects it.
    name_suffix: String,
}

impl Hook {
    pub const NAME: &str = "mprof-rank";

    pub fn called(own_path: &Path) -> Option<Self> {
        let suffix = own_path.file_name()?.to_str()?.strip_prefix(Self::NAME)?;
        let is_number = suffix.strip_prefix('-').is_some_and(|number| number.parse::<u32>().is_ok());
        (suffix.is_empty() || is_number).then(|| Self { name_suffix: suffix.into() })
    }

    /// Becomes the program. Without one, it only tells a [`ShellFallback`] whether it could profile one here.
    pub fn run(self, own_path: &Path, arguments: &[OsString]) -> ExitCode {
        // Without its variables the rank runs unprofiled, and the profile names it as missing.
        let environment = RankEnvironment::decode(
            &std::fs::read(own_path.with_file_name(ENVIRONMENT_FILE)).unwrap_or_default(),
        );
        if arguments.is_empty() {
            return ExitCode::from(u8::from(!environment.library().is_some_and(Path::is_file)));
        }
        become_rank(&environment, arguments, &self.name_suffix)
    }
}

/// A line of shell before a program whose node or container may not see the hook, or may have too old a C
/// library for it. There the program runs unprofiled.
pub struct ShellFallback {
    pub hook: PathBuf,
    pub is_in_container: bool,
}

impl ShellFallback {
    /// The words before the program, which gets `variable` too.
    pub fn words(&self, variable: Option<(&str, &OsStr)>) -> Vec<OsString> {
        // Launchers also look for a program in the working directory.
        const SCRIPT: &str = r#"{ "$0"; } >/dev/null 2>&1 && exec "$0" "$@"; command -v "$1" >/dev/null && exec "$@"; exec ./"$@""#;
        // Other shells drop exported functions. With `-p`, Bash hands them on unread, and runs no `BASH_ENV`.
        let has_bash = !self.is_in_container && Path::new("/bin/bash").exists();
        let shell = if has_bash { ["/bin/bash", "-pc"] } else { ["/bin/sh", "-c"] };
        let assignment = variable.map(|(name, value)| [name.as_ref(), value].join(OsStr::new("=")));
        let script = [if assignment.is_some() { r#"export "$1"; shift; "# } else { "" }, SCRIPT].concat();
        shell
            .iter()
            .map(OsString::from)
            .chain([script.into(), self.hook.clone().into()])
            .chain(assignment)
            .collect()
    }
}

/// Replaces this process with the program. Returns only if that fails, with the status that a shell gives.
pub fn become_rank(environment: &RankEnvironment, words: &[OsString], name_suffix: &str) -> ExitCode {
    let Some((program, arguments)) = words.split_first() else { return ExitCode::from(2) };
    let Some(file) = search::as_launchers_do(program) else {
        messages::say(search::explain_absence(program));
        return ExitCode::from(127);
    };
    let mut command = Command::new(if search::is_path(program) { program } else { file.as_os_str() });
    command
        .arg0([program, OsStr::new(name_suffix)].join(OsStr::new("")))
        .args(arguments)
        .envs(environment.variables_here());
    system::restore_signals_in(&mut command);
    let error = command.exec();
    messages::say(format!("cannot run {}: {error}; check that it is built for this node", program.display()));
    ExitCode::from(126)
}
