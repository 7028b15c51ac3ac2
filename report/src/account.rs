//! In words: what a job's time outside MPI went to. None of it is safe for any medium yet.

use mprof_store::profile::{Path, Profile, Spread, USUAL_OUTSIDE_S};
use mprof_store::terms::{Class, Part};
use mprof_store::units::{bytes, counted, duration, percent};

use crate::names;
use crate::time_split::{Split, has_parts, part_name, rank_parts, sum};
use crate::units::ratio;

/// A smaller share of the time is not worth a word.
const LEAST_SHARE: f64 = 0.02;
/// Ten samples.
const LEAST_SAMPLED_S: f64 = 0.1;
const LISTED_KINDS: usize = 4;

/// Such as "work 95% (77% in relax), MPI 4%, files 1%", and the share of work.
pub(crate) fn shares(profile: &Profile) -> Option<(String, f64)> {
    let split = Split::of_job(profile);
    let share = |time_s| ratio(time_s, profile.job.wall_s.mean);
    let work = share(split.0[Part::Work as usize])?;
    let hotspots = &profile.activity.hotspots;
    let hottest = hotspots.first().and_then(|first| {
        let of_work = ratio(first.self_s.total, hotspots.iter().map(|hotspot| hotspot.self_s.total).sum())?;
        (first.self_s.max >= LEAST_SAMPLED_S)
            .then(|| format!(" ({} in {})", percent(of_work * work), names::code(&first.location)))
    });
    let first =
        format!("{} {}{}", Split::names(has_parts(profile))[0], percent(work), hottest.unwrap_or_default());
    let parts =
        Part::ALL[1..].iter().filter_map(|&part| Some((part_name(part), share(split.0[part as usize])?)));
    let others =
        parts.filter(|&(_, share)| share >= 0.01).map(|(name, share)| format!(", {name} {}", percent(share)));
    Some((format!("{first}, MPI {}{}", percent(share(split.mpi_s())?), String::from_iter(others)), work))
}

/// Such as "work 32%, files 68%".
pub(crate) fn parts_of_compute(profile: &Profile) -> Option<String> {
    let split = Split::of_job(profile);
    has_parts(profile).then(|| listed_parts(|part| split.0[part as usize], split.compute_s()))
}

fn listed_parts(part_s: impl Fn(Part) -> f64, whole_s: f64) -> String {
    let shares =
        Part::ALL.into_iter().filter_map(|part| Some((part_name(part), ratio(part_s(part), whole_s)?)));
    listed(shares, Part::COUNT)
}

fn listed<'a>(shares: impl Iterator<Item = (&'a str, f64)>, most: usize) -> String {
    let mut shares = Vec::from_iter(shares.filter(|&(_, share)| share >= LEAST_SHARE));
    shares.sort_by(|one, other| other.1.total_cmp(&one.1));
    Vec::from_iter(shares.iter().take(most).map(|(name, share)| format!("{name} {}", percent(*share))))
        .join(", ")
}

/// Such as "FFT 43%, BLAS 30%, own code 20%".
pub(crate) fn kinds_of_work(profile: &Profile) -> Option<String> {
    let kinds = profile.account.work_kinds.iter().map(|row| (kind_name(&row.kind), row.share));
    Some(listed(kinds, LISTED_KINDS)).filter(|list| !list.is_empty())
}

pub(crate) fn kind_name(kind: &str) -> &str {
    match kind {
        "fft" => "FFT",
        "blas" => "BLAS",
        "own" => "own code",
        "maths" => "maths library",
        "numpy" => "NumPy",
        "file_library" => "file library",
        _ => kind,
    }
}

pub(crate) fn arithmetic(profile: &Profile) -> Option<String> {
    let totals = &profile.account.totals;
    let (vector, scalar) = totals.vector_share.zip(totals.scalar_share)?;
    Some(format!(
        "{} of the work is vectorised, and {} is on single numbers",
        percent(vector),
        percent(scalar)
    ))
}

