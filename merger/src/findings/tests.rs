//! Findings on made-up runs, with figures and near misses that a real job cannot be held to.

use mprof_store::profile::{Finding, Profile};
use mprof_store::rank::{
    Awaited, Counter, Doing, Function, Interval, MemoryLimit, Position, Process, RankFile, Slot, Thread,
    Usage,
};
use mprof_store::terms::{ANY_PEER, Class, NONE, OTHER, Part, PartsNs, Role, State, Volume};

use crate::made_up::*;

const SECOND: u64 = 1000 * MS;

fn kinds(profile: &Profile) -> Vec<(&str, &str)> {
    profile.findings.iter().map(|finding| (finding.kind.as_str(), finding.ranks.as_str())).collect()
}

#[track_caller]
fn assert_cost(finding: &Finding, cost_s: f64) {
    assert!((finding.cost_s - cost_s).abs() < 0.02 * cost_s, "{finding:?}");
}

fn count(file: &mut RankFile, name: &str, value: u64) {
    file.counters.push(Counter {
        name: name.into(),
        value: Some(value),
        measured_share: 1.0,
        ..Counter::default()
    });
}

/// So much of its compute time goes to that part, and the rest is work.
fn spend(file: &mut RankFile, part: Part, time_ns: u64) {
    let (mut parts, Process { wall_ns, mpi_ns, .. }) = ([0; Part::COUNT], file.process.clone());
    (parts[Part::Work as usize], parts[part as usize]) = (wall_ns - mpi_ns - time_ns, time_ns);
    file.over_time = vec![Interval { to_ns: wall_ns, mpi_ns, compute: PartsNs::from_array(parts) }];
}

/// Steps of work that each end in `call`, which takes `transfer_ns` once the last rank has arrived.
fn steps(
    size: u32,
    (call, bytes, transfer_ns): (Call, u64, u64),
    work_ns: impl Fn(u32, u32) -> u64,
) -> Vec<RankFile> {
    let longest = |step| (0..size).map(|rank| work_ns(rank, step)).max().unwrap();
    ranks(size, |file| {
        let work: Vec<u64> = (0..16).map(|step| work_ns(file.rank, step)).collect();
        let calls: Vec<u64> = (0..).zip(&work).map(|(step, own)| longest(step) - own + transfer_ns).collect();
        file.computes(call, &work);
        file.calls(call, bytes, &calls);
    })
}

#[test]
fn slow_ranks_on_one_node_point_at_the_node() {
    let mut files = steps(6, (ALLREDUCE, 8, 1000), |rank, _| if rank / 2 == 1 { 400 * MS } else { 100 * MS });
    files.iter_mut().for_each(|file| file.process.host = format!("node{}", file.rank / 2));
    let profile = merged(&files);
    assert_eq!(kinds(&profile), [("load_imbalance", "2-3")]);
    assert_cost(&profile.findings[0], 16.0 * 0.2);
    assert!(profile.findings[0].evidence.contains("share node node1"), "{:?}", profile.findings);
}

#[test]
fn ranks_late_in_turn_are_found_behind_large_messages_too() {
    for bytes in [8, 4 << 20] {
        let profile = merged(&steps(4, (ALLREDUCE, bytes, MS / 4), |rank, step| {
            u64::from(rank == step % 4) * 100 * MS
        }));
        assert_eq!(kinds(&profile), [("load_imbalance", "0-3")]);
        assert_cost(&profile.findings[0], 1.2);
    }
}

#[test]
fn steps_of_varying_length_are_healthy_when_all_ranks_vary_alike() {
    let profile = merged(&steps(4, (SENDRECV, 4 << 20, 20 * MS), |_, step| u64::from(step % 4) * 50 * MS));
    assert_eq!((kinds(&profile), profile.job.wait_s.max), (vec![], 0.0));
}

