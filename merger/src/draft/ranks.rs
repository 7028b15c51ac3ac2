//! A profile's job, ranks, nodes and efficiencies.

use mprof_store::profile::{Efficiency, Job, Node, Profile, Rank, SpreadSums};
use mprof_store::terms::{Line, State};
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;

use crate::reduction::{Plan, RankSummary, Sums};

/// How ranks end when a launcher or a user ends the job: by SIGHUP, SIGINT, SIGKILL or SIGTERM.
const ENDED_FROM_OUTSIDE: [i32; 4] = [128 + 1, 128 + 2, 128 + 9, 128 + 15];

pub fn fill(profile: &mut Profile, plan: &Plan, sums: &Sums) {
    let missing = |(world, rank)| Rank { world, rank, ..Rank::default() };
    profile.ranks = (0..plan.row_count()).map(|row| missing(plan.locate(row))).collect();
    let mut numbers = FxHashMap::<&str, usize>::default();
    let mut nodes: Vec<Vec<&RankSummary>> = Vec::new();
    for summary in &sums.summaries {
        let node = *numbers.entry(&summary.host).or_insert(nodes.len());
        nodes.resize_with(numbers.len(), Vec::new);
        nodes[node].push(summary);
        let rank = &mut profile.ranks[summary.row as usize];
        *rank = Rank { world: rank.world, node: node as u32, ..describe(plan, summary) };
    }
    profile.nodes = nodes.iter().map(|ranks| node(plan, ranks)).collect();

    let identity = sums.identity.clone().unwrap_or_default().1;
    let launch = plan.manifest.clone().unwrap_or_default();
    profile.command = launch.command.into_iter().map(|text| Line { text }).collect();
    if profile.command.is_empty() {
        profile.command.clone_from(&identity.program);
    }
    profile.program = identity.program;

    let all = || sums.summaries.iter();
    let (wall, compute) =
        (spread_sums(all(), |rank| rank.wall_ns), spread_sums(all(), RankSummary::compute_ns));
    profile.efficiency = efficiency(&compute, &wall);
    profile.job = Job {
        run_id: plan.run_id.clone(),
        job_id: if identity.job_id.is_empty() { launch.job_id } else { identity.job_id },
        mpi_library: identity.mpi_library,
        ranks: plan.row_count(),
        ranks_recorded: sums.summaries.len() as u32,
        complete: plan.worlds.iter().all(|world| world.size > 0)
            && profile.ranks.iter().all(|rank| rank.state == State::Finalized),
        exit_status: launch.exit_status,
        started_unix_s: seconds(
            all().map(|rank| rank.started_unix_ns).filter(|&at| at > 0).min().unwrap_or(0),
        ),
        wall_s: plan.spread(&wall),
        compute_s: plan.spread(&compute),
        mpi_s: plan.spread(&spread_sums(all(), |rank| rank.mpi_ns)),
        wait_s: plan.spread(&spread_sums(all(), |rank| rank.wait_ns)),
        wait_upper_s: plan.spread(&spread_sums(all(), |rank| rank.wait_upper_ns)),
        overhead_s: seconds(all().map(|rank| rank.overhead_ns).max().unwrap_or(0)),
        traffic_block: plan.traffic_block,
        first_ended: first_ended(&sums.summaries),
        ..Job::default()
    };
}

/// Over the ranks that have a compute time.
pub fn efficiency(compute: &SpreadSums, wall: &SpreadSums) -> Efficiency {
    let mean = compute.total() as f64 / f64::from(compute.count().max(1));
    let ratio = |part: f64, whole: u64| (whole > 0).then(|| (part / whole as f64).min(1.0));
    Efficiency {
        parallel: ratio(mean, wall.max()),
        load_balance: ratio(mean, compute.max()),
        communication: ratio(compute.max() as f64, wall.max()),
    }
}

fn spread_sums<'a>(
    ranks: impl Iterator<Item = &'a RankSummary>,
    figure: impl Fn(&RankSummary) -> u64,
) -> SpreadSums {
    let mut spread_sums = SpreadSums::default();
    ranks.for_each(|rank| spread_sums.add(rank.row, figure(rank)));
    spread_sums
}

fn describe(plan: &Plan, summary: &RankSummary) -> Rank {
    let age_ns = plan.now_unix_ns.saturating_sub(summary.observed_unix_ns);
    Rank {
        rank: summary.rank,
        state: summary.state,
        cpu_binding: summary.cpu_binding.clone(),
        abort_code: summary.abort_code,
        exit_status: summary.exit_status,
        age_s: (summary.state == State::Snapshot).then(|| seconds(age_ns)),
        wall_s: seconds(summary.wall_ns),
        compute_s: seconds(summary.compute_ns()),
        mpi_s: seconds(summary.mpi_ns),
        wait_s: seconds(summary.wait_ns),
        wait_upper_s: seconds(summary.wait_upper_ns),
        paused_s: seconds(summary.paused_ns),
        ..Rank::default()
    }
}

fn node(plan: &Plan, ranks: &[&RankSummary]) -> Node {
    let count = ranks.len() as u32;
    let spread = |figure: fn(&RankSummary) -> u64| {
        plan.spread_over(&spread_sums(ranks.iter().copied(), figure), count)
    };
    Node {
        host: ranks[0].host.clone(),
        ranks: count,
        compute_s: spread(RankSummary::compute_ns),
        mpi_s: spread(|rank| rank.mpi_ns),
        wait_s: spread(|rank| rank.wait_ns),
    }
}

/// Keepers notice a death with some delay and clocks differ between nodes, so a rank known to have
/// ended by its own doing goes before those that may have been killed in its wake.
fn first_ended(summaries: &[RankSummary]) -> Option<u32> {
    let ended = summaries.iter().filter(|rank| matches!(rank.state, State::Aborted | State::Died));
    let by_itself = |rank: &RankSummary| {
        rank.state == State::Aborted
            || rank.exit_status.is_some_and(|status| !ENDED_FROM_OUTSIDE.contains(&status))
    };
    // A rank that loses its peer often aborts, but well after the kill that began it.
    const DOUBT_NS: u64 = 100_000_000;
    let moment =
        |rank: &RankSummary| rank.observed_unix_ns.saturating_sub(if by_itself(rank) { DOUBT_NS } else { 0 });
    ended.min_by_key(|rank| moment(rank)).map(|rank| rank.row)
}
