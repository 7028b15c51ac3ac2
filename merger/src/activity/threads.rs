//! The threads of hybrid ranks, and whether they are idle, uneven or bound to one core.

use std::collections::BTreeMap;

use mprof_store::profile::{self, Rank};
use mprof_store::ranges;
use mprof_store::rank::{self, RankFile};
use mprof_store::terms::ResourceKind;
use mprof_store::units::seconds;
use serde::{Deserialize, Serialize};

use super::rows::rank_of;

/// The table holds the threads of the first so many hybrid ranks. Findings cover them all.
const MOST_RANKS: usize = 512;
const MOST_THREADS_PER_RANK: usize = 512;
/// Ten samples.
pub const LEAST_COST_NS: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ThreadProblem {
    Idle,
    Uneven,
    OneCore,
}

/// What one rank's threads show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadDiagnosis {
    pub problem: ThreadProblem,
    pub cost_ns: u64,
    pub wall_ns: u64,
    pub team: usize,
    /// The idle ones, or those on the core.
    pub affected: usize,
    pub most_work_ns: u64,
    pub least_work_ns: u64,
    pub spinning_ns: u64,
    pub cpu_binding: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Threads {
    tables: BTreeMap<u32, Vec<profile::Thread>>,
    is_capped: bool,
    diagnoses: BTreeMap<u32, ThreadDiagnosis>,
}

/// A thread that takes part in the rank's work, or was started to.
struct Member<'a> {
    thread: &'a rank::Thread,
    work_ns: u64,
}

impl Threads {
    pub fn add(&mut self, file: &RankFile, row: u32) {
        let is_sampled = !file.samples.is_empty();
        let most_cpu_ns = file.threads.iter().map(|thread| thread.cpu_ns).max().unwrap_or(0);
        // The runtime of a device has helpers of its own.
        let has_device = file.resources.iter().any(|resource| resource.kind == ResourceKind::Device)
            || file.samples.iter().any(|samples| samples.activity == rank::Activity::Device);
        let takes_part = |thread: &&rank::Thread| {
            let work_ns = if is_sampled { thread.work_ns } else { thread.cpu_ns };
            !(thread.is_background || has_device)
                || thread.idle_ns > 0
                || work_ns > (most_cpu_ns / 4).max(2 * LEAST_COST_NS)
        };
        let threads: Vec<&rank::Thread> = file.threads.iter().filter(takes_part).collect();
        if threads.len() < 2 {
            return;
        }
        self.diagnoses.extend(examine(&team(file, &threads), file).map(|diagnosis| (row, diagnosis)));
        let sampled = |nanoseconds: u64| is_sampled.then(|| seconds(nanoseconds));
        let table_row = |thread: &&rank::Thread| profile::Thread {
            rank_row: row,
            id: thread.id,
            name: thread.name.clone(),
            cpu_binding: thread.cpu_binding.clone(),
            cpu_s: seconds(thread.cpu_ns),
            work_s: sampled(thread.work_ns),
            mpi_s: sampled(thread.mpi_ns),
            idle_s: sampled(thread.idle_ns),
        };
        self.is_capped |= threads.len() > MOST_THREADS_PER_RANK;
        self.add_table(row, threads.iter().take(MOST_THREADS_PER_RANK).map(table_row).collect());
    }

    fn add_table(&mut self, row: u32, table: Vec<profile::Thread>) {
        self.tables.insert(row, table);
        if self.tables.len() > MOST_RANKS {
            self.tables.pop_last();
            self.is_capped = true;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.tables.into_iter().for_each(|(row, table)| self.add_table(row, table));
        self.is_capped |= other.is_capped;
        self.diagnoses.extend(other.diagnoses);
    }

    /// Each with its rank, in order of rows.
    pub fn take_diagnoses(&mut self, ranks: &[Rank]) -> Vec<(u32, ThreadDiagnosis)> {
        let diagnoses = std::mem::take(&mut self.diagnoses).into_iter();
        diagnoses.map(|(row, diagnosis)| (rank_of(ranks)(row), diagnosis)).collect()
    }

    pub fn finish(self, warnings: &mut Vec<String>) -> Vec<profile::Thread> {
        if self.is_capped {
            warnings.push(format!(
                "the table of threads holds up to {MOST_THREADS_PER_RANK} threads of the first {MOST_RANKS} \
                 hybrid ranks; the rank files hold the others"
            ));
        }
        self.tables.into_values().flatten().collect()
    }
}

/// The threads that could have shared the work: those that lived through most of the run.
fn team<'a>(file: &RankFile, threads: &[&'a rank::Thread]) -> Vec<Member<'a>> {
    let is_main = |thread: &rank::Thread| thread.id == file.process.pid;
    let work_ns = |thread: &rank::Thread| match file.samples.is_empty() {
        false => thread.work_ns,
        true if is_main(thread) => thread.cpu_ns.saturating_sub(file.process.mpi_ns),
        true => thread.cpu_ns,
    };
    let most_ns = threads.iter().map(|thread| work_ns(thread)).max().unwrap_or(0);
    // A main thread that only starts the others, and a thread that only communicates, are no idle workers.
    let has_other_job = |thread: &rank::Thread| {
        work_ns(thread) < most_ns / 2
            && (is_main(thread) && work_ns(thread) < most_ns / 10 || thread.mpi_ns > most_ns / 2)
    };
    let lasts =
        |thread: &rank::Thread| thread.life_ns >= file.process.wall_ns / 2 || work_ns(thread) > most_ns / 10;
    let members = threads.iter().filter(|thread| lasts(thread) && !has_other_job(thread));
    members.map(|&thread| Member { thread, work_ns: work_ns(thread) }).collect()
}

