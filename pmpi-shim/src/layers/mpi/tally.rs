//! The timing and counting of one call, from the clock reads around the real function to its slot.

use std::sync::atomic::{Ordering, fence};

use mprof_probe::hint::unlikely;
use mprof_probe::slots;
use mprof_probe::stack::Origin;
use mprof_record::clock::Clock;
use mprof_record::trace::{Event, kind};
use mprof_record::{NO_PEER, NONE, Slot, Thread, role};

use super::channels::Channel;
use super::recorder::{Cached, Recorder, end_polling};
use super::requests::IS_CONCURRENT;
use super::stretches::{self, LastStretch};

/// What a call did, as its slot and its event record it.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub channel: u32,
    pub role: u8,
    pub sent: u64,
    pub received: u64,
    /// Bytes that set its size class, but belong to another call.
    pub weight: u64,
    /// The rest is only traced.
    pub kind: u8,
    pub peer: i32,
    pub tag: i32,
    pub request: u64,
}

impl Outcome {
    #[inline(always)]
    pub const fn on(channel: Channel, role: u8) -> Self {
        let channel = channel.row;
        Self {
            channel,
            role,
            sent: 0,
            received: 0,
            weight: 0,
            kind: kind::PLAIN,
            peer: NO_PEER,
            tag: 0,
            request: 0,
        }
    }
}

/// How many peers a call may be waiting for.
pub struct Awaited(u32);

impl Awaited {
    #[inline(always)]
    pub fn add(&mut self, row: &Thread, peer: i32) {
        if peer != NO_PEER {
            if let Some(place) = row.peers.get(self.0 as usize) {
                place.set(peer as u32);
            }
            self.0 += 1;
        }
    }
}

/// The timing and counting of a call, whatever its arguments.
pub struct Tally<'a> {
    pub recorder: &'a mut Recorder,
    pub cached: Cached,
    /// Copies that the compiler can keep in registers.
    pub row: &'static Thread,
    pub channel: Channel,
    function: u16,
    /// A constant in each handler. Where it is true, all that [`Recorder::usual_call`] rules out compiles away.
    is_usual: bool,
    may_be_polling: bool,
    may_be_traced: bool,
    pub awaited: Awaited,
    /// The start of its time, which for a poll takes in the spinning before it.
    pub start: u64,
    pub end: u64,
}

impl<'a> Tally<'a> {
    #[inline(always)]
    pub fn new(recorder: &'a mut Recorder, cached: Cached, function: u16) -> Self {
        let (row, channel) = (recorder.row, cached.memo.channel.get());
        Self {
            recorder,
            cached,
            row,
            channel,
            function,
            is_usual: false,
            may_be_polling: true,
            may_be_traced: true,
            awaited: Awaited(0),
            start: 0,
            end: 0,
        }
    }

    /// For a call from [`Recorder::usual_call`]. Only a poll may come within a run of failed ones.
    #[inline(always)]
    pub fn usual(
        recorder: &'a mut Recorder,
        cached: Cached,
        function: u16,
        is_poll: bool,
        is_traced: bool,
    ) -> Self {
        Self {
            is_usual: true,
            may_be_polling: is_poll,
            may_be_traced: is_traced,
            ..Self::new(recorder, cached, function)
        }
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        !self.is_usual && unlikely(self.recorder.is_paused)
    }

