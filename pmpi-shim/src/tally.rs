//! The timing and counting of one call, from the clock reads around the real function to its slot.

use std::sync::atomic::{Ordering, fence};

use mprof_record::clock::Clock;
use mprof_record::trace::{Event, kind};
use mprof_record::{NO_PEER, NONE, Slot, SlotKey, Thread, role, size_class};

use crate::channels::Channel;
use crate::places::{LastSlot, Place};
use crate::recorder::Recorder;
use crate::requests::IS_CONCURRENT;
use mprof_probe::hint::{likely, unlikely};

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
    pub place: &'static Place,
    /// Copies that the compiler can keep in registers.
    pub row: &'static Thread,
    pub channel: Channel,
    function: u16,
    /// A constant in each handler. Where it is true, all that [`Recorder::is_usual`] rules out compiles away.
    is_usual: bool,
    may_be_polling: bool,
    pub awaited: Awaited,
    /// The start of its time, which for a poll takes in the spinning before it.
    pub start: u64,
    pub end: u64,
}

impl<'a> Tally<'a> {
    #[inline(always)]
    pub fn new(recorder: &'a mut Recorder, place: &'static Place, function: u16) -> Self {
        let (row, channel, is_usual, may_be_polling) = (recorder.row, place.channel.get(), false, true);
        Self {
            recorder,
            place,
            row,
            channel,
            function,
            is_usual,
            may_be_polling,
            awaited: Awaited(0),
            start: 0,
            end: 0,
        }
    }

    /// For a place from [`Recorder::usual_place`]. Only a poll may come within a run of failed ones.
    #[inline(always)]
    pub fn usual(recorder: &'a mut Recorder, place: &'static Place, function: u16, is_poll: bool) -> Self {
        Self { is_usual: true, may_be_polling: is_poll, ..Self::new(recorder, place, function) }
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
        !self.is_usual && unlikely(self.place.is_stranger.get())
    }

    #[inline(always)]
    fn is_polling(&self) -> bool {
        self.may_be_polling && self.recorder.polling.is_running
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
        row.path.set(self.place.site.get());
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
                self.start -= self.recorder.spun(self.start.saturating_sub(self.recorder.last_end));
            } else if self.awaited.0 == 0 || self.is_paused() {
                self.recorder.end_polling();
            }
        }
    }

    /// Charges the call's time, with the polling before it, to a peer that it waited for.
    #[inline(always)]
    pub fn blame(&mut self, peer: i32, is_alone: bool) {
        if !self.is_paused()
            && let Some(row) = self.recorder.tables.peer(peer)
        {
            let counter = if is_alone { &row.blocked_ticks } else { &row.jointly_blocked_ticks };
            let polled = if self.may_be_polling { self.recorder.polling.ticks } else { 0 };
            counter.add(self.end - self.start + polled);
        }
    }

    #[inline(always)]
    pub fn count_message(&mut self, peer: i32, bytes: u64) {
        if !self.is_paused()
            && let Some(row) = self.recorder.tables.peer(peer)
        {
            row.messages.add(1);
            row.bytes.add(bytes);
        }
    }

    #[inline(always)]
    fn trace(&mut self, outcome: Outcome, count: u32) {
        if !self.is_usual
            && !self.is_paused()
            && let Some(tracer) = &mut self.recorder.tracer
        {
            let Outcome { channel, sent, received, peer, tag, request, .. } = outcome;
            let kind = if outcome.role == role::FAILED_POLL { kind::FAILED_POLLS } else { outcome.kind };
            let (start, end, site, function) = (self.start, self.end, self.place.site.get(), self.function);
            tracer.push(&Event {
                start,
                end,
                sent,
                received,
                request,
                path: site,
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
        slot.calls.add(1);
        slot.ticks.add(duration);
        if unlikely(duration < slot.least_ticks.get()) {
            slot.least_ticks.set(duration);
        }
        if unlikely(duration > slot.greatest_ticks.get()) {
            slot.greatest_ticks.set(duration);
        }
        if counted.sent != 0 {
            slot.bytes_sent.add(counted.sent);
        }
        if counted.received != 0 {
            slot.bytes_received.add(counted.received);
        }
        self.count_stretch();
        if counted.role == role::FAILED_POLL {
            self.recorder.note_failed_poll(self.start, duration, self.place);
        } else if self.is_polling() {
            self.recorder.end_polling();
        }
        self.trace(traced, 1);
        Some(slot)
    }

    #[inline(always)]
    pub fn slot(&mut self, outcome: Outcome) -> &'static Slot {
        let bytes = outcome.sent | outcome.received | outcome.weight;
        let kind = u64::from(outcome.channel) << 8 | u64::from(outcome.role);
        let last = self.place.slot.get();
        if likely(last.kind == kind) && likely(have_one_size_class(last.bytes, bytes)) {
            last.slot
        } else {
            other_slot(self.recorder, self.place, self.function, kind, bytes)
        }
    }

    #[inline(always)]
    fn count_stretch(&mut self) {
        let (recorder, site) = (&mut *self.recorder, self.place.site.get());
        let after = std::mem::replace(&mut recorder.last_site, site);
        let gap = self.start.saturating_sub(std::mem::replace(&mut recorder.last_end, self.end));
        let (cached, mut stretch) = self.place.stretch.get();
        if unlikely(cached != after.into()) {
            if after == NONE {
                return;
            }
            stretch = recorder.tables.stretch(after, site);
            self.place.stretch.set((after.into(), stretch));
        }
        stretch.count.add(1);
        stretch.ticks.add(gap);
        if unlikely(gap > stretch.greatest_ticks.get()) {
            stretch.greatest_ticks.set(gap);
        }
        let length = gap as i64 as f64;
        stretch.squared_ticks.set((f64::from_bits(stretch.squared_ticks.get()) + length * length).to_bits());
    }
}

/// Cheaper than finding the classes: a shared highest bit survives `&`, and not `^`.
#[inline(always)]
fn have_one_size_class(a: u64, b: u64) -> bool {
    a ^ b <= a & b
}

#[inline(never)]
fn other_slot(recorder: &mut Recorder, place: &Place, function: u16, kind: u64, bytes: u64) -> &'static Slot {
    let (channel, size_class, role) = ((kind >> 8) as u32, size_class(bytes), kind as u8);
    let (site, region) = (place.site.get(), recorder.regions.innermost);
    let slot =
        recorder.tables.slot(SlotKey { path: site, resource: channel, region, function, size_class, role });
    place.slot.set(LastSlot { kind, bytes, slot });
    slot
}

/// Counts a Fortran call that reached no C symbol, and has just returned.
#[cold]
pub fn count_unseen(recorder: &mut Recorder, function: u16, caller: usize, start: Option<u64>) {
    let end = recorder.clock.now();
    let place = recorder.place(caller, function, None);
    let mut tally = Tally::new(recorder, place, function);
    (tally.start, tally.end) = (start.filter(|&start| start != 0).unwrap_or(end).min(end), end);
    tally.finish(Outcome::on(Channel::NONE, role::IDLE));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_share_a_class_when_their_highest_bits_agree() {
        let near_powers = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1, 3 << bit]);
        let sizes: Vec<u64> = (0..70).chain(near_powers).chain([u64::MAX]).collect();
        for (&a, &b) in sizes.iter().flat_map(|a| sizes.iter().map(move |b| (a, b))) {
            assert_eq!(have_one_size_class(a, b), a.checked_ilog2() == b.checked_ilog2(), "{a} and {b}");
        }
    }
}
