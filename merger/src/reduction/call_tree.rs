//! Names and numbers the paths of a run. Those that pass through the same source lines get one number, so the
//! copies that a compiler makes of a call are summed as one, rank by rank.

use mprof_store::profile::{Frame, Location, MOST_FRAMES};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::catalogue::{Catalogue, SiteName};
use super::code::Code;
use super::numbered::Numbered;
use crate::keys::THREAD_START;
use crate::own_frame::{is_named, is_runtime};
use crate::symbols::{Symbols, shared_build_name};

/// Where a program is linked statically, only their names tell the C library's first frames.
const START_UP: [&str; 6] =
    ["_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallTree {
    pub paths: Vec<NamedPath>,
    pub frames: Vec<Frame>,
    /// For each frame, when its code was built, if it was.
    pub built_unix_ns: Vec<Option<u64>>,
    numbers: FxHashMap<u64, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedPath {
    /// As the plan numbers them.
    pub site: u32,
    /// The innermost.
    pub frame: u32,
    pub is_cut_short: bool,
}

/// Gives each distinct frame a number, and looks at each piece of code once.
struct Lines<'a> {
    symbols: &'a Symbols,
    rows: Vec<(Location, Option<u64>)>,
    /// By build, and by all of a frame but its object and, where it has a line, its offset.
    numbers: FxHashMap<(String, Location), u32>,
    /// By the key of a site or of a caller, innermost first.
    of_code: FxHashMap<u64, Vec<u32>>,
}

impl CallTree {
    /// Also joins the sites on one line. Files of format 1 have no paths, and keep a site for each address.
    pub(super) fn new(catalogue: &Catalogue, sites: &mut Numbered<u64, SiteName>, symbols: &Symbols) -> Self {
        let with_site =
            |(&key, &(site, caller)): (&u64, &(u64, Option<u64>))| Some((sites.number(site)?, key, caller));
        let mut paths: Vec<_> = catalogue.paths.iter().filter_map(with_site).collect();
        paths.sort_unstable();
        let mut lines =
            Lines { symbols, rows: Vec::new(), numbers: FxHashMap::default(), of_code: FxHashMap::default() };
        let has_paths = paths.iter().any(|(.., caller)| caller.is_some());
        let joined =
            if has_paths { lines.first_sites(sites) } else { Vec::from_iter(0..sites.rows.len() as u32) };
        sites.join(&joined);

        let mut tree = Self::default();
        let (mut frames, mut numbers) = (FxHashMap::default(), FxHashMap::default());
        for (site, key, caller) in paths {
            let (site_key, name) = &sites.rows[site as usize];
            let (chain, is_cut_short) = match caller {
                Some(caller) => lines.chain((*site_key, &name.caller), caller, catalogue),
                None => (vec![lines.push(name.caller.locate(symbols), &name.caller)], true),
            };
            let below = |parent: Option<u32>, &line: &u32| {
                let new = || tree.push(parent, &lines.rows[line as usize]);
                Some(*frames.entry((parent, line)).or_insert_with(new))
            };
            let Some(frame) = chain.iter().rev().fold(None, below) else { continue };
            let site = joined[site as usize];
            let number = *numbers.entry((site, frame, is_cut_short)).or_insert_with(|| {
                tree.paths.push(NamedPath { site, frame, is_cut_short });
                tree.paths.len() as u32 - 1
            });
            tree.numbers.insert(key, number);
        }
        tree
    }

    pub fn number(&self, key: u64) -> Option<u32> {
        self.numbers.get(&key).copied()
    }

    fn push(&mut self, parent: Option<u32>, (location, built_unix_ns): &(Location, Option<u64>)) -> u32 {
        self.frames.push(Frame { parent, location: location.clone() });
        self.built_unix_ns.push(*built_unix_ns);
        self.frames.len() as u32 - 1
    }
}

impl Lines<'_> {
    /// For each site, the first that calls the same function from the same line.
    fn first_sites(&mut self, sites: &Numbered<u64, SiteName>) -> Vec<u32> {
        let mut firsts = FxHashMap::default();
        let mut joined = Vec::with_capacity(sites.rows.len());
        for (site, (key, SiteName { function, caller })) in (0..).zip(&sites.rows) {
            let line = self.of(*key, caller)[0];
            joined.push(*firsts.entry((&function.layer, &function.name, line)).or_insert(site));
        }
        joined
    }

    /// A path's frames from the innermost on, and whether it is cut short.
    fn chain(
        &mut self,
        (site, code): (u64, &Code),
        mut caller: u64,
        catalogue: &Catalogue,
    ) -> (Vec<u32>, bool) {
        let mut chain = self.of(site, code).to_vec();
        while let Some((code, parent)) = catalogue.callers.get(&caller).filter(|_| chain.len() < MOST_FRAMES)
        {
            chain.extend(self.of(caller, code));
            caller = *parent;
        }
        let is_cut_short = caller != THREAD_START || chain.len() > MOST_FRAMES;
        if is_cut_short {
            chain.truncate(MOST_FRAMES);
        } else {
            let start_up = start_up_frames(chain[1..].iter().rev().map(|&line| &self.rows[line as usize].0));
            chain.truncate(chain.len() - start_up);
        }
        (chain, is_cut_short)
    }

    fn of(&mut self, key: u64, code: &Code) -> &[u32] {
        if !self.of_code.contains_key(&key) {
            let lines = code.frames(self.symbols).into_iter().map(|frame| self.number(frame, code)).collect();
            self.of_code.insert(key, lines);
        }
        &self.of_code[&key]
    }

    fn number(&mut self, frame: Location, code: &Code) -> u32 {
        let offset = if frame.line == 0 { frame.offset } else { 0 };
        let line =
            (shared_build_name(&code.object()), Location { object: String::new(), offset, ..frame.clone() });
        self.numbers.get(&line).copied().unwrap_or_else(|| {
            self.numbers.insert(line, self.rows.len() as u32);
            self.push(frame, code)
        })
    }

    fn push(&mut self, frame: Location, code: &Code) -> u32 {
        self.rows.push((frame, code.built_unix_ns()));
        self.rows.len() as u32 - 1
    }
}

/// How many of a whole path's frames, given outermost first, only start the program or its thread.
fn start_up_frames<'a>(mut frames: impl Iterator<Item = &'a Location>) -> usize {
    let starts = |frame: &&Location| is_runtime(frame) || START_UP.contains(&frame.function.as_str());
    let Some(first) = frames.next() else { return 0 };
    let further = frames.take_while(starts).count();
    // The entry point of a stripped program has no name, but it calls the C library.
    if starts(&first) || !is_named(first) && further > 0 { 1 + further } else { 0 }
}
