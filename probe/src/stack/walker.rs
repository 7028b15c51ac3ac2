//! Walks up the stack, and notes each word that the result depends on. Where it is in doubt, it stops.

use std::cell::Cell;

use mprof_record::instructions::{MOST_CALL_BYTES, calls_ending};
use mprof_record::{NONE, Record};

use super::checks::Check;
use super::objects::{self, Kind};
use super::origin::Origin;
use super::rules::{Base, FRAME_POINTER, Rule, Saved};
use super::{machine, tables};
use crate::index::{Keyed, Recycling, mix};
use crate::loader::Object;
use crate::{kernel, runtime};

/// A deeper stack loses its outermost frames.
const MOST_FRAMES: usize = 128;
/// Past this many, the cache starts afresh.
const MOST_RETURN_POINTS: usize = 65_536;
/// No page is smaller.
const PAGE_BYTES: usize = 4096;
const FRAME_ALIGNMENT: usize = 16;
const MOST_CHECKS_OF_A_STEP: usize = 5;

/// A frame of the present stack.
#[derive(Clone, Copy)]
pub struct Native {
    /// [`NONE`] for code outside every object.
    pub object: u32,
    /// The return address as the object's own headers count addresses.
    pub offset: u64,
    pub kind: Kind,
    /// The lowest address of the frame.
    pub stack: usize,
}

/// What is known of the code that a call returns to.
#[derive(Clone, Copy)]
struct Facts {
    object: u32,
    offset: u64,
    kind: Kind,
    /// It lies in code, right after a call. Anything else is no return address, but the end of a stack.
    follows_call: bool,
    rule: Rule,
}

impl Facts {
    const NONE: Self =
        Self { object: NONE, offset: 0, kind: Kind::Plain, follows_call: false, rule: Rule::UNKNOWN };
}

struct ReturnPoint {
    address: Cell<usize>,
    facts: Cell<Facts>,
    /// Its rule has led to a return address before, so it can be trusted to name readable words.
    is_proven: Cell<bool>,
    /// Saves the hashing.
    last_caller: Cell<Option<&'static Self>>,
}

impl Keyed for ReturnPoint {
    type Key = usize;

    fn key(&self) -> usize {
        self.address.get()
    }

    fn hash(address: usize) -> u64 {
        mix(address as u64)
    }
}

/// How far a walk has come.
#[derive(Clone, Copy)]
struct Cursor {
    stack: usize,
    /// Where the value of each base register lies; 0 if that is unknown.
    registers: [usize; 2],
}

pub struct Walker {
    record: Record,
    points: Recycling<ReturnPoint>,
    unloads: u64,
    /// Of the last walk, innermost first.
    pub frames: Vec<Native>,
    pub checks: Vec<Check>,
    /// It reached the start of the thread.
    pub is_whole: bool,
}

impl Walker {
    pub fn new(record: Record) -> Self {
        let points = Recycling::default();
        Self { record, points, unloads: 0, frames: Vec::new(), checks: Vec::new(), is_whole: false }
    }

    /// Without `wants_callers`, it stops at the first frame that is not ours.
    #[inline(always)]
    pub fn walk(&mut self, origin: Origin, wants_callers: bool) {
        self.begin();
        let mut cursor = Cursor { stack: origin.stack(), registers: origin.register_places() };
        let mut point = self.point_at(origin.return_address());
        loop {
            let Facts { object, offset, kind, rule, .. } = point.facts.get();
            self.frames.push(Native { object, offset, kind, stack: cursor.stack });
            if self.frames.len() == MOST_FRAMES || !wants_callers && kind != Kind::Ours {
                return;
            }
            if rule.return_address() == Saved::Nowhere {
                self.is_whole = true;
                return;
            }
            let (sure_checks, sure_page) = (self.checks.len(), (cursor.stack - 1) / PAGE_BYTES);
            let caller = self.step(&mut cursor, &rule, point.is_proven.get()).map(|address| {
                let last = point.last_caller.get().filter(|last| last.address.get() == address);
                last.unwrap_or_else(|| self.point_at(address))
            });
            let Some(caller) = caller.filter(|caller| caller.facts.get().follows_call) else {
                // What lies beyond the end of a stack may not be there next time.
                let near = self.checks[sure_checks..]
                    .iter()
                    .take_while(|check| check.address / PAGE_BYTES == sure_page);
                return self.checks.truncate(sure_checks + near.count());
            };
            point.is_proven.set(true);
            point.last_caller.set(Some(caller));
            point = caller;
        }
    }

