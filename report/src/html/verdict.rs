//! The top of the page: the main figures, and the findings with their links.

use mprof_store::profile::{Finding, Profile};
use mprof_store::ranges;
use mprof_store::units::{bytes, duration, percent};

use super::page::{self, escape};
use super::{explanations, source};
use crate::units::ratio;
use crate::{account, names, rank_states, sentences};

const LISTED_FINDINGS: usize = 20;
const LISTED_GROUPS: usize = 20;

pub(super) fn tiles(profile: &Profile) -> String {
    let (job, efficiency, totals) = (&profile.job, &profile.efficiency, &profile.account.totals);
    let outside = |time_s| (time_s > account::least_outside_s(profile)).then(|| duration(time_s));
    let peak =
        profile.activity.counters.iter().find(|counter| counter.name == "max_rss_bytes" && counter.ranks > 0);
    let tiles = [
        ("wall time", "The longest time from MPI_Init to MPI_Finalize", Some(duration(job.wall_s.max))),
        (
            "before MPI_Init",
            "The longest time from the start of a process to MPI_Init",
            outside(totals.before_init_s.max),
        ),
        (
            "after MPI_Finalize",
            "The longest time from MPI_Finalize to the end of a process",
            outside(totals.after_finalize_s.max),
        ),
        ("parallel efficiency", "Mean compute time over wall time", efficiency.parallel.map(percent)),
        ("load balance", "Mean over greatest compute time", efficiency.load_balance.map(percent)),
        (
            "communication efficiency",
            "Greatest compute time over wall time",
            efficiency.communication.map(percent),
        ),
        (
            "efficiency with threads",
            "The work of all threads over their time",
            totals.hybrid.filter(|_| sentences::has_teams(profile)).map(percent),
        ),
        ("waiting", "The share of all ranks' time", ratio(job.wait_s.total, job.wall_s.total).map(percent)),
        ("peak memory", "Of the largest rank", peak.map(|counter| bytes(counter.over_ranks.max))),
    ];
    let tile = |(name, meaning, value): (&str, &str, Option<String>)| {
        Some(format!("<div title=\"{meaning}\"><b>{}</b>{name}</div>", escape(&value?)))
    };
    format!("<div class=\"tiles\">{}</div>", tiles.into_iter().filter_map(tile).collect::<String>())
}

/// What stopped a job comes before the signal that ended it.
pub(super) fn conclusions(profile: &Profile, listings: &source::Listings) -> String {
    let is_fatal = |finding: &&Finding| {
        !profile.job.complete && (rank_states::is_about_a_hang(finding) || finding.kind == "out_of_memory")
    };
    let (fatal, others): (Vec<_>, Vec<_>) = profile.findings.iter().take(LISTED_FINDINGS).partition(is_fatal);
    let mut articles = Vec::from_iter(fatal.into_iter().map(|each| ("", finding(profile, each, listings))));
    articles.extend((!profile.job.complete).then(|| ("", ending(profile))));
    articles.extend(
        sentences::plain_verdict(profile)
            .map(|verdict| (" healthy", format!("<h3>{}</h3>", escape(&verdict)))),
    );
    articles.extend(others.into_iter().map(|each| ("", finding(profile, each, listings))));
    let article = |(position, (class, body)): (usize, (&str, String))| {
        format!(
            "<article class=\"finding{}{class}\">{body}</article>",
            if position == 0 { " first" } else { "" }
        )
    };
    let mut html = String::from_iter(articles.into_iter().enumerate().map(article));
    if let Some(more @ 1..) = profile.findings.len().checked_sub(LISTED_FINDINGS) {
        html += &page::note(&format!("mprof report lists {more} more findings."));
    }
    html + &page::warnings(profile.warnings.iter().map(|warning| warning.text.as_str()))
}

fn ending(profile: &Profile) -> String {
    let groups = rank_states::groups(profile, LISTED_GROUPS);
    let item = |group: &rank_states::RankGroup| {
        format!("<dt>{}</dt><dd>{}</dd>", escape(&group.ranks), escape(&group.description))
    };
    let more = groups
        .len()
        .checked_sub(LISTED_GROUPS + 1)
        .map(|more| format!("mprof status lists {} more places.", more + 1));
    let items = String::from_iter(groups.iter().take(LISTED_GROUPS).map(item));
    format!(
        "<h3>{}</h3><dl>{items}</dl>{}",
        escape(&rank_states::ending(profile)),
        page::note(&more.unwrap_or_default())
    )
}

fn finding(profile: &Profile, finding: &Finding, listings: &source::Listings) -> String {
    let parts = [("Saving", &finding.saving), ("Evidence", &finding.evidence), ("Next", &finding.advice)];
    let items = parts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("<dt>{name}</dt><dd>{}</dd>", escape(text)));
    let links = String::from_iter(
        [range_link(profile, finding), rank_link(profile, finding), code_link(profile, finding, listings)]
            .into_iter()
            .flatten(),
    );
    let explanation = explanations::of(&finding.kind)
        .map(|text| format!("<details><summary>What this means</summary>{text}</details>"));
    format!(
        "<h3>{}</h3><dl>{}</dl><div class=\"links\">{links}{}</div>",
        escape(&finding.headline),
        String::from_iter(items),
        explanation.unwrap_or_default()
    )
}

fn range_link(profile: &Profile, finding: &Finding) -> Option<String> {
    let (from_s, to_s) =
        finding.from_s.zip(finding.to_s).filter(|_| !profile.account.over_time.is_empty())?;
    let view = [("at", "when"), ("from", &from_s.to_string()), ("to", &to_s.to_string())];
    Some(page::link(&view, &format!("Show {} to {}", duration(from_s), duration(to_s))))
}

pub(super) fn has_worlds(profile: &Profile) -> bool {
    profile.ranks.last().is_some_and(|rank| rank.world > 0)
}

/// Of the ranks that a finding blames, the one with most compute.
pub(super) fn blamed_row(profile: &Profile, finding: &Finding) -> Option<usize> {
    // A hang's ranks may be of any world.
    let is_in_doubt = has_worlds(profile) && rank_states::is_about_a_hang(finding);
    let blamed = ranges::parse(&finding.ranks).ok().filter(|_| !is_in_doubt)?;
    let rows = blamed
        .iter()
        .map(|rank| rank as usize)
        .take_while(|&row| profile.ranks.get(row).is_some_and(|rank| rank.world == 0));
    rows.min_by(|&one, &other| profile.ranks[other].compute_s.total_cmp(&profile.ranks[one].compute_s))
}

fn rank_link(profile: &Profile, finding: &Finding) -> Option<String> {
    let rank = names::rank(&profile.ranks[blamed_row(profile, finding)?]);
    Some(page::link(&[("at", "rank-chart"), ("rank", &rank)], &format!("Show rank {rank}")))
}

fn code_link(profile: &Profile, finding: &Finding, listings: &source::Listings) -> Option<String> {
    let location = &finding.location;
    if let Some(line) = listings.key_of(location) {
        return Some(page::link(
            &[("at", "source-chart"), ("line", &line)],
            &format!("Show {}", names::file_and_line(location)?),
        ));
    }
    let has_tree = !profile.paths.is_empty() || !profile.activity.stacks.is_empty();
    let function =
        Some(names::without_parameters(&location.function)).filter(|name| !name.is_empty() && has_tree)?;
    let function = String::from_iter(function.chars().take(60));
    Some(page::link(&[("at", "tree-chart"), ("tree.find", &function)], &format!("Show {function}")))
}
