//! A thread's cache of all that stays the same between calls along one path, so that one look-up serves.
//!
//! A call is known by its return address and by the words of the stack that its path was read from. If
//! those are all unchanged, so is the path, and nothing needs unwinding.

use std::cell::Cell;

use mprof_record::layers::Function;
use mprof_record::{OTHER, Slot};

use crate::heap;
use crate::hint::likely;
use crate::index::{Keyed, Recycling, digest, mix};
use crate::paths::{PathFinder, ScriptCheck};
use crate::runtime;
use crate::stack::{Checks, Origin};

/// Past either of these, the cache starts afresh and reuses its memory.
const MOST_CALLS: usize = 32_768;
const MOST_CHECKED_WORDS: usize = 1 << 19;
const RECENT_BITS: u32 = 10;
/// No generation has this value.
pub(crate) const OUTDATED: u64 = 0;
/// Added to the generation of a call that may not take the shortest way.
pub(crate) const UNUSUAL: u64 = 1;
/// Added to that of a call that is usual but for being traced.
pub(crate) const TRACED: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub(crate) return_address: usize,
    /// Whatever the layer knows the call's resource by; else 0.
    pub handle: usize,
    /// The region in the upper half, the function in the lower.
    pub(crate) setting: u64,
}

impl Key {
    const NONE: Self = Self { return_address: 0, handle: 0, setting: u64::MAX };

    pub fn function(self) -> u16 {
        self.setting as u16
    }

    pub(crate) fn region(self) -> u32 {
        (self.setting >> 32) as u32
    }

    #[inline(always)]
    fn recent_cell(self, origin: Origin, script_digest: u64) -> usize {
        let words = self.return_address ^ self.handle.rotate_left(17) ^ origin.stack().rotate_left(29);
        (mix(words as u64 ^ self.setting.rotate_left(7) ^ script_digest) >> (u64::BITS - RECENT_BITS))
            as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LastSlot {
    /// Its resource and role.
    pub kind: u64,
    /// A size of its class.
    pub bytes: u64,
    pub slot: &'static Slot,
}

impl LastSlot {
    pub fn none(sink: &'static Slot) -> Self {
        Self { kind: u64::MAX, bytes: 0, slot: sink }
    }
}

/// The usual call reads only the first two cache lines.
#[repr(C, align(64))]
pub struct CachedCall<M: 'static> {
    key: Cell<Key>,
    pub(crate) generation: Cell<u64>,
    /// The call that came next last time. Programs loop, so it is usually right, and saves the hashing.
    successor: Cell<Option<&'static Self>>,
    checks: Checks,
    path: Cell<u32>,
    is_from_script: Cell<bool>,
    pub(crate) slot: Cell<LastSlot>,
    /// What the layer caches besides.
    pub memo: M,
    /// The one that came next before that, as at the end of an inner loop.
    other_successor: Cell<Option<&'static Self>>,
    script: Cell<Option<ScriptCheck>>,
    /// Its addresses mean the same code while the count of unloads is this.
    unloads: Cell<u64>,
    /// A digest of its key and its frames.
    identity: Cell<u64>,
}

impl<M> Keyed for CachedCall<M> {
    type Key = u64;

    fn key(&self) -> u64 {
        self.identity.get()
    }

    fn hash(identity: u64) -> u64 {
        identity
    }
}

impl<M> CachedCall<M> {
    fn blank(memo: M, sink: &'static Slot) -> Self {
        Self {
            key: Cell::new(Key::NONE),
            generation: Cell::new(OUTDATED),
            successor: Cell::default(),
            checks: Checks::default(),
            path: Cell::new(OTHER),
            is_from_script: Cell::default(),
            slot: Cell::new(LastSlot::none(sink)),
            memo,
            other_successor: Cell::default(),
            script: Cell::default(),
            unloads: Cell::default(),
            identity: Cell::default(),
        }
    }

    #[inline(always)]
    pub fn key(&self) -> Key {
        self.key.get()
    }

    #[inline(always)]
    pub fn path(&self) -> u32 {
        self.path.get()
    }

    /// Whether its site is a line of Python.
    #[inline(always)]
    pub fn is_from_script(&self) -> bool {
        self.is_from_script.get()
    }

    #[inline(always)]
    pub(crate) fn has_script_frames(&self) -> bool {
        self.script.get().is_some()
    }

