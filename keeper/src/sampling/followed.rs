//! The threads whose samples the keeper reads at once, because it needs their memory as it then was.

use std::collections::{BTreeMap, BTreeSet};

use super::taken::Taken;
use crate::system;

/// A thread is let go after so many samples that needed nothing.
const PATIENCE: u32 = 500;

#[derive(Default)]
pub struct Followed {
    /// With the patience that is left.
    threads: BTreeMap<u32, u32>,
    /// Threads that began beside those, and have had no sample yet. They are waited for until the next look at most.
    newcomers: BTreeSet<u32>,
    /// The keeper's CPUs from before it followed any thread.
    own_cpus: Option<system::Cpus>,
    cpu: Option<u32>,
    /// The thread whose CPU the keeper shares, and the samples that others have had since its last.
    leader: Option<u32>,
    samples_of_others: usize,
}

impl Followed {
    pub fn threads(&self) -> impl Iterator<Item = u32> {
        self.threads.keys().chain(&self.newcomers).copied()
    }

    /// It is likely to run the same kind of code as the others.
    pub fn welcome(&mut self, thread: u32) {
        if !self.threads.is_empty() && !self.has(thread) {
            self.newcomers.insert(thread);
        }
    }

    pub fn has(&self, thread: u32) -> bool {
        self.threads.contains_key(&thread)
    }

    pub fn note(&mut self, sample: &Taken<'_>, needs_rank: bool) {
        self.newcomers.remove(&sample.thread);
        if needs_rank {
            self.threads.insert(sample.thread, PATIENCE);
        } else if let Some(patience) = self.threads.get_mut(&sample.thread) {
            *patience = patience.saturating_sub(1);
        }
        if !self.has(sample.thread) {
            return;
        }
        self.samples_of_others += 1;
        if self.leader.is_none_or(|leader| leader == sample.thread)
            || self.samples_of_others > 2 * self.threads.len()
        {
            (self.leader, self.samples_of_others) = (Some(sample.thread), 0);
        }
        // Woken on the thread's own CPU, the keeper runs before the thread can go on. It can be on only one.
        if self.leader == Some(sample.thread) && self.cpu.replace(sample.cpu) != Some(sample.cpu) {
            self.own_cpus.get_or_insert_with(|| {
                system::ask_for_short_turns();
                system::Cpus::own()
            });
            system::Cpus::only(sample.cpu).adopt();
        }
    }

    pub fn retain(&mut self, is_live: impl Fn(u32) -> bool) {
        self.newcomers.clear();
        self.threads.retain(|&thread, patience| *patience > 0 && is_live(thread));
        if let Some(cpus) = self.own_cpus.take_if(|_| self.threads.is_empty()) {
            (self.cpu, self.leader) = (None, None);
            cpus.adopt();
        }
    }
}
