//! Amends `srun`'s words, so that a step behaves as it would without mprof.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::hooks::ShellFallback;
use crate::launchers::{JobCommand, base_name, search};

/// The job's words, with `fallback` before each program.
pub fn guarded(job: &JobCommand, fallback: &ShellFallback) -> Vec<OsString> {
    let mut words = job.words.clone();
    let job_name = job.variable("SLURM_JOB_NAME");
    for &position in job.layout.programs.iter().rev() {
        let program = &job.words[position];
        if let Some(file) = found_only_by_srun(job, program) {
            words[position] = file;
        }
        let before = if takes_programs_name(job) {
            // The option also changes the variable, which the fallback puts back.
            let option = format!("--job-name={}", base_name(program)).into();
            [vec![option], fallback.words(job_name.as_deref().map(|name| ("SLURM_JOB_NAME", name)))].concat()
        } else {
            fallback.words(None)
        };
        words.splice(position..position, before);
    }
    words
}

/// Slurm names a step after its first word, which would now be the shell.
fn takes_programs_name(job: &JobCommand) -> bool {
    let is_named = job.possible_options().any(|position| {
        [&b"-J"[..], b"--job-name"].iter().any(|option| job.words[position].as_bytes().starts_with(option))
    });
    if job.variable("SLURM_JOB_ID").is_none() {
        // Outside an allocation, the variable is the user's choice of a name.
        return !is_named && job.variable("SLURM_JOB_NAME").is_none() && !job.has_own_allocation();
    }
    // Within one, `%x` in a file's name must stay the job's name.
    let patterns =
        ["SRUN_OUTPUT", "SRUN_ERROR", "SRUN_INPUT"].into_iter().filter_map(|name| job.variable(name));
    !is_named && !job.words.iter().cloned().chain(patterns).any(|word| word.to_string_lossy().contains("%x"))
}

/// At sites with `test_exec`, `srun` searches its own `PATH`, which tasks lack unless all is exported.
fn found_only_by_srun(job: &JobCommand, program: &OsStr) -> Option<OsString> {
    let needs_path = !search::is_path(program) && !Path::new(program).exists() && job.container().is_none();
    limited_export(job).filter(|_| needs_path).and_then(|_| search::on_path(program)).map(OsString::from)
}

/// The value of `--export`, unless it passes on the whole environment.
fn limited_export(job: &JobCommand) -> Option<OsString> {
    let option = job.option_values("--export").pop().map(|(_, _, value)| value);
    let list =
        option.or_else(|| job.variable("SRUN_EXPORT_ENV")).or_else(|| job.variable("SLURM_EXPORT_ENV"))?;
    let has_all = list.as_bytes().split(|&byte| byte == b',').any(|entry| entry.eq_ignore_ascii_case(b"ALL"));
    (!has_all).then_some(list)
}

/// The job's words, with these variables added to an `--export` that would hold them back.
pub fn exporting<'a>(job: &JobCommand, names: impl Iterator<Item = &'a str>) -> Vec<OsString> {
    let mut words = job.words.clone();
    let Some(theirs) = limited_export(job) else { return words };
    let theirs =
        Some(theirs).filter(|list| !list.eq_ignore_ascii_case("NONE") && !list.eq_ignore_ascii_case("NIL"));
    let list = names.map(OsString::from).chain(theirs).collect::<Vec<_>>().join(OsStr::new(","));
    // Behind an unknown option, the word may be the program's.
    let is_sruns = |position: usize| job.layout.options.last().is_some_and(|&last| position <= last + 1);
    match job.option_values("--export").pop() {
        Some((position, prefix, _)) if is_sruns(position) => {
            words[position] = [prefix, list].join(OsStr::new(""))
        }
        Some(_) => {}
        None => words.insert(job.launcher + 1, ["--export=".into(), list].join(OsStr::new(""))),
    }
    words
}
