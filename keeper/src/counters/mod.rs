//! Figures of the whole process, of its threads and of its node.

mod energy;
mod events;
mod memory_limit;
mod names;
mod rights;
mod row;
mod series;
mod threads;

use mprof_record::{Phase, Record};
use mprof_store::rank::{Counter, RankFile, Usage};
use mprof_store::terms::DEFAULT_EVENTS_WARNING;

pub use names::check_counter_names;
pub use rights::{Rights, counter_rights, refusal};
pub use threads::Threads;

use crate::convert::{Time, warn};
use crate::procfs::{self, Gauge, Proc, Stat};
use crate::system;
use energy::Energy;
use events::Events;
use memory_limit::Limits;
use row::counter;
use series::Series;

/// Names, bindings and context switches cost more to read, and matter less from moment to moment.
const LOOKS_PER_CLOSE_LOOK: u64 = 10;
/// Each counter, and its line in `/proc/PID/io`.
const IO_COUNTERS: [(&str, &str); 2] = [("read_bytes", "rchar"), ("written_bytes", "wchar")];

/// Keeps the last figures that it could read, since a killed rank takes its own with it.
pub struct Counters {
    record: Record,
    pid: u32,
    proc: Proc,
    stat_gauge: Gauge,
    io_gauge: Gauge,
    looks: u64,
    stat: Option<Stat>,
    io: String,
    max_rss_bytes: Option<u64>,
    threads: Threads,
    series: Series,
    events: Events,
    energy: Energy,
    limits: Limits,
    /// The events that the user has named.
    wanted: Vec<String>,
}

impl Counters {
    pub fn start(record: Record, event_names: &[String]) -> Self {
        let pid = record.header().pid.get();
        let proc = Proc::of(pid);
        Self {
            record,
            pid,
            stat_gauge: proc.gauge("stat", true),
            io_gauge: proc.gauge("io", true),
            looks: 0,
            stat: None,
            io: String::new(),
            max_rss_bytes: None,
            threads: Threads::new(pid),
            series: Series::default(),
            events: Events::open(pid, &proc, event_names),
            energy: Energy::of_node(),
            limits: Limits::of(&proc),
            wanted: event_names.iter().map(|name| name.to_lowercase().replace('-', "_")).collect(),
            proc,
        }
    }

    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    /// The kernel takes a dying process's memory first, and says that it has ended only when all is freed.
    /// One whose main thread has left looks the same.
    pub fn seems_to_be_dying(&self) -> bool {
        self.stat.as_ref().is_some_and(|stat| stat.rss_pages == 0)
    }

    pub fn look(&mut self) {
        self.read(self.looks.is_multiple_of(LOOKS_PER_CLOSE_LOOK));
        self.energy.look();
        self.looks += 1;
    }

    fn read(&mut self, closely: bool) {
        let is_the_rank = |stat: &Stat| self.stat.as_ref().is_none_or(|earlier| earlier.born == stat.born);
        let Some(stat) = self.stat_gauge.text().as_deref().and_then(Stat::parse).filter(is_the_rank) else {
            return;
        };
        if let Some(io) = self.io_gauge.text() {
            self.io = io;
        }
        // A process that is ending has given up its memory, and shows none.
        let rss_bytes = Some(stat.rss_pages * system::page_bytes()).filter(|&bytes| bytes > 0);
        let peak = closely.then(|| procfs::number(&self.proc.text("status")?, "VmHWM")).flatten();
        self.max_rss_bytes = self.max_rss_bytes.max(rss_bytes).max(peak);
        rss_bytes.inspect(|&bytes| self.limits.look(bytes, stat.virtual_bytes));

        let header = self.record.header();
        let start = Some(header.wall_start.get()).filter(|&start| start != 0);
        let since_start_ns = start.map(|start| Time::of(header).ns_since(start));
        self.threads.look(closely, stat.threads, since_start_ns);
        self.stat = Some(stat);

        if let (Some(at_ns), Some(rss_bytes), Some(cpu_ns)) =
            (since_start_ns, rss_bytes, system::cpu_ns(self.pid))
        {
            self.series.add(Usage { at_ns, rss_bytes, cpu_ns });
        }
    }

    pub fn look_closely(&mut self) {
        self.read(true);
    }

    /// Events and energy as they are now, and the rest as of the last look.
    pub fn fill(&mut self, file: &mut RankFile) {
        let header = self.record.header();
        let has_ended_mpi = matches!(header.phase(), Phase::Finalized | Phase::Aborted);
        let own = Some(&header.usage).filter(|usage| has_ended_mpi && usage.stored.acquire() != 0);
        let (stat, totals) = (self.stat.as_ref(), self.threads.totals());
        // The rank's own peak is only a stand-in: it includes that of the launcher which forked it.
        let max_rss_bytes = self.max_rss_bytes.or(own.map(|own| own.max_rss_bytes.get()));
        let figures = [
            ("user_s", own.map(|own| own.user_ns.get()).or(stat.map(|stat| stat.user_ns))),
            ("system_s", own.map(|own| own.system_ns.get()).or(stat.map(|stat| stat.system_ns))),
            ("runnable_s", totals.runnable_ns),
            ("max_rss_bytes", max_rss_bytes),
            ("minor_faults", own.map(|own| own.minor_faults.get()).or(stat.map(|stat| stat.minor_faults))),
            ("major_faults", own.map(|own| own.major_faults.get()).or(stat.map(|stat| stat.major_faults))),
            ("voluntary_switches", own.map(|own| own.voluntary_switches.get()).or(totals.voluntary_switches)),
            (
                "involuntary_switches",
                own.map(|own| own.involuntary_switches.get()).or(totals.involuntary_switches),
            ),
            ("threads", self.threads.most_at_once()),
        ];
        let io = IO_COUNTERS.map(|(name, line)| (name, procfs::number(&self.io, line)));
        for (name, value) in figures.into_iter().chain(io) {
            file.counters.push(counter(name, value.ok_or_else(|| "/proc did not show it".into())));
        }
        let first_event = file.counters.len();
        file.counters.extend(self.events.read());
        let is_wanted = |gap: &Counter| self.wanted.iter().any(|name| gap.name.starts_with(name));
        let is_default = |at: usize, gap: &Counter| at >= first_event && !is_wanted(gap);
        warn_of_gaps(file, "not counted", |at, gap| !is_default(at, gap));
        warn_of_gaps(file, DEFAULT_EVENTS_WARNING, is_default);
        self.limits.fill(&mut file.process);
        file.counters.push(Counter { per_node: true, ..counter("energy_j", self.energy.microjoules()) });
        file.series = self.series.points();
        self.threads.fill(file);
    }
}

/// One line for each reason, with the counters that it keeps from us.
fn warn_of_gaps(file: &mut RankFile, lead: &str, is_meant: impl Fn(usize, &Counter) -> bool) {
    let gaps = file
        .counters
        .iter()
        .enumerate()
        .filter(|&(at, counter)| counter.value.is_none() && is_meant(at, counter));
    let gaps: Vec<Counter> = gaps.map(|(_, counter)| counter.clone()).collect();
    for Counter { reason, .. } in &gaps {
        let names: Vec<&str> =
            gaps.iter().filter(|gap| gap.reason == *reason).map(|gap| &*gap.name).collect();
        warn(file, format!("{lead}: {} ({reason})", names.join(", ")));
    }
}