#[test]
fn transfers_that_differ_as_much_as_sizes_in_a_class_do_are_no_waiting() {
    let profile = merged(&ranks(2, |file| {
        let megabytes = u64::from(2 + file.rank);
        file.calls(SENDRECV, megabytes << 20, &[megabytes * MS; 500]);
        file.computes(SENDRECV, &[(4 - megabytes) * MS / 100; 500]);
    }));
    assert_eq!(profile.job.wait_s.max, 0.0);
}

#[test]
fn rank_that_lost_its_core_is_not_said_to_have_more_work() {
    let mut files = steps(2, (ALLREDUCE, 8, 1000), |rank, _| u64::from(1 + rank) * 100 * MS);
    for (file, [user_ns, runnable_ns]) in files.iter_mut().zip([[3200 * MS, 0], [1600 * MS; 2]]) {
        count(file, "user_s", user_ns);
        count(file, "system_s", 0);
        count(file, "runnable_s", runnable_ns);
    }
    assert_eq!(kinds(&merged(&files)), [("busy_node", "1")]);
}

#[test]
fn more_ranks_or_busy_threads_than_cpus_are_oversubscribed() {
    let bound = |bindings: [&str; 3], threads: u32| {
        let mut files = steps(3, (ALLREDUCE, 8, 1000), |_, _| 100 * MS);
        for (file, binding) in files.iter_mut().zip(bindings) {
            file.process.cpu_binding = binding.into();
            file.threads =
                (0..threads).map(|id| Thread { id, cpu_ns: SECOND, ..Thread::default() }).collect();
        }
        merged(&files)
            .findings
            .into_iter()
            .find(|finding| finding.kind == "oversubscribed")
            .map(|found| found.ranks)
    };
    assert_eq!(bound(["0-2"; 3], 1), None);
    assert_eq!(bound(["0-1"; 3], 1).unwrap(), "0-2");
    assert_eq!(bound(["0-3"; 3], 2).unwrap(), "0-2");
    assert_eq!(bound(["0", "0", "1-7"], 1).unwrap(), "0-1");
}

#[test]
fn barriers_cost_what_removing_them_could_save() {
    let profile = merged(&steps(2, (BARRIER, 0, 10 * MS), |_, _| 10 * MS));
    assert_eq!(kinds(&profile), [("barriers", "0-1")]);
    assert_cost(&profile.findings[0], 0.16);
    let uneven = merged(&steps(2, (BARRIER, 0, 1000), |rank, _| u64::from(rank) * 100 * MS));
    assert_eq!(kinds(&uneven), [("load_imbalance", "1")]);
}

#[test]
fn io_by_one_rank_is_serial_through_mpi_or_not() {
    let through_mpi = merged(&ranks(4, |file| match file.rank {
        0 => {
            file.calls(("MPI_File_write", Class::File), 1 << 30, &[4 * SECOND]);
            file.calls(BARRIER, 0, &[1000]);
        }
        _ => _ = file.calls(BARRIER, 0, &[4 * SECOND]),
    }));
    assert_eq!(kinds(&through_mpi), [("file_io", "0"), ("serial_io", "0")]);
    assert_cost(&through_mpi.findings[0], 4.0);
    assert_cost(&through_mpi.findings[1], 3.0);

    let mut files = steps(4, (ALLREDUCE, 8, 1000), |rank, _| u64::from(1 + u32::from(rank == 0)) * 100 * MS);
    files.iter_mut().for_each(|file| spend(file, Part::Io, if file.rank == 0 { 1600 * MS } else { 0 }));
    let direct = merged(&files);
    assert_eq!(kinds(&direct), [("file_io", "0"), ("load_imbalance", "0"), ("serial_io", "0")]);
    assert_cost(&direct.findings[0], 1.6);
    assert!(!direct.findings[1].advice.contains("Move work"));
}

#[test]
fn files_that_a_rank_writes_while_it_would_wait_anyway_cost_nothing() {
    let mut files = steps(2, (ALLREDUCE, 8, 1000), |rank, _| u64::from(1 + rank) * 100 * MS);
    files.iter_mut().for_each(|file| spend(file, Part::Io, if file.rank == 0 { 1600 * MS } else { 0 }));
    assert_eq!(kinds(&merged(&files))[0], ("load_imbalance", "1"));
    assert!(!kinds(&merged(&files)).contains(&("file_io", "0")));
}

