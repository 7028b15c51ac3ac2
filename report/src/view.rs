//! The part of a profile that the user asked for: which ranks, and how many rows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;

use mprof_store::profile::{Function, Holdup, Position, Profile, Rank, RankSite, Site};
use mprof_store::ranges::{self, Ranges};
use mprof_store::terms::State;

use crate::call_totals::CallTotals;
use crate::names;
use crate::output::Error;
use crate::style::plain;

/// The options of `mprof report`, as typed.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub table: Option<String>,
    pub sort: Option<String>,
    /// Rows in each table; 0 for all.
    pub limit: Option<usize>,
    /// Such as `3` or `0-6,8`; `1:0-3` for those of a spawned world.
    pub ranks: Option<String>,
}

pub struct View<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) selection: Selection,
    /// Over the chosen ranks, as are `sites` and `wall_total_s`.
    pub(crate) functions: Cow<'a, [Function]>,
    pub(crate) sites: Cow<'a, [Site]>,
    /// Their rows in the profile, by which other tables refer to them.
    pub(crate) site_ids: Vec<usize>,
    pub(crate) wall_total_s: f64,
    chosen: Option<ChosenRanks>,
    /// By row of `ranks`.
    positions: Vec<Option<&'a Position>>,
    holdups: BTreeMap<usize, &'a Holdup>,
}

struct ChosenRanks {
    world: u32,
    ranges: Ranges,
}

impl<'a> View<'a> {
    pub fn whole(profile: &'a Profile) -> Self {
        let mut positions = vec![None; profile.ranks.len()];
        for position in &profile.positions {
            if let Some(slot) = positions.get_mut(position.rank_row as usize) {
                *slot = Some(position);
            }
        }
        Self {
            profile,
            selection: Selection::default(),
            functions: Cow::Borrowed(&profile.functions),
            sites: Cow::Borrowed(&profile.sites),
            site_ids: (0..profile.sites.len()).collect(),
            wall_total_s: profile.job.wall_s.total,
            chosen: None,
            positions,
            holdups: profile.holdups.iter().map(|holdup| (holdup.rank_row as usize, holdup)).collect(),
        }
    }

    /// `rank_sites` is called once for each chosen rank.
    pub(crate) fn of_chosen_ranks<E: Display>(
        profile: &'a Profile,
        selection: &Selection,
        rank_sites: impl FnMut(&Rank) -> Result<Vec<RankSite>, E>,
    ) -> Result<Self, Error> {
        let mut view = Self { selection: selection.clone(), ..Self::whole(profile) };
        if let Some(ranks) = &selection.ranks {
            view.chosen = Some(choose(profile, ranks)?);
            view.narrow(rank_sites)?;
        }
        Ok(view)
    }

    pub(crate) fn limit_or(&self, default: usize) -> usize {
        match self.selection.limit {
            Some(0) => usize::MAX,
            limit => limit.unwrap_or(default),
        }
    }

    pub(crate) fn includes(&self, world: u32, rank: u32) -> bool {
        self.includes_pair(world, [rank; 2], 1)
    }

    /// Whether either end, which stands for `block` ranks, holds a chosen one.
    pub(crate) fn includes_pair(&self, world: u32, ends: [u32; 2], block: u32) -> bool {
        let Some(chosen) = &self.chosen else { return true };
        let holds = |first: u32| {
            let last = first.saturating_add(block.saturating_sub(1));
            let ranges = chosen.ranges.ranges();
            let next = ranges.get(ranges.partition_point(|range| *range.end() < first));
            next.is_some_and(|range| *range.start() <= last)
        };
        chosen.world == world && ends.into_iter().any(holds)
    }

