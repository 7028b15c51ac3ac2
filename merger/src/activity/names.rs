//! The functions and lines behind sampled frames, under keys that are the same in every worker.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use mprof_store::profile::Location;
use mprof_store::rank::{Frame, Object, RankFile, ScriptLine};
use mprof_store::terms::OTHER;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind_table::{WorkKind, kind_in_python, named_kind};
use crate::own_frame::{Origin, file_name, is_interpreter, is_library, is_runtime_object};
use crate::symbols::{Symbols, build_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The root of the stacks that lack their outer frames.
    CutOff,
    Python,
    /// CPython's compiled code.
    Interpreter,
    /// The library of a language, such as C's.
    Runtime,
    /// Any other shared library, with the hash of its name.
    Library(u64),
    Program,
}

/// What lies at one address, or at one line of Python.
#[derive(Debug)]
pub struct NamedFrame {
    pub kind: Kind,
    /// If its function or its library tells.
    pub work_kind: Option<&'static WorkKind>,
    /// The function as compiled, and then those inlined into it, outermost first.
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub function: u64,
    /// That function at this line.
    pub place: u64,
    /// The source line, whichever function it was compiled into. System headers have none.
    pub line: Option<u64>,
    pub origin: Origin,
}

impl NamedFrame {
    pub fn compiled(&self) -> Option<Level> {
        self.levels.first().copied().filter(|_| self.kind != Kind::CutOff)
    }

    /// Code that is inlined from system headers would only deepen stacks.
    pub fn shown_levels(&self) -> impl Iterator<Item = Level> {
        let inlined = self.levels.iter().skip(1).filter(|level| level.origin > Origin::System);
        self.levels.first().into_iter().chain(inlined).copied()
    }

    pub fn shown_functions(&self) -> impl Iterator<Item = u64> {
        self.shown_levels().map(|level| level.function)
    }

