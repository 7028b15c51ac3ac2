//! Findings about the threads of hybrid ranks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mprof_store::profile::Finding;
use mprof_store::ranges;
use mprof_store::units::{duration, seconds};

use crate::activity::{ActivitySummary, LEAST_COST_NS, ThreadDiagnosis, ThreadProblem};
use crate::wording::time_and_share;

pub fn on_one_core(activity: &ActivitySummary) -> Option<Finding> {
    worst_case(activity, ThreadProblem::OneCore)
}

pub fn idle(activity: &ActivitySummary) -> Option<Finding> {
    worst_case(activity, ThreadProblem::Idle)
}

pub fn uneven(activity: &ActivitySummary) -> Option<Finding> {
    worst_case(activity, ThreadProblem::Uneven)
}

/// Describes the first of the ranks that it costs most, and lists all that have it.
fn worst_case(activity: &ActivitySummary, problem: ThreadProblem) -> Option<Finding> {
    let affected = || activity.diagnoses.iter().filter(|(_, diagnosis)| diagnosis.problem == problem);
    let (rank, worst) = affected().min_by_key(|(_, diagnosis)| Reverse(diagnosis.cost_ns))?;
    let ranks: BTreeSet<u32> = affected().map(|&(rank, _)| rank).collect();
    Some(Finding { ranks: ranges::fold(ranks), ..describe(worst, *rank) })
}

fn describe(diagnosis: &ThreadDiagnosis, rank: u32) -> Finding {
    let ThreadDiagnosis { team, affected, cpu_binding, .. } = diagnosis;
    let cost_s = seconds(diagnosis.cost_ns);
    let [most, least, spinning] =
        [diagnosis.most_work_ns, diagnosis.least_work_ns, diagnosis.spinning_ns].map(seconds).map(duration);
    let mut evidence = format!("Its busiest thread worked for {most}, its least busy for {least}.");
    if diagnosis.spinning_ns >= LEAST_COST_NS {
        evidence += &format!(" Its threads spun in the OpenMP runtime for {spinning}.");
    }
    let (kind, headline, cure, advice) = match diagnosis.problem {
        ThreadProblem::Idle => (
            "idle_threads",
            format!("Idle threads: {affected} of the {team} threads of rank {rank} did almost no work."),
            "Work for every thread",
            "Parallelise the serial hot functions, or run more ranks with fewer threads each.",
        ),
        ThreadProblem::Uneven => (
            "uneven_threads",
            format!("Uneven threads: the {team} threads of rank {rank} did unequal work."),
            "Even work among threads",
            "Split the work more finely, as with schedule(dynamic), and shorten the serial sections.",
        ),
        ThreadProblem::OneCore => (
            "threads_on_one_core",
            format!(
                "Threads on one core: {affected} busy threads of rank {rank} were bound to CPU {cpu_binding}."
            ),
            "A core for each thread",
            "Give each rank a core for each thread: `mpirun --map-by slot:PE=N` (Open MPI), \
             `mpiexec -bind-to core:N` (MPICH) or `srun -c N`.",
        ),
    };
    let saving = format!("{cure} would save about {}.", time_and_share(cost_s, seconds(diagnosis.wall_ns)));
    Finding {
        kind: kind.into(),
        cost_s,
        headline,
        saving,
        evidence,
        advice: advice.into(),
        ..Finding::default()
    }
}
