//! The traces of one run: its ranks, their threads and clocks, and the names that they share.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use mprof_store::run::RunDirectory;
use mprof_store::terms::{Class, Collective, ResourceKind};
use mprof_store::trace::{self, BlockPlace, Definitions, Progress, TraceFile};
use mprof_store::{launches, ranges, rank};
use rustc_hash::FxHashMap;

use crate::call_tree::{CallTree, RankPath};
use crate::clock::Clock;
use crate::interned::intern;

const MOST_NAMED_FILES: usize = 3;

#[derive(Default)]
pub struct Traces {
    /// In the order of world and rank. Elsewhere in this crate, a rank is a position here.
    pub ranks: Vec<Rank>,
    /// In the order of their ranks.
    pub threads: Vec<Thread>,
    pub clocks: Vec<Clock>,
    pub worlds: Vec<World>,
    pub functions: Vec<rank::Function>,
    /// By function.
    collectives: Vec<Option<Collective>>,
    pub call_tree: CallTree,
    pub channels: Vec<Channel>,
    /// The wall clock at local time 0.
    pub unix_ns: u64,
    damage: Vec<String>,
}

pub struct World {
    pub size: u32,
    /// How many ranks the worlds before it have.
    pub first_row: u64,
    ranks: FxHashMap<u32, usize>,
}

pub struct Rank {
    pub file: TraceFile,
    pub world: usize,
    pub clock: usize,
    pub threads: std::ops::Range<usize>,
    /// From the rank's own numbers to positions in [`Traces`].
    pub functions: FxHashMap<u16, usize>,
    pub paths: Paths,
    pub channels: FxHashMap<u32, usize>,
    pub regions: FxHashMap<u32, String>,
}

type Paths = FxHashMap<u32, RankPath>;

pub struct Thread {
    pub rank: usize,
    pub number: u32,
    /// The name of the device, for one of its lanes.
    pub device: Option<String>,
    pub blocks: Vec<BlockPlace>,
}

pub struct Channel {
    pub kind: ResourceKind,
    pub name: String,
    /// Of both groups together.
    pub size: usize,
    /// Those that have a trace.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub group: u64,
    pub rank_in_group: u32,
    pub rank: usize,
}

/// The positions of what ranks have defined so far.
#[derive(Default)]
struct Known {
    /// By layer and name.
    functions: FxHashMap<(String, String), usize>,
    channels: FxHashMap<(usize, u64, ResourceKind), usize>,
}

impl Traces {
    /// `None` if the run has no trace.
    pub fn open(directories: &[PathBuf], run_id: Option<&str>) -> Result<Option<Self>> {
        let mut traces = Self::default();
        let (mut files, mut known) = (BTreeMap::new(), Known::default());
        let mut earlier_launches = None;
        for mut listing in directories.iter().map(|directory| trace::files_of(&RunDirectory::new(directory)))
        {
            listing.files.retain(|path| {
                !earlier_launches
                    .get_or_insert_with(|| of_earlier_launches(directories, run_id))
                    .contains(path)
            });
            traces.damage.extend(listing.unreadable.iter().map(ToString::to_string));
            for opened in listing.files.iter().map(|path| TraceFile::open(path)) {
                match opened {
                    Err(error) => traces.damage.push(error.to_string()),
                    Ok(file) if run_id.is_some_and(|id| id != file.identity.run_id) => {}
                    Ok(file) => traces.keep(file, &mut files)?,
                }
            }
        }
        if files.is_empty() {
            return traces.damage.first().map_or(Ok(None), |damage| bail!("{damage}"));
        }
        files.into_values().for_each(|(file, paths)| traces.add_rank(file, paths, &mut known));
        traces.channels.iter_mut().for_each(|channel| channel.members.sort_unstable());
        traces.collectives =
            traces.functions.iter().map(|function| Collective::of_function(&function.name)).collect();
        traces.set_clocks();
        Ok(Some(traces))
    }

    fn keep(
        &mut self,
        mut file: TraceFile,
        files: &mut BTreeMap<(String, u32), (TraceFile, Paths)>,
    ) -> Result<()> {
        let identity = &file.identity;
        if let Some((other, _)) =
            files.values().next().filter(|(other, _)| other.identity.run_id != identity.run_id)
        {
            let (one, other) = (&other.identity.run_id, &identity.run_id);
            bail!(
                "there are traces of several runs, among them {one:?} and {other:?}; choose one with --run"
            );
        }
        let key = (identity.world.clone(), identity.rank);
        match files.get(&key) {
            // The same directory may be named twice.
            Some((kept, _)) if kept.identity == *identity => {}
            Some(_) => self.damage.push(format!("{} is a second trace of its rank", file.path.display())),
            None => {
                self.damage.extend(file.damage.as_ref().map(ToString::to_string));
                let paths = self.call_tree.take_paths(&mut file.definitions);
                files.insert(key, (file, paths));
            }
        }
        Ok(())
    }

