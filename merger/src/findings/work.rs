//! The findings about work that could be done more cheaply.

use mprof_store::profile::Finding;
use mprof_store::terms::{Class, Part};
use mprof_store::units::counted;

use super::cause::{Place, SHARE};
use super::job::Job;
use super::when;
use crate::activity::Symptom;
use crate::reduction::{OTHER, RankSummary};
use crate::wording;

/// Healthy numerical code copies, allocates and interprets a good deal.
const LARGE_SHARE: f64 = 2.0 * SHARE;
/// About what touching a fresh page costs, at least.
const PAGE_FAULT_S: f64 = 0.5e-6;

/// Fresh memory costs time in the kernel, in the allocator and in copies, so these make one finding.
pub fn memory(job: &Job) -> Option<Finding> {
    let churn_s = |rank: &RankSummary| job.sampled_s(rank, Symptom::Churn);
    let cause = job.cause(LARGE_SHARE, |rank| churn_s(rank) + job.part_s(rank, Part::Kernel))?;
    if cause.ranks.iter().map(|rank| churn_s(rank)).sum::<f64>()
        > cause.time_s * cause.ranks.len() as f64 / 3.0
    {
        let advice =
            "Allocate each array once, at its full size, and reuse it; avoid copies and temporary arrays.";
        let words = ["Memory churn", "allocating and copying memory", "Doing without that", advice];
        return Some(cause.finding("memory_churn", words, job.place_of_work(Symptom::Churn)));
    }
    let profile = job.evidence.profile;
    let when = when::window(profile, |_, interval| interval.compute.kernel_s.max);
    let faults = profile.activity.counters.iter().find(|counter| counter.name == "minor_faults");
    // A huge page takes a hundred times as long, so few faults may still be the cause.
    let has_faults = faults.is_some_and(|faults| faults.over_ranks.max * PAGE_FAULT_S > cause.time_s / 200.0);
    let (place, advice) = match page_faults(job).filter(|_| has_faults) {
        Some(place) => {
            (place, "Allocate large arrays once and reuse them, since the kernel must clear each fresh page.")
        }
        None => {
            let evidence =
                "It is not in calls on files, and no code stands out for its page faults.".to_owned();
            (
                Place { evidence, ..Place::default() },
                "See which system calls the program makes, as with `strace -c`.",
            )
        }
    };
    Some(cause.finding(
        "kernel_time",
        ["Kernel time", "in the kernel", "Doing without that", advice],
        Place { when, ..place },
    ))
}

/// The code that touches most fresh memory.
pub fn page_faults(job: &Job) -> Option<Place> {
    let profile = job.evidence.profile;
    let rows =
        profile.top_paths_among(|path| path.class == Class::PageFault, |path| path.own.volume.calls as f64);
    let location = profile.paths[*rows.first()? as usize].own.caller.clone();
    let faults = rows.iter().map(|&row| profile.paths[row as usize].own.volume.calls).sum();
    if location.function == OTHER && location.object.is_empty() {
        let evidence =
            format!("There were {} in code that has no path of its own.", counted(faults, "page fault"));
        return Some(Place { evidence, ..Place::default() });
    }
    let evidence = format!(
        "Most fresh memory is touched in {}: {}.",
        wording::place(&location),
        counted(faults, "page fault")
    );
    Some(Place { evidence, location, path: Some(rows[0]), when: None })
}

pub fn interpreter(job: &Job) -> Option<Finding> {
    let advice = "Replace the loop by operations on whole arrays, or compile it, as with Numba or Cython.";
    let words = ["Python loops", "in Python's own loops", "Compiled code", advice];
    of_symptom(job, Symptom::Interpreter, (LARGE_SHARE, 0.9), "interpreter", words)
}

pub fn slow_library(job: &Job) -> Option<Finding> {
    let advice =
        "Load a tuned BLAS, such as OpenBLAS, BLIS or MKL; LD_LIBRARY_PATH often does it without a rebuild.";
    of_symptom(
        job,
        Symptom::ReferenceBlas,
        (SHARE, 0.9),
        "slow_library",
        ["Slow library", "in the reference BLAS", "A tuned one", advice],
    )
}

pub fn unoptimised(job: &Job) -> Option<Finding> {
    let words = [
        "Unoptimised code",
        "in code that was compiled without optimisation",
        "Optimising it",
        "Build it with -O2; -g can stay.",
    ];
    of_symptom(job, Symptom::Unoptimised, (LARGE_SHARE, 0.7), "unoptimised", words)
}

/// The shares are that of the run which it takes, and that of its time which a cure usually saves.
fn of_symptom(
    job: &Job,
    symptom: Symptom,
    (share, saved): (f64, f64),
    kind: &str,
    words: [&str; 4],
) -> Option<Finding> {
    let cause = job.cause(share, |rank| job.sampled_s(rank, symptom))?;
    Some(cause.saving_only(saved).finding(kind, words, job.place_of_work(symptom)))
}
