//! Counts and times a call of a layer that keeps nothing of its own for each thread.

use mprof_record::layers::{Function, Layer, Nature};
use mprof_record::trace::{Event, kind};
use mprof_record::{NO_PEER, NONE, Slot, SlotKey, role, size_class};

use crate::calls::{CachedCall, Key};
use crate::gate::{self, Guard};
use crate::hint::unlikely;
use crate::index::mix;
use crate::layer::{Cached, LayerRecorder, Part, Renewal};
use crate::local::{LastCounted, local};
use crate::recorder::Recorder;
use crate::stack::Origin;
use crate::thunks::Call;
use crate::{recorder, runtime, slots, stack, wall};

struct Plain;

impl Part for Plain {
    type Memo = ();

    fn new(_: &Recorder) -> Self {
        Self
    }

    fn blank_memo(&self) {}

    fn renew(&mut self, _: &CachedCall<()>) -> Renewal {
        Renewal::Usual
    }
}

/// What a call works on.
#[derive(Clone, Copy)]
pub struct Subject {
    /// A row of [`crate::resources`], [`NONE`] or [`mprof_record::OTHER`].
    pub resource: u32,
    /// The address of the lock that it waits for; else 0.
    pub lock: usize,
    /// Without them, a call is known by its site alone.
    pub wants_callers: bool,
}

impl Subject {
    pub const NONE: Self = Self { resource: NONE, lock: 0, wants_callers: true };
}

/// What a call has moved, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub sent: u64,
    pub received: u64,
}

/// A call in progress. One that never returns, as in a cancelled thread, is not counted.
pub struct Span {
    function: u16,
    layer: Layer,
    /// With its key, since calls within this one may reuse the entry.
    call: Option<(Cached<Plain>, Key)>,
    path: u32,
    resource: u32,
    start: u64,
    /// Keeps the gate closed during a call that blocks.
    guard: Option<Guard>,
}

/// Begins a call. `None` for one that is not counted: it lies within one that blocks, in a pause, or outside the
/// rank's wall time.
#[inline(always)]
pub fn enter(function: &Function, origin: Origin, subject: Subject) -> Option<Span> {
    let blocks = function.layer.description().nature == Nature::Blocks;
    let mut guard = wall::is_running().then(if blocks { Guard::if_open } else { Guard::briefly })??;
    // SAFETY: the gate was open, and a layer that uses this module has no part of its own.
    let recorder = unsafe { LayerRecorder::<Plain>::of(function.layer, &mut guard) }?;
    let call = subject.wants_callers.then(|| recorder.call(origin, function.number, 0));
    let path = match call {
        Some(call) => call.path(),
        None => recorder.sites.get(recorder.record, function.number, origin.return_address())?.path(),
    };
    let start = recorder.clock.now();
    announce(recorder, function.number, path, subject, start);
    let (call, guard) = (call.map(|call| (call, call.key())), blocks.then_some(guard));
    let (function, layer) = (function.number, function.layer);
    Some(Span { function, layer, call, path, resource: subject.resource, start, guard })
}

/// Lets the keeper see the call that the thread is in.
#[inline(always)]
pub fn announce<P: Part>(
    recorder: &LayerRecorder<P>,
    function: u16,
    path: u32,
    subject: Subject,
    start: u64,
) {
    let open_call = &recorder.row.open_call;
    open_call.path.set(path);
    open_call.function.set(function.into());
    open_call.resource.set(subject.resource);
    open_call.lock.set(subject.lock as u64);
    open_call.start.publish(start);
}

impl Span {
    pub fn start(&self) -> u64 {
        self.start
    }

    /// For a call that has made its resource.
    pub fn on(self, resource: u32) -> Self {
        Self { resource, ..self }
    }

