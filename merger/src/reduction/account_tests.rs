//! The parts of compute, files and teams, on rank files with chosen figures.

use mprof_store::rank::{Function, Interval, ParallelRegion, RankFile, Resource};
use mprof_store::terms::{Class, NONE, Part, PartsNs, ResourceKind};

use super::MOST_FILES;
use crate::made_up::{BARRIER, MS, MadeUp, merged, ranks};

const SECOND: u64 = 1000 * MS;

fn writes(file: &mut RankFile, name: &str, time_ns: u64) {
    let call = ("write", Class::FileWrite);
    let function = file.site(call) as usize;
    file.functions[function] =
        Function { layer: "files".into(), is_compute: true, ..Function::of_mpi(call.0, call.1) };
    let id = file.resources.len() as u64;
    file.resources.push(Resource {
        id,
        kind: ResourceKind::Path,
        name: name.into(),
        site: NONE,
        ..Resource::default()
    });
    file.calls(call, 100, &[time_ns]).resource = id as u32;
}

#[test]
fn ranks_with_other_bins_and_other_starts_meet_on_one_grid() {
    let profile = merged(&ranks(2, |file| {
        let (late, bins) = (u64::from(file.rank), 4 + 36 * u64::from(file.rank));
        file.process.started_unix_ns = (100 + late) * SECOND;
        (file.process.wall_ns, file.process.mpi_ns) = (4 * SECOND, 0);
        let step_ns = 4 * SECOND / bins;
        let bin = |bin| {
            let [work_ns, io_ns] = if bin < bins / 2 { [step_ns, 0] } else { [0, step_ns] };
            Interval {
                to_ns: (bin + 1) * step_ns,
                mpi_ns: 0,
                compute: PartsNs { work_ns, io_ns, ..PartsNs::default() },
            }
        };
        file.over_time = (0..bins).map(bin).collect();
    }));
    let account = &profile.account;
    let in_files = |at: usize| (account.over_time[at].compute.io_s.total * 10.0).round();
    assert_eq!(
        (account.over_time.len(), [19, 20, 29, 30, 39, 40, 49].map(in_files)),
        (50, [0.0, 1.0, 1.0, 2.0, 2.0, 1.0, 1.0])
    );
    assert_eq!(
        Part::ALL.map(|part| account.totals.compute.get(part).total),
        [4.0, 0.0, 4.0, 0.0, 0.0, 0.0, 0.0]
    );
}

#[test]
fn only_numbers_that_follow_the_rank_make_a_group() {
    let mut files = ranks(6, |file| {
        let rank = file.rank;
        let names = [
            format!("/out.{rank:04}"),
            format!("/fort.{}", rank + 1),
            format!("/processor{rank}/3/U"),
            "/data.h5".into(),
        ];
        (1..).zip(names).for_each(|(cost, name)| writes(file, &name, cost * SECOND));
        (0..3).for_each(|step| writes(file, &format!("/step{step}"), (3 - step) * MS));
    });
    let profile = merged(&files);
    let rows = profile.account.io_files.iter().map(|file| (file.path.as_str(), file.ranks, file.is_shared));
    let expected = ["/data.h5", "/processor*/3/U", "/fort.*", "/out.*", "/step0", "/step1", "/step2"];
    assert_eq!(Vec::from_iter(rows), expected.map(|name| (name, 6, !name.contains('*'))));
    files.reverse();
    assert_eq!(merged(&files).account, profile.account);
}

#[test]
fn past_the_limit_the_cheapest_files_are_other_and_nothing_is_lost() {
    let count = MOST_FILES as u64 + 50;
    let profile =
        merged(&ranks(1, |file| (1..=count).for_each(|cost| writes(file, &format!("/{cost}x"), cost * MS))));
    let files = &profile.account.io_files;
    assert_eq!(
        (files.len(), files.iter().map(|file| file.bytes_written).sum()),
        (MOST_FILES + 1, 100 * count)
    );
    assert_eq!((files[0].writes, files[0].time_s.total), (50, 1.275));
    assert!(profile.warnings.iter().any(|line| line.text.contains("folds the rest")));
}

#[test]
fn the_hybrid_efficiencies_follow_from_serial_time_imbalance_and_mpi() {
    let profile = merged(&ranks(1, |file| {
        file.calls(BARRIER, 0, &[2 * SECOND]);
        file.process.wall_ns = 10 * SECOND;
        let path = file.path(("omp parallel", Class::Parallel), &["solve"]);
        let [total_ns, team_ns, even_work_ns, work_ns] = [6, 24, 22, 16].map(|time_s| time_s * SECOND);
        let region = ParallelRegion {
            path,
            calls: 1,
            threads: 4,
            total_ns,
            team_ns,
            work_ns,
            even_work_ns,
            before_ns: 0,
        };
        file.parallel_regions.push(region);
    }));
    let totals = &profile.account.totals;
    let found = [
        totals.openmp_serialisation,
        totals.openmp_load_balance,
        totals.openmp_scheduling,
        totals.openmp,
        totals.hybrid,
    ];
    assert_eq!(found, [26.0 / 32.0, 20.0 / 26.0, 18.0 / 20.0, 18.0 / 32.0, 18.0 / 40.0].map(Some));
}