#[test]
fn a_fifth_more_work_is_jitter_in_a_second_and_imbalance_in_a_minute() {
    for (step_ns, is_found) in [(50 * MS, false), (3 * SECOND, true)] {
        let profile =
            merged(&steps(2, (ALLREDUCE, 8, 1000), |rank, _| step_ns + u64::from(rank) * step_ns / 5));
        assert_eq!(!profile.findings.is_empty(), is_found, "{:?}", profile.findings);
    }
}

#[test]
fn time_that_all_ranks_spend_in_collectives_is_their_number_or_the_link() {
    let verdict = |calls: usize, each_ns: u64, nodes: u32| {
        let profile = merged(&ranks(2, |file| {
            file.process.host = format!("node{}", file.rank % nodes);
            file.computes(ALLREDUCE, &vec![SECOND / calls as u64; calls]);
            file.calls(ALLREDUCE, 8, &vec![each_ns; calls]);
        }));
        profile.findings.first().map(|finding| (finding.kind.clone(), (finding.cost_s * 10.0).round() / 10.0))
    };
    assert_eq!(verdict(200_000, 10_000, 2), Some(("collective_latency".into(), 2.0)));
    assert_eq!(verdict(200_000, 500, 2), None);
    assert_eq!(verdict(5000, 400_000, 2), Some(("slow_network".into(), 2.0)));
    assert_eq!(verdict(200, 10 * MS, 1), None);
}

#[test]
fn short_waits_in_turn_count_as_far_as_compute_varies() {
    let waited_s = |work_ns: [u64; 2]| {
        let profile = merged(&ranks(2, |file| {
            file.computes(SENDRECV, &work_ns.repeat(1000));
            file.calls(SENDRECV, 8, &[2000, 92_000].repeat(1000));
        }));
        profile.job.wait_s.max
    };
    assert!((0.07..=0.09).contains(&waited_s([MS, MS + 130_000])), "{}", waited_s([MS, MS + 130_000]));
    assert_eq!(waited_s([MS, MS]), 0.0);
}

#[test]
fn a_rank_near_its_memory_limit_is_warned_only_while_it_grows() {
    for (last_bytes, expected) in [(900, &[("out_of_memory", "0")][..]), (700, &[])] {
        let profile = merged(&ranks(1, |file| {
            file.computes(BARRIER, &[4 * SECOND]);
            file.process.memory =
                MemoryLimit { limit_bytes: 1000, used_bytes: 900, ..MemoryLimit::default() };
            let point = |(second, rss_bytes)| Usage { at_ns: second * SECOND, rss_bytes, cpu_ns: 0 };
            file.series = [(2, 500), (3, 700), (4, last_bytes)].map(point).into();
        }));
        assert_eq!(kinds(&profile), expected);
    }
}

#[test]
fn page_faults_without_a_path_are_put_in_no_place() {
    let profile = merged(&ranks(1, |file| {
        file.computes(BARRIER, &[4 * SECOND]);
        spend(file, Part::Kernel, 2 * SECOND);
        count(file, "minor_faults", 900_000);
        let function = file.functions.len() as u32;
        let (name, layer) = ("page fault".into(), "memory".into());
        file.functions.push(Function { name, class: Class::PageFault, layer, is_compute: true });
        let (site, resource, region, volume) = (OTHER, NONE, NONE, Volume::new(900_000, 0, 0));
        file.slots.push(Slot {
            function,
            site,
            resource,
            region,
            role: Role::Untimed,
            volume,
            ..Slot::default()
        });
    }));
    assert_eq!(kinds(&profile), [("kernel_time", "0")]);
    let Finding { evidence, location, path, .. } = &profile.findings[0];
    assert!(evidence.contains("900,000 page faults in code that has no path"), "{evidence}");
    assert_eq!((location, path), (&Default::default(), &None));
}

