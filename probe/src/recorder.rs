//! All that one thread needs to record itself. When the thread exits, the next new one takes it over.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Mutex, OnceLock};

use mprof_record::layers::LAYER_COUNT;
use mprof_record::{Appender, Loss, NONE, Priority, Record, Thread, Word};

use crate::gate::{Guard, Uninterrupted};
use crate::index::digest_bytes;
use crate::local::local;
use crate::paths::PathFinder;
use crate::regions::Regions;
use crate::stack::Origin;
use crate::tracer::Tracer;
use crate::{kernel, lock, runtime};

/// Layers may pack a thread's number into 16 bits.
pub const MOST_THREADS: u32 = 1 << 16;

pub(crate) trait AnyPart {
    fn thread_ends(&mut self);
}

pub struct Recorder {
    pub record: Record,
    pub row: &'static Thread,
    pub number: u32,
    pub tracer: Option<Box<Tracer>>,
    regions: Regions,
    pub(crate) paths: Box<PathFinder>,
    /// What each layer keeps for this thread, from its first call on. They are never freed.
    pub(crate) parts: [Option<NonNull<dyn AnyPart>>; LAYER_COUNT],
}

struct Pool {
    idle: Vec<NonNull<Recorder>>,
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

/// A thread's number and row, for something that is no thread.
pub(crate) fn row_without_thread(record: Record) -> Option<(u32, &'static Thread)> {
    let mut pool = lock(&POOL);
    let number = Some(pool.made).filter(|&number| number < MOST_THREADS)?;
    let row = new_row(record, number)?;
    pool.made += 1;
    Some((number, row))
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    let _alone = Uninterrupted::begin();
    let Some(recorder) = local().detach().filter(|_| runtime::is_recording()) else { return };
    let mut recorder = recorder.cast::<Recorder>();
    // SAFETY: recorders and their parts are never freed, and the thread no longer refers to these.
    runtime::contained(|| unsafe {
        recorder.as_ref().parts.into_iter().flatten().for_each(|mut part| part.as_mut().thread_ends());
        recorder.as_mut().close_regions();
        // A cancelled thread may end within a call.
        recorder.as_ref().row.call_start.set(0);
        recorder.as_ref().row.open_call.start.set(0);
        recorder.as_ref().row.thread_id.set(0);
        lock(&POOL).idle.push(recorder);
    });
}

fn exit_key() -> Option<libc::pthread_key_t> {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the result.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(key)
    })
}

/// Call it as the process loads. Only the first few keys have room in a thread without an allocation.
pub fn watch_thread_exits() {
    exit_key();
}

/// The calling thread's recorder. Only the holder of the gate may use it.
#[inline(always)]
pub(crate) fn of_thread() -> Option<NonNull<Recorder>> {
    local().recorder.get().map(NonNull::cast).or_else(attach).filter(|_| !runtime::has_stopped())
}

#[cold]
fn attach() -> Option<NonNull<Recorder>> {
    let record = runtime::record()?;
    runtime::contained(|| {
        let mut pool = lock(&POOL);
        let recorder = pool.idle.pop().or_else(|| {
            let recorder = (pool.made < MOST_THREADS).then(|| Recorder::new(record, pool.made))??;
            pool.made += 1;
            Some(recorder)
        });
        let Some(recorder) = recorder else {
            runtime::note(Loss::Threads);
            return None;
        };
        // SAFETY: recorders are never freed, and no other thread has this one.
        let row = unsafe { recorder.as_ref() }.row;
        row.thread_id.set(kernel::thread_id());
        if let Some(key) = exit_key() {
            // SAFETY: the key is ours. Any non-null value makes the destructor run.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
        local().row.set(Some(row));
        local().recorder.set(Some(recorder.cast()));
        Some(recorder)
    })?
}

/// Runs `work` on the calling thread's recorder, unless the thread is within a call that blocks.
pub fn outside_calls(work: impl FnOnce(&mut Recorder)) {
    if let Some(_guard) = Guard::if_open()
        && let Some(mut recorder) = of_thread()
    {
        // SAFETY: the gate was open, and is closed meanwhile.
        work(unsafe { recorder.as_mut() });
    }
}

/// The size of the frame that has made a call, if the gate is open and the caller has an unwind table.
pub(crate) fn frame_bytes(origin: Origin) -> Option<usize> {
    let _guard = Guard::briefly()?;
    // SAFETY: the gate was open, and is closed meanwhile.
    unsafe { of_thread()?.as_mut() }.paths.frame_bytes(origin)
}

impl Recorder {
    #[inline(never)]
    fn new(record: Record, number: u32) -> Option<NonNull<Self>> {
        let (row, settings) = (new_row(record, number)?, runtime::settings()?);
        let tracer = settings.traces.then(|| Tracer::new(record, row)).flatten().map(Box::new);
        let (regions, paths) =
            (Regions::new(record, row, number), PathFinder::new(record, settings.follows_paths));
        let recorder = Self { record, row, number, tracer, regions, paths, parts: [None; LAYER_COUNT] };
        Some(Box::leak(Box::new(recorder)).into())
    }

    pub fn begin_region(&mut self, name: &[u8]) {
        self.regions.begin(name, self.tracer.as_deref_mut());
    }

    /// Without a name, it ends the innermost region. With one, also those still open within that.
    pub fn end_region(&mut self, name: Option<&[u8]>) {
        self.end_region_by_digest(name.map(digest_bytes));
    }

    pub fn end_region_by_digest(&mut self, name: Option<u64>) {
        self.regions.end(name, self.tracer.as_deref_mut());
    }

    /// Ends the regions that the thread left open, and tells whether there were any.
    pub fn close_regions(&mut self) -> bool {
        self.regions.close(self.tracer.as_deref_mut())
    }
}
