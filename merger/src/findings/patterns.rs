//! Findings about how a program uses MPI.

use std::collections::BTreeMap;

use mprof_store::profile::Finding;
use mprof_store::rank::Handles;
use mprof_store::terms::{Class, State};
use mprof_store::units::{self, counted, duration, seconds};

use super::job::{Job, NOTABLE_SHARE, finding, names};
use super::losses::compute_s;
use crate::reduction::RankSummary;
use crate::wording::{self, by_number, percent_of};

const MANY_MESSAGES: u64 = 5000;
const MANY_POLLS: u64 = 10;
const MANY_BARRIERS: u64 = 10;
/// Fewer ranks than this talk to one in the middle in any line of neighbours.
const LEAST_SPOKES: usize = 3;
/// Less file I/O than this is the usual reading of input and printing of progress.
const MUCH_IO_BYTES: u64 = 8 << 20;
const SLOW_DISK_BYTES_PER_S: f64 = 20e6;

pub fn small_messages(job: &Job) -> Option<Finding> {
    let sent = |rank: &RankSummary| rank.small_messages.calls as f64;
    let senders = job.leaders(0.5, sent);
    let most = job.leader(sent).small_messages;
    let cost_s = job.mean(|rank| seconds(rank.small_messages.transfer_ns()));
    // A count this high is no chance, however short the job.
    if most.calls < MANY_MESSAGES || cost_s < NOTABLE_SHARE * job.wall_s {
        return None;
    }
    let is_small = |bytes: u64, calls: u64| bytes / calls.max(1) < 1024;
    let path = job.top_path(|site, class| {
        let sends = matches!(class, Class::Send | Class::SendReceive)
            || class == Class::Begin && site.volume.bytes_sent > 0;
        if sends && is_small(site.volume.bytes_sent, site.volume.calls) {
            site.volume.calls as f64
        } else {
            0.0
        }
    });
    Some(Finding {
        headline: format!(
            "Many small messages: {} sent up to {} under 1 KiB.",
            names(&senders),
            counted(most.calls, "message")
        ),
        saving: format!("Fewer, larger messages would save up to {}.", job.amount(cost_s)),
        evidence: format!(
            "Apart from waiting, they took {} a rank: a small message costs as much as an empty one.{}",
            duration(cost_s),
            job.mention("Most come from", path)
        ),
        advice: "Pack the messages for one rank into one, or use a derived datatype or a collective."
            .to_owned(),
        path,
        ..finding("small_messages", &senders, cost_s)
    })
}

pub fn polling(job: &Job) -> Option<Finding> {
    let polled_s = |rank: &RankSummary| seconds(rank.failed_polls.wait_ns);
    let most = job.leader(polled_s);
    if most.failed_polls.calls < MANY_POLLS || !job.is_notable(polled_s(most) / 2.0) {
        return None;
    }
    let pollers = job.leaders(0.5, polled_s);
    // Blocking would wait just as long, so only polls of the rank that holds up the job cost wall time.
    let cost_s =
        polled_s(job.leader(|rank| -job.losses.idle_s(rank))).min(job.losses.turns_s.max(job.losses.order_s));
    let path = job.top_path(|site, class| if class == Class::Poll { site.wait_s.total } else { 0.0 });
    Some(Finding {
        headline: format!(
            "Polling: {} spent up to {} of the run in tests and probes that found nothing.",
            names(&pollers),
            percent_of(polled_s(most), job.wall_s)
        ),
        saving: if job.is_notable(cost_s) {
            format!("Useful work between the polls would save up to {}.", job.amount(cost_s))
        } else {
            "It keeps cores busy, but only an earlier message would shorten the run.".to_owned()
        },
        evidence: format!(
            "Rank {} spent {} on {}.{}",
            most.rank,
            duration(polled_s(most)),
            counted(most.failed_polls.calls, "failed poll"),
            job.mention("Most time goes to", path)
        ),
        advice: "Do useful work between polls, or block in MPI_Wait, MPI_Waitany or MPI_Probe.".to_owned(),
        path,
        ..finding("polling", &pollers, cost_s)
    })
}