#[test]
fn slow_start_names_the_rank_that_came_last() {
    let profile = merged(&ranks(4, |file| {
        file.calls(("MPI_Init", Class::Start), 0, &[if file.rank == 2 { SECOND } else { 9 * SECOND }]);
        file.computes(BARRIER, &[10 * SECOND]);
    }));
    assert_eq!(kinds(&profile), [("start_up", "2")]);
    assert_cost(&profile.findings[0], 7.0);
}

/// A call and its peers, or `None` while computing.
type Stuck = Option<(Call<'static>, &'static [i32])>;

/// Each rank was killed after 5 s in its place.
fn hung(calls: &[Stuck]) -> Vec<RankFile> {
    ranks(calls.len() as u32, |file| {
        let (call, peers) = calls[file.rank as usize].unwrap_or((BARRIER, &[]));
        let doing = calls[file.rank as usize].map_or(Doing::Computing, |_| Doing::Calling);
        let site = file.site(call);
        file.positions =
            vec![Position { doing, for_ns: 5 * SECOND, function: site, site, ..Position::default() }];
        file.awaited = peers.iter().map(|&peer| Awaited { thread: 0, peer }).collect();
        (file.process.state, file.process.observed_unix_ns) = (State::Died, 100 * SECOND);
    })
}

#[test]
fn only_waits_that_nothing_can_end_are_a_deadlock() {
    let waitall = ("MPI_Waitall", Class::Wait);
    type Case<'a> = (&'a [Stuck], &'a [(&'a str, &'a str)]);
    let cases: [Case; 9] = [
        (&[Some((SEND, &[1])), Some((SEND, &[0])), None], &[("deadlock", "0-1")]),
        (&[Some((SEND, &[1])), Some((RECV, &[0]))], &[]),
        (&[Some((RECV, &[0])), None], &[("deadlock", "0")]),
        (&[Some((BARRIER, &[])), Some((ALLREDUCE, &[]))], &[("deadlock", "0-1")]),
        (&[Some((BARRIER, &[])), Some((BARRIER, &[]))], &[]),
        (&[Some((BARRIER, &[])), Some((RECV, &[0])), None], &[("deadlock", "0-1")]),
        (&[Some((RECV, &[ANY_PEER])), Some((RECV, &[0]))], &[("deadlock", "0-1")]),
        (&[Some((RECV, &[ANY_PEER])), Some((RECV, &[0])), None], &[("stalled", "2")]),
        (&[Some((waitall, &[1, 2])), Some((RECV, &[0])), None], &[("stalled", "2")]),
    ];
    for (calls, expected) in cases {
        assert_eq!(kinds(&merged(&hung(calls))), expected, "{calls:?}");
    }
}

#[test]
fn waits_seen_at_different_times_are_no_proof_of_a_deadlock() {
    let mut files = hung(&[Some((RECV, &[1])), Some((RECV, &[0]))]);
    files[1].process.observed_unix_ns += 60 * SECOND;
    assert_eq!(kinds(&merged(&files)), [("stalled", "0-1")]);
}

#[test]
fn collective_waits_for_absent_and_missing_members_but_not_for_those_past_it() {
    let reduce = ("MPI_Reduce", Class::AllToOne);
    let mut files = hung(&[Some((reduce, &[])), None, None, None]);
    files[1].calls(reduce, 8, &[MS]);
    files.pop();
    let profile = merged(&files);
    assert_eq!(profile.positions[0].waits_for, "2-3");
    assert!(kinds(&profile).contains(&("stalled", "2-3")), "{:?}", profile.findings);
}

#[test]
fn imbalance_shows_through_a_node_that_slows_all_ranks_alike() {
    let mut files = steps(2, (ALLREDUCE, 8, 1000), |rank, _| [900 * MS, 200 * MS][rank as usize]);
    for file in &mut files {
        count(file, "user_s", 1300 * MS);
        count(file, "system_s", 0);
        count(file, "runnable_s", 13_100 * MS);
    }
    assert_eq!(kinds(&merged(&files)), [("busy_node", "0-1"), ("load_imbalance", "0")]);
}
