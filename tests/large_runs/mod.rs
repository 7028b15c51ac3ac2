//! Large runs, at sizes that a test can afford: generated rank files whose totals are known.

mod distributed;
#[path = "../../store/examples/generate_run/model.rs"]
mod model;

use std::path::PathBuf;

pub use model::Model;
use model::{BYTES_PER_PEER, FUNCTIONS, MESSAGES_PER_PEER};

use crate::support::{Fields, MPROF, Report, Scratch};

/// Returns the rank files, in rank order.
pub fn generate(scratch: &Scratch, run: &str, model: Model) -> Vec<PathBuf> {
    std::fs::create_dir(scratch.join(run)).unwrap();
    model.write(&scratch.join(run), 0..model.ranks).unwrap();
    scratch.rank_files(run)
}

/// Every function's calls and bytes are those of `recorded` ranks of the model.
#[track_caller]
pub fn assert_counts(report: &Report, model: Model, recorded: u64) {
    for (first, (name, _, sends, receives)) in (0..).zip(FUNCTIONS) {
        let sites = (first..model.sites).step_by(FUNCTIONS.len());
        let calls: u64 = sites.clone().map(Model::calls).sum();
        let bytes: u64 = sites.map(|site| Model::calls(site) * Model::bytes(site)).sum();
        let of_one_rank = [calls, u64::from(sends) * bytes, u64::from(receives) * bytes];
        assert_eq!(report.counts(name), of_one_rank.map(|count| count * recorded), "{name}");
    }
    assert_eq!(report.list("sites").len(), model.sites as usize);
}

#[test]
fn more_ranks_than_descriptors_merge_exactly() {
    let (scratch, model) = (Scratch::new(), Model { sites: 24, ..Model::new(1200) });
    generate(&scratch, "run", model);
    scratch.command("sh").args(["-c", r#"ulimit -n 64 && exec "$0" merge run"#, MPROF]).succeeds();
    let report = scratch.report("run/profile.h5");
    assert_eq!(report["job"]["complete"], true);
    assert_counts(&report, model, 1200);

    let pairs =
        (0..1200).flat_map(|from| model.peers(from).into_iter().map(move |to| (from.into(), to.into())));
    assert!(report.traffic() == pairs.map(|pair| (pair, [MESSAGES_PER_PEER, BYTES_PER_PEER])).collect());

    let barriers_ns = |rank| [6, 14, 22].map(|site| Model::time_ns(rank, site)).iter().sum::<u64>();
    let spread = report.function("MPI_Barrier").at("time_s");
    assert_eq!(spread["min_rank"], (0..1200).min_by_key(|&rank| barriers_ns(rank)).unwrap());
    assert_eq!(spread["max_rank"], (0..1200).rev().max_by_key(|&rank| barriers_ns(rank)).unwrap());
    let total_s = (0..1200).map(barriers_ns).sum::<u64>() as f64 / 1e9;
    assert!((spread.float("total") - total_s).abs() < 1e-9);

    // The rows of single ranks span many blocks of their table.
    let profile = mprof_store::profile::Reader::open(&scratch.join("run/profile.h5")).unwrap();
    for rank in profile.profile().unwrap().ranks.iter().step_by(37) {
        let rows = profile.rank_sites(rank).unwrap();
        let mut found: Vec<_> =
            rows.iter().map(|row| (row.volume.calls, (row.time_s * 1e9).round() as u64)).collect();
        found.sort_unstable();
        let expected = (0..24).map(|site| (Model::calls(site), Model::time_ns(rank.rank, site)));
        assert_eq!(found, expected.collect::<Vec<_>>(), "rank {}", rank.rank);
    }
}

#[test]
fn too_many_pairs_are_kept_by_blocks_of_ranks() {
    // Just past the limit of 4,000,000 pairs.
    let (scratch, model) = (Scratch::new(), Model { ranks: 2002, sites: 8, all_to_all: true, intervals: 4 });
    generate(&scratch, "run", model);
    let printed = scratch.mprof(["merge", "run"]).succeeds().stdout;
    let profile = mprof_store::profile::read(&scratch.join("run/profile.h5")).unwrap();
    let block = profile.job.traffic_block;
    assert!(block > 1 && printed.contains(&format!("blocks of {block} ranks")), "{printed}");

    let members = |first: u32| u64::from(block.min(model.ranks - first));
    for row in &profile.traffic {
        let pairs = members(row.from) * (members(row.to) - u64::from(row.from == row.to));
        assert_eq!((row.from % block, row.to % block), (0, 0));
        assert_eq!((row.messages, row.bytes), (pairs * MESSAGES_PER_PEER, pairs * BYTES_PER_PEER));
    }
    assert_eq!(profile.traffic.iter().map(|row| row.messages).sum::<u64>(), 2002 * 2001 * MESSAGES_PER_PEER);
}