/// Of the rank that took longest, and in what; unless it is at most `least_s`.
pub(crate) fn before_init(profile: &Profile, least_s: f64) -> Option<String> {
    let totals = &profile.account.totals;
    let mut text = longest(&totals.before_init_s, totals.ranks_before_init, least_s)?;
    let mut ranks = (0..profile.ranks.len()).filter_map(|row| rank_parts(profile, row));
    let slowest = ranks.find(|parts| parts.before_init_s == Some(totals.before_init_s.max));
    if let Some(slowest) = slowest.filter(|_| totals.before_init_s.max > USUAL_OUTSIDE_S) {
        let parts = listed_parts(|part| *slowest.before_init.get(part), sum(&slowest.before_init));
        let read = slowest.read_before_init_bytes.filter(|&read| read >= 1 << 20);
        let read = read.map(|read| format!("; it read {}", bytes(read as f64))).unwrap_or_default();
        if !parts.is_empty() {
            text += &format!(" (on rank {}: {parts}{read})", totals.before_init_s.max_rank);
        }
    }
    Some(text)
}

pub(crate) fn after_finalize(profile: &Profile, least_s: f64) -> Option<String> {
    let totals = &profile.account.totals;
    longest(&totals.after_finalize_s, totals.ranks_after_finalize, least_s)
}

fn longest(time: &Spread, ranks: u32, least_s: f64) -> Option<String> {
    (ranks > 0 && time.max > least_s).then(|| duration(time.max))
}

/// Less time than this outside the wall time is not worth a word.
pub(crate) fn least_outside_s(profile: &Profile) -> f64 {
    USUAL_OUTSIDE_S.max(LEAST_SHARE * profile.job.wall_s.max)
}

/// What the wall time leaves out, where that matters.
pub(crate) fn outside_wall_time(profile: &Profile) -> Option<String> {
    let least_s = least_outside_s(profile);
    let before = before_init(profile, least_s).map(|time| format!("before MPI_Init {time}"));
    let after = after_finalize(profile, least_s).map(|time| format!("after MPI_Finalize {time}"));
    let times = Vec::from_iter(before.into_iter().chain(after));
    (!times.is_empty()).then(|| format!("Not in that time: {}", times.join(", ")))
}

/// The file, the wait outside MPI, the kernel and the wrapped function that cost a rank most.
pub(crate) fn pointers(profile: &Profile, matters: impl Fn(f64) -> bool) -> Vec<String> {
    let time = |time: &Spread| format!("{} on rank {}", duration(time.max), time.max_rank);
    let file = profile.account.io_files.first().filter(|file| matters(file.time_s.max)).map(|file| {
        let path = file.top_path.and_then(|path| profile.paths.get(path as usize));
        let call = path.map(|path| format!(", mostly in {}", names::site(&path.own))).unwrap_or_default();
        format!("Most file time: {} for {}{call}", time(&file.time_s), names::file_name(&file.path))
    });
    // Helper threads sleep all the time, at no cost to their rank.
    let costs_the_rank = |path: &&Path| {
        let part = path
            .class
            .part()
            .filter(|_| matches!(path.class, Class::Lock | Class::Rendezvous | Class::Sleep));
        let whole_s = part.map_or(0.0, |part| profile.account.totals.compute.get(part).max);
        matters(whole_s) && (0.5 * whole_s..=1.1 * whole_s).contains(&path.own.time_s.max)
    };
    let wait = profile.paths.iter().find(costs_the_rank).map(|path| {
        let calls = counted(path.own.volume.calls, "call");
        format!(
            "Most time asleep: {} in {} (all ranks: {calls})",
            time(&path.own.time_s),
            names::site(&path.own)
        )
    });
    let kernel = profile.gpu.kernels.first().filter(|kernel| matters(kernel.time_s.max)).map(|kernel| {
        let sharers =
            profile.gpu.devices.iter().map(|device| device.rank_count).max().filter(|&count| count > 1);
        let sharing =
            sharers.map(|count| format!("; up to {count} ranks share a device")).unwrap_or_default();
        format!(
            "Longest kernel: {} in {} (all ranks: {}){sharing}",
            time(&kernel.time_s),
            kernel.name,
            counted(kernel.calls, "call")
        )
    });
    let wrapped = profile.library_calls.first().map(|row| {
        format!(
            "Most wrapped time: {} in {} (all ranks: {})",
            time(&row.time_s),
            row.name,
            counted(row.calls, "call")
        )
    });
    [file, wait, kernel, wrapped].into_iter().flatten().collect()
}