    /// The size of the innermost frame. It spoils the last walk.
    pub fn frame_bytes(&mut self, origin: Origin) -> Option<usize> {
        let address = origin.return_address();
        let is_current = self.unloads == runtime::unloads();
        let point = self.points.find(address).filter(|_| is_current).or_else(|| {
            runtime::contained(|| {
                self.begin();
                self.checks.reserve(MOST_CHECKS_OF_A_STEP);
                self.point_at(address)
            })
        })?;
        self.checks.clear();
        let mut cursor = Cursor { stack: origin.stack(), registers: origin.register_places() };
        self.step(&mut cursor, &point.facts.get().rule, point.is_proven.get())?;
        Some(cursor.stack - origin.stack())
    }

    /// The last walk ended only because the stack was too deep.
    pub fn is_full(&self) -> bool {
        self.frames.len() == MOST_FRAMES
    }

    #[inline(never)]
    fn begin(&mut self) {
        let has_unloaded = std::mem::replace(&mut self.unloads, runtime::unloads()) != self.unloads;
        if has_unloaded || self.points.count() + MOST_FRAMES > MOST_RETURN_POINTS {
            self.points.clear(|point| point.last_caller.set(None));
        }
        self.frames.clear();
        self.checks.clear();
        self.is_whole = false;
    }

    /// Moves to the caller's frame, and gives the return address into it.
    #[inline(always)]
    fn step(&mut self, cursor: &mut Cursor, rule: &Rule, is_proven: bool) -> Option<usize> {
        let Saved::FromTop(return_offset) = rule.return_address() else { return None };
        let plus = |address: usize, offset: i32| address.checked_add_signed(offset as isize);
        let Cursor { stack, registers } = *cursor;
        let mut top = match rule.base {
            Base::Unknown => return None,
            Base::Stack => plus(stack, rule.offset)?,
            Base::Register(position) => {
                plus(self.read(registers[usize::from(position)], true)?, rule.offset)?
            }
        };
        if rule.is_indirect {
            top = self.read(top, is_proven)?;
        }
        if top <= stack {
            return None;
        }
        for (place, saved) in cursor.registers.iter_mut().zip(rule.saved) {
            *place = match saved {
                Saved::Unchanged => *place,
                Saved::FromTop(offset) => plus(top, offset)?,
                Saved::FromFramePointer(offset) => plus(self.read(registers[FRAME_POINTER], true)?, offset)?,
                Saved::Nowhere | Saved::Unknown => 0,
            };
            // The next step reads these without asking.
            if *place >= top || *place < stack && saved != Saved::Unchanged {
                *place = 0;
            }
        }
        cursor.stack = top;
        let place = plus(top, return_offset)?;
        let is_sure = is_proven && top.is_multiple_of(FRAME_ALIGNMENT)
            || place / PAGE_BYTES == (stack - 1) / PAGE_BYTES;
        self.read(place, is_sure).map(machine::code_address)
    }

    #[inline(always)]
    fn read(&mut self, address: usize, is_sure: bool) -> Option<usize> {
        let is_readable = address != 0
            && address.is_multiple_of(size_of::<usize>())
            && (is_sure || kernel::is_readable(address));
        is_readable.then(|| {
            // SAFETY: the word lies in a live frame, or the kernel has just read it.
            let value = unsafe { (address as *const usize).read_volatile() };
            self.checks.push(Check { address, value });
            value
        })
    }

    #[inline(always)]
    fn point_at(&mut self, address: usize) -> &'static ReturnPoint {
        self.points.find(address).unwrap_or_else(|| self.learn(address))
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, address: usize) -> &'static ReturnPoint {
        let point = self.add(address);
        if let Some(loaded) = objects::holding(self.record, address.wrapping_sub(1)) {
            point.facts.set(facts_of(&loaded.object, loaded.row, loaded.kind, address));
        }
        point
    }

    #[inline(never)]
    fn add(&mut self, address: usize) -> &'static ReturnPoint {
        let blank = || ReturnPoint {
            address: Cell::default(),
            facts: Cell::new(Facts::NONE),
            is_proven: Cell::default(),
            last_caller: Cell::default(),
        };
        self.points.add(blank, |point| {
            point.address.set(address);
            point.facts.set(Facts::NONE);
            point.is_proven.set(false);
        })
    }
}

#[inline(never)]
fn facts_of(object: &Object, row: u32, kind: Kind, address: usize) -> Facts {
    // A call that never returns may be the last instruction of its function.
    let within_call = address - 1;
    let rule = tables::entry_for(*object, within_call).and_then(|entry| Rule::at(&entry, within_call));
    Facts {
        object: row,
        offset: if row == NONE { 0 } else { address.wrapping_sub(object.bias) as u64 },
        kind,
        follows_call: object
            .code_before(address, MOST_CALL_BYTES as usize)
            .is_some_and(|code| calls_ending(code, 0).next().is_some()),
        rule: rule.unwrap_or(Rule::UNKNOWN),
    }
}
