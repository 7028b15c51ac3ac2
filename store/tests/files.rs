//! Rank files, profiles and the run directory, through the crate's public functions.

#[path = "../examples/generate_run/model.rs"]
mod model;

use std::fs;
use std::path::Path;

use model::Model;
use mprof_store::profile::{self, Profile, RankSite};
use mprof_store::rank::{self, RankFile};
use mprof_store::run::{Manifest, RunDirectory};
use mprof_store::terms::{Class, NONE, OTHER, ResourceKind, Role, State, Volume};
use mprof_store::{Problem, replace};
use tempfile::tempdir;

fn round_trip(file: &RankFile) -> Result<RankFile, Problem> {
    let directory = tempdir().unwrap();
    let path = directory.path().join("rank.h5");
    rank::write(&path, file).unwrap();
    rank::read(&path).map_err(|error| error.problem)
}

#[test]
fn a_rank_of_200_sites_reads_back_from_a_small_file() {
    let directory = tempdir().unwrap();
    let model = Model::new(1000);
    model.write(directory.path(), 7..8).unwrap();
    let path = &RunDirectory::new(directory.path()).rank_files().files[0];
    assert_eq!(rank::read(path).unwrap(), model.rank_file(7));
    let bytes = fs::metadata(path).unwrap().len();
    assert!(bytes < 50 << 10, "{bytes}");
}

#[test]
fn references_to_rows_that_do_not_exist_are_refused() {
    let region = |parent| rank::Region { parent, ..Default::default() };
    type Change<'a> = &'a dyn Fn(&mut RankFile);
    let changes: [(&str, Change); 13] = [
        ("slots.path", &|file| file.slots[3].path = Some(200)),
        ("paths.callers", &|file| file.paths[3].callers = 200),
        ("callers.parent", &|file| file.callers[3].parent = 3),
        ("slots.site", &|file| file.slots[3].site = 200),
        ("slots.function", &|file| file.slots[3].function = 8),
        ("slots.region", &|file| file.slots[3].region = 0),
        ("slots.size_class", &|file| file.slots[3].size_class = 65),
        ("sites.object", &|file| file.sites[0].object = 1),
        ("stretches.before", &|file| file.stretches[0].before = 1 << 31),
        ("peers.rank", &|file| file.peers[0].rank = 64),
        ("frames.parent", &|file| file.frames[5].parent = 5),
        ("regions.parent", &|file| file.regions = vec![region(1), region(2), region(1)]),
        ("rank 64 of 64", &|file| file.rank = 64),
    ];
    for (named, change) in changes {
        let mut file = Model::new(64).rank_file(0);
        change(&mut file);
        assert!(matches!(round_trip(&file), Err(Problem::Damaged(why)) if why.contains(named)), "{named}");
    }

    let mut file = Model::new(64).rank_file(0);
    (file.slots[0].site, file.slots[1].site) = (NONE, OTHER);
    file.regions = vec![region(2), region(0), region(NONE)];
    assert_eq!(round_trip(&file).unwrap(), file);
    file.world_size = rank::MOST_RANKS + 1;
    assert!(matches!(round_trip(&file), Err(Problem::Absurd(_))));
}

/// Files hold these words, and a sample run has only some of them.
#[test]
fn every_word_of_format_1_is_still_known() {
    fn assert_known<T: serde::de::DeserializeOwned>(words: &str) {
        for word in words.split_whitespace() {
            assert!(serde_json::from_value::<T>(word.into()).is_ok(), "{word}");
        }
    }
    assert_known::<State>("finalized aborted died snapshot missing");
    assert_known::<ResourceKind>("communicator intercommunicator window file");
    assert_known::<Role>("plain root failed_poll idle sends_only unfinished");
    assert_known::<rank::Doing>("computing calling polling");
    assert_known::<rank::Activity>("work mpi idle");
    assert_known::<Class>(
        "start end send receive send_receive begin wait poll barrier all_to_all one_to_all all_to_one partial
         manage one_sided synchronise file collective_file local",
    );
}

