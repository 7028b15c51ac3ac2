//! Findings about how the job was started and placed.

use std::collections::BTreeSet;

use mprof_store::profile::Finding;
use mprof_store::ranges;
use mprof_store::terms::{Class, Part};
use mprof_store::units::{counted, duration, seconds};

use super::cause::SHARE;
use super::job::{Job, finding, names};
use crate::reduction::RankSummary;
use crate::wording::{self, percent_of};

/// Every library takes a moment to start, and on a busy node a second or two.
const SLOW_START_S: f64 = 2.0;

pub fn start_up(job: &Job) -> Option<Finding> {
    let start_s = |rank: &RankSummary| seconds(rank.start_ns);
    let cost_s = job.mean(start_s);
    if cost_s < SLOW_START_S || !job.is_notable(cost_s / 2.0) {
        return None;
    }
    // Ranks leave MPI_Init together, so those with far less time in it came last.
    let longest_s = job.greatest(start_s);
    let late: Vec<_> = job.ranks.iter().filter(|rank| start_s(rank) < longest_s / 2.0).collect();
    let cause =
        if late.is_empty() { String::new() } else { format!(" The last to get there: {}.", names(&late)) };
    let ranks = if late.is_empty() { job.ranks.iter().collect() } else { late };
    Some(Finding {
        headline: format!("Slow start: MPI took {} to start, for a run of {}.", duration(cost_s), duration(job.wall_s)),
        saving: format!("A quicker start would save about {}, which the wall time leaves out.", duration(cost_s)),
        evidence: format!("The longest that a rank spent starting MPI was {}.{cause}", duration(longest_s)),
        advice: "Do more work in each launch, keep the program and its libraries on a fast file system, and start \
                 through PMIx."
            .to_owned(),
        path: job.top_path(|site, class| if class == Class::Start { site.time_s.total } else { 0.0 }),
        ..finding("start_up", &ranks, cost_s)
    })
}

pub fn oversubscribed(job: &Job) -> Option<Finding> {
    let crowds = crowds(job);
    let worst = crowds.iter().min_by(|one, other| other.load().total_cmp(&one.load()))?;
    let ranks: Vec<&RankSummary> = crowds.iter().flat_map(|crowd| crowd.ranks.iter().copied()).collect();
    let nodes = ranks.iter().map(|rank| &rank.host).collect::<BTreeSet<_>>().len() as u64;
    let who = counted(worst.ranks.len() as u64, "rank");
    let who = if worst.threads > worst.ranks.len() as u64 {
        format!("{} of {who}", counted(worst.threads, "busy thread"))
    } else {
        who
    };
    // Ranks can take from each other no more than the CPU time that they used.
    let used_ns: Option<f64> = worst.ranks.iter().map(|rank| Some(rank.cpu_ns? as f64)).sum();
    let taken_s =
        used_ns.map_or(job.wall_s, |used_ns| used_ns / 1e9 / worst.cpus as f64) * (1.0 - 1.0 / worst.load());
    // A team also waits for each of its threads that has no CPU.
    let teams_s = if worst.threads > worst.ranks.len() as u64 {
        job.least(|rank| job.part_s(rank, Part::Threads))
    } else {
        0.0
    };
    let cost_s = (job.losses.contention_s.min(taken_s) + teams_s).min(job.wall_s);
    Some(Finding {
        headline: format!(
            "Oversubscribed: {who} shared {} on {}.",
            counted(worst.cpus, "CPU"),
            worst.ranks[0].host
        ),
        saving: if job.is_notable(cost_s) {
            format!("A CPU for each would save about {}.", job.amount(cost_s))
        } else {
            "It cost little this time, but it blurs the other figures.".to_owned()
        },
        evidence: format!("It concerns {} on {}.{}", names(&ranks), counted(nodes, "node"), delay(job)),
        advice:
            "Start fewer ranks or threads on each node, or check the launcher's binding and OMP_NUM_THREADS."
                .to_owned(),
        is_minor: !job.is_notable(cost_s) && worst.load() < 2.0,
        ..finding("oversubscribed", &ranks, cost_s)
    })
}

pub fn busy_node(job: &Job) -> Option<Finding> {
    let cost_s = job.losses.contention_s;
    if !job.is_major(cost_s, SHARE) || !crowds(job).is_empty() {
        return None;
    }
    let ranks = job.leaders(0.5, |rank| seconds(rank.delay_ns));
    let hosts: BTreeSet<String> = ranks.iter().map(|rank| rank.host.clone()).collect();
    Some(Finding {
        headline: format!("Busy node: other work kept {} off the CPU.", names(&ranks)),
        saving: format!("CPUs of their own would save about {}.", job.amount(cost_s)),
        evidence: format!("The job itself fits the CPUs of {}.{}", wording::list(hosts), delay(job)),
        advice: "Ask for exclusive nodes, bind ranks to cores, and check for a CPU quota or stray processes."
            .to_owned(),
        ..finding("busy_node", &ranks, cost_s)
    })
}

fn delay(job: &Job) -> String {
    match job.mean(|rank| seconds(rank.delay_ns)) {
        0.0 => String::new(),
        delay_s => format!(
            " On average a rank could run but had no CPU for {} of the run.",
            percent_of(delay_s, job.wall_s)
        ),
    }
}

/// Ranks of one node that have more busy threads than CPUs between them.
struct CrowdedRanks<'a> {
    ranks: Vec<&'a RankSummary>,
    threads: u64,
    cpus: u64,
}

impl<'a> CrowdedRanks<'a> {
    fn of(ranks: Vec<&'a RankSummary>) -> Option<Self> {
        let bindings: BTreeSet<&str> = ranks.iter().map(|rank| rank.cpu_binding.as_str()).collect();
        let cpus = ranges::parse(&Vec::from_iter(bindings).join(",")).ok()?.len();
        let threads = ranks.iter().map(|rank| u64::from(rank.runnable_threads)).sum();
        (cpus > 0 && threads > cpus).then_some(Self { ranks, threads, cpus })
    }

    fn load(&self) -> f64 {
        self.threads as f64 / self.cpus as f64
    }
}

/// Whole nodes; else ranks that are bound alike, whatever CPUs their node has to spare.
fn crowds<'a>(job: &Job<'a>) -> Vec<CrowdedRanks<'a>> {
    let mut bound: Vec<&RankSummary> = job.ranks.iter().filter(|rank| !rank.cpu_binding.is_empty()).collect();
    bound.sort_by_key(|rank| (&rank.host, &rank.cpu_binding));
    let on_node = |node: &[&'a RankSummary]| match CrowdedRanks::of(node.to_vec()) {
        Some(crowd) => vec![crowd],
        None => (node.chunk_by(|one, other| one.cpu_binding == other.cpu_binding))
            .filter_map(|alike| CrowdedRanks::of(alike.to_vec()))
            .collect(),
    };
    bound.chunk_by(|one, other| one.host == other.host).flat_map(on_node).collect()
}
