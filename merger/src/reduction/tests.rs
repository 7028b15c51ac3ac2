//! The reduction: any order and split, exact spreads, and files that do not belong.

use mprof_store::profile::{self, Profile};
use mprof_store::rank::{RankFile, Region};
use mprof_store::terms::{Line, NONE, OTHER, State};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Inputs, Inventory, Plan, Sums, WorkerFiles};
use crate::made_up::*;
use crate::{DraftProfile, Request, merge, survey};

const CALLS: [Call; 5] = [ALLREDUCE, BARRIER, RECV, SEND, SENDRECV];

/// For each rank, if it is there: which call, its bytes and its time.
type Script = Vec<Option<Vec<(usize, u64, u64)>>>;

fn script() -> impl Strategy<Value = Script> {
    // Few distinct times, so that there are ties.
    let call =
        (0..CALLS.len(), prop_oneof![Just(8u64), 0..1u64 << 24], (0..4u64).prop_map(|n| n * 77_777_777));
    let rank = prop::option::weighted(0.9, prop::collection::vec(call, 0..6));
    prop::collection::vec(rank, 1..14).prop_filter("no rank", |ranks| ranks.iter().any(Option::is_some))
}

fn play(script: &Script) -> Vec<RankFile> {
    let size = script.len() as u32;
    let file = |(number, calls): (u32, &Option<Vec<_>>)| {
        let mut file = rank(number, size);
        file.process.host = format!("node{}", number % 3);
        for (at, &(call, bytes, time_ns)) in (0..).zip(calls.as_ref()?) {
            let name = format!("region {call}");
            file.regions.push(Region { name, parent: NONE, calls: 1, total_ns: 2 * time_ns, thread: 0 });
            // Every other rank has no paths, as in format 1.
            if number % 2 == 0 {
                file.calls(CALLS[call], bytes, &[time_ns, time_ns / 3]).region = at;
                file.computes(CALLS[call], &[time_ns, bytes]);
                file.path(CALLS[call], &["wrapper"]);
                file.paths.clear();
            } else {
                let path = file.path(CALLS[call], &["wrapper", ["even", "odd"][bytes as usize % 2], "main"]);
                file.calls_on(path, bytes, &[time_ns, time_ns / 3]).region = at;
                file.computes_between([0, path], &[time_ns, bytes]);
            }
            file.warnings.push(Line { text: format!("warning {call}") });
        }
        file.sends_to((number + 1) % size, number.into());
        Some(file)
    };
    (0..).zip(script).filter_map(file).collect()
}

fn sent<T: Serialize + DeserializeOwned>(value: T) -> T {
    postcard::from_bytes(&postcard::to_allocvec(&value).unwrap()).unwrap()
}

/// Merges partial results in a tree whose shape `picks` chooses.
fn reduce<T: Serialize + DeserializeOwned>(mut parts: Vec<T>, picks: &[usize], merge: fn(&mut T, T)) -> T {
    for pick in picks.chunks(2).take(parts.len() - 1) {
        let other = sent(parts.remove(pick[0] % parts.len()));
        let into = pick[1] % parts.len();
        merge(&mut parts[into], other);
    }
    parts.pop().unwrap()
}

