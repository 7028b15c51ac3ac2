//! The rank files of an imagined stencil code. All figures follow from the rank and the site, so that
//! a test can work out what the merged profile must say.

use mprof_store::rank::{self, *};
use mprof_store::run::RunDirectory;
use mprof_store::terms::{Class, Line, NONE, PartsNs, State, Volume};

/// Site `s` calls `FUNCTIONS[s % 8]`: its name, its class, and whether it sends and receives.
pub const FUNCTIONS: [(&str, Class, bool, bool); 8] = [
    ("MPI_Isend", Class::Begin, true, false),
    ("MPI_Irecv", Class::Begin, false, true),
    ("MPI_Waitall", Class::Wait, false, false),
    ("MPI_Allreduce", Class::AllToAll, true, true),
    ("MPI_Send", Class::Send, true, false),
    ("MPI_Recv", Class::Receive, false, true),
    ("MPI_Barrier", Class::Barrier, false, false),
    ("MPI_Sendrecv", Class::SendReceive, true, true),
];
pub const RANKS_PER_NODE: u32 = 128;
pub const MESSAGES_PER_PEER: u64 = 1000;
pub const BYTES_PER_PEER: u64 = 4_096_000;
/// The frames above the sites form a binary tree, in which site `s` lies below leaf `s % LEAVES`.
pub const LEAVES: u32 = 16;
const WALL_NS: u64 = 600_000_000_000;
const STARTED_UNIX_NS: u64 = 1_700_000_000_000_000_000;

#[derive(Clone, Copy)]
pub struct Model {
    pub ranks: u32,
    pub sites: u32,
    /// Each rank sends to all others, not just to its 26 neighbours.
    pub all_to_all: bool,
    /// Each rank has its parts of compute, hot functions and costly paths for so many stretches of the run.
    pub intervals: u32,
}

impl Model {
    pub fn new(ranks: u32) -> Self {
        Self { ranks, sites: 200, all_to_all: false, intervals: 0 }
    }

    /// Of each rank.
    pub fn calls(site: u32) -> u64 {
        100 + u64::from(site)
    }

    /// Of each call, in each direction that its function has.
    pub fn bytes(site: u32) -> u64 {
        8 << (site % 13)
    }

    /// Of all calls of one rank at one site; it scatters over the ranks.
    pub fn time_ns(rank: u32, site: u32) -> u64 {
        let scatter = (u64::from(rank) * 7919 + u64::from(site) * 104_729) % 1000;
        Self::calls(site) * (200_000 + 400 * scatter)
    }

    /// Those around it in a periodic grid of three dimensions, in rising order.
    pub fn peers(&self, rank: u32) -> Vec<u32> {
        let side = f64::from(self.ranks).cbrt().ceil() as i64;
        let around =
            (0..27).map(|cell| (cell % 3 - 1) + (cell / 3 % 3 - 1) * side + (cell / 9 - 1) * side * side);
        let mut peers: Vec<u32> = match self.all_to_all {
            true => (0..self.ranks).collect(),
            false => {
                around.map(|step| (i64::from(rank) + step).rem_euclid(self.ranks.into()) as u32).collect()
            }
        };
        peers.sort_unstable();
        peers.dedup();
        peers.retain(|&peer| peer != rank);
        peers
    }

    pub fn write(
        &self,
        directory: &std::path::Path,
        ranks: impl Iterator<Item = u32>,
    ) -> mprof_store::Result<()> {
        let run = RunDirectory::new(directory);
        for file in ranks.map(|rank| self.rank_file(rank)) {
            rank::write(&run.rank_file(file.rank, &file.process), &file)?;
        }
        Ok(())
    }

    pub fn rank_file(&self, rank: u32) -> RankFile {
        // Ranks meet their sites in different orders, and so number them differently.
        let sites: Vec<u32> = (0..self.sites).map(|row| (row + rank % 16) % self.sites).collect();
        let slots: Vec<Slot> = (0..).zip(&sites).map(|(row, &site)| slot(rank, row, site)).collect();
        let mpi_ns: u64 = slots.iter().map(|slot| slot.total_ns).sum();
        let wall_ns = WALL_NS.max(2 * mpi_ns);
        let peers = self.peers(rank);
        let blocked_ns = mpi_ns / 2 / peers.len().max(1) as u64;
        let peer = |rank| Peer {
            rank,
            messages: MESSAGES_PER_PEER,
            bytes: BYTES_PER_PEER,
            blocked_ns,
            ..Default::default()
        };
        let site = |&site: &u32| Site {
            function: site % 8,
            offset: 0x1_0000 + 0x140 * u64::from(site),
            ..Default::default()
        };
        let stretch = |(row, &site): (u32, &u32)| {
            let (count, total_ns) = (Self::calls(site), (wall_ns - mpi_ns) / u64::from(self.sites));
            let (squared_ns, greatest_ns) =
                (1.1 * (total_ns as f64).powi(2) / count as f64, 2 * total_ns / count);
            Stretch {
                after: row,
                before: (row + 1) % self.sites,
                after_path: Some(row),
                before_path: Some((row + 1) % self.sites),
                count,
                total_ns,
                squared_ns,
                greatest_ns,
                ..Default::default()
            }
        };
        let path = |(row, site): (u32, &u32)| Path { site: row, callers: LEAVES - 1 + site % LEAVES };
        let mut file = RankFile {
            rank,
            world_size: self.ranks,
            process: Process {
                run_id: "generated".into(),
                host: format!("node{:05}", rank / RANKS_PER_NODE),
                pid: 1000 + rank % RANKS_PER_NODE,
                cpu_binding: (rank % RANKS_PER_NODE).to_string(),
                mpi_library: "Open MPI v4.1.4".into(),
                state: State::Finalized,
                started_unix_ns: STARTED_UNIX_NS,
                observed_unix_ns: STARTED_UNIX_NS + wall_ns,
                wall_ns,
                mpi_ns,
                ..Default::default()
            },
            command: vec![Line { text: "./stencil".into() }, Line { text: "--steps=1000".into() }],
            functions: FUNCTIONS.iter().map(|&(name, class, ..)| Function::of_mpi(name, class)).collect(),
            objects: vec![Object {
                path: "/nonexistent/stencil".into(),
                build_id: "5e".repeat(20),
                ..Default::default()
            }],
            sites: sites.iter().map(site).collect(),
            callers: (0..2 * LEAVES - 1).map(caller).collect(),
            paths: (0..).zip(&sites).map(path).collect(),
            resources: vec![Resource {
                id: 1,
                name: "MPI_COMM_WORLD".into(),
                rank,
                size: self.ranks,
                site: NONE,
                ..Default::default()
            }],
            slots,
            stretches: (0..).zip(&sites).map(stretch).collect(),
            peers: peers.into_iter().map(peer).collect(),
            ..Default::default()
        };
        add_activity(&mut file);
        add_intervals(&mut file, self.intervals);
        file
    }
}

