//! Writing and reading a rank file.

use std::fs;
use std::io;
use std::path::Path;

use super::RankFile;
use crate::references::{Checked, forest, parents_come_first, strictly_within, within};
use crate::tables::{Description, Format};
use crate::{Problem, Result, replace};

/// A file that claims more ranks is refused, since a profile needs a row for each.
pub const MOST_RANKS: u32 = 1 << 22;

static FORMAT: Format<RankFile> = Format::new(Description {
    name: "rank file",
    telling_table: "process",
    most_bytes: 256 << 20,
    unpacked_bytes: 32 << 20,
});

/// Replaces the file in one step. Makes the directories above it, up to and including `ranks/`.
pub fn write(path: &Path, rank: &RankFile) -> Result<()> {
    write_promptly(path, rank)?.confirm()
}

/// The first half of [`write`], after which readers see the file.
pub fn write_promptly(path: &Path, rank: &RankFile) -> Result<replace::Provisional> {
    let unwritable = |error| Problem::Unwritable(error).at(path);
    let bytes = FORMAT.to_bytes(rank).map_err(unwritable)?;
    match replace::write_provisionally(path, &bytes) {
        Err(error) if error.is_not_found() => {
            make_directories(path).map_err(unwritable)?;
            replace::write_provisionally(path, &bytes)
        }
        written => written,
    }
}

/// A run directory that the user has removed stays removed.
fn make_directories(file: &Path) -> io::Result<()> {
    if let Some(run) = file.ancestors().skip(1).find(|above| above.ends_with("ranks")).and_then(Path::parent)
    {
        fs::metadata(run.join("."))?;
    }
    file.parent().map_or(Ok(()), fs::create_dir_all)
}

/// In the result, `rank` is below `world_size`, every reference to a row or a rank is in range, `NONE`
/// or `OTHER`, a frame's parent comes before it, and no region is its own ancestor.
pub fn read(path: &Path) -> Result<RankFile> {
    let file = FORMAT.read(path, |source| {
        match source.has_attribute("rank") && source.has_attribute("world_size") {
            true => Ok(()),
            false => Err(Problem::Damaged("it does not say which rank of how many it is".into()).at(path)),
        }
    })?;
    check(&file).map_err(|problem| problem.at(path))?;
    Ok(file)
}

fn check(file: &RankFile) -> Checked {
    if file.world_size > MOST_RANKS {
        return Err(Problem::Absurd(format!(
            "{} ranks, where mprof reads at most {MOST_RANKS}",
            file.world_size
        )));
    }
    if file.rank >= file.world_size {
        return Err(Problem::Damaged(format!("it claims to be rank {} of {}", file.rank, file.world_size)));
    }
    let ranks = file.world_size as usize;
    within("peers.rank", file.peers.iter().map(|peer| peer.rank), ranks)?;
    within("awaited.peer", file.awaited.iter().filter_map(|row| row.peer.try_into().ok()), ranks)?;

    macro_rules! refer {
        ($($table:ident . $column:ident -> $target:ident),* $(,)?) => {$(
            let name = concat!(stringify!($table), ".", stringify!($column));
            within(name, file.$table.iter().map(|row| row.$column), file.$target.len())?;
        )*};
    }
    refer! {
        sites.function -> functions, sites.object -> objects,
        callers.object -> objects, paths.site -> sites, paths.callers -> callers,
        slots.function -> functions, slots.site -> sites, slots.region -> regions,
        stretches.after -> sites, stretches.before -> sites,
        positions.function -> functions, positions.site -> sites,
        frames.object -> objects,
        samples.frame -> frames, missed.frame -> frames,
    }
    within("channels.site", file.resources.iter().map(|resource| resource.site), file.sites.len())?;
    within("slots.channel", file.slots.iter().map(|slot| slot.resource), file.resources.len())?;
    within(
        "positions.channel",
        file.positions.iter().map(|position| position.resource),
        file.resources.len(),
    )?;
    let script_lines = file.frames.iter().filter_map(|frame| frame.script_line);
    strictly_within("frames.script_line", script_lines, file.script_lines.len())?;
    let paths = file.paths.len();
    strictly_within("slots.path", file.slots.iter().filter_map(|slot| slot.path), paths)?;
    strictly_within("positions.path", file.positions.iter().filter_map(|position| position.path), paths)?;
    let highlights = || file.hot_over_time.iter();
    strictly_within("hot_over_time.interval", highlights().map(|row| row.interval), file.over_time.len())?;
    strictly_within("hot_over_time.frame", highlights().filter_map(|row| row.frame), file.frames.len())?;
    strictly_within("hot_over_time.path", highlights().filter_map(|row| row.path), paths)?;
    within("parallel_regions.path", file.parallel_regions.iter().map(|row| row.path), paths)?;
    if !file.over_time.is_sorted_by_key(|interval| interval.to_ns) {
        return Err(Problem::Damaged("the rows of over_time are out of order".into()));
    }
    let ends = file.stretches.iter().flat_map(|stretch| [stretch.after_path, stretch.before_path]);
    strictly_within("a path of stretches", ends.flatten(), paths)?;
    parents_come_first("callers.parent", file.callers.iter().map(|caller| caller.parent))?;
    strictly_within("slots.size_class", file.slots.iter().map(|slot| slot.size_class.into()), 65)?;
    forest("regions.parent", file.regions.iter().map(|region| region.parent))?;
    parents_come_first("frames.parent", file.frames.iter().map(|frame| frame.parent))
}