fn merge_by_workers(request: &Request, workers: usize, picks: &[usize]) -> Profile {
    let inputs = Inputs::list(request).unwrap();
    let mut hands = vec![Vec::new(); workers];
    inputs.files.iter().zip(picks).rev().for_each(|(file, pick)| hands[pick % workers].push(file.clone()));
    let (mut workers, inventories): (Vec<_>, _) =
        hands.iter().map(|hand| WorkerFiles::read(hand, request).unwrap()).unzip();
    let plan = sent(Plan::new(reduce(inventories, picks, Inventory::merge), inputs, request).unwrap());
    let sums =
        workers.iter_mut().map(|own_files| own_files.sum(&plan, &plan.symbols(), request).unwrap()).collect();
    let draft = DraftProfile::new(&plan, reduce(sums, picks, Sums::merge), &plan.symbols(), request);
    let of_row = |row| workers.iter().flat_map(move |own_files| own_files.rank_sites(row..row + 1));
    draft.write(&request.profile_path().unwrap(), (0..plan.row_count()).flat_map(of_row)).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_order_and_split_of_files_gives_the_same_bits(
        script in script(), workers in 1..8usize, picks in prop::collection::vec(0..1000usize, 16)
    ) {
        let (_directory, request) = write(&play(&script));
        let path = request.profile_path().unwrap();
        let serial = merge(&Request { threads: Some(1), ..request.clone() }).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        prop_assert_eq!(merge_by_workers(&request, workers, &picks), serial);
        prop_assert!(std::fs::read(&path).unwrap() == bytes);
    }

    #[test]
    fn spreads_and_rank_rows_are_those_of_a_plain_sum(script in script()) {
        let files = play(&script);
        let (_directory, request) = write(&files);
        let merged = merge(&request).unwrap();
        let reader = profile::Reader::open(&request.profile_path().unwrap()).unwrap();
        for (number, site) in (0..).zip(&merged.sites) {
            let time_s = |file: &RankFile| {
                let slots = file.slots.iter().filter(|slot| file.functions[slot.function as usize].name == site.function);
                slots.map(|slot| slot.total_ns).sum::<u64>() as f64 / 1e9
            };
            let times: Vec<f64> = files.iter().map(time_s).collect();
            let first_with = |time| files[times.iter().position(|&other| other == time).unwrap()].rank;
            let (min, max) = times.iter().fold((f64::MAX, 0.0), |(min, max), time| (time.min(min), time.max(max)));
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            let variance = times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / times.len() as f64;
            let spread = site.time_s;
            prop_assert_eq!((spread.min, spread.min_rank), (min, first_with(min)));
            prop_assert_eq!((spread.max, spread.max_rank), (max, first_with(max)));
            prop_assert!((spread.mean - mean).abs() < 1e-9 && (spread.stddev - variance.sqrt()).abs() < 1e-9);
            for (file, &time) in files.iter().zip(&times) {
                let rows = reader.rank_sites(&merged.ranks[file.rank as usize]).unwrap();
                prop_assert!(rows.is_sorted_by(|one, other| one.time_s >= other.time_s));
                prop_assert_eq!(rows.iter().find(|row| row.site == number).map_or(0.0, |row| row.time_s), time);
            }
        }
    }
}

fn barriers(size: u32) -> Vec<RankFile> {
    ranks(size, |file| _ = file.calls(BARRIER, 0, &[MS]))
}

#[track_caller]
fn assert_warns_once(profile: &Profile, text: &str) {
    let said = profile.warnings.iter().filter(|warning| warning.text.contains(text));
    assert_eq!(said.count(), 1, "{text:?} in {:?}", profile.warnings);
}

#[test]
fn mix_of_runs_is_refused_with_their_ids_until_one_is_chosen() {
    let mut files = barriers(2);
    files.extend(ranks(3, |file| file.process.run_id = "later".into()));
    let (_directory, request) = write(&files);
    let error = survey(&request).unwrap_err().to_string();
    assert!(error.contains("later (3 files) and run (2 files)") && error.contains("--run"), "{error}");
    let chosen = survey(&Request { run_id: Some("run".into()), ..request.clone() }).unwrap();
    assert_eq!((chosen.job.ranks, chosen.functions[0].volume.calls, chosen.job.complete), (2, 2, true));
    assert!(survey(&Request { run_id: Some("none".into()), ..request }).is_err());
}

#[test]
fn duplicate_missing_and_stray_files_are_each_told_once() {
    let mut files = barriers(8);
    files.drain(2..5);
    let mut snapshot = rank(0, 8);
    snapshot.process.state = State::Snapshot;
    snapshot.calls(SEND, 8, &[MS]);
    files.extend([snapshot, files[1].clone(), rank(2, 9), rank(3, 4_000_000)]);
    for file in &mut files[2..4] {
        file.warnings.push(Line { text: "a table was full".into() });
    }
    let profile = merged(&files);
    assert_eq!((profile.job.ranks, profile.job.ranks_recorded, profile.job.complete), (8, 5, false));
    assert_eq!((profile.functions.len(), profile.sites.len(), profile.functions[0].volume.calls), (1, 1, 5));
    for text in [
        "ranks 2-4 are missing",
        "duplicate files of ranks 0-1",
        "9 ranks, not 8",
        "absurd",
        "ranks 5-6: a table",
    ] {
        assert_warns_once(&profile, text);
    }
}

#[test]
fn lone_file_with_an_absurd_world_is_refused() {
    assert!(survey(&write(&[rank(0, 4_000_000)]).1).unwrap_err().to_string().contains("absurd"));
}

#[test]
fn jobs_of_one_rank_each_get_a_hint() {
    let mut files = vec![rank(0, 1); 3];
    (0..).zip(&mut files).for_each(|(pid, file)| file.process.pid = pid);
    assert_warns_once(&merged(&files), "3 separate jobs of one rank");
}

