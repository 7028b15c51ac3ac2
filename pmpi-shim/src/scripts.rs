//! A thread's cache of the sites of Python instructions. Finding an instruction's line takes time in
//! proportion to the code before it, so that is done once.

use std::collections::BTreeMap;

use mprof_probe::python::{Interpreter, Position};
use mprof_record::{OTHER, Record};

use crate::{gate, runtime, sites};

/// Past this many, the cache starts afresh.
const MOST_POSITIONS: usize = 16_384;

#[derive(Default)]
pub struct Scripts {
    /// With the MPI function; gives the code's lifetime and the site.
    sites: BTreeMap<(Position, u16), (u32, u32)>,
}

impl Scripts {
    /// The site of the Python line that the thread is running, if it runs one.
    #[inline]
    pub fn site(&mut self, record: Record, function: u16) -> Option<u32> {
        let python = Interpreter::get()?;
        let position = python.position()?;
        match self.sites.get(&(position, function)) {
            Some(&(lifetime, site)) if lifetime == position.lifetime() => Some(site),
            _ => Some(gate::as_overhead(|| self.learn(python, position, record, function))),
        }
    }

    #[cold]
    fn learn(&mut self, python: &Interpreter, position: Position, record: Record, function: u16) -> u32 {
        let (lifetime, line) = (position.lifetime(), python.line_number(position));
        let learn = || {
            let [name, file] = python.names(position);
            let site = sites::of_script(record, &name, &file, line, function);
            if self.sites.len() == MOST_POSITIONS {
                self.sites.clear();
            }
            self.sites.insert((position, function), (lifetime, site));
            site
        };
        runtime::contained(learn).unwrap_or(OTHER)
    }
}