pub fn funnel(job: &Job) -> Option<Finding> {
    let mut spokes = BTreeMap::<u32, Vec<&RankSummary>>::new();
    for rank in job.ranks {
        rank.partner.inspect(|&partner| spokes.entry(partner).or_default().push(rank));
    }
    let (&hub, spokes) = spokes.iter().max_by_key(|(_, spokes)| spokes.len())?;
    let hub = job.ranks.iter().find(|rank| rank.rank == hub)?;
    if spokes.len() < LEAST_SPOKES.max((job.ranks.len() - 1) * 3 / 4) {
        return None;
    }
    let blocked_s =
        spokes.iter().map(|rank| seconds(rank.point_to_point.time_ns)).sum::<f64>() / spokes.len() as f64;
    let busy_s = seconds(hub.wall_ns - hub.wait_ns);
    // A hub that mostly waits serves its ranks promptly. What its own compute costs cannot exceed the blame for it.
    let blamed_s = job.losses.uneven_s + job.losses.turns_s + job.losses.order_s;
    let shed_s = blamed_s.max(seconds(hub.point_to_point.transfer_ns()));
    let cost_s = blocked_s.min(shed_s).min(busy_s * spokes.len() as f64 / job.ranks.len() as f64);
    if busy_s < job.wall_s / 4.0 || !job.is_notable(cost_s) {
        return None;
    }
    Some(Finding {
        headline: format!("Funnel: the messages of {} all go through rank {}.", names(spokes), hub.rank),
        saving: format!("Sharing out its part would save up to {}.", job.amount(cost_s)),
        evidence: format!(
            "Rank {} was busy for {} of the run, and the others spent {} each in their calls to it.",
            hub.rank,
            percent_of(busy_s, job.wall_s),
            duration(blocked_s)
        ),
        advice:
            "Use a collective such as MPI_Gather or MPI_Reduce, let ranks talk to each other, or hand out \
                 work in larger pieces."
                .to_owned(),
        ..finding("funnel", &[hub], cost_s)
    })
}

pub fn barriers(job: &Job) -> Option<Finding> {
    let calls = job.leader(|rank| rank.barriers.calls as f64).barriers.calls;
    let own_s = job.mean(|rank| seconds(rank.barriers.transfer_ns()));
    // Without barriers, delays that change hands can average out. A rank with more work stays last.
    let waited_s = job.mean(|rank| seconds(rank.barriers.wait_ns));
    let cost_s = own_s.max(waited_s.min(job.losses.turns_s.max(job.losses.order_s)));
    if calls < MANY_BARRIERS || !job.is_notable(cost_s / 2.0) {
        return None;
    }
    let path = job.top_path(|site, class| if class == Class::Barrier { site.time_s.total } else { 0.0 });
    Some(Finding {
        headline: format!(
            "Costly barriers: ranks spent {} of the run in up to {} each.",
            percent_of(own_s + waited_s, job.wall_s),
            counted(calls, "barrier")
        ),
        saving: format!("Removing them would save up to {}.", job.amount(cost_s)),
        evidence: format!(
            "The barriers themselves took {} a rank, and waiting in them {}.{}",
            duration(own_s),
            duration(waited_s),
            job.mention("The costliest is", path)
        ),
        advice:
            "Messages and collectives already order what they need: remove barriers that guard nothing else."
                .to_owned(),
        path,
        ..finding("barriers", &job.leaders(0.5, |rank| rank.barriers.calls as f64), cost_s)
    })
}