    fn add_rank(&mut self, mut file: TraceFile, paths: Paths, known: &mut Known) {
        let position = self.ranks.len();
        if self.ranks.last().is_none_or(|last| last.file.identity.world != file.identity.world) {
            let first_row = self.rows();
            self.worlds.push(World { size: 0, first_row, ranks: FxHashMap::default() });
        }
        let world = self.worlds.len() - 1;
        self.worlds[world].size = self.worlds[world].size.max(file.identity.world_size);
        self.worlds[world].ranks.insert(file.identity.rank, position);

        let numbers = file.progress.unfinished.iter().map(|call| call.thread);
        let numbers = numbers.chain([file.progress.busiest_thread]);
        let mut blocks: BTreeMap<_, _> = numbers.map(|number| (number, Vec::new())).collect();
        for block in std::mem::take(&mut file.blocks) {
            blocks.entry(block.thread).or_default().push(block);
        }
        let threads = self.threads.len()..self.threads.len() + blocks.len();
        let lanes = || {
            file.definitions
                .channels
                .iter()
                .map(|(_, row)| row)
                .filter(|row| row.kind == ResourceKind::Device)
        };
        self.threads.extend(blocks.into_iter().map(|(number, blocks)| Thread {
            rank: position,
            number,
            device: lanes().find(|lane| lane.rank == number).map(|lane| {
                match lanes().filter(|other| other.name == lane.name && other.rank < number).count() {
                    0 => lane.name.clone(),
                    earlier => format!("{} ({})", lane.name, earlier + 1),
                }
            }),
            blocks,
        }));

        let Definitions { functions, channels, regions, .. } = std::mem::take(&mut file.definitions);
        let functions = functions.into_iter().map(|(number, function)| {
            let key = (function.layer.clone(), function.name.clone());
            (number, intern(&mut known.functions, &mut self.functions, key, || function))
        });
        let latest_channels: BTreeMap<_, _> = channels.into_iter().collect();
        let channels = latest_channels.into_iter().map(|(number, row)| {
            let size = row.size as usize + row.remote_size as usize;
            let new = || Channel { kind: row.kind, name: String::new(), size, members: Vec::new() };
            let at = intern(&mut known.channels, &mut self.channels, (world, row.id, row.kind), new);
            let channel = &mut self.channels[at];
            if channel.members.last().is_none_or(|last| last.rank != position) {
                channel.members.push(Member { group: row.group, rank_in_group: row.rank, rank: position });
            }
            if channel.name.is_empty() {
                channel.name = row.name;
            }
            (number, at)
        });
        let (functions, channels) = (functions.collect(), channels.collect());
        let regions = regions.into_iter().collect();
        self.ranks.push(Rank { file, world, clock: 0, threads, functions, paths, channels, regions });
    }

    fn set_clocks(&mut self) {
        let (mut known, mut readings) = (FxHashMap::default(), Vec::new());
        self.unix_ns = self.ranks[0].file.identity.first_reading.unix_ns;
        for rank in &mut self.ranks {
            let (identity, latest) = (&rank.file.identity, rank.file.progress.reading);
            let key = (identity.host.clone(), identity.clock.clone());
            rank.clock = intern(&mut known, &mut readings, key, || (identity.first_reading, latest));
            let last = &mut readings[rank.clock].1;
            *last = std::cmp::max_by_key(*last, latest, |reading| reading.ticks);
        }
        let unplaced = |(first, last)| {
            let mut clock = Clock::new(first, last, self.unix_ns);
            (clock.start, clock.end) = (i64::MAX, i64::MIN);
            clock
        };
        self.clocks = readings.into_iter().map(unplaced).collect();
        for rank in &self.ranks {
            let clock = &mut self.clocks[rank.clock];
            clock.start = clock.start.min(clock.local(rank.file.progress.wall_start));
            clock.end = clock.end.max(clock.local(rank.file.progress.wall_end));
        }
    }

    pub fn run_id(&self) -> &str {
        &self.ranks[0].file.identity.run_id
    }

