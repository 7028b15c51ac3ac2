//! Follows a thread through a parallel region, in which it either works or waits.
//!
//! Each thread adds its work to a row of its own, and the one that starts a region adds the region's time. So idle
//! time is a difference that the keeper takes, and threads share no counter that would slow down a large team.
//! A region within another counts as work.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use mprof_probe::calls::CachedCall;
use mprof_probe::gate::Guard;
use mprof_probe::layer::{LayerRecorder, Part, Renewal};
use mprof_probe::local::local;
use mprof_probe::recorder::Recorder;
use mprof_probe::span::{self, Subject};
use mprof_probe::table::Table;
use mprof_probe::{loader, pauses, runtime, slots, wall};
use mprof_record::layers::{Class, Function, Layer};
use mprof_record::trace::{Event, kind};
use mprof_record::{Loss, NO_PEER, NONE, SlotKey, Teamwork};

const PARALLEL: Function = Layer::OpenMp.function_named("omp parallel");
pub const BARRIER: Function = Layer::OpenMp.function_named("omp barrier");
pub const TASK_WAIT: Function = Layer::OpenMp.function_named("omp taskwait");
pub const CRITICAL: Function = Layer::OpenMp.function_named("omp critical");
pub const ORDERED: Function = Layer::OpenMp.function_named("omp ordered");
pub const LOCK: Function = Layer::OpenMp.function_named("omp_set_lock");

/// Less work than this, some 20 us, is not worth fetching the word in which the team keeps its most.
const LEAST_SHARED_TICKS: u64 = if cfg!(target_arch = "x86_64") { 50_000 } else { 2000 };

/// The present run of the regions that one thread starts. It is never freed, so a late worker harms nothing.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Run {
    /// For the runtime's wrapper. Here, a thread gets them from memory along with the rest.
    pub words: [AtomicUsize; 4],
    /// Odd while the run lasts.
    serial: AtomicU64,
    site: AtomicUsize,
    path: AtomicU32,
    /// The most work of any of the other threads.
    most_ticks: AtomicU64,
}

#[derive(Clone, Copy)]
struct Member {
    run: &'static Run,
    serial: u64,
    row: &'static Teamwork,
    is_first: bool,
    /// The team has no other thread, so there is nobody to wait for.
    is_alone: bool,
    worked: u64,
    /// How many tasks it is running, one within the other.
    tasks: u32,
}

#[derive(Clone, Copy)]
struct Wait {
    function: u16,
    site: usize,
    /// On the rank's clock, and as [`Thread::moment`].
    start: u64,
    moment: u64,
    worked: u64,
}

struct Team {
    own_run: &'static Run,
    rows: Table<Teamwork>,
    member: Option<Member>,
    /// A task that runs within a barrier may wait for a lock.
    barrier: Option<Wait>,
    lock: Option<Wait>,
    /// The site and the start of what may be a wait for a lock.
    expected_lock: Option<(usize, u64)>,
    last_region_end: u64,
}

impl Part for Team {
    type Memo = ();

    fn new(thread: &Recorder) -> Self {
        let rows = Table::new(thread.record, thread.number, Layer::OpenMp);
        Self {
            own_run: Box::leak(Box::default()),
            rows,
            member: None,
            barrier: None,
            lock: None,
            expected_lock: None,
            last_region_end: 0,
        }
    }

    fn blank_memo(&self) {}

    fn renew(&mut self, _: &CachedCall<()>) -> Renewal {
        Renewal::Usual
    }

    fn thread_ends(recorder: &mut LayerRecorder<Self>) {
        recorder.own.member = None;
        let team = &recorder.row.team;
        [&team.working_since, &team.region_since, &team.waiting_since].iter().for_each(|since| since.set(0));
    }
}

struct Thread<'a>(&'a mut LayerRecorder<Team>);

#[inline(always)]
fn with_thread<T>(work: impl FnOnce(Thread) -> Option<T>) -> Option<T> {
    let mut guard = Guard::if_open().filter(|_| !runtime::has_stopped())?;
    // SAFETY: the gate was open, and this is the layer's only type of part.
    work(Thread(unsafe { LayerRecorder::of(Layer::OpenMp, &mut guard) }?))
}

/// As [`with_thread`], for one that is in a region with other threads.
#[inline(always)]
fn with_member<T>(work: impl FnOnce(Thread) -> Option<T>) -> Option<T> {
    local().row.get()?;
    with_thread(|thread| if thread.member()?.is_alone { None } else { work(thread) })
}

