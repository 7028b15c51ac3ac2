//! Recognises slips in a job's command line before the job starts.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, bail};
use clap::error::ContextKind;
use clap::{Args, Command};

use super::{Run, command_names};
use crate::launchers::{Family, JobCommand, base_name, search};
use crate::messages::{self, quoted};

/// Reads the job's command, and refuses one that cannot work.
pub fn checked_job(words: Vec<OsString>) -> Result<JobCommand> {
    let first = words[0].clone();
    let job = JobCommand::read(words).ok_or_else(|| anyhow!(explain_first_word(&first)))?;
    if ["sbatch", "qsub", "bsub"].contains(&base_name(&first).as_str()) {
        bail!(
            "{} only queues a script; put mprof inside that script, before its srun or mpirun",
            first.display()
        );
    }
    if let Some(option) = job.launcher_options().find(|word| is_ours(word) && !is_theirs(&job, word)) {
        bail!(
            "{} is an option of mprof; put it before the launcher: {}",
            option.display(),
            example(&job, option)
        );
    }
    if let Some(program) = job.missing_program() {
        bail!(search::explain_absence(program));
    }
    Ok(job)
}

/// Words behind the program are the program's, so one that looks like ours earns only a note.
pub fn note_trailing_option(job: &JobCommand) {
    let program = job.layout.programs.first().copied().unwrap_or(job.launcher);
    let is_distinctive = |word: &&OsString| is_ours(word) && !is_common(word);
    if let Some(option) = job.words[program + 1..].iter().find(is_distinctive) {
        let (name, example) = (option.display(), example(job, option));
        messages::say(format!("note: {name} goes to the job; if it is meant for mprof, write {example}"));
    }
}

/// The error in terms of a variable, if the refused value is that of the option's variable.
pub fn bad_variable(error: &clap::Error) -> Option<anyhow::Error> {
    let option = error.get(ContextKind::InvalidArg)?.to_string();
    let variable = definition(option.split(' ').next()?.as_ref())?.get_env()?.to_owned();
    let value = error.get(ContextKind::InvalidValue)?.to_string();
    let choices = error.get(ContextKind::ValidValue).map(|choices| format!("give one of {choices}"));
    let remedy = choices.or_else(|| std::error::Error::source(error).map(ToString::to_string))?;
    (std::env::var_os(&variable)? == *value).then(|| anyhow!("{} is {value:?}; {remedy}", variable.display()))
}

fn example(job: &JobCommand, option: &OsStr) -> String {
    let takes_value = definition(option).is_some_and(|definition| definition.get_action().takes_values());
    let value = if takes_value && !option.to_string_lossy().contains('=') { " VALUE" } else { "" };
    format!("`mprof {}{value} {} ...`", quoted(option), quoted(&job.words[0]))
}

fn name_of(option: &OsStr) -> String {
    option.to_string_lossy().split('=').next().unwrap_or_default().to_owned()
}

fn definition(option: &OsStr) -> Option<clap::Arg> {
    let name = Some(name_of(option)).filter(|name| name.starts_with('-'))?;
    let is_named = |argument: &&clap::Arg| {
        argument.get_long().is_some_and(|long| name == format!("--{long}"))
            || argument.get_short().is_some_and(|short| name == format!("-{short}"))
    };
    Run::augment_args(Command::new("run")).get_arguments().find(is_named).cloned()
}

fn is_ours(option: &OsStr) -> bool {
    definition(option).is_some()
}

/// Names that many programs use.
fn is_common(option: &OsStr) -> bool {
    ["-o", "--output", "-q", "--quiet", "--log"].contains(&name_of(option).as_str())
}

fn is_theirs(job: &JobCommand, option: &OsStr) -> bool {
    let theirs: &[&str] = match job.family {
        Family::Slurm => &["-o", "--output", "-q", "--quiet"],
        Family::OpenMpi5 => &["--output", "-q", "--quiet"],
        Family::OpenMpi4 => &["-q", "--quiet"],
        Family::IntelMpi => &["--trace"],
        Family::Hydra | Family::Unknown => &[],
    };
    theirs.contains(&name_of(option).as_str())
}

fn explain_first_word(word: &OsStr) -> String {
    let typed = word.to_string_lossy();
    let distances =
        command_names().into_iter().map(|name| (strsim::damerau_levenshtein(&typed, &name), name));
    let could_be_command = !search::is_path(word)
        && !crate::launchers::is_launcher_name(word)
        && !std::path::Path::new(word).is_file();
    match distances.min() {
        Some((0, name)) => format!("the command comes first, then its options: `mprof {name} [OPTIONS] ...`"),
        Some((distance, name)) if could_be_command && distance <= name.len().div_ceil(3) => {
            format!(
                "{typed} is neither a command of mprof nor a program on PATH; did you mean `mprof {name}`?"
            )
        }
        _ if could_be_command => {
            format!("{}; `mprof --help` lists mprof's commands", search::explain_absence(word))
        }
        _ => search::explain_absence(word),
    }
}
