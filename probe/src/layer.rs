//! One layer's part of a thread's recorder: its cached calls, its slots, and whatever else it keeps.

use std::ptr::NonNull;

use mprof_record::clock::Clock;
use mprof_record::layers::Layer;
use mprof_record::{Header, Record, Slot, SlotKey, Thread, size_class};

use crate::calls::{CachedCall, CallCache, Key, LastSlot, OUTDATED, TRACED, UNUSUAL};
use crate::gate::Guard;
use crate::hint::likely;
use crate::local::local;
use crate::recorder::{self, AnyPart, Recorder};
use crate::sites::Sites;
use crate::slots::{Slots, have_one_size_class};
use crate::stack::Origin;
use crate::{overhead, runtime};

/// What a layer has been able to cache about a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    /// All is known, and the call may take the layer's shortest way.
    Usual,
    Unusual,
    /// Something is still unknown, so the next call asks again.
    Incomplete,
}

/// What a layer keeps for each thread. The compiler makes a copy of the hot path for each such type.
pub trait Part: Sized + 'static {
    /// What it caches about each call.
    type Memo: 'static;

    fn new(thread: &Recorder) -> Self;

    /// For a call of which nothing is known.
    fn blank_memo(&self) -> Self::Memo;

    /// Fills the memo at a call's first sight, and again after each [`runtime::outdate_calls`].
    fn renew(&mut self, call: &CachedCall<Self::Memo>) -> Renewal;

    /// Runs when the state of the process may have changed.
    fn catch_up(&mut self, _: &Header) {}

    fn thread_ends(_: &mut LayerRecorder<Self>) {}
}

pub type Cached<P> = &'static CachedCall<<P as Part>::Memo>;

pub struct LayerRecorder<P: Part> {
    /// Copies from the thread's recorder, which save the hot path a step.
    pub record: Record,
    pub row: &'static Thread,
    pub clock: Clock,
    /// As of the last call that was found.
    pub is_paused: bool,
    thread: NonNull<Recorder>,
    calls: CallCache<P::Memo>,
    pub slots: Slots,
    pub sites: Sites,
    pub own: P,
}

impl<P: Part> AnyPart for LayerRecorder<P> {
    fn thread_ends(&mut self) {
        P::thread_ends(self);
    }
}

impl<P: Part> LayerRecorder<P> {
    /// The calling thread's.
    ///
    /// # Safety
    /// The guard must have closed a gate that was not [`crate::gate::BUSY`]. A layer has one type of part.
    #[inline(always)]
    pub unsafe fn of(layer: Layer, _: &mut Guard) -> Option<&mut Self> {
        // SAFETY: by the caller's promise nobody else uses the recorder or its parts, which are never freed.
        unsafe { Some(local().parts[layer as usize].get().or_else(|| Self::find(layer))?.cast().as_mut()) }
    }

    #[cold]
    unsafe fn find(layer: Layer) -> Option<NonNull<()>> {
        let thread = recorder::of_thread()?;
        // SAFETY: as in `of`.
        let part = unsafe { thread.as_ref().parts[layer as usize].or_else(|| Self::attach(layer, thread)) }?;
        local().parts[layer as usize].set(runtime::is_recording().then_some(part.cast()));
        local().parts[layer as usize].get()
    }

    #[cold]
    unsafe fn attach(layer: Layer, mut thread: NonNull<Recorder>) -> Option<NonNull<dyn AnyPart>> {
        runtime::contained(|| {
            // SAFETY: as in `of`.
            let recorder = unsafe { thread.as_mut() };
            let &mut Recorder { record, row, number, .. } = recorder;
            let (own, slots, clock) =
                (P::new(recorder), Slots::new(record, number, layer), record.header().clock());
            let calls = CallCache::new(own.blank_memo(), slots.sink());
            let part = Box::new(Self {
                record,
                row,
                clock,
                is_paused: false,
                thread,
                calls,
                slots,
                sites: Sites::default(),
                own,
            });
            *recorder.parts[layer as usize].insert(NonNull::from(Box::leak(part) as &mut dyn AnyPart))
        })
    }

    /// What the thread's layers share.
    #[inline(always)]
    pub fn thread(&mut self) -> &mut Recorder {
        // SAFETY: whoever has a part holds the gate.
        unsafe { self.thread.as_mut() }
    }

    /// Each change of the process's state outdates all calls, which leads here.
    pub fn catch_up(&mut self) {
        let header = self.record.header();
        self.is_paused = header.paused_since.acquire() != 0 || !runtime::is_recording();
        self.own.catch_up(header);
    }

