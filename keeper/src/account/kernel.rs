//! What the kernel has counted for one thread.

use mprof_record::ThreadTimes;

use crate::procfs::{self, Proc};

/// Since the thread began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub thread_id: u32,
    pub cpu_ns: u64,
    pub system_ns: u64,
    pub runnable_ns: u64,
    voluntary_switches: u64,
    is_asleep: bool,
}

impl Counts {
    /// `None` if the thread has ended, or the kernel keeps no such figures.
    pub fn read(process: &Proc, thread_id: u32) -> Option<Self> {
        let thread = process.thread(thread_id);
        let procfs::Turns { cpu_ns, runnable_ns, .. } = procfs::schedule(&thread.text("schedstat")?)?;
        let stat = thread.stat().filter(|stat| !matches!(stat.state, 'Z' | 'X'))?;
        let voluntary_switches = procfs::number(&thread.text("status")?, "voluntary_ctxt_switches")?;
        let (system_ns, is_asleep) = (stat.system_ns, stat.state != 'R');
        Some(Self { thread_id, cpu_ns, system_ns, runnable_ns, voluntary_switches, is_asleep })
    }

    pub fn stored(times: &ThreadTimes) -> Option<Self> {
        Some(Self {
            thread_id: Some(times.thread_id.acquire() as u32).filter(|&id| id != 0)?,
            cpu_ns: times.cpu_ns.get(),
            system_ns: times.system_ns.get(),
            runnable_ns: times.runnable_ns.get(),
            voluntary_switches: times.voluntary_switches.get(),
            is_asleep: false,
        })
    }
}

/// How a thread has spent some stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct States {
    pub user: f64,
    pub system: f64,
    pub runnable: f64,
    pub asleep: f64,
}

impl States {
    pub fn scaled_to(self, length: f64) -> Self {
        let Self { user, system, runnable, asleep } = self;
        let factor = length / (user + system + runnable + asleep);
        if !factor.is_finite() {
            return Self { user: length, ..Self::default() };
        }
        Self {
            user: user * factor,
            system: system * factor,
            runnable: runnable * factor,
            asleep: asleep * factor,
        }
    }
}

/// Takes the differences of one thread's counts.
#[derive(Clone, Copy, Debug)]
pub struct Follower {
    last: Counts,
    /// The kernel's figures lag by up to a tick, so what is left of the time may be negative. That is owed to the
    /// next stretch, or the lag would add up to sleep.
    owed: f64,
}

impl Follower {
    pub fn new(counts: Counts) -> Self {
        Self { last: counts, owed: 0.0 }
    }

    pub fn thread_id(&self) -> u32 {
        self.last.thread_id
    }

    pub fn advance(&mut self, now: Counts, length_ns: u64) -> States {
        let last = self.last;
        let grown = |of: fn(&Counts) -> u64| of(&now).saturating_sub(of(&last));
        let cpu = grown(|counts| counts.cpu_ns);
        // System time comes in hundredths of a second.
        let system = grown(|counts| counts.system_ns).min(cpu);
        let mut runnable = grown(|counts| counts.runnable_ns) as f64;
        let rest = length_ns as f64 - cpu as f64 - runnable + self.owed;
        let mut asleep = rest.max(0.0);
        // A hypervisor or a quota has taken the time of a thread that never went to sleep.
        if !last.is_asleep && now.voluntary_switches == last.voluntary_switches {
            runnable += std::mem::take(&mut asleep);
        }
        *self = Self { last: Counts { system_ns: last.system_ns + system, ..now }, owed: rest.min(0.0) };
        States { user: (cpu - system) as f64, system: system as f64, runnable, asleep }
    }
}
