//! One tree of the sampled stacks and the timed call paths, by function.

use std::borrow::Cow;

use mprof_store::profile::{Frame, Location, Path, Profile};
use mprof_store::terms::{Class, Library, Part};

use super::function_tree::{FunctionTree, Row};
use crate::names;

const WORK: usize = 0;
const MPI: usize = 1;
const FILES: usize = 2;
const OTHER_WAITS: usize = 3;
/// What the C library does before `main` or a thread's first function.
const START_UP: [&str; 5] = ["_start", "start_thread", "clone", "__clone", "[libc"];
const SYSTEM_HEADERS: [&str; 3] = ["/usr/include/", "/usr/lib/gcc/", "/rustc/"];
const CUT_OFF: &str = "[truncated stack]";

/// Times are means per rank.
pub(super) fn of(profile: &Profile) -> Option<Vec<Row>> {
    let (mut tree, ranks) = (FunctionTree::<4>::default(), f64::from(profile.job.ranks_recorded.max(1)));
    let mut nodes = Vec::with_capacity(profile.activity.stacks.len());
    let has_device_calls = profile.paths.iter().any(|path| path.class == Class::DeviceWait);
    for stack in &profile.activity.stacks {
        let parent = stack.parent.and_then(|parent| nodes.get(parent as usize).copied()).flatten();
        let node = descend(&mut tree, parent, names::without_parameters(&stack.function).into());
        if let Some(node) = node {
            tree.add(node, WORK, stack.self_s / ranks);
            tree.add(node, OTHER_WAITS, if has_device_calls { 0.0 } else { stack.gpu_s / ranks });
        }
        nodes.push(node);
    }
    for (path, kind) in profile.costly_paths().filter_map(|path| Some((path, kind_of(path)?))) {
        let outermost = path.is_cut_short.then(|| tree.child(None, CUT_OFF));
        let caller =
            callers(profile, path).into_iter().fold(outermost, |outer, name| descend(&mut tree, outer, name));
        let call = tree.child(caller, &path.own.function);
        tree.add(call, kind, path.own.time_s.total / ranks);
    }
    Some(tree.rows()).filter(|rows| !rows.is_empty())
}

fn descend<'a>(tree: &mut FunctionTree<'a, 4>, parent: Option<usize>, name: Cow<'a, str>) -> Option<usize> {
    let is_start_up = parent.is_none() && START_UP.iter().any(|start| name.starts_with(start));
    // In a stripped program, what comes before this has no name to know it by.
    (!is_start_up && !name.starts_with("__libc_start_")).then(|| tree.child(parent, name))
}

/// Calls that enclose other code have none: their time is in the tree already.
fn kind_of(path: &Path) -> Option<usize> {
    match (path.class, path.class.part()) {
        _ if path.site.is_some() => Some(MPI),
        (_, Some(Part::Io)) => Some(FILES),
        (Class::TeamBarrier | Class::TeamLock, _) | (_, Some(_)) => Some(OTHER_WAITS),
        _ => None,
    }
}

/// Outermost first, with the frames left out that sampled stacks leave out.
fn callers<'a>(profile: &'a Profile, path: &Path) -> Vec<Cow<'a, str>> {
    let mut frames = Vec::from_iter(Frame::chain(&profile.frames, path.frame));
    frames.reverse();
    let is_runtime = |frame: &Location| Library::of(frame.object.as_bytes()).is_some_and(Library::is_runtime);
    frames.dedup_by(|inner, outer| {
        let is_inlined = (inner.offset, &inner.object) == (outer.offset, &outer.object);
        is_runtime(inner) && is_runtime(outer)
            || is_inlined && SYSTEM_HEADERS.iter().any(|folder| inner.file.starts_with(folder))
    });
    let name = |frame: &'a Location| match frame.function.as_str() {
        "" => {
            format!("[{}]", if frame.object.is_empty() { "unknown" } else { names::file_name(&frame.object) })
                .into()
        }
        function => names::without_parameters(function).into(),
    };
    frames.into_iter().map(name).collect()
}