    #[inline(always)]
    pub fn is_concurrent(&self) -> bool {
        !self.is_usual && IS_CONCURRENT.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn is_on_stranger(&self) -> bool {
        !self.is_usual && unlikely(self.cached.memo.is_stranger.get())
    }

    #[inline(always)]
    fn is_polling(&self) -> bool {
        self.may_be_polling && self.recorder.own.polling.is_running
    }

    #[inline(always)]
    fn now(&self) -> u64 {
        if self.is_usual { Clock::Cycles } else { self.recorder.clock }.now()
    }

    /// Names a peer that the call may wait for, in case it never returns.
    #[inline(always)]
    pub fn await_peer(&mut self, peer: i32) {
        self.awaited.add(self.row, peer);
    }

    #[inline(always)]
    pub fn enter(&mut self, channel: u32) {
        let row = self.row;
        row.path.set(self.cached.path());
        row.function.set(self.function.into());
        row.resource.set(channel);
        row.peer_count.set(self.awaited.0);
        self.start = self.now();
        row.call_start.publish(self.start);
    }

    #[inline(always)]
    pub fn leave(&mut self, is_poll: bool) {
        self.end = self.now().max(self.start);
        self.row.last_end.set(self.end);
        self.row.call_start.set(0);
        fence(Ordering::Release);
        if self.is_polling() {
            if is_poll && !self.is_paused() {
                self.start -=
                    self.recorder.own.polling.spun(self.start.saturating_sub(self.recorder.own.last_end));
            } else if self.awaited.0 == 0 || self.is_paused() {
                end_polling(self.recorder);
            }
        }
    }

    /// Charges the call's time, with the polling before it, to a peer that it waited for.
    #[inline(always)]
    pub fn blame(&mut self, peer: i32, is_alone: bool) {
        if !self.is_paused()
            && let Some(row) = self.recorder.own.peers.get(peer)
        {
            let counter = if is_alone { &row.blocked_ticks } else { &row.jointly_blocked_ticks };
            let polled = if self.may_be_polling { self.recorder.own.polling.ticks } else { 0 };
            counter.add(self.end - self.start + polled);
        }
    }

    #[inline(always)]
    pub fn count_message(&mut self, peer: i32, bytes: u64) {
        if !self.is_paused()
            && let Some(row) = self.recorder.own.peers.get(peer)
        {
            row.messages.add(1);
            row.bytes.add(bytes);
        }
    }

    #[inline(always)]
    fn trace(&mut self, outcome: Outcome, count: u32) {
        if self.may_be_traced
            && !self.is_paused()
            && let Some(tracer) = &mut self.recorder.thread().tracer
        {
            let Outcome { channel, sent, received, peer, tag, request, .. } = outcome;
            let kind = if outcome.role == role::FAILED_POLL { kind::FAILED_POLLS } else { outcome.kind };
            let (start, end, path, function) = (self.start, self.end, self.cached.path(), self.function);
            tracer.push(&Event {
                start,
                end,
                sent,
                received,
                request,
                path,
                resource: channel,
                peer,
                tag,
                count,
                function,
                kind,
            });
        }
    }

    /// Traces one of several things that the call did.
    #[inline(always)]
    pub fn trace_part(&mut self, part: Outcome) {
        self.trace(part, 0);
    }

    /// Counts and traces the call. There is no slot in a pause.
    #[inline(always)]
    pub fn finish(&mut self, outcome: Outcome) -> Option<&'static Slot> {
        self.finish_apart(outcome, outcome)
    }

    /// For a call whose parts have already traced some of its bytes.
    #[inline(always)]
    pub fn finish_apart(&mut self, counted: Outcome, traced: Outcome) -> Option<&'static Slot> {
        if self.is_paused() {
            return None;
        }
        let duration = self.end - self.start;
        let slot = self.slot(counted);
        slots::count(slot, duration, counted.sent, counted.received);
        self.count_stretch();
        if counted.role == role::FAILED_POLL {
            self.recorder.own.polling.note_failed_poll(self.start, duration, || self.cached.is_from_script());
        } else if self.is_polling() {
            end_polling(self.recorder);
        }
        self.trace(traced, 1);
        Some(slot)
    }

    #[inline(always)]
    pub fn slot(&mut self, outcome: Outcome) -> &'static Slot {
        let bytes = outcome.sent | outcome.received | outcome.weight;
        self.recorder.slot(self.cached, self.function, outcome.channel, outcome.role, bytes)
    }

    #[inline(always)]
    fn count_stretch(&mut self) {
        let (own, path, last) = (&mut self.recorder.own, self.cached.path(), &self.cached.memo.stretch);
        let after = std::mem::replace(&mut own.last_path, path);
        let gap = self.start.saturating_sub(std::mem::replace(&mut own.last_end, self.end));
        let mut stretch = last.get();
        if unlikely(stretch.after != after.into()) {
            if after == NONE {
                return;
            }
            stretch = LastStretch { after: after.into(), row: own.stretches.get(after, path) };
            last.set(stretch);
        }
        stretches::count(stretch.row, gap);
    }
}

/// Counts a Fortran call that reached no C symbol, and has just returned.
#[cold]
pub fn count_unseen(recorder: &mut Recorder, function: u16, origin: Origin, start: Option<u64>) {
    let end = recorder.clock.now();
    let cached = recorder.call(origin, function, 0);
    let mut tally = Tally::new(recorder, cached, function);
    (tally.start, tally.end) = (start.filter(|&start| start != 0).unwrap_or(end).min(end), end);
    tally.finish(Outcome::on(Channel::NONE, role::IDLE));
}
