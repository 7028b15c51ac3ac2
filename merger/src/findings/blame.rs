//! Shares out the wall time that was lost to waiting among its causes.
//! Waiting is blamed on the program only as far as some rank's compute time accounts for it.

use mprof_store::terms::{Class, State};
use mprof_store::units::seconds;

use super::job::{Job, NOTABLE_SHARE};
use super::losses::{Losses, compute_s, life_ns, unevenness_s};
use crate::reduction::{RankSummary, StretchSums};
use crate::waits::is_point_to_point;

/// Ranks that lacked a core for this share of the run wait for the scheduler as well as for each other.
const CONTENDED_SHARE: f64 = 0.1;
/// A few time slices. A shorter delay on a contended node may be the scheduler's.
const LONG_PASS_S: f64 = 0.02;

impl Losses {
    pub fn of(job: &Job) -> Self {
        let all_finalized = job.ranks.iter().all(|rank| rank.state == State::Finalized);
        let longest_life_ns = job.ranks.iter().map(life_ns).max().filter(|_| all_finalized);
        let mut losses = Self { longest_life_ns, ..Self::default() };
        let busiest = job.leader(compute_s);
        let others = job.ranks.len() as f64 - 1.0;
        let is_contended = job.mean(|rank| seconds(rank.delay_ns)) > CONTENDED_SHARE * job.wall_s;

        let gap_s = compute_s(busiest) - job.mean(compute_s);
        let uneven_s = job.mean(|rank| losses.waited_for_busiest_s(rank, busiest));
        let chance_s = seconds(busiest.stretched_ns) * others / (others + 1.0);
        // A busy node stretches all ranks, so their work as it would be on a quiet one must differ widely too.
        let work_s = |rank: &RankSummary| compute_s(rank) - seconds(rank.stretched_ns);
        let sure_share = NOTABLE_SHARE + 0.2 * seconds(busiest.stretched_ns) / compute_s(busiest);
        let is_wide = uneven_s >= sure_share * job.wall_s
            && work_s(busiest) - job.mean(work_s) >= sure_share * work_s(busiest);
        if job.exceeds_jitter(uneven_s) && (is_wide || job.exceeds_jitter(gap_s - chance_s)) {
            losses.uneven_s = uneven_s;
        }

        // What even the rank that waited least lost. Any job has a little of it, so it takes twice as much.
        let shared_s = job.least(|rank| losses.idle_s(rank));
        let chance_s = job.mean(|rank| seconds(rank.stretched_ns)) * others.min(3.0);
        let is_notable = |cost_s: f64| job.exceeds_jitter(cost_s - NOTABLE_SHARE * job.wall_s);
        let variation_s =
            job.evidence.stretches.iter().map(|stretch| unevenness_s(stretch)).sum::<f64>() - gap_s;
        let turns_s = variation_s.clamp(0.0, shared_s);
        let stretched_share = job.mean(|rank| seconds(rank.stretched_ns)) / job.mean(compute_s);
        let is_wide = |cost_s: f64| cost_s >= (2.0 * NOTABLE_SHARE + 0.25 * stretched_share) * job.wall_s;
        let has_long_delays = top_stretch(job, |(_, stretch)| unevenness_s(stretch))
            .is_some_and(|(_, stretch)| unevenness_s(stretch) >= LONG_PASS_S * stretch.most_passes as f64);
        if is_notable(turns_s) && (is_notable(variation_s - chance_s) || is_wide(turns_s) && has_long_delays)
        {
            losses.turns_s = turns_s;
        }

        let others_compute_s = job.mean(compute_s) * (others + 1.0) - compute_s(busiest);
        // Over a slow link, each message makes its receiver late for the next. A large one takes three trips.
        let latency_s = seconds(job.evidence.plan.baselines.link.latency_ns().unwrap_or(0));
        let link_s = 3.0 * latency_s * job.mean(|rank| rank.steps as f64);
        let directed_s = job.greatest(|rank| seconds(rank.directed_ns));
        let order_s = (shared_s - turns_s - link_s).min(others_compute_s).min(2.0 * directed_s);
        if is_notable(order_s) && (is_notable(order_s - chance_s) || is_wide(order_s)) {
            losses.blame_order(job, order_s, is_contended);
        }
        let messages_s = |rank: &RankSummary| {
            seconds(rank.mpi_ns.saturating_sub(rank.file_ns).saturating_sub(rank.collective_files.time_ns))
        };
        let unexplained_s = (job.least(messages_s) - losses.turns_s - losses.order_s).max(0.0);
        let delays_s = job.ranks.iter().map(|rank| seconds(rank.delay_ns));
        // On one node, a rank without a CPU holds up all others. Between nodes it may have been waiting anyway.
        let most_starved_s = if job.nodes() == 1 {
            delays_s.sum()
        } else {
            job.mean(|rank| seconds(rank.delay_ns - rank.stretched_ns))
        };
        let starved_s = if is_contended { unexplained_s.min(most_starved_s) } else { 0.0 };
        losses.contention_s = seconds(busiest.stretched_ns) + starved_s;
        let hidden_s = if starved_s > unexplained_s / 3.0 { starved_s } else { 0.0 };
        losses.transfer_s = (unexplained_s - hidden_s - (turns_s - losses.turns_s)).max(0.0);
        losses
    }