    #[inline(always)]
    pub(crate) fn is_of(&self, generation: u64) -> bool {
        self.generation.get() & !(UNUSUAL | TRACED) == generation
    }
}

pub(crate) struct CallCache<M: 'static> {
    last: &'static CachedCall<M>,
    /// Stands in for a call of which nothing could be learnt.
    pub unknown: &'static CachedCall<M>,
    recent: Box<[Option<&'static CachedCall<M>>; 1 << RECENT_BITS]>,
    all: Recycling<CachedCall<M>>,
    checked_words: usize,
}

impl<M> CallCache<M> {
    pub fn new(memo: M, sink: &'static Slot) -> Self {
        let unknown = Box::leak(Box::new(CachedCall::blank(memo, sink)));
        Self {
            last: unknown,
            unknown,
            recent: heap::array(None),
            all: Recycling::default(),
            checked_words: 0,
        }
    }

    /// The call that followed the last one before, if it has this key, is fit, and its native frames are the same.
    #[inline(always)]
    pub fn expected(
        &mut self,
        key: Key,
        origin: Origin,
        is_fit: impl FnOnce(&CachedCall<M>) -> bool,
    ) -> Option<&'static CachedCall<M>> {
        let call = self.last.successor.get()?;
        (likely(call.key.get() == key) && likely(is_fit(call)) && likely(call.checks.hold(origin))).then(
            || {
                self.last = call;
                call
            },
        )
    }

    /// Tries the few other calls that it is likely to be.
    #[inline]
    pub fn guess(&self, key: Key, origin: Origin, paths: &PathFinder) -> Option<&'static CachedCall<M>> {
        let (unloads, mut present_script) = (runtime::unloads(), None);
        let is_it = |call: &CachedCall<M>, present_script: &mut Option<ScriptCheck>| {
            call.key.get() == key
                && call.unloads.get() == unloads
                && call.checks.hold(origin)
                && call
                    .script
                    .get()
                    .is_none_or(|known| known == *present_script.get_or_insert_with(|| paths.script_check()))
        };
        let recent = |script_digest| self.recent[key.recent_cell(origin, script_digest)];
        let likeliest = [self.last.successor.get(), self.last.other_successor.get(), recent(0)];
        let found = likeliest.into_iter().flatten().find(|call| is_it(call, &mut present_script));
        found.or_else(|| recent(present_script?.digest()).filter(|call| is_it(call, &mut present_script)))
    }

    /// Unwinds the stack, and makes the call's entry know the words that it has now.
    #[inline(always)]
    pub fn learn(
        &mut self,
        key: Key,
        origin: Origin,
        paths: &mut PathFinder,
        blank_memo: impl Fn() -> M,
    ) -> &'static CachedCall<M> {
        let unloads = runtime::unloads();
        paths.unwind(origin, key.function());
        let identity = digest([paths.digest(), key.return_address as u64, key.handle as u64, key.setting]);
        let call = self.all.find(identity).unwrap_or_else(|| {
            let path =
                Function::numbered(key.function().into()).map_or(OTHER, |function| paths.row(function));
            self.add(identity, path, &blank_memo)
        });
        self.bind(call, key, origin, paths);
        call.unloads.set(unloads);
        call
    }

    #[inline(never)]
    fn add(&mut self, identity: u64, path: u32, blank_memo: &dyn Fn() -> M) -> &'static CachedCall<M> {
        if self.all.count() == MOST_CALLS || self.checked_words > MOST_CHECKED_WORDS {
            self.checked_words = 0;
            self.all.clear(|call| {
                call.key.set(Key::NONE);
                call.checks.clear();
            });
        }
        let sink = self.unknown.slot.get().slot;
        self.all.add(
            || CachedCall::blank(blank_memo(), sink),
            |call| {
                call.identity.set(identity);
                call.path.set(path);
                call.generation.set(OUTDATED);
            },
        )
    }

    #[inline(never)]
    fn bind(&mut self, call: &'static CachedCall<M>, key: Key, origin: Origin, paths: &PathFinder) {
        self.checked_words += call.checks.replace(origin, paths.checks());
        call.key.set(key);
        call.is_from_script.set(paths.is_from_script());
        call.script.set(paths.script());
        self.recent[key.recent_cell(origin, 0)] = Some(call);
        self.recent[key.recent_cell(origin, paths.script().map_or(0, ScriptCheck::digest))] = Some(call);
    }

    /// Expects this call after the last one from now on.
    #[inline]
    pub fn arrive_at(&mut self, call: &'static CachedCall<M>) {
        let last = std::mem::replace(&mut self.last, call);
        if let Some(before) = last.successor.replace(Some(call)).filter(|&before| !std::ptr::eq(before, call))
        {
            last.other_successor.set(Some(before));
        }
    }
}
