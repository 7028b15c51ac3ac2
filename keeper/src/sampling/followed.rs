//! The threads whose samples the keeper reads at once, because it needs their memory as it then was.

use std::collections::BTreeMap;

use super::taken::Taken;
use crate::system;

/// A thread is let go after so many samples that needed nothing.
const PATIENCE: u32 = 500;

#[derive(Default)]
pub struct Followed {
    /// With the patience that is left.
    threads: BTreeMap<u32, u32>,
    /// The keeper's CPUs from before it followed any thread.
    own_cpus: Option<system::Cpus>,
    cpu: Option<u32>,
}

impl Followed {
    pub fn threads(&self) -> impl Iterator<Item = u32> {
        self.threads.keys().copied()
    }

    pub fn note(&mut self, sample: &Taken<'_>, needs_rank: bool) {
        if needs_rank {
            self.threads.insert(sample.thread, PATIENCE);
        } else if let Some(patience) = self.threads.get_mut(&sample.thread) {
            *patience = patience.saturating_sub(1);
        }
        // Woken on the thread's own CPU, the keeper runs before the thread can go on. It can be on only one.
        if self.threads().next() == Some(sample.thread) && self.cpu.replace(sample.cpu) != Some(sample.cpu) {
            self.own_cpus.get_or_insert_with(|| {
                system::ask_for_short_turns();
                system::Cpus::own()
            });
            system::Cpus::only(sample.cpu).adopt();
        }
    }

    pub fn retain(&mut self, is_live: impl Fn(u32) -> bool) {
        self.threads.retain(|&thread, patience| *patience > 0 && is_live(thread));
        if let Some(cpus) = self.own_cpus.take_if(|_| self.threads.is_empty()) {
            self.cpu = None;
            cpus.adopt();
        }
    }
}