    #[inline(always)]
    pub fn leave(self, Outcome { sent, received }: Outcome) {
        let Self { function, layer, call, path, resource, start, guard } = self;
        let Some(mut guard) = guard.or_else(Guard::briefly) else { return };
        // SAFETY: the gate was open, now or as the call began.
        let Some(recorder) = (unsafe { LayerRecorder::<Plain>::of(layer, &mut guard) }) else { return };
        let end = recorder.clock.now();
        recorder.row.open_call.start.set(0);
        if unlikely(!wall::is_running()) {
            return;
        }
        let (region, bytes, ticks) = (recorder.row.region.get(), sent | received, end.saturating_sub(start));
        let slot = match call {
            Some((call, key)) if (call.key(), call.path(), key.region()) == (key, path, region) => {
                recorder.slot(call, function, resource, role::PLAIN, bytes)
            }
            _ => {
                let (size_class, role) = (size_class(bytes), role::PLAIN);
                recorder.slots.get(SlotKey { path, resource, region, function, size_class, role })
            }
        };
        slots::count(slot, ticks, sent, received);
        if let Some(tracer) = &mut recorder.thread().tracer {
            let blank = Event { peer: NO_PEER, count: 1, kind: kind::PLAIN, ..Event::default() };
            tracer.push(&Event { start, end, sent, received, path, resource, function, ..blank });
        }
    }
}

/// Runs `forward` as one call, of which `outcome` says what it has moved.
#[inline(always)]
pub fn around(
    function: &Function,
    origin: Origin,
    subject: Subject,
    forward: impl FnOnce() -> usize,
    outcome: impl FnOnce(usize) -> Outcome,
) -> usize {
    let span = enter(function, origin, subject);
    let result = forward();
    if let Some(span) = span {
        span.leave(outcome(result));
    }
    result
}

/// Runs a call of any signature, whose wrapper is from [`crate::thunks::wrap_any`]. It may leave by an exception.
///
/// # Safety
/// The call must be the program's own, and this its only forwarding.
pub unsafe fn around_any(function: &'static Function, call: Call, resource: u32) -> usize {
    struct Leaving(Option<Span>);
    impl Drop for Leaving {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|span| span.leave(Outcome::default()));
        }
    }

    let frame_bytes = wall::is_running().then(|| recorder::frame_bytes(call.origin)).flatten();
    // Without the size of the caller's frame, nothing says how many arguments to pass on.
    let Some(frame_bytes) = frame_bytes else {
        count(function, call.origin, resource, Outcome::default());
        return call.jump();
    };
    let _leaving = Leaving(enter(function, call.origin, Subject { resource, ..Subject::NONE }));
    // SAFETY: the caller's frame is readable, and holds the arguments.
    unsafe { call.forward_any(stack::argument_bytes(call.origin, frame_bytes)) }
}

/// Counts a call that is too quick to be timed, or to have its callers followed.
#[inline(always)]
pub fn count(
    function: &'static Function,
    origin: Origin,
    resource: u32,
    Outcome { sent, received }: Outcome,
) -> Option<()> {
    let mut guard = wall::is_running().then(Guard::briefly)??;
    // SAFETY: as in `enter`.
    let recorder = unsafe { LayerRecorder::<Plain>::of(function.layer, &mut guard) }?;
    let generation = runtime::generation();
    let site = recorder.sites.get(recorder.record, function.number, origin.return_address())?;
    let (region, function) = (recorder.row.region.get(), function.number);
    let key = SlotKey { resource, region, function, role: role::UNTIMED, ..SlotKey::default() };
    let slot = site.slot(&mut recorder.slots, key, sent | received);
    add_untimed(slot, Outcome { sent, received });
    let last = last_counted(origin);
    last.site.set(origin.return_address());
    last.generation.set(generation);
    last.bytes.set(sent | received);
    last.slot.set(Some(slot));
    Some(())
}

/// As [`count`], in a third of the time, for a call that is like the last one from its site. Otherwise it counts nothing.
#[inline(always)]
pub fn count_again(function: &Function, origin: Origin, resource: u32, outcome: Outcome) -> Option<()> {
    let (last, local) = (last_counted(origin), local());
    let (slot, row) = (last.slot.get()?, local.row.get()?);
    let is_alike = last.site.get() == origin.return_address()
        && last.generation.get() == runtime::generation()
        && slots::have_one_size_class(last.bytes.get(), outcome.sent | outcome.received)
        && (slot.key.function, slot.key.resource, slot.key.region)
            == (function.number, resource, row.region.get());
    (is_alike && local.gate.get() == gate::OPEN && wall::is_running()).then(|| add_untimed(slot, outcome))
}

#[inline(always)]
fn last_counted(origin: Origin) -> &'static LastCounted {
    &local().last_counted[(mix(origin.return_address() as u64) >> 61) as usize]
}

#[inline(always)]
fn add_untimed(slot: &Slot, Outcome { sent, received }: Outcome) {
    slot.calls.add(1);
    slot.bytes_sent.add(sent);
    slot.bytes_received.add(received);
}