    /// The function whose own code this is, even where the compiler has inlined it.
    pub fn innermost(&self) -> Option<Level> {
        self.shown_levels().last().filter(|_| self.kind != Kind::CutOff)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceLine {
    pub location: Location,
    /// `None` for Python.
    built_unix_ns: Option<u64>,
}

impl SourceLine {
    /// One line may lie in `solve`, `solve._omp_fn.0` and `<genexpr>`. The plainest name is the least.
    fn order(&self) -> (bool, usize, &Location, Option<u64>) {
        let name = &self.location.function;
        (name.starts_with(['<', '[']), name.len(), &self.location, self.built_unix_ns)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    /// For a function or a place, the least of the locations seen in it.
    locations: FxHashMap<u64, Location>,
    lines: FxHashMap<u64, SourceLine>,
    /// Of the first rank to start, among those that ran Python.
    started_unix_ns: Option<u64>,
    /// Spares most ranks the lock around the symbols.
    #[serde(skip)]
    cache: FxHashMap<(u64, u64), Arc<NamedFrame>>,
    #[serde(skip)]
    python_cache: FxHashMap<ScriptLine, Arc<NamedFrame>>,
}

impl Names {
    /// One for each of the file's frames.
    pub fn of_frames(&mut self, file: &RankFile, symbols: &Symbols) -> Vec<Arc<NamedFrame>> {
        if file.frames.is_empty() {
            return Vec::new();
        }
        let objects: Vec<u64> = file.objects.iter().map(object_key).collect();
        let script_lines: Vec<_> = file.script_lines.iter().map(|line| self.name_python(line)).collect();
        self.note_start((!script_lines.is_empty()).then_some(file.process.started_unix_ns));
        let of_frame = |frame: &Frame| {
            if let Some(named) = frame.script_line.and_then(|row| script_lines.get(row as usize)) {
                return Arc::clone(named);
            }
            let address =
                (objects.get(frame.object as usize).copied().unwrap_or(frame.object.into()), frame.offset);
            if let Some(named) = self.cache.get(&address) {
                return Arc::clone(named);
            }
            let named = Arc::new(match file.objects.get(frame.object as usize) {
                Some(object) => self.name_compiled(object, frame.offset, symbols),
                None if frame.object == OTHER => self.name_unknown(Kind::CutOff, "[truncated stack]"),
                None => self.name_unknown(Kind::Program, "[unknown]"),
            });
            self.cache.insert(address, Arc::clone(&named));
            named
        };
        file.frames.iter().map(of_frame).collect()
    }

    fn name_python(&mut self, script_line: &ScriptLine) -> Arc<NamedFrame> {
        if let Some(named) = self.python_cache.get(script_line) {
            return Arc::clone(named);
        }
        let ScriptLine { function, file, line, first_line } = script_line.clone();
        let work_kind = kind_in_python(&function);
        let location = Location { function, file, line, ..Location::default() };
        let level = self.level(location, first_line, None);
        let named = Arc::new(NamedFrame { kind: Kind::Python, work_kind, levels: vec![level] });
        self.python_cache.insert(script_line.clone(), Arc::clone(&named));
        named
    }

    fn name_unknown(&mut self, kind: Kind, name: &str) -> NamedFrame {
        let location = Location { function: name.into(), ..Location::default() };
        NamedFrame { kind, work_kind: None, levels: vec![self.level(location, 0, None)] }
    }

    fn name_compiled(&mut self, object: &Object, offset: u64, symbols: &Symbols) -> NamedFrame {
        let name = file_name(&object.path);
        let mut inlined = symbols.frames(object, offset).to_vec();
        let mut compiled = inlined.pop().unwrap_or_default();
        if compiled.function.is_empty() {
            let name = if name.is_empty() { "unknown" } else { name.trim_matches(['[', ']']) };
            compiled.function = format!("[{name}]");
        }
        let inlined = inlined.into_iter().rev().filter(|location| !location.function.is_empty());
        let work_kind = named_kind(&object.path, &compiled.function);
        let levels = [compiled].into_iter().chain(inlined);
        let kind = match &object.path {
            path if is_interpreter(path) => Kind::Interpreter,
            path if is_runtime_object(path) => Kind::Runtime,
            path if is_library(path) => Kind::Library(hash(name, 0)),
            _ => Kind::Program,
        };
        NamedFrame {
            kind,
            work_kind,
            levels: levels.map(|at| self.level(at, 0, Some(object.modified_unix_ns))).collect(),
        }
    }

    /// `first_line` tells functions of one name in one file apart.
    fn level(&mut self, location: Location, first_line: u32, built_unix_ns: Option<u64>) -> Level {
        // Nodes may keep their copies of an object in different directories.
        let home = if location.object.is_empty() { &location.file } else { file_name(&location.object) };
        let function = hash(&location.function, hash(home, first_line.into()));
        let place = hash(&location.file, function ^ (u64::from(location.line) + 1));
        let origin = Origin::of(&location);
        let line = (location.line != 0 && origin > Origin::System).then(|| line_key(&location));
        self.note(function, &location);
        self.note(place, &location);
        line.inspect(|&key| self.note_line(key, SourceLine { location, built_unix_ns }));
        Level { function, place, line, origin }
    }

    fn note(&mut self, key: u64, location: &Location) {
        if self.locations.get(&key).is_none_or(|known| location < known) {
            self.locations.insert(key, location.clone());
        }
    }

    fn note_line(&mut self, key: u64, line: SourceLine) {
        if self.lines.get(&key).is_none_or(|known| line.order() < known.order()) {
            self.lines.insert(key, line);
        }
    }

    fn note_start(&mut self, started_unix_ns: Option<u64>) {
        self.started_unix_ns = self.started_unix_ns.into_iter().chain(started_unix_ns).min();
    }

    pub fn merge(&mut self, other: Self) {
        self.note_start(other.started_unix_ns);
        other.locations.iter().for_each(|(&key, location)| self.note(key, location));
        other.lines.into_iter().for_each(|(key, line)| self.note_line(key, line));
    }

    /// Of a function or a place.
    pub fn location(&self, key: u64) -> Location {
        self.locations.get(&key).cloned().unwrap_or_default()
    }

    pub fn line(&self, key: u64) -> Option<&SourceLine> {
        self.lines.get(&key)
    }

    /// When the line was compiled, or read by Python. A file that is newer may say something else there.
    pub fn read_unix_ns(&self, line: &SourceLine) -> u64 {
        line.built_unix_ns.or(self.started_unix_ns).unwrap_or(0)
    }
}

/// A header is reached by many spellings, such as `src/../grid.h`. A relative name is only its object's.
fn line_key(location: &Location) -> u64 {
    let mut file = PathBuf::new();
    for part in Path::new(&location.file).components() {
        match part {
            Component::ParentDir if file.file_name().is_some() => _ = file.pop(),
            Component::CurDir => {}
            part => file.push(part),
        }
    }
    let object = if file.is_absolute() { "" } else { file_name(&location.object) };
    hash(&file.to_string_lossy(), hash(object, location.line.into()))
}

pub fn object_key(object: &Object) -> u64 {
    hash(&object.path, hash(&build_name(object), 0))
}

pub fn hash(text: &str, seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), seed)
}
