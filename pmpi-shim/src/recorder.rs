//! All that one thread needs to count its calls. When the thread exits, the next new one takes it over.

use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock};

use mprof_record::clock::Clock;
use mprof_record::{Appender, Loss, NONE, Priority, Record, Thread, Word};

use crate::abi::Predefined;
use crate::datatypes::Sizes;
use crate::places::Places;
use crate::polling::Polling;
use crate::regions::Regions;
use crate::requests::IS_CONCURRENT;
use crate::rules::Scratch;
use crate::runtime;
use crate::scripts::Scripts;
use crate::tables::Tables;
use crate::tracer::Tracer;
use crate::{gate, library};
use mprof_probe::{kernel, lock};

/// A request's id has 16 bits for the thread.
const MOST_THREADS: u32 = 1 << 16;

pub struct Recorder {
    pub record: Record,
    pub row: &'static Thread,
    pub clock: Clock,
    pub is_paused: bool,
    /// The site of the last counted call, or `NONE`.
    pub last_site: u32,
    /// When that call ended, moved on by the pauses since.
    pub last_end: u64,
    paused_ticks: u64,
    /// The id of the last request that this thread began; its low 16 bits are the thread's number.
    last_serial: u64,
    pub predefined: Predefined,
    pub places: Places,
    pub scripts: Scripts,
    pub tables: Tables,
    pub polling: Polling,
    pub regions: Regions,
    pub tracer: Option<Box<Tracer>>,
    pub scratch: Scratch,
    pub sizes: Sizes,
}

struct Pool {
    idle: Vec<&'static mut Recorder>,
    made: u32,
}

// SAFETY: a recorder's cells are reachable only through it, and no thread uses an idle one.
unsafe impl Send for Pool {}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), made: 0 });

#[inline(never)]
fn new_row(record: Record, number: u32) -> Option<&'static Thread> {
    Appender::new(record, number)
        .push(Thread { region: Word::new(NONE), ..Thread::default() }, Priority::Essential)
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    let Some(recorder) = gate::detach().filter(|_| runtime::is_recording()) else { return };
    runtime::contained(|| {
        recorder.end_polling();
        recorder.close_regions();
        recorder.last_site = NONE;
        // A cancelled thread may end within a call.
        recorder.row.call_start.set(0);
        recorder.row.thread_id.set(0);
        lock(&POOL).idle.push(recorder);
    });
}

static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Call it as the process loads. Only the first few keys have room in a thread without an allocation.
pub fn watch_thread_exits() {
    let mut key = 0;
    // SAFETY: `key` is a valid place for the result.
    if unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0 {
        let _ = EXIT_KEY.set(key);
    }
}

impl Recorder {
    /// A recorder for the calling thread.
    pub fn acquire(record: Record) -> Option<&'static mut Self> {
        let mut pool = lock(&POOL);
        let recorder = pool.idle.pop().or_else(|| {
            let recorder = (pool.made < MOST_THREADS).then(|| Self::new(record, pool.made))??;
            pool.made += 1;
            Some(recorder)
        });
        let Some(recorder) = recorder else {
            runtime::note(Loss::Threads);
            return None;
        };
        recorder.row.thread_id.set(kernel::thread_id());
        if let Some(&key) = EXIT_KEY.get() {
            // SAFETY: the key is ours. Any non-null value makes the destructor run.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
        Some(recorder)
    }

    /// It is built in place, part by part: a whole one would take too much of the thread's stack.
    fn new(record: Record, number: u32) -> Option<&'static mut Self> {
        let row = new_row(record, number)?;
        let tracer = runtime::settings()?.traces.then(|| Tracer::new(record, row)).flatten().map(Box::new);
        let recorder: *mut Self = Box::into_raw(Box::<Self>::new_uninit()).cast();
        macro_rules! fill {
            ($($field:ident $(: $value:expr)?),*; $($in_place:ident: $fill:expr),*) => {{
                // This fails to compile unless every field is named.
                let _ = |Self { $($field: _,)* $($in_place: _),* }: Self| ();
                $((&raw mut (*recorder).$field).write(fill!(@value $field $($value)?));)*
                $($fill(&raw mut (*recorder).$in_place);)*
            }};
            (@value $field:ident) => { $field };
            (@value $field:ident $value:expr) => { $value };
        }
        // SAFETY: the memory is new and ours, and every field is written before it is read.
        unsafe {
            let tables = &raw const (*recorder).tables;
            fill! {
                record, row, tracer,
                clock: record.header().clock(),
                is_paused: false,
                last_site: NONE,
                last_end: 0,
                paused_ticks: 0,
                last_serial: number.into(),
                predefined: Predefined::NONE,
                scripts: Scripts::default(),
                polling: Polling::default(),
                regions: Regions::new(record, number),
                scratch: Scratch::default();
                sizes: Sizes::build,
                tables: |place| Tables::build(place, record, number),
                places: |place: *mut Places| place.write(Places::new(&*tables))
            }
            Some(&mut *recorder)
        }
    }

    /// Catches up with the process's state. Each change of that outdates all places, which leads here.
    pub fn follow_pauses(&mut self) {
        let header = self.record.header();
        self.predefined = library::get().predefined;
        self.is_paused = header.paused_since.acquire() != 0 || !runtime::is_recording();
        let paused_ticks = header.paused_ticks.get();
        self.last_end += paused_ticks - std::mem::replace(&mut self.paused_ticks, paused_ticks);
    }

    /// Whether calls may take the shortest path. Each change of this outdates all places too.
    pub fn is_usual(&self) -> bool {
        self.clock == Clock::Cycles
            && self.tracer.is_none()
            && !self.is_paused
            && !IS_CONCURRENT.load(Ordering::Relaxed)
    }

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
