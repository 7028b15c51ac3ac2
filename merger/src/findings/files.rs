//! The findings about input and output: the calls on files, the formatting and compressing for them, and sleep.

use mprof_store::profile::{Finding, Path};
use mprof_store::terms::{Class, Part, ResourceKind};
use mprof_store::units::{bytes, counted, duration, seconds};

use super::cause::{Cause, SHARE};
use super::job::Job;
use crate::activity::Symptom;
use crate::own_frame::file_name;
use crate::reduction::RankSummary;

/// Below this, a request costs the file system about as much as an empty one.
const TINY_BYTES: u64 = 16 << 10;

const SYNCING: [&str; 2] =
    ["waiting for its data to reach the disk", "Sync or flush only at checkpoints, not at every step."];
const OPENING: [&str; 2] = [
    "opening, closing and looking up files",
    "Keep files open, and put many small files into one, as with HDF5.",
];
const TINY: [&str; 2] = [
    "on very small reads and writes",
    "Gather the data in a buffer and move it in large pieces; with MPI-IO or HDF5, use collective calls.",
];
const LARGE: [&str; 2] = [
    "reading and writing",
    "Write less, or less often; or use a faster file system, and let all ranks share the work.",
];

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Calls,
    Formatting,
    Compression,
    Pipes,
}

const STEPS: [Step; 4] = [Step::Calls, Step::Formatting, Step::Compression, Step::Pipes];

impl Step {
    fn time_s(self, job: &Job, rank: &RankSummary) -> f64 {
        let printing_s = job.sampled_s(rank, Symptom::Printing);
        let through_mpi_s = seconds(rank.file_ns.saturating_add(rank.collective_files.transfer_ns()));
        let timed_s = job.part_s(rank, Part::Io) + seconds(rank.pipes_ns);
        let untimed_share = if timed_s > 0.0 { 1.0 - (printing_s / timed_s).min(1.0) } else { 0.0 };
        match self {
            Self::Calls => {
                job.part_s(rank, Part::Io) * untimed_share
                    + through_mpi_s
                    + job.sampled_s(rank, Symptom::Buffering)
            }
            Self::Formatting => job.sampled_s(rank, Symptom::Formatting) + printing_s,
            Self::Compression => job.sampled_s(rank, Symptom::Compression),
            Self::Pipes => seconds(rank.pipes_ns) * untimed_share,
        }
    }
}

/// Writing less cures all steps on the way to a file, so they make one finding, named after the longest.
pub fn output(job: &Job) -> Option<Finding> {
    let cause = job.cause(SHARE, |rank| STEPS.iter().map(|step| step.time_s(job, rank)).sum())?;
    let mean_s = |step: Step| {
        cause.ranks.iter().map(|rank| step.time_s(job, rank)).sum::<f64>() / cause.ranks.len() as f64
    };
    let longest = STEPS.into_iter().max_by(|&one, &other| mean_s(one).total_cmp(&mean_s(other)))?;
    let mut found = match longest {
        Step::Calls => calls(job, &cause),
        Step::Formatting => {
            let printed = job.mean(|rank| {
                job.sampled_s(rank, Symptom::Printing) - job.sampled_s(rank, Symptom::Formatting)
            });
            let advice = "Read and write a binary format, such as HDF5 or NumPy's, or write less often.";
            let words = ["Text in files", "turning numbers into text, or back", "Doing without that", advice];
            cause.finding(
                "formatting",
                words,
                job.place_of_work(if printed > 0.0 { Symptom::Printing } else { Symptom::Formatting }),
            )
        }
        Step::Compression => {
            let advice =
                "Write less often, choose a quicker level of compression, or compress after the job.";
            let words = ["Compression", "on compressed files", "Doing without that", advice];
            cause.finding("formatting", words, job.place_of_work(Symptom::Compression))
        }
        Step::Pipes => {
            let paths = job.costliest(|path| path.class == Class::Sleep && path.own.volume.bytes() > 0);
            let advice = "The program at the other end, such as gzip, is too slow: send it less, or run it after the job.";
            let words = ["Slow pipe", "passing data through a pipe", "Doing without that", advice];
            cause.finding(
                "blocked",
                words,
                job.place_of_calls(&paths, |interval| interval.compute.blocked_s.max),
            )
        }
    };
    let names = ["calls on files", "formatting", "compressing", "pipes"];
    for (step, name) in STEPS
        .into_iter()
        .zip(names)
        .filter(|&(step, _)| step != longest && mean_s(step) > cause.time_s / 10.0)
    {
        found.evidence += &format!(" That time includes {} for {name}.", duration(mean_s(step)));
    }
    Some(found)
}

