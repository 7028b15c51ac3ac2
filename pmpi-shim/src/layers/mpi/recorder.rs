//! What MPI keeps for each thread, and what it caches about each call.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;

use mprof_probe::calls::CachedCall;
use mprof_probe::layer::{LayerRecorder, Part, Renewal};
use mprof_probe::overhead;
use mprof_probe::recorder::MOST_THREADS;
use mprof_record::layers::mpi::FUNCTIONS;
use mprof_record::{Header, NONE};

use super::abi::Predefined;
use super::channels::{self, Birth, Channel, SUBJECT_PARAMETERS, Subject};
use super::datatypes::Sizes;
use super::library::{self, Neighbours};
use super::peers::Peers;
use super::polling::Polling;
use super::requests::IS_CONCURRENT;
use super::scratch::Scratch;
use super::stretches::{LastStretch, Stretches};

pub type Recorder = LayerRecorder<Mpi>;
pub type Cached = mprof_probe::layer::Cached<Mpi>;

pub struct Mpi {
    /// The path of the last counted call, or `NONE`.
    pub last_path: u32,
    /// When that call ended, moved on by the pauses since.
    pub last_end: u64,
    paused_ticks: u64,
    /// The id of the last request that this thread began; its low 16 bits are the thread's number.
    last_serial: u64,
    pub predefined: Predefined,
    pub stretches: Stretches,
    pub peers: Peers,
    pub polling: Polling,
    pub scratch: Scratch,
    pub sizes: Sizes,
}

/// The usual call reads only the first two fields.
#[repr(C)]
pub struct Memo {
    pub channel: Cell<Channel>,
    pub stretch: Cell<LastStretch>,
    /// Its handle was made where we did not see it, and can be queried only once a call has succeeded.
    pub is_stranger: Cell<bool>,
    pub neighbours: RefCell<Option<Rc<Neighbours>>>,
}

impl Memo {
    #[cold]
    pub fn adopt(&self, subject: Option<Subject>) {
        let learn = |subject| channels::find(subject).or_else(|| channels::add(subject, &Birth::UNSEEN));
        if let Some(channel) = overhead::cold(|| subject.and_then(learn)).flatten() {
            self.channel.set(channel);
            self.is_stranger.set(false);
        }
    }
}

impl Part for Mpi {
    type Memo = Memo;

    #[inline(always)]
    fn new(thread: &mprof_probe::recorder::Recorder) -> Self {
        Self {
            last_path: NONE,
            last_end: 0,
            paused_ticks: 0,
            last_serial: thread.number.into(),
            predefined: Predefined::NONE,
            stretches: Stretches::new(thread.record, thread.number),
            peers: Peers::new(thread.record, thread.number),
            polling: Polling::new(thread.row, thread.record.header().clock()),
            scratch: Scratch::default(),
            sizes: Sizes::default(),
        }
    }

    fn blank_memo(&self) -> Memo {
        Memo {
            channel: Cell::new(Channel::NONE),
            stretch: Cell::new(self.stretches.none()),
            is_stranger: Cell::new(true),
            neighbours: RefCell::default(),
        }
    }

    fn renew(&mut self, call: &CachedCall<Memo>) -> Renewal {
        let (row, handle, memo) =
            (FUNCTIONS.get(usize::from(call.key().function())), call.key().handle, &call.memo);
        let kind = SUBJECT_PARAMETERS
            .into_iter()
            .find(|&(_, passed, freed)| row.is_some_and(|row| row.has(passed) || row.has(freed)));
        let channel = kind.map_or(Some(Channel::NONE), |(kind, ..)| channels::find((kind, handle)));
        memo.channel.set(channel.unwrap_or(Channel::NONE));
        memo.is_stranger.set(channel.is_none());
        memo.stretch.set(self.stretches.none());
        memo.neighbours.take();
        match channel {
            Some(_) if !IS_CONCURRENT.load(Ordering::Relaxed) => Renewal::Usual,
            None if handle != 0 => Renewal::Incomplete,
            _ => Renewal::Unusual,
        }
    }

    fn catch_up(&mut self, header: &Header) {
        self.predefined = library::get().predefined;
        let paused_ticks = header.paused_ticks.get();
        self.last_end += paused_ticks - std::mem::replace(&mut self.paused_ticks, paused_ticks);
    }

    fn thread_ends(recorder: &mut Recorder) {
        end_polling(recorder);
        recorder.own.last_path = NONE;
    }
}

impl Mpi {
    #[inline(always)]
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += u64::from(MOST_THREADS);
        self.last_serial
    }

    #[inline(always)]
    pub fn began(&self, serial: u64) -> bool {
        serial as u16 == self.last_serial as u16
    }
}

#[inline(never)]
pub fn end_polling(recorder: &mut Recorder) {
    recorder.own.polling.end();
    if let Some(tracer) = &mut recorder.thread().tracer {
        tracer.flush_polls();
    }
}
