//! What the page shows of a single rank. Of a large job it holds the ranks that a click or a finding leads to.

use std::collections::{BTreeMap, BTreeSet};

use mprof_store::profile::{Profile, Rank, RankSite};
use mprof_store::terms::State;
use serde::Serialize;

use super::bars::MOST_BARS;
use super::verdict::blamed_row;
use crate::style::Style;
use crate::time_split::{PIECES, Split, has_parts};
use crate::units::ratio;
use crate::{names, sentences};

const SLOWEST_HELD: usize = 100;
const QUICKEST_HELD: usize = 10;
const MARKED: usize = 3;
/// A rank is marked from this much more compute than the mean.
const SLOW_FACTOR: f64 = 1.02;
const MOST_CALLS: usize = 12;
const MOST_PARTNERS: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details {
    pieces: [&'static str; PIECES],
    mean: Split,
    /// The most compute first.
    slowest: Vec<String>,
    /// By their rows in the profile: a name, and the mean rank's calls and time.
    sites: BTreeMap<u32, (String, f32, f32)>,
    /// Of the pairs that have any. `None` where traffic is kept only between blocks of ranks.
    mean_pair_bytes: Option<f64>,
    ranks: BTreeMap<String, Detail>,
}

#[derive(Serialize)]
struct Detail {
    facts: String,
    times: Split,
    /// The site, calls, time and waiting. `None` where the profile's file could not be read.
    calls: Option<Vec<(u32, u64, f32, f32)>>,
    /// With the bytes sent to each, and received from it.
    partners: Vec<(String, [u64; 2])>,
    /// For each interval, the pieces in thousandths of it.
    course: Vec<[u16; PIECES]>,
}

pub(super) fn of(profile: &Profile, mut rank_sites: impl FnMut(&Rank) -> Option<Vec<RankSite>>) -> Details {
    let mut by_compute =
        Vec::from_iter((0..profile.ranks.len()).filter(|&row| profile.ranks[row].state != State::Missing));
    by_compute
        .sort_by(|&one, &other| profile.ranks[other].compute_s.total_cmp(&profile.ranks[one].compute_s));
    let rows = held_rows(profile, &by_compute);
    let (mut partners, mean_pair_bytes) = partners(profile, &rows);
    let outside = Vec::from_iter(sentences::outside_wall_time(profile).map(|function| &function.name));
    let (mut sites, recorded) = (BTreeMap::new(), f64::from(profile.job.ranks_recorded.max(1)));
    let mut call = |own: RankSite| {
        let site = profile.sites.get(own.site as usize).filter(|site| !outside.contains(&&site.function))?;
        let means = ((site.volume.calls as f64 / recorded) as f32, site.time_s.mean as f32);
        sites
            .entry(own.site)
            .or_insert_with(|| (Style::PAGE.fit_name(&names::site(site), 120), means.0, means.1));
        Some((own.site, own.volume.calls, own.time_s as f32, own.wait_s as f32))
    };
    let detail = |&row: &usize| {
        let (rank, times) = (&profile.ranks[row], Split::of_rank(profile, row)?);
        let host = profile.nodes.get(rank.node as usize).map_or("", |node| &node.host);
        let calls =
            rank_sites(rank).map(|own| own.into_iter().filter_map(&mut call).take(MOST_CALLS).collect());
        let facts = format!("{} on {}", names::state(rank.state), Style::PAGE.fit(host, 40));
        let partners = partners.remove(&(rank.world, rank.rank)).unwrap_or_default();
        Some((names::rank(rank), Detail { facts, times, calls, partners, course: course(profile, row) }))
    };
    let ranks = rows.iter().filter_map(detail).collect();
    let slowest = by_compute.iter().take(MARKED).map(|&row| &profile.ranks[row]);
    let slowest = slowest
        .filter(|rank| rank.compute_s > SLOW_FACTOR * profile.job.compute_s.mean)
        .map(names::rank)
        .collect();
    Details {
        pieces: Split::names(has_parts(profile)),
        mean: Split::of_job(profile),
        slowest,
        sites,
        mean_pair_bytes,
        ranks,
    }
}

fn held_rows(profile: &Profile, by_compute: &[usize]) -> BTreeSet<usize> {
    let (ranks_per_bar, mut bars) = (profile.ranks.len().div_ceil(MOST_BARS).max(1), BTreeSet::new());
    let busiest_of_bars = by_compute.iter().filter(|&&row| bars.insert(row / ranks_per_bar));
    let extremes = by_compute.iter().take(SLOWEST_HELD).chain(by_compute.iter().rev().take(QUICKEST_HELD));
    let blamed =
        profile.findings.iter().take(SLOWEST_HELD).filter_map(|finding| blamed_row(profile, finding));
    busiest_of_bars.chain(extremes).copied().chain(blamed).collect()
}

type Partners = BTreeMap<(u32, u32), Vec<(String, [u64; 2])>>;

/// By world and rank, those with most bytes first. One-sided access counts as the bytes flow.
fn partners(profile: &Profile, rows: &BTreeSet<usize>) -> (Partners, Option<f64>) {
    if profile.job.traffic_block > 1 {
        return (Partners::new(), None);
    }
    let accesses = profile.one_sided_traffic.iter().flat_map(|pair| {
        [
            (pair.world, pair.origin, pair.target, pair.volume.bytes_sent),
            (pair.world, pair.target, pair.origin, pair.volume.bytes_received),
        ]
    });
    let flows = profile
        .traffic
        .iter()
        .map(|pair| (pair.world, pair.from, pair.to, pair.bytes))
        .chain(accesses.filter(|flow| flow.3 > 0));
    let mut held =
        BTreeMap::from_iter(rows.iter().map(|&row| {
            ((profile.ranks[row].world, profile.ranks[row].rank), BTreeMap::<u32, [u64; 2]>::new())
        }));
    let (mut pairs, mut all_bytes) = (0.0, 0.0);
    for (world, from, to, bytes) in flows {
        (pairs, all_bytes) = (pairs + 1.0, all_bytes + bytes as f64);
        for (way, own, other) in [(0, from, to), (1, to, from)] {
            if let Some(sum) =
                held.get_mut(&(world, own)).map(|partners| &mut partners.entry(other).or_default()[way])
            {
                *sum = sum.saturating_add(bytes);
            }
        }
    }
    let greatest = |((world, rank), partners): ((u32, u32), BTreeMap<u32, [u64; 2]>)| {
        let mut partners = Vec::from_iter(partners);
        partners.sort_by_key(|&(_, [sent, received])| std::cmp::Reverse(sent.saturating_add(received)));
        let named = |(rank, bytes)| (names::rank(&Rank { world, rank, ..Rank::default() }), bytes);
        ((world, rank), partners.into_iter().take(MOST_PARTNERS).map(named).collect())
    };
    (held.into_iter().map(greatest).collect(), Some(ratio(all_bytes, pairs).unwrap_or(0.0)))
}

fn course(profile: &Profile, row: usize) -> Vec<[u16; PIECES]> {
    let (intervals, all) = (&profile.account.over_time, &profile.account.rank_over_time);
    let own = all[all.partition_point(|own| (own.rank_row as usize) < row)..]
        .iter()
        .take_while(|own| own.rank_row as usize == row);
    let thousandths = own.zip(intervals).map(|(own, interval)| {
        Split::of_rank_interval(own)
            .0
            .map(|time_s| (1000.0 * time_s / (interval.to_s - interval.from_s)).round() as u16)
    });
    thousandths.collect()
}
