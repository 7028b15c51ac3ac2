//! The functions and lines behind sampled addresses, under keys that are the same in every worker.

use std::sync::Arc;

use mprof_store::profile::Location;
use mprof_store::rank::{Frame, Object, RankFile};
use mprof_store::terms::OTHER;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::symbols::{Symbols, build_name};

/// Code inlined from here belongs to a compiler or its standard library, and would only deepen stacks.
const SYSTEM_SOURCES: [&str; 4] = ["/usr/include/", "/usr/lib/", "/rustc/", "/include/c++/"];

/// What lies at one address.
#[derive(Debug)]
pub struct NamedFrame {
    /// The function as compiled, and the line in it. `None` for the root of truncated stacks.
    pub function_and_line: Option<(u64, u64)>,
    /// That function and those inlined into it, outermost first.
    pub chain: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    /// For a function or a line, the least of the places seen in it.
    places: FxHashMap<u64, Location>,
    /// Spares most ranks the lock around the symbols.
    #[serde(skip)]
    cache: FxHashMap<(u64, u64), Arc<NamedFrame>>,
}

impl Names {
    /// One for each of the file's frames.
    pub fn of_frames(&mut self, file: &RankFile, symbols: &Symbols) -> Vec<Arc<NamedFrame>> {
        if file.frames.is_empty() {
            return Vec::new();
        }
        let key = |object: &Object| hash(&object.path, hash(&build_name(object), 0));
        let objects: Vec<u64> = file.objects.iter().map(key).collect();
        let of_frame = |frame: &Frame| {
            let address =
                (objects.get(frame.object as usize).copied().unwrap_or(frame.object.into()), frame.offset);
            if let Some(named) = self.cache.get(&address) {
                return Arc::clone(named);
            }
            let named = Arc::new(self.name(file.objects.get(frame.object as usize), frame, symbols));
            self.cache.insert(address, Arc::clone(&named));
            named
        };
        file.frames.iter().map(of_frame).collect()
    }

    fn name(&mut self, object: Option<&Object>, frame: &Frame, symbols: &Symbols) -> NamedFrame {
        let mut places = match object {
            Some(object) => symbols.frames(object, frame.offset).to_vec(),
            None if frame.object == OTHER => {
                let root = Location { function: "[truncated stack]".into(), ..Location::default() };
                return NamedFrame { function_and_line: None, chain: vec![self.note_function(root)] };
            }
            None => Vec::new(),
        };
        let mut compiled = places.pop().unwrap_or_default();
        if compiled.function.is_empty() {
            let name = Some(file_name(&compiled.object)).filter(|name| !name.is_empty()).unwrap_or("unknown");
            compiled.function = format!("[{}]", name.trim_matches(['[', ']']));
        }
        let function = self.note_function(compiled.clone());
        let line = hash(&compiled.file, function ^ (u64::from(compiled.line) + 1));
        self.note(line, compiled);
        let is_own = |place: &Location| {
            !place.function.is_empty() && !SYSTEM_SOURCES.iter().any(|source| place.file.contains(source))
        };
        let inlined = places.into_iter().rev().filter(is_own).map(|place| self.note_function(place));
        NamedFrame {
            function_and_line: Some((function, line)),
            chain: [function].into_iter().chain(inlined).collect(),
        }
    }

    /// Nodes may keep their copies of an object in different directories.
    fn note_function(&mut self, place: Location) -> u64 {
        let key = hash(&place.function, hash(file_name(&place.object), 0));
        self.note(key, place);
        key
    }

    fn note(&mut self, key: u64, place: Location) {
        if self.places.get(&key).is_none_or(|known| place < *known) {
            self.places.insert(key, place);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.places.into_iter().for_each(|(key, place)| self.note(key, place));
    }

    pub fn location(&self, key: u64) -> Location {
        self.places.get(&key).cloned().unwrap_or_default()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn hash(text: &str, seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), seed)
}
