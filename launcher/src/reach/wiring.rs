//! Ties the hooks into the user's command, in the way that its launcher's family allows.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::hooks::Hook;
use super::places::NO_PLACE;
use super::plan::{Plan, USERS_EPILOG, USERS_PROLOG};
use super::{Stage, library};
use crate::launchers::{Family, JobCommand, Layout, search};
use crate::messages;

/// The command as it is really started.
pub struct Wiring {
    words: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    /// Kept until the job has ended.
    _stage: Option<Stage>,
}

/// Slurm's option, its variable, the plan's entry for the user's script, and the hook that replaces it.
const TASK_SCRIPTS: [(&str, &str, &str, Hook); 2] = [
    ("--task-prolog", "SLURM_TASK_PROLOG", USERS_PROLOG, Hook::TaskProlog),
    ("--task-epilog", "SLURM_TASK_EPILOG", USERS_EPILOG, Hook::TaskEpilog),
];

impl Wiring {
    pub fn unprofiled(job: &JobCommand) -> Self {
        Self { words: job.words.clone(), variables: Vec::new(), _stage: None }
    }

    pub fn new(job: &JobCommand, run_directory: &Path, mut plan: Plan) -> Result<Self> {
        let mut wiring = Self::unprofiled(job);
        if job.family == Family::Slurm {
            for (option, variable, entry, _) in TASK_SCRIPTS {
                let given = option_values(job, option).pop().map(|(_, _, value)| value);
                let script = given.or_else(|| std::env::var_os(variable)).filter(|script| !script.is_empty());
                script.inspect(|script| {
                    plan.set(entry, search::as_launchers_do(script).unwrap_or(script.into()))
                });
            }
        }
        let Some(stage) = Stage::build(run_directory, &plan) else {
            plan.set_library(&library::installed().map_or_else(library::in_memory, Ok)?);
            messages::say(format!("warning: {NO_PLACE}"));
            return Ok(Self { variables: plan.variables_here(), ..wiring });
        };
        let rank_hook = stage.hook(Hook::Rank).into_os_string();
        match job.family {
            Family::OpenMpi4 => wiring.add_agent("OMPI_MCA_", "orte_fork_agent", &rank_hook),
            Family::OpenMpi5 => wiring.add_agent("PRTE_MCA_", "odls_base_exec_agent", &rank_hook),
            Family::Hydra | Family::IntelMpi => wiring.wrap_programs(job, &stage),
            Family::Slurm => wiring.replace_task_scripts(job, &stage),
            Family::Unknown => wiring.variables = stage.plan.variables_here(),
        }
        Ok(Self { _stage: Some(stage), ..wiring })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables.iter().cloned());
        command
    }

    /// Open MPI puts an agent before every program. The user's own agent follows ours.
    fn add_agent(&mut self, prefix: &str, parameter: &str, hook: &OsStr) {
        let before = |theirs: &OsStr| [hook, theirs].join(OsStr::new(" "));
        for position in 2..self.words.len() {
            if self.words[position - 1] == parameter && self.words[position - 2].as_bytes().ends_with(b"mca")
            {
                self.words[position] = before(&self.words[position]);
                return;
            }
        }
        let variable = format!("{prefix}{parameter}");
        let agent = std::env::var_os(&variable).map_or(hook.to_owned(), |theirs| before(&theirs));
        self.variables.push((variable, agent));
    }

    /// Hydra has no agent, and only a wrapper before the program outranks the user's own `-env LD_PRELOAD`.
    fn wrap_programs(&mut self, job: &JobCommand, stage: &Stage) {
        let hook = stage.hook(Hook::Rank).into_os_string();
        // Spawned worlds pass no wrapper, but inherit these.
        self.variables = stage.plan.variables_here();
        let mut complete = job.layout.complete;
        for (position, prefix, file) in
            [option_values(job, "-configfile"), option_values(job, "--configfile")].concat()
        {
            let copy = stage.path(&format!("configfile-{position}"));
            match wrapped_config_file(Path::new(&file), &hook).map(|content| std::fs::write(&copy, content)) {
                Some(Ok(())) => self.words[position] = [&prefix, copy.as_os_str()].join(OsStr::new("")),
                _ => complete = false,
            }
        }
        self.words = wrapped(&self.words, &job.layout, &hook);
        if complete {
            return;
        }
        if job.family == Family::IntelMpi && std::env::var_os("I_MPI_GTOOL").is_none() {
            self.variables.push(("I_MPI_GTOOL".into(), [&hook, OsStr::new("all")].join(OsStr::new(":"))));
            return;
        }
        // An unknown option hides the programs. `-genv` survives `-genvnone`, and the user's lists gain the shim.
        for position in job.launcher + 3..self.words.len() {
            if self.words[position - 1] == "LD_PRELOAD"
                && self.words[position - 2].as_bytes().ends_with(b"env")
            {
                let theirs = self.words[position].clone();
                let ours = stage.plan.variables(|name| (name == "LD_PRELOAD").then(|| theirs.clone()));
                self.words[position] =
                    ours.into_iter().find(|(name, _)| name == "LD_PRELOAD").map_or(theirs, |v| v.1);
            }
        }
        let global =
            self.variables.iter().flat_map(|(name, value)| ["-genv".into(), name.into(), value.clone()]);
        self.words.splice(job.launcher + 1..job.launcher + 1, global);
    }

    fn replace_task_scripts(&mut self, job: &JobCommand, stage: &Stage) {
        for (option, variable, _, hook) in TASK_SCRIPTS {
            let hook = stage.hook(hook).into_os_string();
            for (position, prefix, _) in option_values(job, option) {
                self.words[position] = [prefix, hook.clone()].join(OsStr::new(""));
            }
            self.variables.push((variable.into(), hook));
        }
    }
}

