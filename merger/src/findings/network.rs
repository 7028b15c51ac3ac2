//! The findings about time that all ranks spend in MPI, and that no rank's work accounts for.

use mprof_store::profile::{Finding, Path};
use mprof_store::terms::{Class, Part};
use mprof_store::units::{bytes, count, counted, duration, seconds};

use super::cause::{Place, SHARE};
use super::job::{Job, finding};
use super::when;
use crate::reduction::RankSummary;
use crate::waits::is_collective;
use crate::wording::percent_of;

const MANY_COLLECTIVES: u64 = 2000;
/// A round of a collective that takes longer has waited or, between nodes, met a slow link.
const BRIEF_ON_A_NODE_S: f64 = 500e-6;
const BRIEF_BETWEEN_NODES_S: f64 = 25e-6;
/// No network within a cluster is slower.
const SLOWEST_EXCHANGE_S: f64 = 0.1;
const SLOWEST_BYTES_PER_S: f64 = 1e6;
/// Users choose sockets on one node for their own reasons, so that must cost more to be worth a finding.
const SOCKETS_ALLOWANCE_S: f64 = 1.0;

pub fn collective_latency(job: &Job) -> Option<Finding> {
    let calls = job.leader(|rank| rank.small_collectives.calls as f64).small_collectives.calls;
    let cost_s = job.least(|rank| seconds(rank.small_collectives.time_ns)).min(job.losses.transfer_s);
    let rounds = calls as f64 * (job.ranks.len() as f64).log2().ceil().max(1.0);
    let brief_s = if job.nodes() == 1 { BRIEF_ON_A_NODE_S } else { BRIEF_BETWEEN_NODES_S };
    if calls < MANY_COLLECTIVES || cost_s > brief_s * rounds || !job.is_major(cost_s, SHARE) {
        return None;
    }
    let is_small = |path: &Path| path.own.volume.bytes() / 2048 <= path.own.volume.calls;
    let paths =
        job.costliest(|path| is_collective(path.class) && path.class != Class::Barrier && is_small(path));
    let mut place = job.place_of_calls(&paths, |interval| interval.mpi_s.min);
    place.evidence +=
        &format!(" Each takes about {}, however little it moves.", duration(cost_s / calls as f64));
    let found = Finding {
        headline: format!(
            "Many small collectives: each rank made up to {}, which took {} of the run.",
            count(calls),
            percent_of(cost_s, job.wall_s)
        ),
        saving: format!("Far fewer of them would save about {}.", job.amount(cost_s)),
        advice: "Combine several values in one call, test for convergence less often, or choose a method with fewer \
                 reductions."
            .to_owned(),
        ..finding("collective_latency", &Vec::from_iter(job.ranks), cost_s)
    };
    Some(placed(found, place))
}

pub fn slow_network(job: &Job) -> Option<Finding> {
    let nodes = job.nodes();
    // Writes that no layer has seen may also have gone to files, but then MPI would not be in the kernel.
    let in_kernel_s = |rank: &RankSummary| {
        let system_s = seconds(rank.cpu_ns.unwrap_or(0).saturating_sub(rank.user_ns.unwrap_or(0)));
        system_s - job.part_s(rank, Part::Kernel) - job.part_s(rank, Part::Io)
    };
    let uses_sockets =
        |rank: &&RankSummary| rank.has_unseen_writes && in_kernel_s(rank) > seconds(rank.mpi_ns) / 4.0;
    let has_sockets =
        job.ranks.len() > 1 && job.ranks.iter().filter(uses_sockets).count() > job.ranks.len() / 2;
    let cost_s = job.losses.transfer_s;
    if nodes == 1 && !(has_sockets && job.is_major(cost_s - SOCKETS_ALLOWANCE_S, SHARE))
        || !job.is_major(cost_s, SHARE)
    {
        return None;
    }
    let moves_data =
        |class: Class| class.is_within_wall_time() && !matches!(class, Class::File | Class::CollectiveFile);
    let paths = job.costliest(|path| path.site.is_some() && moves_data(path.class));
    let mut place = job.place_of_calls(&paths, |interval| interval.mpi_s.min);
    let functions = job.evidence.profile.functions.iter().filter(|function| moves_data(function.class));
    let sent =
        functions.map(|function| function.volume.bytes_sent as f64).sum::<f64>() / job.ranks.len() as f64;
    let steps = job.mean(|rank: &RankSummary| rank.steps as f64).max(1.0);
    // A thread may listen for a message all its life.
    if cost_s > steps * SLOWEST_EXCHANGE_S + sent / SLOWEST_BYTES_PER_S {
        return None;
    }
    place.evidence += &format!(
        " A rank sent {} in {}, each of which took {} on average.",
        bytes(sent),
        counted(steps as u64, "exchange"),
        duration(cost_s / steps)
    );
    let (way, cure, advice) = match nodes {
        1 => (
            "through sockets, although all ranks share a node".to_owned(),
            "Shared memory",
            "Let MPI use shared memory: drop settings such as `--mca btl self,tcp` or `UCX_TLS=tcp`.",
        ),
        _ => (
            format!("between {nodes} nodes"),
            "A much faster network, or a single node,",
            "Check that MPI uses the fast network and not TCP; use fewer nodes, or send fewer and smaller messages.",
        ),
    };
    let found = Finding {
        headline: format!(
            "Slow network: {} of the run went to passing messages {way}.",
            percent_of(cost_s, job.wall_s)
        ),
        saving: format!("{cure} would save about {}.", job.amount(cost_s)),
        advice: advice.to_owned(),
        ..finding("slow_network", &Vec::from_iter(job.ranks), cost_s)
    };
    Some(placed(found, place))
}

fn placed(found: Finding, Place { evidence, location, path, when }: Place) -> Finding {
    let mut found = Finding { evidence, location, path, ..found };
    when::note(&mut found, when);
    found
}
