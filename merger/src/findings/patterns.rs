//! Findings about how a program uses MPI.

use std::collections::BTreeMap;

use mprof_store::profile::Finding;
use mprof_store::rank::Handles;
use mprof_store::terms::{Class, Part, State};
use mprof_store::units::{counted, duration, seconds};

use super::job::{Job, NOTABLE_SHARE, finding, names};
use crate::reduction::RankSummary;
use crate::wording::{self, by_number, percent_of};

const MANY_MESSAGES: u64 = 5000;
const MANY_POLLS: u64 = 10;
const MANY_BARRIERS: u64 = 10;
/// Fewer ranks than this talk to one in the middle in any line of neighbours.
const LEAST_SPOKES: usize = 3;
/// So many leaked handles of one kind come from a loop, and would go on growing in a longer run.
const MANY_HANDLES: u64 = 100;

pub fn small_messages(job: &Job) -> Option<Finding> {
    let sent = |rank: &RankSummary| rank.small_messages.calls as f64;
    let senders = job.leaders(0.5, sent);
    let most = job.leader(sent).small_messages;
    let cost_s = job.mean(|rank| seconds(rank.small_messages.transfer_ns()));
    // A count this high is no chance, however short the job.
    let is_flood = most.calls >= 20 * MANY_MESSAGES && cost_s >= NOTABLE_SHARE * job.wall_s;
    if !is_flood && (most.calls < MANY_MESSAGES || !job.is_major(cost_s, 2.0 * NOTABLE_SHARE)) {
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
        saving: format!("Fewer, larger messages would save about {}.", job.amount(cost_s)),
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
            format!("Useful work between the polls would save about {}.", job.amount(cost_s))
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
        saving: format!("Sharing out its part would save about {}.", job.amount(cost_s)),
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
        saving: format!("Removing them would save about {}.", job.amount(cost_s)),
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
    let in_files_s = |rank: &RankSummary| seconds(rank.file_ns) + job.part_s(rank, Part::Io);
    // What all ranks do alike, such as reading their input, is not the point.
    let (rank, common_s) = (job.leader(in_files_s), job.least(in_files_s));
    let io_s = Some(in_files_s(rank) - common_s)
        .filter(|&io_s| io_s > 0.8 * ranks * (job.mean(in_files_s) - common_s))?;
    (io_s > 4.0 * common_s).then_some(())?;
    let cost_s = io_s * (ranks - 1.0) / ranks;
    let path = job
        .costliest(|path| path.class == Class::File || path.class.part() == Some(Part::Io))
        .first()
        .copied();
    job.exceeds_jitter(cost_s).then(|| Finding {
        headline: format!("Serial I/O: rank {} does nearly all reading and writing.", rank.rank),
        saving: format!("I/O from all ranks would save about {}, if the file system keeps up.", job.amount(cost_s)),
        evidence: format!(
            "It spent {} more in files than the rank that spent least.{}",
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
    let is_minor = most.values().all(|&leaked| leaked < MANY_HANDLES);
    let handles = wording::list(most.into_iter().map(|(kind, leaked)| counted(leaked, kind)));
    let freed = first
        .leaks
        .iter()
        .map(|handles| format!("{} of {}", handles.freed, counted(handles.made, &handles.kind)));
    Some(Finding {
        headline: format!("Leaked handles: {}{each} left {up_to}{handles} unfreed.", names(&leaking)),
        saving: "They cost memory, not time, until the library runs out of them.".to_owned(),
        evidence: format!("By the end, rank {} had freed {}.", first.rank, wording::list(freed)),
        advice: match first.leaks.iter().all(|handles| handles.kind.starts_with("OpenCL")) {
            true => "Release each object and event that OpenCL has given the program.",
            false => "Complete each request with a wait or a test, and free each communicator, datatype, window and file.",
        }.to_owned(),
        is_minor,
        ..finding("leaked_handles", &leaking, 0.0)
    })
}