#[test]
fn spawned_worlds_are_kept_apart() {
    let mut files = barriers(2);
    files.extend(barriers(3).into_iter().map(|mut file| {
        file.process.world = "child".into();
        file.sends_to(0, 1);
        file
    }));
    let profile = merged(&files);
    let rows: Vec<_> = profile.ranks.iter().map(|rank| (rank.world, rank.rank)).collect();
    assert_eq!(rows, [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]);
    assert!(profile.job.complete && profile.warnings.is_empty());
    assert_eq!(profile.traffic.iter().map(|pair| pair.world).collect::<Vec<_>>(), [1, 1, 1]);
    assert_eq!(
        profile.resources.iter().map(|resource| (resource.size, resource.volume.calls)).collect::<Vec<_>>(),
        [(3, 3), (2, 2)]
    );
}

#[test]
fn traffic_past_the_limit_is_kept_by_blocks_and_loses_no_message() {
    let profile = merged(&ranks(24, |file| (0..24).for_each(|peer| file.sends_to(peer, 1))));
    assert_eq!((profile.job.traffic_block, profile.traffic.len()), (3, 64));
    assert!(profile.traffic.iter().all(|pair| pair.messages == 9 && pair.from % 3 == 0 && pair.to % 3 == 0));
    assert_warns_once(&profile, "blocks of 3 ranks");
}

#[test]
fn calls_past_a_full_table_keep_the_totals_exact() {
    let profile = merged(&ranks(2, |file| {
        file.calls(SEND, 8, &[MS]);
        let slot = file.calls(SEND, 8, &[2 * MS, MS]);
        (slot.site, slot.resource) = (OTHER, OTHER);
    }));
    assert_eq!(
        (profile.functions[0].volume.calls, profile.sites[0].volume.calls, profile.resources[0].volume.calls),
        (6, 4, 4)
    );
    assert_eq!(
        (profile.sites[0].caller.function.as_str(), profile.resources[0].name.as_str()),
        ("other", "other")
    );
}

#[test]
fn region_includes_those_within_it_and_has_its_own_efficiencies() {
    let profile = merged(&ranks(2, |file| {
        let region = |name: &str, parent, total_ns| Region {
            name: name.into(),
            parent,
            calls: 1,
            total_ns,
            thread: 0,
        };
        file.regions = vec![region("solve", NONE, 100 * MS), region("halo", 0, 80 * MS)];
        file.calls(BARRIER, 0, &[[20 * MS, 60 * MS][file.rank as usize]]).region = 1;
    }));
    let [solve, halo] = &profile.regions[..] else { panic!("{:?}", profile.regions) };
    assert_eq!((solve.name.as_str(), halo.parent, solve.mpi_s.max), ("solve", Some(0), 0.06));
    let efficiency = solve.efficiency;
    assert_eq!(
        [efficiency.parallel, efficiency.load_balance, efficiency.communication],
        [0.6, 0.75, 0.8].map(Some)
    );
}

#[test]
fn largest_figures_overflow_nothing() {
    let profile = merged(&ranks(3, |file| {
        for call in CALLS {
            let slot = file.calls(call, 8, &[1]);
            (slot.volume.calls, slot.total_ns, slot.volume.bytes_sent, slot.size_class) =
                (u64::MAX, u64::MAX, u64::MAX, 64);
            file.computes(call, &[1]);
        }
        file.stretches
            .iter_mut()
            .for_each(|stretch| (stretch.total_ns, stretch.squared_ns) = (u64::MAX, f64::MAX));
        (file.process.wall_ns, file.process.paused_ns, file.process.mpi_ns) =
            (u64::MAX, u64::MAX, file.rank.into());
    }));
    assert_eq!(profile.functions[0].volume.calls, u64::MAX);
}

#[test]
fn spawned_worlds_of_one_name_are_told_apart_by_size_and_start() {
    let mut files = barriers(1);
    for (turn, size) in [(1, 2), (2, 2), (3, 1)] {
        files.extend(ranks(size, |file| {
            (file.process.world, file.process.started_unix_ns) = ("child".into(), turn.into());
            file.process.pid += 10 * turn;
        }));
    }
    let profile = merged(&files);
    assert_eq!(profile.ranks.iter().map(|rank| rank.world).collect::<Vec<_>>(), [0, 1, 1, 2, 2, 3]);
    assert!(profile.job.complete && profile.warnings.is_empty());
}