impl Thread<'_> {
    /// It stands still in a pause, and is never 0.
    #[inline(always)]
    fn moment(&self, now: u64) -> u64 {
        1 + pauses::elapsed(self.0.record.header(), now)
    }

    #[inline(always)]
    fn member(&self) -> Option<&Member> {
        self.0.own.member.as_ref().filter(|member| member.run.serial.load(Relaxed) == member.serial)
    }

    #[inline(always)]
    fn join(&mut self, run: &'static Run, is_first: bool) {
        let (path, rows) = (run.path.load(Relaxed), &mut self.0.own.rows);
        let row = rows.find(path).unwrap_or_else(|| add_row(rows, path));
        let serial = run.serial.load(Relaxed);
        self.0.own.member = Some(Member { run, serial, row, is_first, is_alone: false, worked: 0, tasks: 0 });
        (self.0.own.barrier, self.0.own.lock) = (None, None);
        self.0.row.team.path.set(path);
    }

    #[inline(always)]
    fn begin_work(&mut self, moment: u64) {
        let team = &self.0.row.team;
        let since = team.waiting_since.get();
        if since != 0 {
            team.waiting_since.set(0);
            team.waited_ticks.add(moment.saturating_sub(since));
        }
        team.working_since.set(moment);
    }

    #[inline(always)]
    fn end_work(&mut self, moment: u64) {
        let (team, since) = (&self.0.row.team, self.0.row.team.working_since.get());
        let Some(member) = self.0.own.member.as_mut().filter(|_| since != 0) else { return };
        team.working_since.set(0);
        member.row.work_ticks.add(moment.saturating_sub(since));
        member.worked += moment.saturating_sub(since);
        if member.is_first {
            team.waiting_since.set(moment);
        } else if member.worked >= LEAST_SHARED_TICKS && member.worked > member.run.most_ticks.load(Relaxed) {
            member.run.most_ticks.fetch_max(member.worked, Relaxed);
        }
    }

    #[inline(always)]
    fn trace(&mut self, event: Event) {
        if let Some(tracer) = &mut self.0.thread().tracer {
            tracer.push(&Event { resource: NONE, peer: NO_PEER, ..event });
        }
    }

    #[inline(always)]
    fn trace_border(&mut self, kind: u8, now: u64) {
        let path = self.0.row.team.path.get();
        self.trace(Event { start: now, end: now, path, function: PARALLEL.number, kind, ..Event::default() });
    }

    /// Gives the path.
    #[inline(always)]
    fn count(&mut self, function: u16, site: usize, ticks: u64) -> Option<u32> {
        let recorder = &mut *self.0;
        let site = recorder.sites.get(recorder.record, function, site)?;
        let key =
            SlotKey { resource: NONE, region: recorder.row.region.get(), function, ..SlotKey::default() };
        slots::count(site.slot(&mut recorder.slots, key, 0), ticks, 0, 0);
        Some(site.path())
    }

    fn wait_of(&mut self, function: Function) -> &mut Option<Wait> {
        if function.class == Class::TeamLock { &mut self.0.own.lock } else { &mut self.0.own.barrier }
    }
}

#[cold]
#[inline(never)]
fn add_row(rows: &mut Table<Teamwork>, path: u32) -> &'static Teamwork {
    rows.find_or_add(Teamwork { path, ..Teamwork::default() }, usize::MAX).unwrap_or_else(|| {
        runtime::note_in(Layer::OpenMp, Loss::Slots);
        rows.sink
    })
}

/// The calling thread starts a region. `site` follows the code that is to name it. `None` if it is not counted.
#[inline(always)]
pub fn begin_region(site: usize) -> Option<&'static Run> {
    wall::is_running().then_some(())?;
    with_thread(
        #[inline(always)]
        |mut thread| {
            thread.member().is_none().then_some(())?;
            let (run, recorder) = (thread.0.own.own_run, &mut *thread.0);
            run.path.store(recorder.sites.get(recorder.record, PARALLEL.number, site)?.path(), Relaxed);
            run.site.store(site, Relaxed);
            run.most_ticks.store(0, Relaxed);
            run.serial.store((run.serial.load(Relaxed) + 1) | 1, Relaxed);
            thread.join(run, true);
            let now = thread.0.clock.now();
            let moment = thread.moment(now);
            thread.0.row.team.threads.set(1);
            thread.0.row.team.region_since.set(moment);
            thread.begin_work(moment);
            thread.trace_border(kind::PARALLEL_BEGIN, now);
            Some(run)
        },
    )
}

/// A thread begins its own part of the region.
#[inline(always)]
pub fn begin_share(run: &'static Run, threads: impl FnOnce() -> u32) {
    with_thread(|mut thread| {
        if std::ptr::eq(run, thread.0.own.own_run) {
            let threads = threads();
            thread.0.row.team.threads.set(threads);
            thread.0.own.member.as_mut()?.is_alone = threads == 1;
        } else {
            thread.join(run, false);
            let now = thread.0.clock.now();
            thread.begin_work(thread.moment(now));
            thread.trace_border(kind::PARALLEL_BEGIN, now);
        }
        Some(())
    });
}

/// It has done that, and waits for the others. It may still run tasks.
#[inline(always)]
pub fn end_share() {
    with_member(|mut thread| {
        let now = thread.0.clock.now();
        thread.end_work(thread.moment(now));
        if !thread.member()?.is_first {
            thread.trace_border(kind::PARALLEL_END, now);
        }
        Some(())
    });
}