/// The wall time that the rank would have had with a CPU whenever it wanted one. Work is CPU time, and
/// on a busy node any amount of it would look small beside the real wall time.
fn unhindered_wall_ns(file: &RankFile) -> u64 {
    let runnable = file.counters.iter().find(|counter| counter.name == "runnable_s");
    let runnable_ns = runnable.and_then(|counter| counter.value).unwrap_or(0) as f64;
    let cpu_ns = file.threads.iter().map(|thread| thread.cpu_ns as f64).sum::<f64>().max(1.0);
    (file.process.wall_ns as f64 * cpu_ns / (cpu_ns + runnable_ns)) as u64
}

fn examine(team: &[Member<'_>], file: &RankFile) -> Option<ThreadDiagnosis> {
    let wall_ns = file.process.wall_ns;
    let most_work_ns = team.iter().map(|member| member.work_ns).max()?;
    let is_idle = |member: &&Member<'_>| member.work_ns < most_work_ns / 10;
    let sum = |times: &mut dyn Iterator<Item = u64>| times.fold(0, u64::saturating_add);
    let least_cost_ns = LEAST_COST_NS.max(most_work_ns / 5).max(unhindered_wall_ns(file) / 33);
    let diagnosis = |problem, cost_ns: u64, affected, cpu_binding: &str| {
        (cost_ns >= least_cost_ns).then(|| ThreadDiagnosis {
            problem,
            cost_ns: cost_ns.min(wall_ns),
            wall_ns,
            team: team.len(),
            affected,
            most_work_ns,
            least_work_ns: team.iter().map(|member| member.work_ns).min().unwrap_or(0),
            spinning_ns: sum(&mut team.iter().map(|member| member.thread.idle_ns)),
            cpu_binding: cpu_binding.into(),
        })
    };

    // Threads that come and go one after another share a core at no cost.
    let lasting = || team.iter().filter(|member| member.thread.life_ns >= wall_ns / 2);
    let mut cores = BTreeMap::<&str, Vec<u64>>::new();
    for member in lasting().filter(|member| member.thread.is_on_one_core && !is_idle(member)) {
        cores.entry(&member.thread.cpu_binding).or_default().push(
            // A thread that spins takes the core as much as one that works.
            member.thread.cpu_ns.saturating_sub(member.thread.mpi_ns).max(member.work_ns),
        );
    }
    let crowding = |(binding, works): (&&str, &Vec<u64>)| {
        let in_turn_ns = sum(&mut works.iter().copied()) / cpu_count([*binding].into_iter());
        diagnosis(
            ThreadProblem::OneCore,
            in_turn_ns.min(wall_ns).saturating_sub(most_work_ns),
            works.len(),
            binding,
        )
        .filter(|_| works.len() > 1)
    };
    cores.iter().filter_map(crowding).max_by_key(|diagnosis| diagnosis.cost_ns).or_else(|| {
        let cpus = cpu_count(team.iter().map(|member| member.thread.cpu_binding.as_str()));
        let even_ns = sum(&mut team.iter().map(|member| member.work_ns)) / cpus.min(team.len() as u64);
        let idle = team.iter().filter(is_idle).count();
        let problem = if idle > 0 { ThreadProblem::Idle } else { ThreadProblem::Uneven };
        diagnosis(problem, most_work_ns.saturating_sub(even_ns), idle, "")
    })
}

/// How many CPUs these bindings allow together, and at least 1.
fn cpu_count<'a>(bindings: impl Iterator<Item = &'a str>) -> u64 {
    let all = bindings.filter(|binding| !binding.is_empty()).collect::<Vec<_>>().join(",");
    ranges::parse(&all).map_or(1, |cpus| cpus.len().max(1))
}
