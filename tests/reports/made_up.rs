//! Profiles that no job on one machine could leave: any number of ranks, with a row in every table.

use std::path::PathBuf;

use mprof_store::profile::*;
use mprof_store::terms::{Class, Line, Parts, ResourceKind, State, Volume};

use crate::support::Scratch;

pub const SITES: u32 = 200;
pub const RANKS_PER_NODE: u32 = 50;
/// It computes for the whole 10 s; the others for 4 s, of which they then wait 5 s.
pub const SLOW_RANK: u32 = 77;

fn spread(each: f64, ranks: u32) -> Spread {
    Spread { total: each * f64::from(ranks), min: each, mean: each, max: each, ..Spread::default() }
}

fn location(name: &impl Fn(&str) -> String, function: &str, line: u32) -> Location {
    let (function, file, object) = (name(function), name("/src/halo.c"), name("/bin/solver"));
    Location { function, file, line, object, offset: line.into() }
}

/// Each rank sends 10 messages of 100 bytes to each of the next `neighbours` ranks.
/// Every text that a user could choose passes through `name`.
pub fn profile(ranks: u32, neighbours: u32, name: impl Fn(&str) -> String) -> Profile {
    let each = |time_s| spread(time_s, ranks);
    let rank = |rank| {
        let (compute_s, mpi_s, wait_s) = if rank == SLOW_RANK { (10.0, 0.0, 0.0) } else { (4.0, 6.0, 5.0) };
        let (state, node) = (State::Finalized, rank / RANKS_PER_NODE);
        Rank {
            rank,
            state,
            node,
            wall_s: 10.0,
            compute_s,
            mpi_s,
            wait_s,
            wait_upper_s: wait_s,
            ..Rank::default()
        }
    };
    let node = |node| Node {
        host: name(&format!("node{node}")),
        ranks: RANKS_PER_NODE,
        compute_s: spread(4.0, RANKS_PER_NODE),
        mpi_s: spread(6.0, RANKS_PER_NODE),
        wait_s: spread(5.0, RANKS_PER_NODE),
    };
    let function = |name: &str| Function {
        name: name.into(),
        class: Class::Send,
        volume: Volume::new(1000, 100_000, 0),
        time_s: each(2.0),
        ..Function::default()
    };
    let site = |index| Site {
        function: "MPI_Send".into(),
        caller: location(&name, &format!("exchange{index}"), index + 1),
        source: name("MPI_Send(&halo);"),
        volume: Volume::new(u64::from(index) + 1, 0, 0),
        time_s: each(1.0 / f64::from(index + 1)),
        wait_s: each(0.5 / f64::from(index + 1)),
        ..Site::default()
    };
    // Each site has one path, from `main`.
    let main = Frame { parent: None, location: location(&name, "main", 999) };
    let frame = |index| Frame { parent: Some(0), location: site(index).caller };
    let path = |index| Path {
        layer: "mpi".into(),
        class: Class::Send,
        own: site(index),
        site: Some(index),
        frame: index + 1,
        ..Path::default()
    };
    let size = |site: u32| SizeClass {
        site,
        least_bytes: 1 << (site % 20),
        greatest_bytes: (2 << (site % 20)) - 1,
        volume: Volume::new(u64::from(site) + 1, 0, 0),
        time_s: 1.0,
        ..SizeClass::default()
    };
    let channel = |kind| Resource {
        kind,
        name: name("channel"),
        size: ranks,
        volume: Volume::new(1, 0, 0),
        ..Resource::default()
    };
    let pair = |from, step| Traffic { world: 0, from, to: (from + step) % ranks, messages: 10, bytes: 1000 };
    let finding = Finding {
        kind: "load_imbalance".into(),
        ranks: SLOW_RANK.to_string(),
        cost_s: 6.0,
        headline: name("Load imbalance: the others waited for rank 77."),
        saving: name("Even work would save up to 6.0 s."),
        evidence: name("It loses the time in relax."),
        advice: name("Spread the work."),
        ..Finding::default()
    };
    Profile {
        job: Job {
            run_id: name("run"),
            job_id: name("job"),
            mpi_library: name("Some MPI"),
            ranks,
            ranks_recorded: ranks,
            complete: true,
            exit_status: Some(0),
            wall_s: each(10.0),
            compute_s: each(4.0),
            mpi_s: each(6.0),
            wait_s: each(5.0),
            overhead_s: 0.002,
            traffic_block: 1,
            ..Job::default()
        },
        command: vec![Line { text: name("solver") }],
        warnings: vec![Line { text: name("something was lost") }],
        ranks: (0..ranks).map(rank).collect(),
        nodes: (0..ranks.div_ceil(RANKS_PER_NODE)).map(node).collect(),
        functions: ["MPI_Send", "MPI_Recv", "MPI_Wait"].map(function).into(),
        sites: (0..SITES).map(site).collect(),
        paths: (0..SITES).map(path).collect(),
        frames: [main].into_iter().chain((0..SITES).map(frame)).collect(),
        sizes: (0..SITES).map(size).collect(),
        resources: [ResourceKind::Communicator, ResourceKind::Window, ResourceKind::File].map(channel).into(),
        traffic: (0..ranks).flat_map(|from| (1..=neighbours).map(move |step| pair(from, step))).collect(),
        one_sided_traffic: vec![OneSidedTraffic {
            target: 1,
            volume: Volume::new(3, 24, 0),
            ..Default::default()
        }],
        efficiency: Efficiency { parallel: Some(0.4), load_balance: Some(0.4), communication: Some(1.0) },
        findings: vec![finding; 5],
        stretches: vec![Stretch { after: 0, before: 1, count: 1, time_s: each(4.0), greatest_s: 4.0 }],
        path_stretches: vec![PathStretch {
            before_path: 1,
            count: 1,
            time_s: each(4.0),
            ..PathStretch::default()
        }],
        regions: vec![Region { name: name("solve"), calls: 1, time_s: each(9.0), ..Region::default() }],
        activity: activity(ranks, &name),
        overview: overview(ranks),
        account: account(ranks, &name),
        ..Profile::default()
    }
}