fn is_through_mpi(path: &Path) -> bool {
    matches!(path.class, Class::File | Class::CollectiveFile)
}

fn calls(job: &Job, cause: &Cause) -> Finding {
    let profile = job.evidence.profile;
    let rows = job.costliest(|path| path.class.part() == Some(Part::Io) || is_through_mpi(path));
    let first = rows.first().map(|&row| &profile.paths[row as usize]);
    let has_mpi = first.is_some_and(is_through_mpi);
    let mut place =
        job.place_of_calls(
            &rows,
            |interval| if has_mpi { interval.mpi_s.mean } else { interval.compute.io_s.max },
        );

    let size = first.and_then(|path| path.own.volume.bytes().checked_div(path.own.volume.calls)).unwrap_or(0);
    let [doing, advice] = match first.map(|path| (path.class, path.own.function.as_str())) {
        Some((Class::FileSync | Class::FileFlush, _) | (_, "MPI_File_sync")) => SYNCING,
        _ if size == 0 => OPENING,
        _ if size < TINY_BYTES => TINY,
        _ => LARGE,
    };
    if size > 0 {
        place.evidence += &format!(" Each moves {} on average.", bytes(size as f64));
    }
    let files = &profile.account.io_files;
    let mpi_file =
        profile.resources.iter().find(|resource| resource.kind == ResourceKind::File).map(|file| &file.name);
    if let Some(name) = if has_mpi { mpi_file } else { files.first().map(|file| &file.path) } {
        let among = if !has_mpi && files.len() > 10 {
            format!(", of {}", counted(files.len() as u64, "file"))
        } else {
            String::new()
        };
        place.evidence += &format!(" The costliest file is {}{among}.", file_name(name));
    }
    let doing = if cause.ranks.len() > 1 { doing.replace("its", "their") } else { doing.to_owned() };
    cause.finding("file_io", ["Files", &doing, "Doing without that", advice], place)
}

pub fn sleep(job: &Job) -> Option<Finding> {
    let asleep_s = |rank: &RankSummary| (job.part_s(rank, Part::Blocked) - seconds(rank.pipes_ns)).max(0.0);
    let cause = job.cause(SHARE, asleep_s)?;
    // Helper threads sleep all the time, at no cost to their rank.
    let is_the_ranks = |path: &Path| path.own.time_s.max <= 1.1 * job.greatest(asleep_s) + 0.1;
    let is_sleep = |path: &Path| path.class == Class::Sleep && path.own.volume.bytes() == 0;
    let paths = job
        .costliest(|path| is_sleep(path) && path.own.time_s.max > cause.time_s / 20.0 && is_the_ranks(path));
    let mut place = job.place_of_calls(&paths, |interval| interval.compute.blocked_s.max);
    if paths.is_empty() {
        place.evidence =
            "It is in no call that mprof counts: perhaps a mapped file, swapping, or a device.".to_owned();
    }
    let advice = "Shorten the sleeps, wait for the event itself, or run other programs outside the job.";
    Some(cause.finding(
        "blocked",
        ["Sleep", "asleep or waiting for another program", "Doing without that", advice],
        place,
    ))
}