#[inline(always)]
pub fn end_region() {
    with_thread(
        #[inline(always)]
        |mut thread| {
            let now = thread.0.clock.now();
            let moment = thread.moment(now);
            thread.end_work(moment);
            let Member { run, serial, row, worked, .. } =
                thread.0.own.member.take_if(|member| member.is_first)?;
            run.serial.store(serial + 1, Relaxed);
            // This only ends the wait.
            thread.begin_work(moment);
            let team = &thread.0.row.team;
            let (began, threads) = (team.region_since.get(), u64::from(team.threads.get()));
            team.working_since.set(0);
            team.region_since.set(0);
            let ticks = moment.saturating_sub(began);
            row.runs.add(1);
            row.most_threads.set(row.most_threads.get().max(threads));
            row.ticks.add(ticks);
            row.team_ticks.add(ticks * threads);
            row.busiest_team_ticks.add(worked.max(run.most_ticks.load(Relaxed)).min(ticks) * threads);
            row.before_ticks
                .add(began.saturating_sub(std::mem::replace(&mut thread.0.own.last_region_end, moment)));
            thread.trace_border(kind::PARALLEL_END, now);
            thread.count(PARALLEL.number, run.site.load(Relaxed), ticks)
        },
    );
}

/// Tells whether the wait is timed. One for tasks, within a task, is not: programs have millions of those.
#[inline(always)]
pub fn begin_wait(function: Function, site: usize, lock: usize) -> bool {
    begin_wait_at(function, site, lock, None)
}

pub fn expect_lock(site: usize) {
    with_member(|thread| thread.0.own.expected_lock.replace((site, thread.0.clock.now())));
}

pub fn got_lock() {
    let expected = with_member(|thread| thread.0.own.expected_lock.take());
    if expected.is_some_and(|(site, start)| begin_wait_at(LOCK, site, 0, Some(start))) {
        end_wait(LOCK);
    }
}

#[inline(always)]
fn begin_wait_at(function: Function, site: usize, lock: usize, start: Option<u64>) -> bool {
    let timed = with_member(|mut thread| {
        let &Member { run, tasks, .. } = thread.member()?;
        (function.class == Class::TeamLock || tasks == 0).then_some(())?;
        // A call at the end of a region's code is a jump, which returns to us.
        let site = if site == 0 || loader::is_ours(site) { run.site.load(Relaxed) } else { site };
        let start = start.unwrap_or_else(|| thread.0.clock.now());
        let moment = thread.moment(start);
        thread.end_work(moment);
        let worked = thread.member()?.worked;
        *thread.wait_of(function) = Some(Wait { function: function.number, site, start, moment, worked });
        if function.class == Class::TeamLock {
            let path = thread.0.sites.get(thread.0.record, function.number, site)?.path();
            span::announce(thread.0, function.number, path, Subject { lock, ..Subject::NONE }, start);
        }
        Some(())
    });
    timed.is_some()
}

/// `function` is any of the class that [`begin_wait`] had.
#[inline(always)]
pub fn end_wait(function: Function) {
    with_member(|mut thread| {
        let Wait { function, site, start, moment: began, worked } = thread.wait_of(function).take()?;
        let end = thread.0.clock.now();
        let moment = thread.moment(end);
        thread.0.row.open_call.start.set(0);
        let in_tasks = thread.member()?.worked - worked;
        thread.begin_work(moment);
        let path = thread.count(function, site, moment.saturating_sub(began + in_tasks))?;
        thread.trace(Event { start, end, path, function, count: 1, kind: kind::PLAIN, ..Event::default() });
        Some(())
    });
}

/// Turns the wait at a barrier into that at the region's end, for a runtime that tells them apart only afterwards.
pub fn end_share_in_wait() {
    with_thread(|mut thread| {
        let Wait { start, .. } = thread.0.own.barrier.take()?;
        if !thread.0.own.member?.is_first {
            thread.trace_border(kind::PARALLEL_END, start);
        }
        Some(())
    });
}

/// Tells whether the task interrupts a wait, which [`end_task`] must then resume.
#[inline(always)]
pub fn begin_task() -> Option<bool> {
    with_member(|mut thread| {
        thread.0.own.member.as_mut()?.tasks += 1;
        let was_waiting = thread.0.row.team.working_since.get() == 0;
        if was_waiting {
            thread.begin_work(thread.moment(thread.0.clock.now()));
        }
        Some(was_waiting)
    })
}

/// Without `resumes_wait`, the task has interrupted a wait if one is open.
#[inline(always)]
pub fn end_task(resumes_wait: Option<bool>) {
    with_member(|mut thread| {
        let tasks = &mut thread.0.own.member.as_mut()?.tasks;
        *tasks = tasks.saturating_sub(1);
        if resumes_wait.unwrap_or(thread.0.own.barrier.is_some()) {
            thread.end_work(thread.moment(thread.0.clock.now()));
        }
        Some(())
    });
}
