//! Counts and times a call of a layer that keeps nothing of its own for each thread.

use mprof_record::layers::{Function, Nature};
use mprof_record::{Phase, SlotKey, role, size_class};

use crate::calls::{CachedCall, Key};
use crate::gate::Guard;
use crate::layer::{Cached, LayerRecorder, Part, Renewal};
use crate::recorder::Recorder;
use crate::stack::{Origin, with_origin};
use crate::{pauses, slots};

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

/// What a call has moved, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub sent: u64,
    pub received: u64,
}

/// A call in progress. One that is dropped, as by an exception, is not counted.
pub struct Span {
    function: Function,
    /// Calls within this one may reuse its entry, so the two that follow are copies.
    call: Cached<Plain>,
    key: Key,
    path: u32,
    /// The rank's wall time less pauses.
    start: u64,
    /// Keeps the gate closed during a call that blocks.
    guard: Option<Guard>,
}

/// Begins a call on a row of [`crate::resources`], or on [`mprof_record::NONE`]. Its path is the present
/// stack, less our own frames. `None` for a call that is not counted: it lies within one that blocks, in a
/// pause, or outside the rank's wall time.
#[inline]
pub fn enter(function: Function, resource: u32) -> Option<Span> {
    let mut guard = Guard::if_open()?;
    // SAFETY: the gate was open.
    let recorder = unsafe { LayerRecorder::<Plain>::of(function.layer, &mut guard) }?;
    let header = Some(recorder.record.header()).filter(|header| header.phase() == Phase::Running)?;
    let call = with_origin(|origin: Origin| recorder.call(origin, function.number, resource as usize));
    let start = (!recorder.is_paused).then(|| pauses::elapsed(header, recorder.clock.now()))?;
    let guard = (function.layer.description().nature == Nature::Blocks).then_some(guard);
    Some(Span { function, call, key: call.key(), path: call.path(), start, guard })
}

impl Span {
    #[inline]
    pub fn leave(self, Outcome { sent, received }: Outcome) {
        let Self { function: Function { number: function, layer, .. }, call, key, path, start, guard } = self;
        let Some(mut guard) = guard.or_else(Guard::if_open) else { return };
        // SAFETY: the gate was open, now or as the call began.
        let Some(recorder) = (unsafe { LayerRecorder::<Plain>::of(layer, &mut guard) }) else { return };
        let ticks = pauses::elapsed(recorder.record.header(), recorder.clock.now()).saturating_sub(start);
        let (resource, region, bytes) = (key.handle as u32, key.region(), sent | received);
        let slot = if (call.key(), call.path(), recorder.row.region.get()) == (key, path, region) {
            recorder.slot(call, function, resource, role::PLAIN, bytes)
        } else {
            let (size_class, role) = (size_class(bytes), role::PLAIN);
            recorder.slots.get(SlotKey { path, resource, region, function, size_class, role })
        };
        slots::count(slot, ticks, sent, received);
    }
}