fn caller(row: u32) -> Caller {
    let parent = row.checked_sub(1).map_or(NONE, |row| row / 2);
    Caller { parent, offset: 0x4_0000 + 0x40 * u64::from(row), ..Default::default() }
}

fn slot(rank: u32, row: u32, site: u32) -> Slot {
    let (_, _, sends, receives) = FUNCTIONS[site as usize % 8];
    let (calls, bytes, total_ns) = (Model::calls(site), Model::bytes(site), Model::time_ns(rank, site));
    Slot {
        function: site % 8,
        site: row,
        path: Some(row),
        region: NONE,
        size_class: if sends || receives { bytes.ilog2() as u8 + 1 } else { 0 },
        volume: Volume::new(calls, u64::from(sends) * calls * bytes, u64::from(receives) * calls * bytes),
        total_ns,
        least_ns: total_ns / calls / 4,
        greatest_ns: total_ns / calls * 4,
        ..Default::default()
    }
}

/// Counters, a series, and a hundred sampled frames.
fn add_activity(file: &mut RankFile) {
    let Process { wall_ns, mpi_ns, pid, .. } = file.process;
    let rss_bytes = (1 << 30) + u64::from(file.rank % 64) * 4096;
    let counters = [
        ("user_s", wall_ns - wall_ns / 100),
        ("system_s", wall_ns / 100),
        ("max_rss_bytes", rss_bytes),
        ("read_bytes", 1 << 20),
        ("written_bytes", 1 << 24),
        ("cycles", 3 * wall_ns),
        ("instructions", 5 * wall_ns),
    ];
    let counter = |(name, value): (&str, u64)| Counter {
        name: name.into(),
        value: Some(value),
        measured_share: 1.0,
        ..Default::default()
    };
    file.counters = counters.map(counter).into();
    let usage = |at_ns| Usage { at_ns, rss_bytes, cpu_ns: at_ns };
    file.series = (1..=32).map(|point| usage(wall_ns / 32 * point)).collect();
    let work_ns = wall_ns - mpi_ns;
    file.threads = vec![Thread {
        id: pid,
        name: "stencil".into(),
        cpu_ns: wall_ns,
        work_ns,
        mpi_ns,
        ..Default::default()
    }];
    let frame = |row: u32| Frame {
        parent: row.checked_sub(1).map_or(NONE, |row| row / 4),
        object: 0,
        offset: 0x8_0000 + 0x40 * u64::from(row),
        script_line: None,
    };
    file.frames = (0..100).map(frame).collect();
    let total_ns = work_ns / 75;
    file.samples = (25..100)
        .map(|frame| Samples { frame, count: total_ns / 10_000_000, total_ns, ..Default::default() })
        .collect();
}

/// Each has four hot functions and three costly paths, which is all that a keeper writes.
fn add_intervals(file: &mut RankFile, count: u32) {
    let (Process { wall_ns, mpi_ns, .. }, path_count) = (&file.process, file.paths.len() as u32);
    for interval in 0..count {
        let [width_ns, mpi_ns] = [wall_ns, mpi_ns].map(|total_ns| total_ns / u64::from(count));
        let tenth_ns = (width_ns - mpi_ns) / 10;
        let compute = PartsNs { work_ns: 9 * tenth_ns, kernel_ns: tenth_ns, ..Default::default() };
        file.over_time.push(Interval { to_ns: width_ns * u64::from(interval + 1), mpi_ns, compute });
        let hot = Highlight { interval, ..Default::default() };
        let function =
            |place| Highlight { frame: Some(25 + (interval + place) % 75), total_ns: tenth_ns, ..hot };
        let path =
            |place| Highlight { path: Some((interval + place) % path_count), total_ns: mpi_ns / 4, ..hot };
        file.hot_over_time.extend((0..4).map(function).chain((0..3).map(path)));
    }
}
