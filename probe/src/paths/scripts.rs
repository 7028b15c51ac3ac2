//! A thread's cache of the lines of Python instructions. Finding an instruction's line takes time in
//! proportion to the code before it, so that is done once.

use std::cell::Cell;
use std::num::NonZeroU64;

use mprof_record::{Record, python};

use super::rows::{self, Location};
use crate::index::{Keyed, Recycling};
use crate::python::{Interpreter, Position};

/// Past this many, the cache starts afresh.
const MOST_POSITIONS: usize = 16_384;

/// A digest of the instructions at which a thread's Python frames stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScriptCheck(NonZeroU64);

impl ScriptCheck {
    #[inline]
    pub(super) fn of_present(most_steps: usize) -> Self {
        Self(NonZeroU64::MIN | Interpreter::get().map_or(0, |python| python.digest(most_steps)))
    }

    pub fn digest(self) -> u64 {
        self.0.get()
    }
}

#[derive(Clone, Copy)]
pub enum Line {
    Shown(Location),
    /// One of the import system's.
    Hidden(Location),
    /// There was no room for its names.
    Unnamed,
}

struct Known {
    position: Cell<Position>,
    /// With the lifetime of the code that it was found for.
    line: Cell<Option<(u32, Line)>>,
}

impl Keyed for Known {
    type Key = Position;

    fn key(&self) -> Position {
        self.position.get()
    }

    fn hash(position: Position) -> u64 {
        position.digest()
    }
}

#[derive(Default)]
pub struct Scripts(Recycling<Known>);

impl Scripts {
    /// For a position of one of the calling thread's frames.
    #[inline]
    pub fn line(&mut self, record: Record, position: Position) -> Line {
        match self.0.find(position).and_then(|known| known.line.get()) {
            Some((lifetime, line)) if lifetime == position.lifetime() => line,
            _ => self.learn(record, position),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, record: Record, position: Position) -> Line {
        let Some(python) = Interpreter::get().filter(|python| python.is_code(position)) else {
            return Line::Unnamed;
        };
        let (lifetime, number, [function, file]) =
            (position.lifetime(), python.line_number(position), python.names(position));
        let line = match rows::of_script_line(record, &function, &file, number) {
            Some(line) if python::is_hidden(&function, &file) => Line::Hidden(line),
            line => line.map_or(Line::Unnamed, Line::Shown),
        };
        let known = self.0.find(position).unwrap_or_else(|| {
            if self.0.count() == MOST_POSITIONS {
                self.0.clear(|_| {});
            }
            let blank = || Known { position: Cell::new(position), line: Cell::default() };
            self.0.add(blank, |known| known.position.set(position))
        });
        known.line.set(Some((lifetime, line)));
        line
    }
}
