//! The rank's threads as the kernel knows them, whether or not they call MPI.

use std::collections::{BTreeMap, BTreeSet};

use mprof_record::clock::monotonic_ns;
use mprof_store::ranges;
use mprof_store::rank::{RankFile, Thread};

use crate::convert::warn;
use crate::procfs::{self, Gauge, Proc, TICK_NS, Turns};
use crate::system;

/// Past this many, threads that have ended keep no row, and count only in the totals.
const MOST_ENDED_ROWS: usize = 1024;
/// Descriptors may be scarce, and perf events and the rank's file need theirs.
const MOST_OPEN_GAUGES: usize = 8;

/// `None` where the kernel does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub runnable_ns: Option<u64>,
    pub voluntary_switches: Option<u64>,
    pub involuntary_switches: Option<u64>,
}

impl Totals {
    fn plus(self, other: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            runnable_ns: sum(self.runnable_ns, other.runnable_ns),
            voluntary_switches: sum(self.voluntary_switches, other.voluntary_switches),
            involuntary_switches: sum(self.involuntary_switches, other.involuntary_switches),
        }
    }
}

struct Live {
    proc: Proc,
    schedule: Gauge,
    row: Thread,
    totals: Totals,
    turns: Option<Turns>,
    /// It used a CPU between the last two looks.
    is_busy: bool,
    found_ns: u64,
}

pub struct Threads {
    pid: u32,
    proc: Proc,
    live: BTreeMap<u32, Live>,
    ended: Vec<Thread>,
    ended_totals: Totals,
    has_dropped_rows: bool,
    most_at_once: usize,
}

impl Threads {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            proc: Proc::of(pid),
            live: BTreeMap::new(),
            ended: Vec::new(),
            ended_totals: Totals::default(),
            has_dropped_rows: false,
            most_at_once: 0,
        }
    }

    /// `count` is how many threads the rank has now. `since_start_ns` is `None` until MPI has started.
    pub fn look(&mut self, closely: bool, count: u64, since_start_ns: Option<u64>) {
        let known = self.live.values_mut().map(|thread| thread.look(closely, self.pid));
        let answered = known.filter(|&is_there| is_there).count();
        if answered == self.live.len() && answered as u64 == count {
            return;
        }
        let ids = self.proc.thread_ids();
        self.most_at_once = self.most_at_once.max(ids.len());
        let (live, ended): (BTreeMap<_, _>, _) =
            std::mem::take(&mut self.live).into_iter().partition(|(id, _)| ids.binary_search(id).is_ok());
        self.live = live;
        for thread in ended.into_values() {
            self.ended_totals = self.ended_totals.plus(thread.totals);
            self.has_dropped_rows |= self.ended.len() == MOST_ENDED_ROWS;
            self.ended.extend((!self.has_dropped_rows).then_some(thread.row));
        }
        let start_ns = since_start_ns.map_or(u64::MAX, |since| system::since_boot_ns().saturating_sub(since));
        for id in ids {
            if !self.live.contains_key(&id) {
                self.add(id, start_ns);
            }
        }
    }

    /// `start_ns` is when MPI started, since the machine did.
    fn add(&mut self, id: u32, start_ns: u64) {
        let proc = self.proc.thread(id);
        let is_older_than_mpi = || proc.stat().is_some_and(|stat| (stat.born + 1) * TICK_NS <= start_ns);
        let mut thread = Live {
            row: Thread { id, is_background: id != self.pid && is_older_than_mpi(), ..Thread::default() },
            schedule: proc.gauge("schedstat", self.live.len() < MOST_OPEN_GAUGES),
            proc,
            totals: Totals::default(),
            turns: None,
            is_busy: false,
            found_ns: monotonic_ns(),
        };
        thread.look(true, self.pid);
        self.live.insert(id, thread);
    }

    pub fn live(&self) -> impl Iterator<Item = u32> {
        self.live.keys().copied()
    }

    pub fn is_live(&self, id: u32) -> bool {
        self.live.contains_key(&id)
    }

    pub fn is_busy(&self, id: u32) -> bool {
        self.live.get(&id).is_some_and(|thread| thread.is_busy)
    }

    pub fn turns(&self, id: u32) -> Option<Turns> {
        self.live.get(&id)?.turns
    }

    /// At this very moment.
    pub fn is_running(&self, id: u32) -> bool {
        self.proc.thread(id).is_running()
    }

    pub fn most_at_once(&self) -> Option<u64> {
        Some(self.most_at_once as u64).filter(|&most| most > 0)
    }

    pub fn totals(&self) -> Totals {
        self.live.values().fold(self.ended_totals, |sum, thread| sum.plus(thread.totals))
    }

    /// The main thread comes first.
    pub fn fill(&self, file: &mut RankFile) {
        file.threads = self.live.values().map(|thread| &thread.row).chain(&self.ended).cloned().collect();
        file.threads.sort_by_key(|thread| (thread.id != self.pid, thread.id));
        // OpenMP binds each thread to a place of its own, the main one too.
        let bindings: BTreeSet<&str> = file.threads.iter().map(|thread| &*thread.cpu_binding).collect();
        let sets: Vec<_> = bindings.into_iter().flat_map(ranges::parse).collect();
        let cpus: BTreeSet<u32> = sets.iter().flat_map(|set| set.iter()).collect();
        file.process.cpu_binding = ranges::fold(cpus);
        if self.has_dropped_rows {
            warn(file, format!("over {MOST_ENDED_ROWS} threads ended: later ones count only in the totals"));
        }
    }
}

