//! The reduction, on rank files made by hand. Their objects do not exist, so each is one function.

use mprof_store::rank::{
    Activity as Kind, Counter, Frame, Object, Process, Samples, ScriptLine, Thread, Usage,
};
use mprof_store::terms::NONE;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::findings::about_activity;

const SECOND: u64 = 1_000_000_000;

/// Each stack is a word of one-letter functions, outermost first.
fn sampled(stacks: &[(&str, Kind, u64)]) -> RankFile {
    let object = |letter| Object { path: format!("/no/such/{letter}"), ..Object::default() };
    let mut file = RankFile { objects: ('a'..='z').map(object).collect(), ..RankFile::default() };
    for &(stack, activity, seconds) in stacks {
        let frame = stack.bytes().fold(NONE, |parent, letter| {
            file.frames.push(Frame { parent, object: (letter - b'a').into(), ..Frame::default() });
            file.frames.len() as u32 - 1
        });
        file.samples.push(Samples { frame, activity, count: 1, total_ns: seconds * SECOND });
    }
    file
}

/// Two ranks share each node.
fn ranks(count: usize) -> Vec<Rank> {
    (0..count as u32).map(|rank| Rank { rank, node: rank / 2, ..Rank::default() }).collect()
}

fn reduce(files: &[RankFile]) -> ActivitySummary {
    let mut sums = ActivitySums::default();
    (0..).zip(files).for_each(|(row, file)| sums.add(file, row, &Symbols::default(), &TimeGrid::default()));
    sums.finish(&ranks(files.len()))
}

#[test]
fn recursion_counts_once_and_spinning_is_no_work() {
    let recursive = sampled(&[("mrrr", Kind::Work, 2), ("mrrl", Kind::Work, 3), ("mr", Kind::Mpi, 7)]);
    let activity = reduce(&[recursive, sampled(&[("ml", Kind::Work, 1)]), sampled(&[])]).activity;
    let rows: Vec<_> = (activity.hotspots.iter())
        .map(|row| (&*row.location.function, row.self_s.total, row.total_s.total, row.total_s.min_rank))
        .collect();
    assert_eq!(rows, [("[l]", 4.0, 4.0, 2), ("[r]", 2.0, 5.0, 1), ("[m]", 0.0, 6.0, 2)]);
    let calling: Vec<_> = activity.stacks.iter().filter(|stack| stack.mpi_s > 0.0).collect();
    assert_eq!((calling.len(), &*calling[0].function, calling[0].mpi_s), (1, "[r]", 7.0));
}

#[test]
fn extra_time_is_where_slow_ranks_differ_and_not_where_all_are_busy() {
    let rank = |extra| sampled(&[("ma", Kind::Work, 6), ("mb", Kind::Work, extra)]);
    let extras = reduce(&[rank(1), rank(4), rank(1)]).extra_time(&[1]);
    let extras: Vec<_> =
        extras.iter().map(|extra| (&*extra.location.function, extra.extra_s, extra.share)).collect();
    assert_eq!(extras, [("[b]", 3.0, 0.4)]);
}

#[test]
fn a_tree_too_large_for_the_profile_loses_no_time() {
    let word =
        |number: u32| (0..4).map(|at| char::from(b'a' + (number / 26_u32.pow(at) % 26) as u8)).collect();
    let words: Vec<String> = (0..12_000).map(word).collect();
    let stacks: Vec<_> = words.iter().map(|word| (word.as_str(), Kind::Work, 1)).collect();
    let stacks = reduce(&[sampled(&stacks)]).activity.stacks;
    assert!(stacks.len() <= 20_000 && stacks.iter().any(|stack| stack.function == "[other]"));
    assert_eq!(stacks.iter().map(|stack| stack.self_s).sum::<f64>(), 12_000.0);
    assert!((0..).zip(&stacks).all(|(row, stack)| stack.parent.is_none_or(|parent| parent < row)));
}

