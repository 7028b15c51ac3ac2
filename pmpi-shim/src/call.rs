//! The hot path: one counted call, from the clock reads around the real function to its slot.

use std::ffi::c_int;
use std::sync::atomic::{Ordering, fence};

use mprof_record::functions::{Class, Parameter};
use mprof_record::trace::{Event, kind};
use mprof_record::{NAMED_PEERS, NO_PEER, NONE, Slot, SlotKey, handle_kind, role, size_class};

use crate::abi::Abi;
use crate::arguments::Arguments;
use crate::channels::{Channel, Kind, Subject};
use crate::places::Place;
use crate::recorder::Recorder;
use crate::requests::{Pending, REQUESTS};

pub const SUCCESS: c_int = 0;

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

/// The timing and counting of a call, whatever its arguments.
pub struct Tally<'a> {
    pub recorder: &'a mut Recorder,
    pub place: &'static Place,
    function: u16,
    /// How many peers it may be waiting for.
    awaited: usize,
    /// The start of its time, which for a poll takes in the spinning before it.
    pub start: u64,
    pub end: u64,
}

pub struct Call<'a, A> {
    pub arguments: Arguments<A>,
    pub tally: Tally<'a>,
}

/// The communicator, window or file that a call works on.
#[inline(always)]
pub fn subject<A: Abi>(arguments: Arguments<A>) -> Option<Subject> {
    let passed = |kind, parameter| Some((kind, arguments.handle(parameter)?));
    let freed = |kind, parameter| Some((kind, arguments.handle_at(parameter, 0)?));
    passed(Kind::Communicator, Parameter::Comm)
        .or(passed(Kind::Window, Parameter::Win))
        .or(passed(Kind::File, Parameter::File))
        .or(freed(Kind::Communicator, Parameter::OldComm))
        .or(freed(Kind::Window, Parameter::OldWin))
        .or(freed(Kind::File, Parameter::OldFile))
}

impl<'a, A: Abi> Call<'a, A> {
    #[inline(always)]
    pub fn new(arguments: Arguments<A>, recorder: &'a mut Recorder, caller: usize) -> Self {
        Self { arguments, tally: Tally::new(recorder, arguments.function, caller, subject(arguments)) }
    }

    #[inline(always)]
    pub fn channel(&self) -> Channel {
        self.tally.place.channel.get()
    }

    /// The world rank of a source, destination or target.
    #[inline(always)]
    pub fn peer(&self, parameter: Parameter) -> i32 {
        self.arguments.integer(parameter).map_or(NO_PEER, |rank| self.channel().members.peer::<A>(rank))
    }

    /// Calls the real function between two reads of the clock.
    #[inline(always)]
    pub fn forward(&mut self) -> c_int {
        self.forward_on(self.channel())
    }

    #[inline(always)]
    pub fn forward_on(&mut self, channel: Channel) -> c_int {
        self.tally.enter(channel.row);
        let result = self.arguments.forward();
        self.tally.leave(self.arguments.row.class == Class::Poll);
        let is_passed = self.arguments.has(Parameter::Comm)
            || self.arguments.has(Parameter::Win)
            || self.arguments.has(Parameter::File);
        if is_passed && self.tally.place.is_stranger.get() && result == SUCCESS {
            self.tally.place.adopt(subject(self.arguments));
        }
        result
    }

    /// Counts a call that moved no bytes.
    #[inline(always)]
    pub fn finish_plain(mut self, result: c_int) -> c_int {
        let role = match result {
            SUCCESS if self.arguments.row.class == Class::Poll && self.arguments.found_nothing() => {
                role::FAILED_POLL
            }
            SUCCESS => role::PLAIN,
            _ => role::IDLE,
        };
        self.tally.finish(Outcome::on(self.channel(), role));
        result
    }

    /// `count` elements of the datatype in `parameter`; one, if the function has no such count.
    #[inline(always)]
    pub fn bytes(&mut self, count: Parameter, datatype: Parameter) -> u64 {
        let count = self.arguments.count(count).unwrap_or(1);
        self.bytes_of(count, self.arguments.handle(datatype))
    }

    #[inline(always)]
    pub fn bytes_of(&mut self, count: u64, datatype: Option<usize>) -> u64 {
        match datatype {
            Some(datatype) if count > 0 => {
                count.wrapping_mul(self.tally.recorder.sizes.of::<A>(datatype, self.tally.start))
            }
            _ => 0,
        }
    }

    /// Makes sure that the library writes a status.
    #[inline(always)]
    pub fn want_status(&mut self) {
        if self.arguments.ignores_status() {
            self.arguments.lend_statuses(self.tally.recorder.scratch.status.as_mut_ptr());
        }
    }

    /// The id for the request that the call made; 0 if it made none, or one that is already finished.
    #[inline(always)]
    pub fn new_serial(&mut self) -> u64 {
        match self.arguments.handle_at(Parameter::NewRequest, 0) {
            Some(handle) if !A::is_shared_request(handle, &self.tally.recorder.predefined) => {
                self.tally.recorder.next_serial()
            }
            _ => 0,
        }
    }

    /// Remembers the request that the call made, if any, under the id from [`Self::new_serial`].
    #[inline(always)]
    pub fn remember(&mut self, serial: u64, pending: Pending) {
        let Some(handle) = self.arguments.handle_at(Parameter::NewRequest, 0) else { return };
        let recorder = &mut *self.tally.recorder;
        recorder.row.made[handle_kind::REQUEST].add(1);
        if serial == 0 {
            recorder.scratch.finished_bytes += pending.sent;
        } else {
            REQUESTS.find_or_add(handle).set(if pending.is_persistent { 0 } else { serial }, pending);
        }
    }
}

