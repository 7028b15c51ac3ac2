//! The hottest source lines in their surroundings, with the times that belong in their margin.

use std::collections::{BTreeMap, BTreeSet};

use mprof_store::profile::{Location, Path, Profile};
use mprof_store::terms::Part;
use serde::Serialize;

use crate::names;
use crate::style::Style;

const MOST_BLOCKS: usize = 40;

/// Consecutive lines of one file.
#[derive(Serialize)]
pub(super) struct Block {
    #[serde(skip)]
    file: String,
    name: String,
    /// A line's key is this, a colon and its number.
    key: String,
    first: u32,
    /// Mean times per rank: work, work with callees, MPI, files, and other waits.
    lines: Vec<(String, [f32; 5])>,
}

pub(super) struct Listings {
    /// The hottest first.
    pub blocks: Vec<Block>,
}

impl Block {
    fn weight(&self) -> f32 {
        self.lines.iter().map(|&(_, [work, _, mpi, files, waits])| work + mpi + files + waits).sum()
    }

    fn holds(&self, location: &Location) -> bool {
        self.file == location.file
            && (self.first..self.first.saturating_add(self.lines.len() as u32)).contains(&location.line)
    }
}

impl Listings {
    pub fn of(profile: &Profile) -> Self {
        let (times, mut blocks, mut files) = (times(profile), Vec::<Block>::new(), BTreeMap::new());
        for ((file, line), text) in texts(profile) {
            if !blocks.last().is_some_and(|last| {
                last.file == file && line.checked_sub(last.first) == Some(last.lines.len() as u32)
            }) {
                let next = files.len();
                let (name, key) =
                    (Style::PAGE.fit_name(file, 120), files.entry(file).or_insert(next).to_string());
                blocks.push(Block { file: file.to_owned(), name, key, first: line, lines: Vec::new() });
            }
            let shown = (
                Style::PAGE.fit(&text.replace('\t', "    "), 200),
                times.get(&(file, line)).copied().unwrap_or_default(),
            );
            blocks.last_mut().into_iter().for_each(|block| block.lines.push(shown.clone()));
        }
        let is_blamed = |block: &Block| profile.findings.iter().any(|finding| block.holds(&finding.location));
        blocks.sort_by(|one, other| other.weight().total_cmp(&one.weight()));
        let kept = blocks
            .into_iter()
            .enumerate()
            .filter(|(position, block)| *position < MOST_BLOCKS || is_blamed(block));
        Self { blocks: kept.map(|(_, block)| block).collect() }
    }

    pub fn key_of(&self, location: &Location) -> Option<String> {
        let block = self
            .blocks
            .iter()
            .find(|block| block.holds(location) && names::file_and_line(location).is_some())?;
        Some(format!("{}:{}", block.key, location.line))
    }
}

/// Where the profile lacks the surroundings, it may still have the lines themselves.
fn texts(profile: &Profile) -> BTreeMap<(&str, u32), &str> {
    let lines =
        profile.activity.lines.iter().take(MOST_BLOCKS / 2).map(|line| (&line.location, &line.source));
    let mut seen = BTreeSet::new();
    let is_new = |path: &&Path| seen.insert((path.own.caller.file.clone(), path.own.caller.line));
    let calls = profile.costly_paths().filter(is_new).take(MOST_BLOCKS / 2);
    let single = lines
        .chain(calls.map(|path| (&path.own.caller, &path.own.source)))
        .filter(|(_, text)| !text.is_empty());
    let single = single.map(|(location, text)| ((location.file.as_str(), location.line), text.as_str()));
    single
        .chain(
            profile
                .excerpts
                .iter()
                .map(|excerpt| ((excerpt.file.as_str(), excerpt.line), excerpt.text.as_str())),
        )
        .collect()
}

fn times(profile: &Profile) -> BTreeMap<(&str, u32), [f32; 5]> {
    let sampled = profile
        .activity
        .lines
        .iter()
        .flat_map(|line| [(&line.location, 0, line.self_s.mean), (&line.location, 1, line.total_s.mean)]);
    let timed = profile.costly_paths().filter_map(|path| {
        let column = match path.class.part() {
            _ if path.site.is_some() => 2,
            Some(Part::Io) => 3,
            part => part.map(|_| 4)?,
        };
        Some((&path.own.caller, column, path.own.time_s.mean))
    });
    let mut times = BTreeMap::<_, [f32; 5]>::new();
    for (location, column, time_s) in sampled.chain(timed) {
        times.entry((location.file.as_str(), location.line)).or_default()[column] += time_s as f32;
    }
    times
}
