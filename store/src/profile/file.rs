//! Writing and reading a merged profile.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Job, Profile, Rank, RankSite, Site, Symbol};
use crate::references::{Checked, forest, parents_come_first, strictly_within, within};
use crate::tables::{Description, Format, Source, StreamReader, StreamWriter};
use crate::terms::State;
use crate::{Problem, Result, replace};

const RANK_SITES: &str = "rank_sites";

const DESCRIPTION: Description =
    Description { name: "profile", telling_table: "job", most_bytes: 16 << 30, unpacked_bytes: 256 << 20 };
static FORMAT: Format<Profile> = Format::new(DESCRIPTION);

/// Writes a profile whose [`RankSite`] rows come first and the rest last.
/// The file gets its name in `finish`; dropped before that, it leaves nothing.
pub struct Writer(StreamWriter<RankSite>);

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(directory) = path.parent() {
            replace::remove_abandoned(&directory.join("."));
        }
        StreamWriter::create(path, RANK_SITES).map(Self)
    }

    /// Returns the position of the first of these rows, for [`Rank::first_site_row`].
    pub fn append(&mut self, rows: &[RankSite]) -> Result<u64> {
        self.0.append(rows)
    }

    pub fn finish(self, profile: &Profile) -> Result<()> {
        self.0.finish(&FORMAT, profile)
    }
}

/// For a profile whose rows all fit in memory.
pub fn write(path: &Path, profile: &Profile, rank_sites: impl IntoIterator<Item = RankSite>) -> Result<()> {
    let mut writer = Writer::create(path)?;
    writer.append(&Vec::from_iter(rank_sites))?;
    writer.finish(profile)
}

/// An open profile. All that it returns comes from one file, even if a merge replaces that meanwhile.
pub struct Reader {
    source: Source,
    sites: u64,
    rank_sites: StreamReader<RankSite>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let source = FORMAT.open(path)?;
        Ok(Self {
            sites: source.rows("sites")?,
            rank_sites: StreamReader::open(&source, RANK_SITES)?,
            source,
        })
    }

    /// In the result, every reference to a row is in range, `NONE` or `OTHER`, and no parents form a cycle.
    pub fn profile(&self) -> Result<Profile> {
        let profile = FORMAT.decode(&self.source)?;
        check(&profile).map_err(|problem| problem.at(self.source.path()))?;
        Ok(profile)
    }

    /// Only `job`, `sites`, `paths` and `symbols`, which are small however many ranks there are.
    pub fn names(&self) -> Result<Profile> {
        #[derive(Serialize, Deserialize)]
        struct Names {
            job: Job,
            sites: Vec<Site>,
            paths: Vec<super::Path>,
            symbols: Vec<Symbol>,
        }
        static NAMES: Format<Names> = Format::new(DESCRIPTION);
        let Names { job, sites, paths, symbols } = NAMES.decode(&self.source)?;
        Ok(Profile { job, sites, paths, symbols, ..Default::default() })
    }

    pub fn rank_sites(&self, rank: &Rank) -> Result<Vec<RankSite>> {
        let rows = self.rank_sites.read(&self.source, rank.first_site_row, rank.site_rows.into())?;
        within("rank_sites.site", rows.iter().map(|row| row.site), self.sites as usize)
            .map_err(|problem| problem.at(self.source.path()))?;
        Ok(rows)
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    Reader::open(path)?.profile()
}

fn check(profile: &Profile) -> Checked {
    let Profile { activity, ranks, sites, .. } = profile;
    let recorded = ranks.iter().filter(|rank| rank.state != State::Missing);
    within("ranks.node", recorded.map(|rank| rank.node), profile.nodes.len())?;
    within("job.first_ended", profile.job.first_ended, ranks.len())?;
    within("positions.rank_row", profile.positions.iter().map(|row| row.rank_row), ranks.len())?;
    within("threads.rank_row", activity.threads.iter().map(|row| row.rank_row), ranks.len())?;
    within("positions.site", profile.positions.iter().map(|row| row.site), sites.len())?;
    within("sizes.site", profile.sizes.iter().map(|row| row.site), sites.len())?;
    within("channels.site", profile.resources.iter().filter_map(|row| row.site), sites.len())?;
    within("stretches", profile.stretches.iter().flat_map(|row| [row.after, row.before]), sites.len())?;
    within("findings.site", profile.findings.iter().filter_map(|row| row.site), sites.len())?;
    within(
        "findings.stretch",
        profile.findings.iter().filter_map(|row| row.stretch),
        profile.stretches.len(),
    )?;
    check_paths(profile)?;
    check_account(profile)?;
    if activity.rank_counters.len() > ranks.len() * activity.counters.len() {
        return Err(Problem::Damaged("it has counters of more ranks than it has ranks".into()));
    }
    forest("regions.parent", profile.regions.iter().map(|row| row.parent.unwrap_or(crate::terms::NONE)))?;
    parents_come_first(
        "stacks.parent",
        activity.stacks.iter().map(|row| row.parent.unwrap_or(crate::terms::NONE)),
    )
}

fn check_paths(profile: &Profile) -> Checked {
    let Profile { paths, frames, .. } = profile;
    strictly_within("paths.site", paths.iter().filter_map(|row| row.site), profile.sites.len())?;
    strictly_within("paths.frame", paths.iter().map(|row| row.frame), frames.len())?;
    strictly_within("positions.path", profile.positions.iter().filter_map(|row| row.path), paths.len())?;
    strictly_within("findings.path", profile.findings.iter().filter_map(|row| row.path), paths.len())?;
    let ends = profile.path_stretches.iter().flat_map(|row| [row.after_path, row.before_path]);
    strictly_within("a path of path_stretches", ends, paths.len())?;
    let stretches = profile.path_stretches.iter().map(|row| row.stretch);
    strictly_within("path_stretches.stretch", stretches, profile.stretches.len())?;
    parents_come_first("frames.parent", frames.iter().map(|row| row.parent.unwrap_or(crate::terms::NONE)))
}

fn check_account(Profile { account, holdups, ranks, paths, .. }: &Profile) -> Checked {
    let (of_ranks, hot) = (&account.rank_over_time, &account.hot_over_time);
    let rank_rows = of_ranks.iter().map(|row| row.rank_row).chain(holdups.iter().map(|row| row.rank_row));
    strictly_within("a rank of rank_over_time or holdups", rank_rows, ranks.len())?;
    let intervals = of_ranks.iter().map(|row| row.interval).chain(hot.iter().map(|row| row.interval));
    strictly_within("an interval of rank_over_time or hot_over_time", intervals, account.over_time.len())?;
    strictly_within("io_sizes.file", account.io_sizes.iter().map(|row| row.file), account.io_files.len())?;
    strictly_within(
        "io_files.top_path",
        account.io_files.iter().filter_map(|row| row.top_path),
        paths.len(),
    )?;
    strictly_within("hot_over_time.path", hot.iter().filter_map(|row| row.path), paths.len())?;
    strictly_within("holdups.path", holdups.iter().map(|row| row.path), paths.len())
}