impl<'a> Tally<'a> {
    #[inline(always)]
    fn new(recorder: &'a mut Recorder, function: u16, caller: usize, subject: Option<Subject>) -> Self {
        let place = recorder.place(caller, function, subject);
        Self { recorder, place, function, awaited: 0, start: 0, end: 0 }
    }

    /// Names a peer that the call may wait for, in case it never returns.
    #[inline(always)]
    pub fn await_peer(&mut self, peer: i32) {
        if peer != NO_PEER {
            if self.awaited < NAMED_PEERS {
                self.recorder.row.peers[self.awaited].set(peer as u32);
            }
            self.awaited += 1;
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, channel: u32) {
        let row = self.recorder.row;
        row.site.set(self.place.site.get());
        row.function.set(self.function.into());
        row.channel.set(channel);
        row.peer_count.set(self.awaited as u32);
        self.start = self.recorder.clock.now();
        row.call_start.publish(self.start);
    }

    #[inline(always)]
    fn leave(&mut self, is_poll: bool) {
        let recorder = &mut *self.recorder;
        self.end = recorder.clock.now().max(self.start);
        recorder.row.last_end.set(self.end);
        recorder.row.call_start.set(0);
        fence(Ordering::Release);
        if recorder.polling.is_running {
            if is_poll && !recorder.is_paused {
                self.start -= recorder.spun(self.start.saturating_sub(recorder.last_end));
            } else if self.awaited == 0 {
                recorder.end_polling();
            }
        }
    }

    /// Charges the call's time, with the polling before it, to a peer that it waited for.
    #[inline(always)]
    pub fn blame(&mut self, peer: i32, is_alone: bool) {
        if !self.recorder.is_paused
            && let Some(row) = self.recorder.tables.peer(peer)
        {
            let counter = if is_alone { &row.blocked_ticks } else { &row.jointly_blocked_ticks };
            counter.add(self.end - self.start + self.recorder.polling.ticks);
        }
    }

    #[inline(always)]
    pub fn count_message(&mut self, peer: i32, bytes: u64) {
        if !self.recorder.is_paused
            && let Some(row) = self.recorder.tables.peer(peer)
        {
            row.messages.add(1);
            row.bytes.add(bytes);
        }
    }

    #[inline(always)]
    fn trace(&mut self, outcome: Outcome, count: u32) {
        if let Some(tracer) = &mut self.recorder.tracer
            && !self.recorder.is_paused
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
                site,
                channel,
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
        if self.recorder.is_paused {
            return None;
        }
        let duration = self.end - self.start;
        let slot = self.slot(counted);
        slot.calls.add(1);
        slot.ticks.add(duration);
        slot.least_ticks.lower_to(duration);
        slot.greatest_ticks.raise_to(duration);
        if counted.sent != 0 {
            slot.bytes_sent.add(counted.sent);
        }
        if counted.received != 0 {
            slot.bytes_received.add(counted.received);
        }
        self.count_stretch();
        if counted.role == role::FAILED_POLL {
            self.recorder.note_failed_poll(self.start, duration, self.place.is_script.get());
        } else if self.recorder.polling.is_running {
            self.recorder.end_polling();
        }
        self.trace(traced, 1);
        Some(slot)
    }

    #[inline(always)]
    pub fn slot(&mut self, outcome: Outcome) -> &'static Slot {
        let size_class = size_class(outcome.sent | outcome.received | outcome.weight);
        let wanted = u64::from(outcome.channel) << 16 | u64::from(size_class) << 8 | u64::from(outcome.role);
        let (cached, slot) = self.place.slot.get();
        if cached == wanted { slot } else { other_slot(self.recorder, self.place, self.function, wanted) }
    }

    #[inline(always)]
    fn count_stretch(&mut self) {
        let (recorder, site) = (&mut *self.recorder, self.place.site.get());
        let after = std::mem::replace(&mut recorder.last_site, site);
        let gap = self.start.saturating_sub(std::mem::replace(&mut recorder.last_end, self.end));
        let (cached, mut stretch) = self.place.stretch.get();
        if cached != after.into() {
            if after == NONE {
                return;
            }
            stretch = recorder.tables.stretch(after, site);
            self.place.stretch.set((after.into(), stretch));
        }
        stretch.count.add(1);
        stretch.ticks.add(gap);
        stretch.greatest_ticks.raise_to(gap);
        let length = gap as i64 as f64;
        stretch.squared_ticks.set((f64::from_bits(stretch.squared_ticks.get()) + length * length).to_bits());
    }
}

#[inline(never)]
fn other_slot(recorder: &mut Recorder, place: &Place, function: u16, wanted: u64) -> &'static Slot {
    let (channel, size_class, role) = ((wanted >> 16) as u32, (wanted >> 8) as u8, wanted as u8);
    let (site, region) = (place.site.get(), recorder.regions.innermost);
    let slot = recorder.tables.slot(SlotKey { site, channel, region, function, size_class, role });
    place.slot.set((wanted, slot));
    slot
}

/// Counts a Fortran call that reached no C symbol, and has just returned.
#[cold]
pub fn count_unseen(recorder: &mut Recorder, function: u16, caller: usize, start: Option<u64>) {
    let end = recorder.clock.now();
    let mut tally = Tally::new(recorder, function, caller, None);
    (tally.start, tally.end) = (start.filter(|&start| start != 0).unwrap_or(end).min(end), end);
    tally.finish(Outcome::on(Channel::NONE, role::IDLE));
}
