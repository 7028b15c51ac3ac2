//! One counted call: what every rule does with its arguments, its real function and its request.

use std::ffi::c_int;

use mprof_probe::hint::{likely, unlikely};
use mprof_record::layers::mpi::{Class, Parameter};
use mprof_record::{NO_PEER, handle_kind, role};

use super::abi::Abi;
use super::arguments::Arguments;
use super::channels::{Channel, SUBJECT_PARAMETERS, Subject};
use super::requests::{Pending, REQUESTS};
use super::tally::{Outcome, Tally};

pub const SUCCESS: c_int = 0;

pub struct Call<'a, A> {
    pub arguments: Arguments<A>,
    pub tally: Tally<'a>,
}

/// The communicator, window or file that a call works on.
#[inline(always)]
pub fn subject<A: Abi>(arguments: Arguments<A>) -> Option<Subject> {
    let of =
        |(kind, passed, freed)| Some((kind, arguments.handle(passed).or(arguments.handle_at(freed, 0))?));
    let [communicator, window, file] = SUBJECT_PARAMETERS;
    of(communicator).or(of(window)).or(of(file))
}

impl<A: Abi> Call<'_, A> {
    #[inline(always)]
    pub fn channel(&self) -> Channel {
        self.tally.channel
    }

    /// The world rank of a source, destination or target.
    #[inline(always)]
    pub fn peer(&self, parameter: Parameter) -> i32 {
        self.arguments.integer(parameter).map_or(NO_PEER, |rank| self.channel().members.peer::<A>(rank))
    }

    /// Calls the real function between two reads of the clock.
    #[inline(always)]
    pub fn forward(&mut self) -> c_int {
        self.forward_on(self.channel().row)
    }

    #[inline(always)]
    pub fn forward_on(&mut self, channel: u32) -> c_int {
        self.tally.enter(channel);
        let result = self.arguments.forward();
        self.tally.leave(self.arguments.row.class == Class::Poll);
        let is_passed = self.arguments.has(Parameter::Comm)
            || self.arguments.has(Parameter::Win)
            || self.arguments.has(Parameter::File);
        if unlikely(is_passed && self.tally.is_on_stranger()) && result == SUCCESS {
            self.tally.cached.memo.adopt(subject(self.arguments));
            self.tally.channel = self.tally.cached.memo.channel.get();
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
            Some(datatype) if likely(count > 0) => {
                count.wrapping_mul(self.tally.recorder.own.sizes.of::<A>(datatype, self.tally.start))
            }
            _ => 0,
        }
    }

    /// Makes sure that the library writes a status.
    #[inline(always)]
    pub fn want_status(&mut self) {
        if self.arguments.ignores_status() {
            self.arguments.lend_statuses(self.tally.recorder.own.scratch.status.as_mut_ptr());
        }
    }

    /// The id for the request that the call made; 0 if it made none, or one that is already finished.
    #[inline(always)]
    pub fn new_serial(&mut self) -> u64 {
        match self.arguments.handle_at(Parameter::NewRequest, 0) {
            Some(handle) if !A::is_shared_request(handle, &self.tally.recorder.own.predefined) => {
                self.tally.recorder.own.next_serial()
            }
            _ => 0,
        }
    }

    /// Remembers the request that the call made, if any, under the id from [`Self::new_serial`].
    #[inline(always)]
    pub fn remember(&mut self, serial: u64, pending: Pending) {
        let Some(handle) = self.arguments.handle_at(Parameter::NewRequest, 0) else { return };
        self.tally.row.made[handle_kind::REQUEST].add(1);
        if serial == 0 {
            self.tally.recorder.own.scratch.finished.add(pending.sent);
        } else {
            REQUESTS.put::<A>(handle, if pending.is_persistent { 0 } else { serial }, pending);
        }
    }
}
