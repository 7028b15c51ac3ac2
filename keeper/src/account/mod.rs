//! Says of each stretch of a rank's time what it went to. It only takes differences of totals that are kept anyway,
//! so it adds nothing to the cost of a call.

mod bins;
mod calls;
mod kernel;
mod outside;
mod split;

use mprof_record::Record;
use mprof_record::samples::PERIOD_NS;
use mprof_store::rank::{Highlight, Interval, RankFile};
use mprof_store::terms::{Part, PartsNs};

use crate::convert::{Time, Wall, warn};
use crate::procfs::Proc;
use crate::sampling::{Recent, Sampling};
use bins::{Bin, Bins, Top};
use calls::{InCalls, Reader, Totals};
use kernel::{Counts, Follower, States};
pub use outside::after_finalize_ns;
use split::{Measured, Sums};

/// A killed rank takes the kernel's figures with it, so even a wide bin is read this often.
const LONGEST_STRETCH_NS: u64 = 1_000_000_000;
const FUNCTIONS_PER_BIN: usize = 4;
const PATHS_PER_BIN: usize = 3;

pub struct Account {
    record: Record,
    process: Proc,
    reader: Reader,
    before_init_ns: Option<u64>,
    bins: Bins,
    /// As of the last reading.
    wall: Wall,
    totals: Totals,
    follower: Option<Follower>,
    /// Of the last stretch that the kernel told of. They stand in for one of which it did not.
    states: Option<States>,
}

impl Account {
    pub fn new(record: Record) -> Self {
        Self {
            record,
            process: Proc::of(record.header().pid.get()),
            reader: Reader::new(record),
            before_init_ns: None,
            bins: Bins::default(),
            wall: Wall::default(),
            totals: Totals::default(),
            follower: None,
            states: None,
        }
    }

    fn end_ns(&self) -> u64 {
        self.bins.all.last().map_or(0, |bin| bin.to_ns)
    }

    pub fn look(&mut self, sampling: &mut Sampling) {
        let (header, last_ns) = (self.record.header(), self.end_ns());
        let now_ns = Time::of(header).ns_since(header.wall_start.get());
        if !self.bins.are_in_one(last_ns, now_ns) || now_ns >= last_ns + LONGEST_STRETCH_NS {
            self.read(sampling);
        }
    }

    /// Brings the account up to this moment, or to the end of the wall time.
    pub fn read(&mut self, sampling: &mut Sampling) {
        let header = self.record.header();
        self.before_init_ns = self.before_init_ns.or_else(|| outside::before_init_ns(header));
        let (time, has_ended) = (Time::of(header), header.wall_end.get() != 0);
        let wall = Wall::of(header, time.now);
        let Some(length) = (wall.unpaused + wall.paused)
            .checked_sub(self.wall.unpaused + self.wall.paused)
            .filter(|&length| length > 0)
        else {
            return;
        };
        let is_timed = !has_ended && header.paused_since.get() == 0;
        let totals = self.reader.read(is_timed.then_some(time.now), wall.unpaused).no_less_than(&self.totals);
        let (leader, now) = totals.leader();
        let before = self.totals.threads.get(&leader).copied().unwrap_or_default();
        let grown = |of: &dyn Fn(&InCalls) -> u64| time.ns(of(&now).saturating_sub(of(&before))) as f64;
        let part = |part: Part| grown(&|in_calls| in_calls.parts[part as usize]);
        let (wall_ns, Recent { functions, threads }) =
            (time.ns(wall.unpaused.saturating_sub(self.wall.unpaused)) as f64, sampling.take_recent());
        let sums = Sums::of(Measured {
            wall: wall_ns,
            mpi: grown(&|in_calls| in_calls.mpi),
            io: part(Part::Io),
            waits_for_threads: part(Part::Threads),
            sleeps: part(Part::Blocked),
            waits_for_devices: part(Part::Gpu),
            team: grown(&|in_calls| in_calls.team),
            states: self.states_of(now.thread_id, time.ns(length), has_ended).scaled_to(wall_ns),
            periods: threads.get(&now.thread_id).copied().unwrap_or_default(),
        });
        let paths = totals.paths.iter().filter(|(key, _)| key.0 == leader).map(|(key, &ticks)| {
            (key.1, time.ns(ticks.saturating_sub(self.totals.paths.get(key).copied().unwrap_or(0))))
        });
        let functions = functions.into_iter().map(|(function, periods)| (function, periods * PERIOD_NS));
        let (from_ns, to_ns) = (self.end_ns(), self.end_ns() + time.ns(length));
        self.bins.add(Bin { from_ns, to_ns, sums, functions: Top::of(functions), paths: Top::of(paths) });
        (self.wall, self.totals) = (wall, totals);
    }

    fn states_of(&mut self, thread_id: u32, length_ns: u64, has_ended: bool) -> States {
        let header = self.record.header();
        if self.bins.all.is_empty() {
            self.follower = Counts::stored(&header.times_at_start).map(Follower::new);
        }
        // What the kernel says now would include the end of MPI.
        let now = if has_ended {
            Counts::stored(&header.times_at_end)
        } else {
            Counts::read(&self.process, thread_id)
        };
        let now = now.filter(|counts| counts.thread_id == thread_id);
        match self.follower.as_mut().filter(|follower| follower.thread_id() == thread_id).zip(now) {
            Some((follower, now)) => self.states = Some(follower.advance(now, length_ns)),
            None => self.follower = now.map(Follower::new),
        }
        self.states.unwrap_or_default()
    }

    /// The file must have its paths and its samples.
    pub fn fill(&self, sampling: &Sampling, file: &mut RankFile) {
        outside::fill(self.record.header(), self.before_init_ns, &mut file.process);
        let mut whole = Sums::default();
        self.bins.all.iter().for_each(|bin| whole += bin.sums);
        let (lost_share, first_own_frame) = (whole.lost_share(), file.frames.len());
        for (interval, bin) in (0..).zip(&self.bins.all) {
            let compute = PartsNs::from_array(bin.sums.parts(lost_share).map(|part| part.round() as u64));
            file.over_time.push(Interval { to_ns: bin.to_ns, mpi_ns: bin.sums.mpi as u64, compute });
            // Less than a hundredth of a bin tells nothing.
            let matters = |total_ns: u64| total_ns > (bin.to_ns - bin.from_ns) / 100;
            for &(function, total_ns) in
                bin.functions.0.iter().take(FUNCTIONS_PER_BIN).filter(|entry| matters(entry.1))
            {
                let frame = Some(sampling.frame_of(function, first_own_frame, file));
                file.hot_over_time.push(Highlight { interval, frame, path: None, total_ns });
            }
            let known =
                bin.paths.0.iter().filter(|entry| (entry.0 as usize) < file.paths.len() && matters(entry.1));
            let path = |&(path, total_ns): &(u32, u64)| Highlight {
                interval,
                frame: None,
                path: Some(path),
                total_ns,
            };
            file.hot_over_time.extend(known.take(PATHS_PER_BIN).map(path));
        }
        if self.states.is_none() && self.end_ns() > LONGEST_STRETCH_NS {
            warn(file, "/proc shows no schedstat, so time in the kernel or without a CPU counts as work");
        }
    }
}
