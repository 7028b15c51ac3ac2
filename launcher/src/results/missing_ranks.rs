//! Explains a job whose ranks did not show up, or not as one job.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitStatus;

use mprof_store::run::RunDirectory;
use mprof_store::terms::State;
use rustix::process::{Resource, getrlimit};

use super::directory::UnusableDirectory;
use crate::inject::preload_overrides;
use crate::job::signal_relay;
use crate::launchers::{Family, JobCommand, base_name, is_launcher_name, search};
use crate::messages::quoted;
use crate::program::{self, Linking};

/// A record, a library and a rank file all fit in this.
const AMPLE_FILE_BYTES: u64 = 1 << 30;

const KILLED_YOUNG: &str = "a rank that Slurm kills within about a second of MPI_Init leaves no file";

/// Why the run directory holds no rank file: the likeliest cause, and its remedy.
pub fn explain(job: &JobCommand, run: &RunDirectory, status: ExitStatus, doubt: Option<String>) -> String {
    let (directory, name) = (run.path().display(), job.program().display());
    let linking = search::as_launchers_do(job.program()).map(|file| program::linking(&file));
    if !run.path().is_dir() {
        return format!("{directory} vanished while the job ran; choose a directory that lasts, with -o");
    }
    let probe = tempfile::tempfile_in(run.path()).and_then(|mut file| file.write_all(&[1; 1 << 16]));
    if let Err(error) = probe.as_ref().map_err(|error| std::io::Error::from(error.kind())) {
        return UnusableDirectory::unwritable(run.path(), &error).message;
    }
    if let Some(reason) = preload_overrides::find(job) {
        return reason;
    }
    // The file of that name in a container is not the one here.
    if let Some(doubt) = doubt.clone().filter(|_| job.container().is_some() && status.success()) {
        return doubt;
    }
    if let Some(obstacle) = linking.as_ref().and_then(Linking::obstacle) {
        return format!("{name} {obstacle}");
    }
    if !status.success() {
        let number = signal_relay::status_number(status);
        let moment = if job.family == Family::Slurm {
            format!("before any rank had written ({KILLED_YOUNG})")
        } else {
            "before mprof saw any MPI call".into()
        };
        return format!("the job ended with status {number} {moment}; see its messages above");
    }
    let mut causes = Vec::new();
    if !matches!(linking, Some(Linking::Mpi { .. })) {
        causes.push(format!("{name} may not be an MPI program, or may start one without mprof's LD_PRELOAD"));
    }
    if getrlimit(Resource::Fsize).current.is_some_and(|bytes| bytes < AMPLE_FILE_BYTES) {
        causes.push("`ulimit -f` may be too low".into());
    }
    if getrlimit(Resource::As).current.is_some() {
        causes.push("`ulimit -v` may be too low".into());
    }
    if job.family == Family::Unknown {
        causes.push(unknown_launcher(job));
    } else if let Some(doubt) = doubt {
        causes.push(doubt);
    } else {
        causes.push(format!(
            "ranks on other nodes may not see {directory} (merge their directories with `mprof merge`), and ranks \
             in a container need `mprof exec`"
        ));
    }
    let check = format!("`mprof doctor {}` checks the program", quoted(job.program()));
    format!(
        "no rank made an MPI call that mprof saw, or none could write its file.\n  - {}\n{check}",
        causes.join("\n  - ")
    )
}

pub fn unknown_launcher(job: &JobCommand) -> String {
    let name = base_name(&job.words[job.launcher]);
    let what = if is_launcher_name(name.as_ref()) {
        "is a launcher that mprof does not know"
    } else {
        "is no launcher that mprof knows"
    };
    format!(
        "{name} {what}, so only ranks that inherit its environment are profiled; \
         `LAUNCHER mprof exec -o DIR PROGRAM` reaches all"
    )
}

/// Why some ranks have no file, if any have none and a reason is known.
pub fn missing_ranks(job: &JobCommand, files: &[PathBuf], doubt: Option<String>) -> Option<String> {
    if !lacks_ranks(files) {
        return None;
    }
    let is_cut_short = |file: &PathBuf| {
        mprof_store::rank::read(file).is_ok_and(|file| file.process.state != State::Finalized)
    };
    if job.family == Family::Slurm && files.iter().take(8).any(is_cut_short) {
        let otherwise = doubt.map(|doubt| format!(". If the job ran longer: {doubt}")).unwrap_or_default();
        return preload_overrides::find(job).or(Some(format!("{KILLED_YOUNG}{otherwise}")));
    }
    preload_overrides::find(job).or(doubt)
}

/// A launch that lost the library leaves no sign of itself beside the others of its script.
pub fn missing_launches(job: &JobCommand) -> Option<String> {
    let is_a_program = matches!(
        search::as_launchers_do(job.program()).map(|file| program::linking(&file)),
        Some(Linking::Mpi { .. })
    );
    let reason = (job.family == Family::Unknown && !is_a_program).then(|| preload_overrides::find(job))??;
    Some(format!("some launches may have no profile: {reason}"))
}

/// Whether there are fewer files than the job had ranks.
fn lacks_ranks(files: &[PathBuf]) -> bool {
    let first = files.iter().take(8).find_map(|file| mprof_store::rank::read(file).ok());
    first.is_some_and(|file| file.world_size as usize > files.len())
}

/// A launcher that does not match the program's MPI library silently starts one job for each rank.
pub fn separate_jobs(job: &JobCommand, files: &[PathBuf]) -> Option<String> {
    let is_alone = |file: &PathBuf| {
        mprof_store::rank::read(file).is_ok_and(|file| file.world_size == 1 && file.process.world.is_empty())
    };
    let remedy = match job.family {
        Family::Slurm => "give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH",
        Family::Unknown => {
            "if one job was meant, use the launcher of the MPI library that the program is linked to"
        }
        _ => {
            "use the launcher of the MPI library that the program is linked to (`mprof doctor PROGRAM` names it)"
        }
    };
    let count = files.len();
    (count > 1 && files.iter().take(8).all(is_alone))
        .then(|| format!("{count} separate jobs of one rank ran, not one job of {count} ranks; {remedy}"))
}
