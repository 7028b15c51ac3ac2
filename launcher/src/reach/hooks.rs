//! The parts of mprof that launchers start on each node. A hook is a link to the binary, told by its name,
//! because some launchers take a bare path; a shell script would drop variables with unusual names.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use super::plan::Plan;
use super::slurm;
use super::stage::PLAN_FILE;
use crate::launchers::search;
use crate::{messages, system};

#[derive(Clone, Copy)]
pub enum Hook {
    /// Stands before the program, and becomes it.
    Rank,
    TaskProlog,
    TaskEpilog,
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::Rank, Self::TaskProlog, Self::TaskEpilog];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rank => "mprof-rank",
            Self::TaskProlog => "mprof-task-prolog",
            Self::TaskEpilog => "mprof-task-epilog",
        }
    }

    pub fn called(own_path: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| own_path.file_name() == Some(OsStr::new(hook.name())))
    }

    pub fn run(self, own_path: &Path, arguments: &[OsString]) -> ExitCode {
        // With no plan the rank runs unprofiled, and the profile names it as missing.
        let plan = Plan::decode(&std::fs::read(own_path.with_file_name(PLAN_FILE)).unwrap_or_default());
        match self {
            Self::Rank => become_rank(&plan, arguments),
            Self::TaskProlog => slurm::task_prolog(&plan),
            Self::TaskEpilog => slurm::task_epilog(&plan),
        }
    }
}

/// Replaces this process with the program. Returns only if that fails, with the status that a shell gives.
pub fn become_rank(plan: &Plan, words: &[OsString]) -> ExitCode {
    let Some((program, arguments)) = words.split_first() else { return ExitCode::from(2) };
    let Some(file) = search::as_launchers_do(program) else {
        messages::say(search::explain_absence(program));
        return ExitCode::from(127);
    };
    let mut command = Command::new(if search::is_path(program) { program } else { file.as_os_str() });
    command.arg0(program).args(arguments).envs(plan.variables_here());
    system::restore_signals_in(&mut command);
    let error = command.exec();
    messages::say(format!("cannot run {}: {error}; check that it is built for this node", program.display()));
    ExitCode::from(126)
}
