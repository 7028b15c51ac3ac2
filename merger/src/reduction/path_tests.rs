//! Paths and layers, on made-up rank files.

use mprof_store::profile::{Frame, MOST_FRAMES, Path, Profile};
use mprof_store::rank::{Awaited, Caller, Doing, Object, Position, RankFile, Resource, Slot, Stretch};
use mprof_store::terms::{Class, NONE, OTHER, ResourceKind, State, Volume};

use crate::made_up::*;

const WRITE: Call = ("write", Class::File);

fn functions(profile: &Profile, path: &Path) -> Vec<String> {
    Frame::chain(&profile.frames, path.frame).map(|frame| frame.function.clone()).collect()
}

#[test]
fn a_path_is_one_row_in_whatever_order_ranks_met_it() {
    let profile = merged(&ranks(3, |file| {
        let mut chains = [(["sum", "cg", "main"], 2), (["sum", "norm", "main"], 1)];
        chains.rotate_left(file.rank as usize % 2);
        for (frames, calls) in chains {
            let path = file.path(ALLREDUCE, &frames);
            let time_ns = u64::from(file.rank + 1) * MS;
            file.calls_on(path, 8, &vec![time_ns; calls]);
        }
    }));
    let [cg, norm] = &profile.paths[..] else { panic!("{:?}", profile.paths) };
    assert_eq!(
        [functions(&profile, cg), functions(&profile, norm)],
        [["sum", "cg", "main"], ["sum", "norm", "main"]]
    );
    assert_eq!([cg.own.volume, norm.own.volume], [Volume::new(6, 48, 0), Volume::new(3, 24, 0)]);
    assert_eq!((cg.own.time_s.min, cg.own.time_s.max, cg.own.time_s.max_rank), (0.002, 0.006, 2));
    assert_eq!((cg.own_frame, &*cg.own.caller.function, &*cg.own.via, &*cg.layer), (1, "cg", "sum", "mpi"));
    assert_eq!(
        (profile.sites.len(), profile.sites[0].volume.calls, cg.site, cg.is_cut_short),
        (1, 9, Some(0), false)
    );
}

#[test]
fn waiting_behind_one_wrapper_is_laid_on_the_path_that_has_it() {
    let profile = merged(&ranks(2, |file| {
        let [often, late] = ["often", "late"].map(|caller| file.path(ALLREDUCE, &["sum", caller, "main"]));
        let is_slow = file.rank == 0;
        file.calls_on(often, 8, &[1000; 500]);
        file.calls_on(late, 8, &[if is_slow { 1000 } else { 100 * MS }; 10]);
        file.computes_between([often, often], &[10_000; 500]);
        file.computes_between([often, late], &[if is_slow { 100 * MS } else { 1000 }; 10]);
    }));
    let waited = |caller: &str| {
        profile.paths.iter().find(|path| path.own.caller.function == caller).unwrap().own.wait_s
    };
    assert!(waited("often").total == 0.0 && waited("late").max > 0.99 && waited("late").max_rank == 1);
    let [finding] = &profile.findings[..] else { panic!("{:?}", profile.findings) };
    assert_eq!(
        (&*profile.paths[finding.path.unwrap() as usize].own.caller.function, finding.site),
        ("late", Some(0))
    );
    let [often, late] =
        ["often", "late"].map(|caller| format!("MPI_Allreduce in {caller} (job.py:1) via sum"));
    for phrase in
        [format!("after {often} and before {late},"), format!("The line that waits most is {late}.")]
    {
        assert!(finding.evidence.contains(&phrase), "{finding:?}");
    }
}

#[test]
fn the_paths_through_one_line_are_weighed_together() {
    let profile = merged(&ranks(2, |file| {
        let waited_ns = |time_ns| if file.rank == 0 { 1000 } else { time_ns };
        let (each_ns, once_ns) = (waited_ns(300 * MS), waited_ns(400 * MS));
        for caller in ["north", "south"] {
            let path = file.path(ALLREDUCE, &["halo", "step", caller, "main"]);
            file.calls_on(path, 8, &[each_ns]);
        }
        // With a second line that leads to MPI, `step` is no wrapper.
        let path = file.path(BARRIER, &["step", "north", "main"]);
        file.sites.last_mut().unwrap().script_line = 2;
        file.calls_on(path, 0, &[once_ns]);
        file.computes_between([path; 2], &[if file.rank == 0 { 1000 * MS } else { 1000 }]);
    }));
    let top = profile.top_paths(|path| path.own.wait_s.total);
    assert_eq!(
        Vec::from_iter(top.iter().map(|&row| &profile.paths[row as usize].own.function)),
        [ALLREDUCE.0; 2]
    );
    assert_eq!((profile.findings[0].path, &*profile.paths[0].own.function), (Some(top[0]), BARRIER.0));
}