/// For each `OPTION VALUE` or `OPTION=VALUE` of the launcher: the word with the value, what precedes the value
/// in that word, and the value.
fn option_values(job: &JobCommand, option: &str) -> Vec<(usize, OsString, OsString)> {
    let joined = format!("{option}=");
    // Behind an unknown option any word may still be the launcher's.
    let unread =
        job.layout.options.last().filter(|_| !job.layout.complete).map(|last| last + 1..job.words.len());
    let value_at = |position: usize| match job.words[position].as_bytes().strip_prefix(joined.as_bytes()) {
        Some(value) => Some((position, joined.as_str().into(), OsStr::from_bytes(value).into())),
        None if job.words[position] == option => {
            Some((position + 1, "".into(), job.words.get(position + 1)?.clone()))
        }
        None => None,
    };
    job.layout.options.iter().copied().chain(unread.into_iter().flatten()).filter_map(value_at).collect()
}

fn wrapped(words: &[OsString], layout: &Layout, hook: &OsStr) -> Vec<OsString> {
    let mut words = words.to_vec();
    layout.programs.iter().rev().for_each(|&position| words.insert(position, hook.to_owned()));
    words
}

/// Each line of Hydra's file is options and a program, split at white space, with `#` before a comment.
fn wrapped_config_file(file: &Path, hook: &OsStr) -> Option<Vec<u8>> {
    // Reading a pipe would leave nothing for the launcher.
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    let mut result = Vec::new();
    for line in content.split(|&byte| byte == b'\n') {
        let words = line.split(|&byte| byte == b'#').next()?.split(u8::is_ascii_whitespace);
        let words: Vec<OsString> =
            words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect();
        let layout = Some(Layout::read(Family::Hydra, &words, 0)).filter(|layout| layout.complete)?;
        result.extend(wrapped(&words, &layout, hook).join(OsStr::new(" ")).as_bytes());
        result.push(b'\n');
    }
    Some(result)
}