#[test]
fn a_class_or_kind_of_a_later_release_reads_as_the_plainest() {
    assert_eq!(serde_json::from_value::<Class>("teleport".into()).unwrap(), Class::Local);
    assert_eq!(serde_json::from_value::<ResourceKind>("wormhole".into()).unwrap(), ResourceKind::Other);
}

#[test]
fn a_profile_and_a_rank_file_are_not_taken_for_each_other() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file.h5");
    profile::write(&path, &Profile::default(), []).unwrap();
    assert_eq!(profile::read(&path).unwrap(), Profile::default());
    assert!(matches!(rank::read(&path).unwrap_err().problem, Problem::Foreign("rank file")));
    rank::write(&path, &Model::new(1).rank_file(0)).unwrap();
    assert!(matches!(profile::read(&path).unwrap_err().problem, Problem::Foreign("profile")));
}

#[test]
fn an_open_profile_outlives_its_replacement() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("profile.h5");
    let profile = Profile { sites: vec![Default::default()], ..Default::default() };
    let rows = |calls: std::ops::Range<u64>| {
        calls.map(|calls| RankSite { volume: Volume::new(calls, 0, 0), ..Default::default() })
    };
    let write_and_open = |calls| {
        profile::write(&path, &profile, rows(calls)).unwrap();
        profile::Reader::open(&path).unwrap()
    };
    let (reader, later) = (write_and_open(0..40_000), write_and_open(7..40_007));

    let rank = profile::Rank { first_site_row: 39_000, site_rows: 1000, ..Default::default() };
    assert!(reader.rank_sites(&rank).unwrap().into_iter().eq(rows(39_000..40_000)));
    assert!(later.rank_sites(&rank).unwrap().into_iter().eq(rows(39_007..40_007)));
}

#[test]
fn no_directory_of_a_million_ranks_has_more_than_a_thousand_entries() {
    let (run, process) = (RunDirectory::new("run"), rank::Process::default());
    let folder = |rank| run.rank_file(rank, &process).parent().unwrap().to_owned();
    let mut folders: Vec<_> = (0..1_000_000).step_by(250).map(folder).collect();
    assert!(folders.chunk_by(PartialEq::eq).all(|same| same.len() == 4));
    folders.dedup();
    assert_eq!(folders.len(), 1000);
}

#[test]
fn a_listing_has_all_but_temporary_files_and_survives_a_loop() {
    let directory = tempdir().unwrap();
    let run = RunDirectory::new(directory.path());
    fs::create_dir_all(run.ranks().join("a/b")).unwrap();
    let files = [run.ranks().join(".hidden"), run.ranks().join("a/b/any name")];
    files.iter().for_each(|file| fs::write(file, "").unwrap());
    std::os::unix::fs::symlink("..", run.ranks().join("a/b/up")).unwrap();
    let _unfinished = replace::Replacement::create(&run.ranks().join("next.h5")).unwrap();
    let listing = run.rank_files();
    assert_eq!(listing.files, files);
    assert!(listing.unreadable.is_empty());
}

#[test]
fn a_removed_run_directory_is_not_made_again() {
    let directory = tempdir().unwrap();
    let removed = directory.path().join("removed");
    assert!(Model::new(1).write(&removed, 0..1).unwrap_err().is_not_found());
    assert!(!removed.exists());
}

#[test]
fn the_newest_run_is_the_one_that_began_last() {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("not a run")).unwrap();
    assert_eq!(RunDirectory::newest_in(directory.path()), None);
    for (name, started_unix_ns) in [("b", 30), ("a", 10), ("c", 20)] {
        let run = RunDirectory::new(directory.path().join(name));
        fs::create_dir(run.path()).unwrap();
        run.write_manifest(&Manifest { started_unix_ns, ..Default::default() }).unwrap();
    }
    assert_eq!(
        RunDirectory::newest_in(directory.path()).unwrap().path().file_name(),
        Path::new("b").file_name()
    );
}