    pub(crate) fn ranks(&self) -> impl Iterator<Item = &'a Rank> {
        self.profile.ranks.iter().filter(|rank| self.includes(rank.world, rank.rank))
    }

    /// Folded into ranges; `None` when the view holds all.
    pub(crate) fn chosen_ranks(&self) -> Option<String> {
        self.chosen.as_ref().map(|_| names::ranks(self.ranks()))
    }

    pub(crate) fn position(&self, rank_row: usize) -> Option<&'a Position> {
        *self.positions.get(rank_row)?
    }

    pub(crate) fn holdup(&self, rank_row: usize) -> Option<&'a Holdup> {
        self.holdups.get(&rank_row).copied()
    }

    /// Sums `functions` and `sites` anew, over the chosen ranks.
    fn narrow<E: Display>(
        &mut self,
        mut rank_sites: impl FnMut(&Rank) -> Result<Vec<RankSite>, E>,
    ) -> Result<(), Error> {
        let profile = self.profile;
        let ranks: Vec<_> = self.ranks().filter(|rank| rank.state != State::Missing).collect();
        let mut by_site = BTreeMap::<usize, CallTotals>::new();
        let mut by_function = BTreeMap::<&str, CallTotals>::new();
        let numbers: Vec<u32> = ranks.iter().map(|rank| rank.rank).collect();
        for (at, rank) in ranks.iter().enumerate() {
            let rows = rank_sites(rank).map_err(|error| Error::Request(error.to_string()))?;
            let with_function = |row: RankSite| Some((&*profile.sites.get(row.site as usize)?.function, row));
            let mut rows: Vec<(&str, RankSite)> = rows.into_iter().filter_map(with_function).collect();
            rows.sort_unstable_by_key(|(function, row)| (*function, row.site));
            for alike in rows.chunk_by(|one, other| one.1.site == other.1.site) {
                let totals = by_site.entry(alike[0].1.site as usize).or_default();
                totals.add_rank(&numbers, at, alike.iter().map(|(_, row)| row));
            }
            for alike in rows.chunk_by(|one, other| one.0 == other.0) {
                let totals = by_function.entry(alike[0].0).or_default();
                totals.add_rank(&numbers, at, alike.iter().map(|(_, row)| row));
            }
        }
        let site_row = |(id, sums): (usize, CallTotals)| {
            let (volume, time_s, wait_s) = sums.finish(&numbers);
            (id, Site { volume, time_s, wait_s, ..profile.sites[id].clone() })
        };
        let mut sites: Vec<_> = by_site.into_iter().map(site_row).collect();
        sites.sort_by(|a, b| b.1.time_s.total.total_cmp(&a.1.time_s.total));
        let (ids, sites): (_, Vec<_>) = sites.into_iter().unzip();
        (self.site_ids, self.sites) = (ids, sites.into());
        let function_row = |function: &Function| {
            let sums = by_function.remove(function.name.as_str())?;
            let (volume, time_s, wait_s) = sums.finish(&numbers);
            Some(Function { volume, time_s, wait_s, ..function.clone() })
        };
        let mut functions: Vec<_> = profile.functions.iter().filter_map(function_row).collect();
        functions.sort_by(|a, b| b.time_s.total.total_cmp(&a.time_s.total));
        self.functions = functions.into();
        self.wall_total_s = ranks.iter().map(|rank| rank.wall_s).sum();
        Ok(())
    }
}

fn choose(profile: &Profile, text: &str) -> Result<ChosenRanks, Error> {
    let (world, list) = text.split_once(':').unwrap_or(("0", text));
    let ranges = ranges::parse(list).ok().filter(|ranges| !ranges.is_empty());
    let (Ok(world), Some(ranges)) = (world.trim().parse(), ranges) else {
        let text = plain(text);
        return Err(Error::Request(format!("'{text}' is no list of ranks; write one such as 3 or 0-6,8")));
    };
    let size = profile.ranks.iter().filter(|rank| rank.world == world).count();
    match ranges.ranges().iter().find(|range| *range.end() as usize >= size) {
        None => Ok(ChosenRanks { world, ranges }),
        Some(range) => {
            let absent = names::rank(&Rank { world, rank: *range.end(), ..Rank::default() });
            let known = names::ranks(&profile.ranks);
            Err(Error::Request(format!("this job has no rank {absent}; choose among {known}")))
        }
    }
}