impl Live {
    /// False if the thread has ended.
    fn look(&mut self, closely: bool, pid: u32) -> bool {
        let (proc, is_main) = (&self.proc, self.row.id == pid);
        self.turns = self.schedule.text().and_then(|text| procfs::schedule(&text));
        let coarse = || proc.stat().map(|stat| stat.user_ns + stat.system_ns);
        let Some(cpu_ns) = self.turns.map(|turns| turns.cpu_ns).or_else(coarse) else { return false };
        let cpu_ns = cpu_ns.max(self.row.cpu_ns);
        // A young thread is about to be named and bound.
        let closely = closely || (self.is_busy && self.row.cpu_ns < 100_000_000);
        self.row.life_ns = monotonic_ns() - self.found_ns;
        self.is_busy = cpu_ns - self.row.cpu_ns > 1_000_000;
        self.row.cpu_ns = cpu_ns;
        self.totals.runnable_ns = self.totals.runnable_ns.max(self.turns.map(|turns| turns.runnable_ns));
        if let Some(status) = closely.then(|| proc.text("status")).flatten() {
            self.row.name = procfs::field(&status, "Name").unwrap_or_default().into();
            let binding = procfs::field(&status, "Cpus_allowed_list").unwrap_or_default();
            if binding != self.row.cpu_binding {
                (self.row.cpu_binding, self.row.is_on_one_core) = (binding.into(), is_one_core(binding));
            }
            let is_io = |place: String| place.contains("poll") || place.contains("select");
            self.row.is_background =
                self.row.is_background || (!is_main && proc.text("wchan").is_some_and(is_io));
            self.totals.voluntary_switches = procfs::number(&status, "voluntary_ctxt_switches");
            self.totals.involuntary_switches = procfs::number(&status, "nonvoluntary_ctxt_switches");
        }
        true
    }
}

fn is_one_core(binding: &str) -> bool {
    let cpus = |name: &str| {
        let list = std::fs::read_to_string(format!("/sys/devices/system/cpu/{name}")).ok()?;
        ranges::parse(list.trim()).ok()
    };
    let Ok(bound) = ranges::parse(binding) else { return false };
    let core =
        bound.iter().next().and_then(|first| cpus(&format!("cpu{first}/topology/thread_siblings_list")));
    (bound.len() == 1 || core.is_some_and(|core| bound.iter().all(|cpu| core.contains(cpu))))
        && cpus("online").is_none_or(|online| online.len() > bound.len())
}
