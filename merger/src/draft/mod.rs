//! Turns the sums over all ranks into a profile, and writes it.

mod account;
mod callers;
mod cost_order;
mod devices;
mod excerpts;
mod files;
mod orders;
mod parallel_regions;
mod ranks;
mod stretches;
mod tables;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use mprof_store::profile::{Profile, Writer};
use mprof_store::terms::{Line, NONE, State};
use mprof_store::units::counted;

use crate::findings::{self, Evidence};
use crate::reduction::{NamedAddresses, Plan, RankSites, Sums};
use crate::request::Request;
use crate::symbols::Symbols;
use crate::wording;
use cost_order::CostOrder;
use orders::Orders;

const MOST_RANK_WARNINGS: usize = 50;

/// A profile whose table of each rank's sites has yet to be written.
pub struct DraftProfile {
    pub profile: Profile,
    sites: CostOrder,
}

impl DraftProfile {
    pub fn new(plan: &Plan, mut sums: Sums, symbols: &Symbols, request: &Request) -> Self {
        sums.summaries.sort_unstable_by_key(|summary| summary.row);
        let mut profile = Profile::default();
        ranks::fill(&mut profile, plan, &sums);
        let orders = Orders::new(plan, &sums);
        tables::fill(&mut profile, plan, &sums, &orders);
        stretches::fill(&mut profile, plan, &sums, &orders);
        (profile.traffic, profile.one_sided_traffic) = std::mem::take(&mut sums.traffic).into_tables();
        for last_call in sums.summaries.iter_mut().filter_map(|summary| summary.last_call.as_mut()) {
            last_call.site = orders.sites.position(last_call.site).unwrap_or(NONE);
            last_call.path = orders.paths.position(last_call.path).unwrap_or_default();
        }

        for holdup in sums.summaries.iter_mut().filter_map(|summary| summary.holdup.as_deref_mut()) {
            holdup.path = orders.paths.position(holdup.path).unwrap_or_default();
            profile.holdups.push(holdup.clone());
        }

        let mut warnings = plan.warnings.clone();
        warnings.extend(rank_warnings(plan, &sums));
        if let Some(measured) = &request.measured {
            profile.overview = measured.overview.clone();
            profile.job.waits_measured = measured.waits.is_some();
            warnings.extend(measured.warnings.iter().cloned());
        }

        let mut activity = std::mem::take(&mut sums.activity).finish(&profile.ranks);
        profile.activity = std::mem::take(&mut activity.activity);
        warnings.append(&mut activity.warnings);

        callers::fill(&mut profile, plan, &sums, &orders, symbols);
        profile.account = std::mem::take(&mut activity.account);
        account::fill(&mut profile, plan, &mut sums, &orders);
        parallel_regions::fill(&mut profile, plan, &sums, &orders);
        warnings.extend(devices::fill(&mut profile, &sums.summaries));
        warnings.extend(files::fill(&mut profile.account, plan, &sums, &orders));

        let stretches: Vec<_> =
            orders.stretches.numbers.iter().map(|&number| &sums.stretches[number]).collect();
        let evidence =
            Evidence { profile: &profile, plan, sums: &sums, stretches: &stretches, activity: &activity };
        (profile.findings, profile.positions) = findings::find(evidence);
        excerpts::fill(
            &mut profile,
            sums.summaries.iter().map(|rank| rank.started_unix_ns).max().unwrap_or(0),
        );

        sums.named.merge(plan.named.clone());
        sums.named.merge(NamedAddresses::of(symbols));
        profile.symbols = sums.named.symbols.into_values().flatten().collect();
        warnings.extend(sums.named.warnings);
        let mut said = HashSet::new();
        warnings.retain(|warning| said.insert(warning.clone()));
        profile.warnings = warnings.into_iter().map(|text| Line { text }).collect();
        Self { profile, sites: orders.sites }
    }

    /// `rank_sites` is [`crate::WorkerFiles::rank_sites`] of every worker, in order of rows.
    pub fn write(
        mut self,
        path: &Path,
        rank_sites: impl Iterator<Item = Result<RankSites>>,
    ) -> Result<Profile> {
        let mut writer = Writer::create(path)?;
        for of_rank in rank_sites {
            let (row, mut sites) = of_rank?;
            sites.retain_mut(|site| {
                self.sites.position(site.site).map(|position| site.site = position).is_some()
            });
            let rank = &mut self.profile.ranks[row as usize];
            rank.first_site_row = writer.append(&sites)?;
            rank.site_rows = sites.len() as u32;
        }
        writer.finish(&self.profile)?;
        Ok(self.profile)
    }
}

/// Each warning once, with the ranks that gave it unless all did.
fn rank_warnings(plan: &Plan, sums: &Sums) -> Vec<String> {
    let name = |rows: &[u32]| {
        let mut worlds = BTreeMap::<u32, Vec<u32>>::new();
        for (world, rank) in rows.iter().map(|&row| plan.locate(row)) {
            worlds.entry(world).or_default().push(rank);
        }
        wording::list(
            worlds.into_iter().map(|(world, ranks)| wording::ranks(ranks) + &wording::of_world(world)),
        )
    };
    let mut warnings = Vec::new();
    let snapshots = sums.summaries.iter().filter(|summary| summary.state == State::Snapshot);
    let snapshots: Vec<u32> = snapshots.map(|summary| summary.row).collect();
    if !snapshots.is_empty() {
        warnings.push(format!(
            "{} {} last seen running: the figures end at the last snapshot",
            name(&snapshots),
            wording::by_number(snapshots.len(), "was", "were")
        ));
    }
    warnings.extend(sums.warnings.iter().take(MOST_RANK_WARNINGS).map(|(text, rows)| {
        let is_general = rows.iter().collect::<HashSet<_>>().len() == sums.summaries.len();
        if is_general { text.clone() } else { format!("{}: {text}", name(rows)) }
    }));
    if let Some(more @ 1..) = sums.warnings.len().checked_sub(MOST_RANK_WARNINGS) {
        warnings.push(format!("the rank files hold {}", counted(more as u64, "more warning")));
    }
    warnings
}
