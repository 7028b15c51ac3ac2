//! Decides which threads get only glimpses instead of lasting perf events, and keeps their accounts.

use std::collections::BTreeMap;

use mprof_record::clock::monotonic_ns;

use super::glimpses::Glimpses;
use super::sink::Sink;
use super::switches::Budget;
use crate::counters::Threads;
use crate::procfs::Proc;

const NOTICE: &str = "threads gave up their CPU so often that mprof took only a tenth of their samples, and none of \
                      their page faults: hot functions are rough; --sample timer takes all samples";

pub struct Rationing {
    process: Proc,
    budgets: BTreeMap<u32, Budget>,
    pub glimpses: Glimpses,
    /// The most that perf events have delayed any one thread.
    pub cost_ns: u64,
}

impl Rationing {
    pub fn new(pid: u32) -> Self {
        Self { process: Proc::of(pid), budgets: BTreeMap::new(), glimpses: Glimpses::default(), cost_ns: 0 }
    }

    pub fn has(&self, thread: u32) -> bool {
        self.glimpses.threads.contains_key(&thread)
    }

    /// No thread is sampled any more.
    pub fn end(&mut self) {
        self.glimpses.threads.clear();
    }

    pub fn look(&mut self, threads: &Threads, sink: &mut Sink) {
        self.budgets.retain(|&thread, _| threads.is_live(thread));
        self.glimpses.threads.retain(|&thread, _| threads.is_live(thread));
        for (thread, turns) in threads.live().filter_map(|thread| Some((thread, threads.turns(thread)?))) {
            let budget = self.budgets.entry(thread).or_default();
            budget.note(monotonic_ns(), turns);
            self.cost_ns = self.cost_ns.max(budget.spent_ns);
            if budget.is_rationed {
                self.glimpses.threads.entry(thread).or_default();
                sink.warn(NOTICE);
            }
            if let Some(ledger) = self.glimpses.threads.get_mut(&thread)
                && let Some(stat) = self.process.thread(thread).stat()
            {
                sink.fault_paths.add_unsampled(ledger.note(&stat));
            }
            if !budget.is_rationed && self.glimpses.threads.remove(&thread).is_some() {
                // Nothing has told us of the libraries that it loaded meanwhile.
                sink.code.read_maps();
            }
        }
    }
}
