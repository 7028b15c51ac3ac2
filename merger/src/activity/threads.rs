//! The threads of hybrid ranks, and findings for those that are idle, uneven or bound to one core.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mprof_store::profile::{self, Finding, Rank};
use mprof_store::ranges;
use mprof_store::rank::{self, RankFile};
use mprof_store::units::{duration, seconds};
use serde::{Deserialize, Serialize};

use super::rank_of;
use crate::wording::time_and_share;

/// The table holds the threads of the first so many hybrid ranks. Findings cover them all.
const MOST_RANKS: usize = 512;
const MOST_THREADS_PER_RANK: usize = 512;
/// Ten samples.
const LEAST_COST_NS: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Trouble {
    Idle,
    Uneven,
    OneCore,
}

/// What one rank's threads show.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Symptom {
    trouble: Trouble,
    cost_ns: u64,
    wall_ns: u64,
    team: usize,
    /// The idle ones, or those on the core.
    affected: usize,
    most_work_ns: u64,
    least_work_ns: u64,
    spinning_ns: u64,
    cpu_binding: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Threads {
    tables: BTreeMap<u32, Vec<profile::Thread>>,
    is_capped: bool,
    symptoms: BTreeMap<u32, Symptom>,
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
        let takes_part = |thread: &&rank::Thread| {
            let work_ns = if is_sampled { thread.work_ns } else { thread.cpu_ns };
            !thread.is_background || thread.idle_ns > 0 || work_ns > (most_cpu_ns / 4).max(2 * LEAST_COST_NS)
        };
        let threads: Vec<&rank::Thread> = file.threads.iter().filter(takes_part).collect();
        if threads.len() < 2 {
            return;
        }
        self.symptoms.extend(examine(&team(file, &threads), file).map(|symptom| (row, symptom)));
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
        self.symptoms.extend(other.symptoms);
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

    pub fn findings(&self, ranks: &[Rank]) -> Vec<Finding> {
        let of_trouble = |trouble: Trouble| {
            let troubled = || self.symptoms.iter().filter(move |(_, symptom)| symptom.trouble == trouble);
            let (&row, worst) = troubled().max_by_key(|&(&row, symptom)| (symptom.cost_ns, Reverse(row)))?;
            let mut numbers: Vec<u32> = troubled().map(|(&row, _)| rank_of(ranks)(row)).collect();
            numbers.sort_unstable();
            numbers.dedup();
            Some(Finding { ranks: ranges::fold(numbers), ..describe(worst, rank_of(ranks)(row)) })
        };
        [Trouble::OneCore, Trouble::Idle, Trouble::Uneven].into_iter().filter_map(of_trouble).collect()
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

fn examine(team: &[Member<'_>], file: &RankFile) -> Option<Symptom> {
    let wall_ns = file.process.wall_ns;
    let most_work_ns = team.iter().map(|member| member.work_ns).max()?;
    let is_idle = |member: &&Member<'_>| member.work_ns < most_work_ns / 10;
    let sum = |times: &mut dyn Iterator<Item = u64>| times.fold(0, u64::saturating_add);
    let least_cost_ns = LEAST_COST_NS.max(most_work_ns / 5).max(unhindered_wall_ns(file) / 33);
    let symptom = |trouble, cost_ns: u64, affected, cpu_binding: &str| {
        (cost_ns >= least_cost_ns).then(|| Symptom {
            trouble,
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
        cores.entry(&member.thread.cpu_binding).or_default().push(member.work_ns);
    }
    let crowding = |(binding, works): (&&str, &Vec<u64>)| {
        let in_turn_ns = sum(&mut works.iter().copied()) / cpu_count([*binding].into_iter());
        symptom(Trouble::OneCore, in_turn_ns.saturating_sub(most_work_ns), works.len(), binding)
    };
    cores.iter().filter_map(crowding).max_by_key(|symptom| symptom.cost_ns).or_else(|| {
        let cpus = cpu_count(team.iter().map(|member| member.thread.cpu_binding.as_str()));
        let even_ns = sum(&mut team.iter().map(|member| member.work_ns)) / cpus.min(team.len() as u64);
        let idle = team.iter().filter(is_idle).count();
        let trouble = if idle > 0 { Trouble::Idle } else { Trouble::Uneven };
        symptom(trouble, most_work_ns.saturating_sub(even_ns), idle, "")
    })
}

/// How many CPUs these bindings allow together, and at least 1.
fn cpu_count<'a>(bindings: impl Iterator<Item = &'a str>) -> u64 {
    let all = bindings.filter(|binding| !binding.is_empty()).collect::<Vec<_>>().join(",");
    ranges::parse(&all).map_or(1, |cpus| cpus.len().max(1))
}

fn describe(symptom: &Symptom, rank: u32) -> Finding {
    let Symptom { team, affected, cpu_binding, .. } = symptom;
    let cost_s = seconds(symptom.cost_ns);
    let [most, least, spinning] =
        [symptom.most_work_ns, symptom.least_work_ns, symptom.spinning_ns].map(seconds).map(duration);
    let mut evidence = format!("Its busiest thread worked for {most}, its least busy for {least}.");
    if symptom.spinning_ns >= LEAST_COST_NS {
        evidence += &format!(" Its threads spun in the OpenMP runtime for {spinning}.");
    }
    let (kind, headline, cure, advice) = match symptom.trouble {
        Trouble::Idle => (
            "idle_threads",
            format!("Idle threads: {affected} of the {team} threads of rank {rank} did almost no work."),
            "Work for every thread",
            "Parallelise the serial hot functions, or run more ranks with fewer threads each.",
        ),
        Trouble::Uneven => (
            "uneven_threads",
            format!("Uneven threads: the {team} threads of rank {rank} did unequal work."),
            "Even work among threads",
            "Split the work more finely, as with schedule(dynamic), and shorten the serial sections.",
        ),
        Trouble::OneCore => (
            "threads_on_one_core",
            format!(
                "Threads on one core: {affected} busy threads of rank {rank} were bound to CPU {cpu_binding}."
            ),
            "A core for each thread",
            "Give each rank a core for each thread: `mpirun --map-by slot:PE=N` (Open MPI), \
             `mpiexec -bind-to core:N` (MPICH) or `srun -c N`.",
        ),
    };
    let saving = format!("{cure} would save up to {}.", time_and_share(cost_s, seconds(symptom.wall_ns)));
    Finding {
        kind: kind.into(),
        cost_s,
        headline,
        saving,
        evidence,
        advice: advice.into(),
        ..Finding::default()
    }
}
