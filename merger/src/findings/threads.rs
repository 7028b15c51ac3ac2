//! Findings about the threads of hybrid ranks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mprof_store::profile::Finding;
use mprof_store::ranges;
use mprof_store::units::{duration, seconds};

use crate::activity::{LEAST_COST_NS, Reduced, Symptom, Trouble};
use crate::wording::time_and_share;

pub fn on_one_core(activity: &Reduced) -> Option<Finding> {
    worst_case(activity, Trouble::OneCore)
}

pub fn idle(activity: &Reduced) -> Option<Finding> {
    worst_case(activity, Trouble::Idle)
}

pub fn uneven(activity: &Reduced) -> Option<Finding> {
    worst_case(activity, Trouble::Uneven)
}

/// Describes the first of the ranks that it costs most, and lists all that have it.
fn worst_case(activity: &Reduced, trouble: Trouble) -> Option<Finding> {
    let affected = || activity.symptoms.iter().filter(|(_, symptom)| symptom.trouble == trouble);
    let (rank, worst) = affected().min_by_key(|(_, symptom)| Reverse(symptom.cost_ns))?;
    let ranks: BTreeSet<u32> = affected().map(|&(rank, _)| rank).collect();
    Some(Finding { ranks: ranges::fold(ranks), ..describe(worst, *rank) })
}

fn describe(symptom: &Symptom, rank: u32) -> Finding {
    let Symptom { team, affected, cpu_binding, .. } = symptom;
    let cost_s = seconds(symptom.cost_ns);
    let [most, least, spinning] =
        [symptom.most_work_ns, symptom.least_work_ns, symptom.spinning_ns].map(seconds).map(duration);
    let mut evidence = format!("Its busiest thread worked for {most}, its least busy for {least}.");
    if symptom.spinning_ns >= LEAST_COST_NS {
        evidence += &format!(" Its threads spun in the OpenMP runtime for {spinning}.");
    }
    let (kind, headline, cure, advice) = match symptom.trouble {
        Trouble::Idle => (
            "idle_threads",
            format!("Idle threads: {affected} of the {team} threads of rank {rank} did almost no work."),
            "Work for every thread",
            "Parallelise the serial hot functions, or run more ranks with fewer threads each.",
        ),
        Trouble::Uneven => (
            "uneven_threads",
            format!("Uneven threads: the {team} threads of rank {rank} did unequal work."),
            "Even work among threads",
            "Split the work more finely, as with schedule(dynamic), and shorten the serial sections.",
        ),
        Trouble::OneCore => (
            "threads_on_one_core",
            format!(
                "Threads on one core: {affected} busy threads of rank {rank} were bound to CPU {cpu_binding}."
            ),
            "A core for each thread",
            "Give each rank a core for each thread: `mpirun --map-by slot:PE=N` (Open MPI), \
             `mpiexec -bind-to core:N` (MPICH) or `srun -c N`.",
        ),
    };
    let saving = format!("{cure} would save up to {}.", time_and_share(cost_s, seconds(symptom.wall_ns)));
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
