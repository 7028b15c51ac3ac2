//! A profile's sites and paths: the calls from each place, with its name and its line of source.

use mprof_store::profile::{Frame, Location, Path, Profile, Site};
use mprof_store::units::seconds;

use super::orders::Orders;
use crate::own_frame::{OwnFrame, Wrappers};
use crate::reduction::{CallSums, Plan, Sums};
use crate::symbols::{Sources, Symbols};

/// The profile must have its sampled stacks, which tell a wrapper from a function that works.
pub(super) fn fill(profile: &mut Profile, plan: &Plan, sums: &Sums, orders: &Orders, symbols: &Symbols) {
    let site = |&number: &usize| {
        let name = &plan.sites.rows[number].1;
        let site =
            describe(plan, &name.function.name, name.caller.locate(symbols), &sums.calls.sites.rows[number]);
        (site, name.caller.built_unix_ns())
    };
    let mut built_unix_ns: Vec<_>;
    (profile.sites, built_unix_ns) = orders.sites.numbers.iter().map(site).unzip();

    let tree = &plan.tree;
    let frames_of =
        |&number: &usize| Vec::from_iter(Frame::chain(&tree.frames, tree.paths[number].frame).cloned());
    let wrappers = Wrappers::of_calls(orders.paths.numbers.iter().map(frames_of), &profile.activity.stacks);
    for number in &orders.paths.numbers {
        let (path, mut frames) = (&tree.paths[*number], frames_of(number));
        let function = &plan.sites.rows[path.site as usize].1.function;
        let OwnFrame { index, via } = wrappers.own_frame(&frames);
        let own = describe(plan, &function.name, frames.swap_remove(index), &sums.calls.paths.rows[*number]);
        let own_row = (0..index).fold(path.frame, |row, _| tree.frames[row as usize].parent.unwrap_or(row));
        built_unix_ns.push(tree.built_unix_ns[own_row as usize]);
        profile.paths.push(Path {
            layer: function.layer.clone(),
            class: function.class,
            own: Site { via, ..own },
            site: orders.sites.position(path.site),
            frame: path.frame,
            own_frame: index as u32,
            is_cut_short: path.is_cut_short,
        });
    }
    profile.frames.clone_from(&tree.frames);

    let started_unix_ns = sums.summaries.iter().map(|rank| rank.started_unix_ns).max().unwrap_or(0);
    let sites = profile.sites.iter_mut().chain(profile.paths.iter_mut().map(|path| &mut path.own));
    let mut by_file: Vec<_> = sites.zip(built_unix_ns).collect();
    by_file.sort_unstable_by(|one, other| one.0.caller.file.cmp(&other.0.caller.file));
    let mut sources = Sources::remembering(plan.earlier_sites.clone());
    for (site, built_unix_ns) in by_file {
        site.source = sources.line(&site.caller, built_unix_ns.unwrap_or(started_unix_ns));
    }
}

fn describe(plan: &Plan, function: &str, caller: Location, sums: &CallSums) -> Site {
    Site {
        function: function.to_owned(),
        caller,
        volume: sums.all.volume,
        time_s: plan.spread(&sums.time),
        wait_s: plan.spread(&sums.wait),
        least_s: seconds(sums.all.least_ns),
        greatest_s: seconds(sums.all.greatest_ns),
        ..Site::default()
    }
}