    fn blame_order(&mut self, job: &Job, order_s: f64, is_contended: bool) {
        let blame_s =
            |rank: &RankSummary| seconds(job.evidence.sums.blame_ns.get(&rank.row).copied().unwrap_or(0));
        // A rank that is late because it waited itself only passes the delay on.
        let own_blame_s = |rank: &RankSummary| blame_s(rank) - seconds(rank.point_to_point.wait_ns);
        let most_blame_s = job.greatest(blame_s);
        let mut late = if most_blame_s < order_s / 4.0 {
            Vec::new()
        } else if job.greatest(own_blame_s) > most_blame_s / 2.0 / job.ranks.len() as f64 + 0.05 * order_s {
            job.leaders(0.5, own_blame_s)
        } else {
            job.leaders(0.5, blame_s)
        };
        let profile = job.evidence.profile;
        let sends = |path: u32| match profile.paths[path as usize].class {
            Class::Receive | Class::Wait => false,
            class => is_point_to_point(class) || class == Class::Begin,
        };
        // Stretches that end in a send and are a late rank's go first, unless they are far shorter.
        let weight = |(number, sums): (u32, &StretchSums)| {
            let is_theirs = late.binary_search_by_key(&sums.time.max_row(), |rank| rank.row).is_ok();
            let hints =
                u8::from(is_theirs) + u8::from(sends(profile.path_stretches[number as usize].before_path));
            seconds(sums.time.max()) * 4f64.powi(hints.into())
        };
        let Some((stretch, sums)) = top_stretch(job, weight) else { return };
        let stretch_s = seconds(sums.time.max());
        if is_contended && (stretch_s < LONG_PASS_S * sums.most_passes as f64 || order_s < 0.6 * stretch_s) {
            return;
        }
        if late.is_empty() {
            late.extend(job.ranks.iter().filter(|rank| rank.row == sums.time.max_row()));
        }
        self.order_s = order_s;
        self.late_ranks = late.iter().map(|rank| rank.rank).collect();
        self.late_stretch = Some(stretch);
    }
}

/// The first of the stretches with the greatest figure, if that is above 0.
pub fn top_stretch<'a>(
    job: &Job<'a>,
    figure: impl Fn((u32, &StretchSums)) -> f64,
) -> Option<(u32, &'a StretchSums)> {
    let stretches =
        (0..).zip(job.evidence.stretches.iter().copied()).map(|stretch| (stretch, figure(stretch)));
    stretches
        .filter(|&(_, figure)| figure > 0.0)
        .min_by(|one, other| other.1.total_cmp(&one.1))
        .map(|top| top.0)
}