#[test]
fn start_up_frames_go_and_a_path_without_its_end_says_so() {
    let profile = merged(&ranks(1, |file| {
        let object = |path: &str| Object { path: path.into(), ..Object::default() };
        file.objects = vec![object("/gone/solver"), object("/gone/libc.so.6")];
        let native = |parent, object| Caller { parent, object, offset: 0x100, ..Caller::default() };
        file.callers = vec![native(NONE, 0), native(0, 1), native(1, 1)];
        for (call, parent, time_ns) in [(SEND, 2, 3 * MS), (RECV, OTHER, 2 * MS), (BARRIER, 0, MS)] {
            let path = file.path(call, &["halo", "main"]);
            file.callers.last_mut().unwrap().parent = parent;
            file.calls_on(path, 8, &[time_ns]);
        }
        let deep = file.path(ALLREDUCE, &["descend"; MOST_FRAMES + 1]);
        file.calls_on(deep, 8, &[1]);
    }));
    let shapes = profile.paths.iter().map(|path| (functions(&profile, path).len(), path.is_cut_short));
    assert_eq!(Vec::from_iter(shapes), [(2, false), (2, true), (3, false), (MOST_FRAMES, true)]);
}

#[test]
fn calls_without_a_path_count_in_that_of_their_site() {
    let profile = merged(&ranks(2, |file| {
        let path = file.path(SEND, &["halo", "main"]);
        file.calls_on(path, 8, &[3 * MS]);
        file.calls_on(path, 8, &[MS, MS]).path = None;
        let slot = file.calls_on(path, 8, &[1, 1, 1]);
        (slot.path, slot.site) = (None, OTHER);
    }));
    let rows = profile.paths.iter().map(|path| (functions(&profile, path).join(" "), path.own.volume.calls));
    assert_eq!(Vec::from_iter(rows), [("halo main".into(), 2), ("halo".into(), 4), ("other".into(), 6)]);
}

/// Rank 0 has more work, a part of which may be counted calls of `write`.
fn uneven_job(counts_writes: bool) -> Vec<RankFile> {
    ranks(2, |file| {
        let path = file.path(BARRIER, &["main"]);
        let (work_ns, waited_ns) = if file.rank == 0 { (500 * MS, 1000) } else { (1000, 500 * MS) };
        file.computes_between([path; 2], &[work_ns; 4]);
        file.calls_on(path, 0, &[waited_ns; 4]).region = 0;
        let (name, total_ns) = ("step".into(), file.process.wall_ns);
        file.regions = vec![mprof_store::rank::Region { name, parent: NONE, calls: 1, total_ns, thread: 0 }];
        if counts_writes && file.rank == 0 {
            let write = compute_path(file, WRITE, &["save", "main"]);
            let output =
                Resource { kind: ResourceKind::File, name: "out".into(), site: NONE, ..Resource::default() };
            file.resources.push(output);
            let slot = file.calls_on(write, 1 << 30, &[450 * MS; 4]);
            (slot.resource, slot.region) = (1, 0);
            let overflow =
                Slot { site: OTHER, path: None, volume: Volume::new(1, 0, 0), total_ns: 1, ..slot.clone() };
            file.slots.push(overflow);
            let to_write = Stretch { before: 1, before_path: Some(write), ..file.stretches[0].clone() };
            file.stretches.push(to_write);
        }
    })
}

fn compute_path(file: &mut RankFile, call: Call, frames: &[&str]) -> u32 {
    let path = file.path(call, frames);
    let function = file.functions.last_mut().unwrap();
    (function.layer, function.is_compute) = ("files".into(), true);
    path
}

#[test]
fn another_layer_reaches_its_paths_and_resources_and_changes_nothing_else() {
    let [without, with] = [false, true].map(|counts_writes| merged(&uneven_job(counts_writes)));
    assert_eq!(Vec::from_iter(without.findings.iter().map(|finding| &finding.kind)), ["load_imbalance"]);
    let [barrier, write, overflow] = &with.paths[..] else { panic!("{:?}", with.paths) };
    assert_eq!((&*write.layer, write.site, write.own.volume), ("files", None, Volume::new(4, 4 << 30, 0)));
    assert_eq!((write.own.time_s.max, write.own.wait_s.max, overflow.site), (1.8, 0.0, None));
    let [output] = &with.compute_resources[..] else { panic!("{:?}", with.compute_resources) };
    assert_eq!((&*output.layer, &*output.name, output.volume.calls), ("files", "out", 5));

    let paths = vec![Path { frame: without.paths[0].frame, ..barrier.clone() }];
    assert_eq!(
        Profile { paths, frames: without.frames.clone(), compute_resources: Vec::new(), ..with },
        without
    );
}

#[test]
fn a_rank_stuck_in_another_layer_waits_for_nobody_and_is_named_by_its_path() {
    let profile = merged(&ranks(2, |file| {
        let path = match file.rank {
            0 => compute_path(file, ("fsync", Class::Barrier), &["save", "main"]),
            _ => file.path(RECV, &["halo", "main"]),
        };
        let (doing, for_ns) = (Doing::Calling, 20_000 * MS);
        file.positions = vec![Position { doing, for_ns, path: Some(path), ..Position::default() }];
        file.awaited.extend((file.rank == 1).then_some(Awaited { thread: 0, peer: 0 }));
        file.process.state = State::Died;
    }));
    let [finding] = &profile.findings[..] else { panic!("{:?}", profile.findings) };
    assert_eq!((&*finding.kind, &*finding.ranks, profile.sites.len()), ("stalled", "0", 1));
    assert!(finding.evidence.starts_with("Rank 0 ended in fsync in save (job.py:1)."), "{finding:?}");
}