/// `main` calls `relax` for 3 s and `exchange` for 1 s, which is in MPI for 6 s more.
fn activity(ranks: u32, name: &impl Fn(&str) -> String) -> Activity {
    let frame = |parent, function, self_s, mpi_s| Stack {
        parent,
        function: name(function),
        self_s,
        mpi_s,
        ..Stack::default()
    };
    let usage = |second: u32| Usage {
        at_s: second.into(),
        mean_rss_bytes: f64::from(second << 20),
        max_rss_bytes: f64::from(second << 21),
        mean_cpus: 0.9,
        max_cpus: 1.0,
    };
    let measured =
        Counter { name: "user_s".into(), ranks, over_ranks: spread(9.0, ranks), ..Counter::default() };
    let values = [Some(9.0), None].map(|value| CounterValue { value });
    Activity {
        counters: vec![
            measured,
            Counter { name: "cycles".into(), reason: name("no counter"), ..Counter::default() },
        ],
        rank_counters: (0..ranks).flat_map(|_| values.clone()).collect(),
        series: (0..=10).map(usage).collect(),
        hotspots: vec![Hotspot {
            location: location(name, "relax", 7),
            self_s: spread(3.0, ranks),
            caller: location(name, "step", 21),
            via: name("sweep"),
            caller_share: Some(0.75),
            ..Hotspot::default()
        }],
        lines: vec![HotLine {
            location: location(name, "step", 21),
            source: name("sweep(grid);"),
            self_s: spread(3.5, ranks),
            total_s: spread(4.0, ranks),
        }],
        missing_symbols: vec![MissingSymbols {
            object: name("libsweep.so"),
            share_without_lines: 0.5,
            share_without_names: 0.125,
            advice: name("install the package sweep-dbgsym"),
        }],
        sampling: Sampling { cut_off_share: Some(0.02) },
        stacks: vec![
            frame(None, "main", 0.0, 0.0),
            frame(Some(0), "relax", 3.0, 0.0),
            frame(Some(0), "exchange", 1.0, 6.0),
        ],
        threads: vec![Thread { name: name("worker"), cpu_s: 1.0, ..Thread::default() }],
    }
}