    /// The rank that another knows by this world rank, if it has a trace.
    pub fn peer(&self, of: usize, world_rank: i32) -> Option<usize> {
        self.worlds[self.ranks[of].world].ranks.get(&u32::try_from(world_rank).ok()?).copied()
    }

    /// The number of ranks in all worlds, with or without a trace.
    pub fn rows(&self) -> u64 {
        self.worlds.last().map_or(0, |last| last.first_row + u64::from(last.size))
    }

    pub fn time(&self, rank: &Rank, ticks: u64) -> i64 {
        self.clocks[rank.clock].moment(ticks).time
    }

    /// When the first rank's wall time began. Users count seconds from here.
    pub fn start(&self) -> i64 {
        self.clocks.iter().map(|clock| clock.time(clock.start)).min().unwrap_or(0)
    }

    pub fn end(&self) -> i64 {
        self.clocks.iter().map(|clock| clock.time(clock.end)).max().unwrap_or(0)
    }

    pub fn function_name(&self, function: Option<usize>) -> &str {
        function.map_or("unknown", |function| &self.functions[function].name)
    }

    /// The program's own name for it, else one that is the same on all its members.
    pub fn channel_name(&self, position: usize) -> String {
        let Channel { kind, name, size, .. } = &self.channels[position];
        let kind = format!("{kind:?}").to_lowercase();
        if name.is_empty() { format!("{kind} {position} (size {size})") } else { name.clone() }
    }

    pub fn class(&self, function: Option<usize>) -> Class {
        function.map_or(Class::Local, |function| self.functions[function].class)
    }

    pub fn is_compute(&self, function: Option<usize>) -> bool {
        function.is_some_and(|function| self.functions[function].is_compute)
    }

    pub fn collective(&self, function: Option<usize>) -> Option<Collective> {
        self.collectives[function?]
    }

    pub fn all_finalized(&self) -> bool {
        self.ranks.iter().all(|rank| rank.file.progress.finalized)
    }

    pub fn dropped_events(&self) -> u64 {
        self.sum(|progress| progress.overflowed.saturating_add(progress.over_limit))
    }

    /// Whether every event of every rank is there.
    pub fn are_whole(&self) -> bool {
        self.damage.is_empty()
            && self.ranks.len() as u64 == self.rows()
            && self.dropped_events() == 0
            && self.sum(|progress| progress.outside_window) == 0
    }

    fn sum(&self, figure: fn(&Progress) -> u64) -> u64 {
        self.ranks.iter().map(|rank| figure(&rank.file.progress)).fold(0, u64::saturating_add)
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.damage.iter().take(MOST_NAMED_FILES).cloned().collect();
        if self.damage.len() > MOST_NAMED_FILES {
            warnings.push(format!("{} more trace files are damaged", self.damage.len() - MOST_NAMED_FILES));
        }
        let missing = self.rows() - self.ranks.len() as u64;
        if missing > 0 {
            warnings.push(format!("{missing} of {} ranks have no trace", self.rows()));
        }
        let mut note = |figure: fn(&Progress) -> u64, why: &str| {
            let affected = self.ranks.iter().filter(|rank| figure(&rank.file.progress) > 0);
            let ranks = ranges::fold(affected.map(|rank| rank.file.identity.rank));
            if !ranks.is_empty() {
                let noun = if ranks.contains([',', '-']) { "ranks" } else { "rank" };
                warnings.push(format!("the trace lacks {} events of {noun} {ranks} {why}", self.sum(figure)));
            }
        };
        note(
            |progress| progress.over_limit,
            "after the size limit: raise --trace-limit or set --trace-window",
        );
        note(
            |progress| progress.overflowed,
            "that came faster than they could be stored, and later messages there have no arrows: \
             leave a core of each node free",
        );
        note(|progress| progress.outside_window, "outside --trace-window");
        if self.ranks.iter().any(|rank| rank.file.progress.lost_count) {
            warnings.push(
                "some messages have no arrows, since those before --trace-window could not be counted".into(),
            );
        }
        warnings
    }
}

/// Where launches still share their directory, the last one stands for the run, as it does in a merge.
fn of_earlier_launches(directories: &[PathBuf], run_id: Option<&str>) -> HashSet<PathBuf> {
    let files = directories.iter().flat_map(|directory| RunDirectory::new(directory).rank_files().files);
    let mut all = launches::among(&files.collect::<Vec<_>>(), run_id).unwrap_or_default();
    all.pop();
    all.iter().flatten().map(|file| trace::path_for(file)).collect()
}