/// Each stack has lines of Python as `function:line`, outermost first, then perhaps a library; and its samples.
/// Gives the samples that count as Python's loops, and the function that is named for them.
fn in_python_loops(stacks: &[(&str, u64)]) -> (u64, String) {
    let mut file = RankFile::default();
    for &(stack, count) in stacks {
        let frame = stack.split(' ').fold(NONE, |parent, word| {
            let mut frame = Frame { parent, object: NONE, ..Frame::default() };
            if let Some((function, line)) = word.split_once(':') {
                let path =
                    if function == "_sum" { "/env/site-packages/numpy/_methods.py" } else { "/u/fit.py" };
                frame.script_line = Some(file.script_lines.len() as u32);
                let (function, line) = (function.into(), line.parse().unwrap());
                file.script_lines.push(ScriptLine { function, file: path.into(), line, first_line: 1 });
            } else {
                frame.object = file.objects.len() as u32;
                file.objects.push(Object { path: format!("/no/such/{word}.so"), ..Object::default() });
            }
            file.frames.push(frame);
            file.frames.len() as u32 - 1
        });
        file.samples.push(Samples { frame, activity: Kind::Work, count, total_ns: count * SECOND });
    }
    let summary = reduce(&[file]);
    let function = summary.hottest(Symptom::Interpreter).unwrap().location.function.clone();
    (summary.symptoms.time_s(0, Symptom::Interpreter).round() as u64, function)
}

#[test]
fn a_python_loop_counts_with_its_brief_calls_but_not_with_real_work_in_libraries() {
    let counted = |stacks: &[(&str, u64)]| in_python_loops(stacks).0;
    assert_eq!(counted(&[("step:2", 25), ("step:2 _multiarray_umath", 75)]), 100);
    assert_eq!(counted(&[("step:2", 25), ("step:2 libm", 75)]), 100);
    assert_eq!(counted(&[("step:2", 15), ("step:2 _multiarray_umath", 85)]), 15);
    assert_eq!(counted(&[("step:2", 25), ("step:2 libopenblas", 75)]), 25);
    assert_eq!(counted(&[("step:2", 25), ("step:2 libfftw3", 75)]), 25);
    let with_generator = [("step:2", 5), ("step:2 _multiarray_umath", 45), ("step:2 <genexpr>:2", 50)];
    assert_eq!(counted(&with_generator), 100);
    // All sums pass through one line of NumPy's, but only those of line 2 are tiny.
    let tiny_and_large = [
        ("step:2 _sum:49", 40),
        ("step:2 _sum:49 _multiarray_umath", 20),
        ("step:3 _sum:49 _multiarray_umath", 90),
    ];
    assert_eq!(counted(&tiny_and_large), 60);
}

#[test]
fn the_lines_of_a_long_python_loop_are_judged_together() {
    let thin = [("step:2", 4), ("step:3 _multiarray_umath", 3), ("step:4 _multiarray_umath", 3)];
    let others = [("step:9 _multiarray_umath", 80), ("norm:20 _multiarray_umath", 5)];
    assert_eq!(in_python_loops(&[&thin[..], &others].concat()).0, 10);
}

#[test]
fn a_python_loop_is_named_by_its_time_with_its_brief_calls() {
    let stacks = [("parse:2", 100), ("step:7", 90), ("step:7 _multiarray_umath", 310)];
    assert_eq!(in_python_loops(&stacks), (500, "step".into()));
}

fn counted(values: [Option<u64>; 3]) -> Vec<Counter> {
    let counter = |(name, value): (&str, _)| Counter {
        name: name.into(),
        value,
        measured_share: 0.5,
        per_node: name == "energy_j",
        reason: "forbidden".into(),
    };
    ["cycles", "instructions", "energy_j"].into_iter().zip(values).map(counter).collect()
}

#[test]
fn ratios_and_energy_are_not_summed_over_ranks_and_a_gap_is_not_zero() {
    let values =
        [[100, 200, 5_000_000].map(Some), [300, 300, 6_000_000].map(Some), [None, None, Some(1_000_000)]];
    let activity =
        reduce(&values.map(|values| RankFile { counters: counted(values), ..RankFile::default() })).activity;
    let rows: Vec<_> = (activity.counters.iter())
        .map(|row| (&*row.name, row.ranks, row.over_ranks.total, row.over_ranks.min, row.over_nodes.max))
        .collect();
    let expected = [
        ("cycles", 2, 400.0, 100.0, 400.0),
        ("instructions", 2, 500.0, 200.0, 500.0),
        ("instructions_per_cycle", 2, 1.25, 1.0, 1.25),
        ("energy_j", 3, 7.0, 1.0, 6.0),
    ];
    assert_eq!(rows, expected);
    let of_last: Vec<_> = activity.rank_counters[8..].iter().map(|counter| counter.value).collect();
    assert_eq!(of_last, [None, None, None, Some(1.0)]);
}