    #[inline(always)]
    fn key(&self, origin: Origin, function: u16, handle: usize) -> Key {
        let setting = u64::from(self.row.region.get()) << 32 | u64::from(function);
        Key { return_address: origin.return_address(), handle, setting }
    }

    /// As [`Self::call`], but only for the usual call: it was foreseen, the clock is the cycle counter, and there
    /// is no pause or Python, nor anything that the layer has called [`Renewal::Unusual`]. The thread has a tracer
    /// just if `is_traced`.
    #[inline(always)]
    pub fn usual_call(
        &mut self,
        origin: Origin,
        function: u16,
        handle: usize,
        is_traced: bool,
    ) -> Option<Cached<P>> {
        let (key, mark) = (self.key(origin, function, handle), if is_traced { TRACED } else { 0 });
        self.calls.expected(key, origin, |call| call.generation.get() == runtime::generation() + mark)
    }

    /// What is cached about the call that is being made from `origin`.
    #[inline(always)]
    pub fn call(&mut self, origin: Origin, function: u16, handle: usize) -> Cached<P> {
        let key = self.key(origin, function, handle);
        let is_fit =
            |call: &CachedCall<P::Memo>| call.is_of(runtime::generation()) && !call.has_script_frames();
        self.calls
            .expected(key, origin, is_fit)
            .unwrap_or_else(|| self.unexpected_call(origin, function, handle))
    }

    #[inline(never)]
    fn unexpected_call(&mut self, origin: Origin, function: u16, handle: usize) -> Cached<P> {
        let (key, generation) = (self.key(origin, function, handle), runtime::generation());
        // SAFETY: as in `thread`.
        let guess = self.calls.guess(key, origin, &unsafe { self.thread.as_ref() }.paths);
        let call = match guess {
            Some(call) if call.is_of(generation) => call,
            _ => self.slow_call(guess, key, origin, generation),
        };
        self.calls.arrive_at(call);
        call
    }

    #[cold]
    #[inline(always)]
    fn slow_call(
        &mut self,
        guess: Option<Cached<P>>,
        key: Key,
        origin: Origin,
        generation: u64,
    ) -> Cached<P> {
        let call = overhead::cold(|| {
            // SAFETY: as in `thread`.
            let paths = &mut unsafe { self.thread.as_mut() }.paths;
            let call =
                guess.unwrap_or_else(|| self.calls.learn(key, origin, paths, || self.own.blank_memo()));
            if !call.is_of(generation) {
                self.renew(call, generation);
            }
            call
        });
        // Recording may have stopped in there.
        self.is_paused |= !runtime::is_recording();
        call.unwrap_or(self.calls.unknown)
    }

    #[inline(never)]
    fn renew(&mut self, call: Cached<P>, generation: u64) {
        self.catch_up();
        call.slot.set(LastSlot::none(self.slots.sink()));
        let is_usual = self.clock == Clock::Cycles && !self.is_paused && !call.has_script_frames();
        call.generation.set(match self.own.renew(call) {
            Renewal::Usual if is_usual && self.thread().tracer.is_some() => generation + TRACED,
            Renewal::Usual if is_usual => generation,
            Renewal::Usual | Renewal::Unusual => generation + UNUSUAL,
            Renewal::Incomplete => OUTDATED,
        });
    }

    /// The slot of a call that has moved this many bytes, or any number of their size class.
    #[inline(always)]
    pub fn slot(
        &mut self,
        call: Cached<P>,
        function: u16,
        resource: u32,
        role: u8,
        bytes: u64,
    ) -> &'static Slot {
        let (kind, last) = (u64::from(resource) << 8 | u64::from(role), call.slot.get());
        if likely(last.kind == kind) && likely(have_one_size_class(last.bytes, bytes)) {
            last.slot
        } else {
            self.other_slot(call, function, kind, bytes)
        }
    }

    #[inline(never)]
    fn other_slot(&mut self, call: Cached<P>, function: u16, kind: u64, bytes: u64) -> &'static Slot {
        let (resource, size_class, role) = ((kind >> 8) as u32, size_class(bytes), kind as u8);
        let (path, region) = (call.path(), self.row.region.get());
        let slot = self.slots.get(SlotKey { path, resource, region, function, size_class, role });
        call.slot.set(LastSlot { kind, bytes, slot });
        slot
    }
}