pub fn serial_io(job: &Job) -> Option<Finding> {
    let ranks = job.ranks.len() as f64;
    let has_nearly_all = |figure: fn(&RankSummary) -> f64| {
        let leader = job.leader(figure);
        // What all ranks do alike, such as loading libraries, is not the point.
        let common = -job.greatest(|rank| -figure(rank));
        (figure(leader) - common > 0.8 * ranks * (job.mean(figure) - common)).then_some(leader)
    };
    let through_mpi = has_nearly_all(|rank| seconds(rank.file_ns)).map(|rank| {
        let others_s = -job.greatest(|rank| -seconds(rank.file_ns));
        (rank, seconds(rank.file_ns) - others_s, rank.file_bytes, "in independent MPI-IO")
    });
    // The kernel counts bytes but not their time, which lies within the rank's extra time outside user code.
    let direct = has_nearly_all(|rank| rank.io_bytes as f64).and_then(|rank| {
        let extra_bytes = rank.io_bytes - job.leader(|rank| -(rank.io_bytes as f64)).io_bytes;
        let extra_s = (compute_s(rank) - job.mean(compute_s)) * ranks / (ranks - 1.0);
        let outside_s = seconds(rank.wall_ns.saturating_sub(rank.user_ns?).saturating_sub(rank.delay_ns));
        let io_s = extra_s.min(outside_s).min(extra_bytes as f64 / SLOW_DISK_BYTES_PER_S);
        (extra_bytes >= MUCH_IO_BYTES).then_some((
            rank,
            io_s,
            rank.io_bytes,
            "reading or writing, by estimate",
        ))
    });
    let (rank, io_s, bytes, how) =
        through_mpi.into_iter().chain(direct).max_by(|one, other| one.1.total_cmp(&other.1))?;
    let cost_s = io_s * (ranks - 1.0) / ranks;
    let path = job.top_path(|site, class| if class == Class::File { site.time_s.max } else { 0.0 });
    job.is_notable(cost_s).then(|| Finding {
        headline: format!("Serial I/O: rank {} does nearly all reading and writing.", rank.rank),
        saving: format!("I/O from all ranks would save up to {}, if the file system keeps up.", job.amount(cost_s)),
        evidence: format!(
            "It moved {} and spent {} {how}.{}",
            units::bytes(bytes as f64),
            duration(io_s),
            job.mention("The costliest call is", path)
        ),
        advice: "Let every rank move its own part, with MPI_File_write_at_all or parallel HDF5, or write less often."
            .to_owned(),
        path,
        ..finding("serial_io", &[rank], cost_s)
    })
}

/// Only a rank that has finalized has had its chance to free them.
pub fn leaked_handles(job: &Job) -> Option<Finding> {
    let finalized = job.evidence.sums.summaries.iter().filter(|rank| rank.state == State::Finalized);
    let leaking: Vec<&RankSummary> = finalized.filter(|rank| !rank.leaks.is_empty()).collect();
    let leaked = |handles: &Handles| handles.made - handles.freed;
    let first = leaking.first()?;
    let mut most = BTreeMap::<&str, u64>::new();
    for handles in leaking.iter().flat_map(|rank| &rank.leaks) {
        let most = most.entry(&handles.kind).or_default();
        *most = leaked(handles).max(*most);
    }
    let leaks_most = |rank: &&RankSummary| {
        rank.leaks.len() == most.len()
            && rank.leaks.iter().all(|handles| most[&*handles.kind] == leaked(handles))
    };
    let (up_to, each) = match leaking.iter().all(leaks_most) {
        true => ("", by_number(leaking.len(), "", " each")),
        false => ("up to ", " each"),
    };
    let handles = wording::list(most.into_iter().map(|(kind, leaked)| counted(leaked, kind)));
    let freed = first
        .leaks
        .iter()
        .map(|handles| format!("{} of {}", handles.freed, counted(handles.made, &handles.kind)));
    Some(Finding {
        headline: format!("Leaked handles: {}{each} left {up_to}{handles} unfreed.", names(&leaking)),
        saving: "They cost memory, not time, until the library runs out of them.".to_owned(),
        evidence: format!("By MPI_Finalize, rank {} had freed {}.", first.rank, wording::list(freed)),
        advice: "Complete each request with a wait or a test, and free each communicator, datatype, window and file."
            .to_owned(),
        ..finding("leaked_handles", &leaking, 0.0)
    })
}