fn steady(seconds: u64, rss_bytes: u64, cores: u64) -> Vec<Usage> {
    (0..=10)
        .map(|tenth| tenth * seconds * SECOND / 10)
        .map(|at_ns| Usage { at_ns, rss_bytes, cpu_ns: cores * at_ns })
        .collect()
}

#[test]
fn the_series_is_bounded_and_covers_only_ranks_that_run() {
    let files =
        [steady(500, 100, 1), steady(1000, 300, 3)].map(|series| RankFile { series, ..RankFile::default() });
    let series = reduce(&files).activity.series;
    let figures = |at: usize| (series[at].mean_rss_bytes, series[at].mean_cpus, series[at].max_cpus);
    assert!((64..=128).contains(&series.len()) && series.last().unwrap().at_s == 1000.0);
    assert_eq!([figures(0), figures(series.len() - 1)], [(200.0, 2.0, 3.0), (300.0, 3.0, 3.0)]);
}

/// Seconds of work, of 10 s of wall time, the main thread's first. A library's helper sleeps beside them.
fn hybrid(works: &[u64], cpu_binding: &str) -> RankFile {
    let thread = |(id, &work): (u32, &u64)| Thread {
        id,
        cpu_binding: cpu_binding.into(),
        is_on_one_core: !cpu_binding.contains('-'),
        is_background: id as usize == works.len(),
        life_ns: 10 * SECOND,
        cpu_ns: work * SECOND,
        work_ns: work * SECOND,
        ..Thread::default()
    };
    RankFile {
        process: Process { wall_ns: 10 * SECOND, ..Process::default() },
        threads: (0..).zip(works.iter().chain(&[0])).map(thread).collect(),
        ..sampled(&[("m", Kind::Work, 1)])
    }
}

#[test]
fn threads_get_a_finding_only_where_a_cure_would_save_time() {
    for (works, binding, expected) in [
        (&[10][..], "0-7", None),
        (&[10, 10, 9, 10], "0-7", None),
        (&[0, 10, 10], "0-7", None),
        (&[10, 0], "3", None),
        (&[10, 10, 0, 0], "0-7", Some(("idle_threads", 5.0))),
        (&[10, 4], "0-7", Some(("uneven_threads", 3.0))),
        (&[4, 3, 3], "3", Some(("threads_on_one_core", 6.0))),
    ] {
        let findings = about_activity(&reduce(&[hybrid(works, binding)]));
        let found: Vec<_> = findings.iter().map(|finding| (&*finding.kind, finding.cost_s)).collect();
        assert_eq!(found, Vec::from_iter(expected), "{works:?} on {binding}");
    }
}

fn any_rank() -> impl Strategy<Value = RankFile> {
    let activity = prop::sample::select(vec![Kind::Work, Kind::Work, Kind::Mpi, Kind::Idle]);
    let stacks = prop::collection::vec(("[a-e]{1,4}", activity, 0..4_u64), 0..6);
    let works = prop::collection::vec(0..10_u64, 1..4);
    (stacks, any::<[Option<u64>; 3]>(), 1..3000_u64, works).prop_map(|(stacks, values, seconds, works)| {
        let stacks: Vec<_> =
            stacks.iter().map(|(stack, activity, time)| (&**stack, *activity, *time)).collect();
        let RankFile { process, threads, .. } = hybrid(&works, "0-3");
        RankFile {
            counters: counted(values),
            series: steady(seconds, seconds, 2),
            process,
            threads,
            ..sampled(&stacks)
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_order_and_split_gives_the_same_result(
        (files, order, parts) in prop::collection::vec(any_rank(), 1..8).prop_flat_map(|files| {
            let (order, count) = (Just((0..files.len()).collect::<Vec<_>>()).prop_shuffle(), files.len());
            (Just(files), order, prop::collection::vec(0..3_usize, count))
        })
    ) {
        let mut workers: [ActivitySums; 3] = Default::default();
        order.into_iter().for_each(|row| workers[parts[row]].add(&files[row], row as u32, &Symbols::default(), &TimeGrid::default()));
        let mut merged = ActivitySums::default();
        for worker in workers {
            merged.merge(postcard::from_bytes(&postcard::to_allocvec(&worker).unwrap()).unwrap());
        }
        let (merged, serial) = (merged.finish(&ranks(files.len())), reduce(&files));
        prop_assert_eq!(merged.extra_time(&[0]), serial.extra_time(&[0]));
        prop_assert_eq!((&merged.activity, about_activity(&merged)), (&serial.activity, about_activity(&serial)));
    }
}