/// Of each rank's compute, 1 s goes to a file, and the rest is work. All of it lies in the first 4 s.
fn account(ranks: u32, name: &impl Fn(&str) -> String) -> Account {
    let each = |time_s| spread(time_s, ranks);
    let parts = |work_s, io_s| Parts { work_s, io_s, ..Parts::default() };
    let spreads = |parts: Parts<f64>| Parts::from_fn(|part| each(*parts.get(part)));
    let of_second = |second| match second {
        0..3 => (0.0, parts(1.0, 0.0)),
        3 => (0.0, parts(0.0, 1.0)),
        _ => (1.0, parts(0.0, 0.0)),
    };
    let interval = |second: u32| {
        let (mpi_s, compute) = of_second(second);
        let (from_s, to_s) = (second.into(), (second + 1).into());
        Interval { from_s, to_s, mpi_s: each(mpi_s), compute_s: each(1.0 - mpi_s), compute: spreads(compute) }
    };
    let of_rank = |rank_row| {
        (0..10).map(move |interval| RankInterval {
            rank_row,
            interval,
            mpi_s: of_second(interval).0,
            compute: of_second(interval).1,
        })
    };
    let rank_parts = |rank| {
        let compute = parts(if rank == SLOW_RANK { 9.0 } else { 3.0 }, 1.0);
        RankParts { has_parts: true, compute, ..RankParts::default() }
    };
    let highlight = |interval| {
        let (location, path) = if interval < 4 {
            (location(name, "relax", 0), None)
        } else {
            (location(name, "exchange0", 1), Some(0))
        };
        Highlight { interval, location, path, time_s: ranks.into() }
    };
    Account {
        totals: Totals { ranks_with_parts: ranks, compute: spreads(parts(3.0, 1.0)), ..Totals::default() },
        rank_parts: (0..ranks).map(rank_parts).collect(),
        over_time: (0..10).map(interval).collect(),
        rank_over_time: (0..ranks).step_by(ranks.div_ceil(256) as usize).flat_map(of_rank).collect(),
        hot_over_time: (0..10).map(highlight).collect(),
        io_files: vec![IoFile {
            path: name("/data/out.*"),
            ranks,
            writes: 2,
            time_s: each(1.0),
            ..IoFile::default()
        }],
        io_sizes: vec![IoSize {
            is_write: true,
            least_bytes: 8,
            greatest_bytes: 15,
            calls: 2,
            ..IoSize::default()
        }],
        parallel_regions: vec![ParallelRegion {
            location: location(name, "relax", 5),
            source: name("#pragma omp parallel"),
            calls: 1,
            threads: 1,
            time_s: each(3.0),
            ..ParallelRegion::default()
        }],
        work_kinds: vec![WorkKind { kind: "own".into(), time_s: each(3.0), share: 1.0 }],
    }
}

/// All compute in the first 4 s, and all waiting after.
fn overview(ranks: u32) -> Overview {
    let (columns, ranks_per_row) = (500, ranks.div_ceil(128));
    let cell = |index| match index % columns < 200 {
        true => Cell { compute: 255, ..Cell::default() },
        false => Cell { waiting: 255, ..Cell::default() },
    };
    let grid = Grid { ranks_per_row, columns, column_s: 0.02, events: 1000, ..Grid::default() };
    Overview { grid, cells: (0..columns * ranks.div_ceil(ranks_per_row)).map(cell).collect() }
}

pub fn add_devices(profile: &mut Profile, name: impl Fn(&str) -> String) {
    let (time_s, device) = (spread(2.0, profile.job.ranks), name("card"));
    profile.gpu.devices = vec![Device {
        name: device.clone(),
        host: name("n0"),
        ranks: "0".into(),
        rank_count: 1,
        kernel_s: 2.0,
        copy_s: 2.0,
    }];
    profile.gpu.kernels = vec![Kernel { name: name("stencil"), device, calls: 8, time_s }];
    profile.gpu.copies = vec![GpuCopies { direction: "to_host".into(), calls: 2, bytes: 64, time_s }];
    profile.gpu.errors =
        vec![GpuError { function: "clFinish".into(), error: name("CL_OUT_OF_RESOURCES"), calls: 1 }];
    profile.library_calls =
        vec![LibraryCalls { name: name("dgemm_"), object: name("libblas.so"), calls: 3, time_s }];
}

pub fn add_page_faults(profile: &mut Profile) {
    let mut path =
        Path { layer: "memory".into(), class: Class::PageFault, site: None, ..profile.paths[0].clone() };
    path.own.function = "page fault".into();
    profile.paths.push(path);
}

/// Rank 5 aborts; each other rank is left in a receive at one of `places` sites.
pub fn abort(profile: &mut Profile, places: u32) {
    profile.job = Job { complete: false, exit_status: Some(3), first_ended: Some(5), ..profile.job.clone() };
    profile.ranks.iter_mut().for_each(|rank| rank.state = State::Died);
    (profile.ranks[5].state, profile.ranks[5].abort_code) = (State::Aborted, Some(3));
    let position = |rank_row| Position {
        rank_row,
        in_call: true,
        for_s: 2.0,
        site: rank_row % places,
        path: None,
        peer: Some(5),
        waits_for: "5".into(),
    };
    profile.positions = (0..profile.job.ranks).filter(|&rank| rank != 5).map(position).collect();
}

pub fn save(scratch: &Scratch, name: &str, profile: &Profile) -> PathBuf {
    let path = scratch.join(name);
    write(&path, profile, []).unwrap();
    path
}
