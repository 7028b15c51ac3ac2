//! Picks a run where a batch job left several in one directory, as a requeued one does under `mprof exec`.

use mprof_store::launches::{self, Attempts};
use mprof_store::profile::Profile;
use mprof_store::run::RunDirectory;

use super::freshness;
use crate::job::slurm::SlurmJob;
use crate::messages::{self, quoted};

/// The last run, unless the user has chosen another since that one began.
pub fn to_show(run: &RunDirectory, saved: Option<&Profile>) -> Option<String> {
    let attempts = launches::attempts(run)?;
    match saved {
        Some(saved) if saved.job.run_id == attempts.last_run_id => {}
        // It may be all that is left of its run.
        Some(saved) if !attempts.earlier_run_ids.contains(&saved.job.run_id) => return None,
        Some(saved) if freshness::speaks_of(saved, &attempts.last_run_id) => {
            return Some(saved.job.run_id.clone());
        }
        _ => {}
    }
    Some(announced(run, attempts))
}

/// The script of a requeued job means its own attempt, whose id it cannot know.
pub fn of_requeued_script(run: &RunDirectory) -> Option<String> {
    let job = SlurmJob::current().filter(|job| job.restarts > 0)?;
    let attempts = launches::attempts(run).filter(|attempts| attempts.job_id == job.id.to_string())?;
    let saved = mprof_store::profile::read(&run.profile()).ok().map(|saved| saved.job.run_id);
    let can_be_made_again = |id: String| id == attempts.last_run_id || attempts.earlier_run_ids.contains(&id);
    saved.is_none_or(can_be_made_again).then(|| announced(run, attempts))
}

fn announced(run: &RunDirectory, Attempts { job_id, earlier_run_ids, last_run_id }: Attempts) -> String {
    messages::say(format!(
        "note: job {job_id} left {} runs in {}, and this is the last; `mprof merge --run ID {}` picks another",
        earlier_run_ids.len() + 1,
        run.path().display(),
        quoted(run.path())
    ));
    last_run_id
}
