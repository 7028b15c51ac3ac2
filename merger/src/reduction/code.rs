//! Where a call is made, as rank files tell it, and the frames that stand there.

use mprof_store::profile::Location;
use mprof_store::rank::{Caller, Object, RankFile, Site};
use serde::{Deserialize, Serialize};

use crate::symbols::Symbols;

/// The name of what a full table folded together.
pub const OTHER: &str = "other";

/// Ranks may have run copies of one build; the least in this order stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Code {
    Compiled { path: String, offset: u64, build_id: String, file_bytes: u64, modified_unix_ns: u64 },
    Script { file: String, line: u32, function: String },
    Address(u64),
    Other,
}

impl Code {
    pub fn of_site(file: &RankFile, site: &Site) -> Self {
        let script = Self::script(&site.script_function, &site.script_file, site.script_line);
        script.unwrap_or_else(|| Self::compiled(file, site.object, site.offset))
    }

    pub fn of_caller(file: &RankFile, caller: &Caller) -> Self {
        let script = Self::script(&caller.script_function, &caller.script_file, caller.script_line);
        script.unwrap_or_else(|| Self::compiled(file, caller.object, caller.offset))
    }

    /// Whether it comes no later than the same code in a file's copy of the object. Nothing else can differ.
    pub fn stands_for(&self, file: &RankFile, object: u32) -> bool {
        match (self, file.objects.get(object as usize)) {
            (Self::Compiled { path, file_bytes, modified_unix_ns, .. }, Some(copy)) => {
                (path, *file_bytes, *modified_unix_ns) <= (&copy.path, copy.file_bytes, copy.modified_unix_ns)
            }
            _ => true,
        }
    }

    /// The innermost frame.
    pub fn locate(&self, symbols: &Symbols) -> Location {
        match self {
            Self::Compiled { offset, .. } => symbols.locate_call(&self.object(), *offset),
            Self::Script { file, line, function } => Location {
                function: function.clone(),
                file: file.clone(),
                line: *line,
                ..Location::default()
            },
            &Self::Address(offset) => Location { offset, ..Location::default() },
            Self::Other => Location { function: OTHER.to_owned(), ..Location::default() },
        }
    }

    /// All frames, innermost first: several in inlined code, and never none.
    pub fn frames(&self, symbols: &Symbols) -> Vec<Location> {
        let &Self::Compiled { offset, .. } = self else { return vec![self.locate(symbols)] };
        let frames = symbols.frames(&self.object(), offset.saturating_sub(1));
        frames.iter().map(|frame| Location { offset, ..frame.clone() }).collect()
    }

    pub fn built_unix_ns(&self) -> Option<u64> {
        match self {
            &Self::Compiled { modified_unix_ns, .. } => Some(modified_unix_ns),
            _ => None,
        }
    }

    /// The default one, unless the code is compiled.
    pub fn object(&self) -> Object {
        match self.clone() {
            Self::Compiled { path, build_id, file_bytes, modified_unix_ns, .. } => {
                Object { path, build_id, file_bytes, modified_unix_ns }
            }
            _ => Object::default(),
        }
    }

    fn script(function: &str, file: &str, line: u32) -> Option<Self> {
        (!file.is_empty()).then(|| Self::Script { file: file.into(), line, function: function.into() })
    }

    fn compiled(file: &RankFile, object: u32, offset: u64) -> Self {
        match file.objects.get(object as usize).cloned() {
            Some(Object { path, build_id, file_bytes, modified_unix_ns }) => {
                Self::Compiled { path, offset, build_id, file_bytes, modified_unix_ns }
            }
            None => Self::Address(offset),
        }
    }
}
