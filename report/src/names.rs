//! What reports call a job, a rank and a place in the code. All of it is still the user's raw text.

use std::collections::BTreeMap;

use mprof_store::profile::{Location, Profile, Rank, Region, Site};
use mprof_store::ranges;
use mprof_store::terms::State;
use mprof_store::units::{count, counted, duration};

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A word as a POSIX shell needs it.
pub(crate) fn quoted(word: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || "_-+=%@:,./".contains(c);
    if !word.is_empty() && word.chars().all(harmless) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The whole command line, launcher and all.
pub(crate) fn command(profile: &Profile) -> String {
    profile.command.iter().map(|word| quoted(&word.text)).collect::<Vec<_>>().join(" ")
}

/// The first rank's own command line, without the program's directory.
pub(crate) fn program(profile: &Profile) -> String {
    let Some((program, arguments)) = profile.program.split_first() else { return command(profile) };
    let arguments = arguments.iter().map(|word| word.text.as_str());
    [file_name(&program.text)].into_iter().chain(arguments).map(quoted).collect::<Vec<_>>().join(" ")
}

/// The first line of its version text, which some libraries spread over pages.
pub(crate) fn library(profile: &Profile) -> String {
    let line = profile.job.mpi_library.lines().next().unwrap_or_default();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The size, length and end of a job, such as "2 ranks on 1 node", "3.97 s", "exit 0".
pub(crate) fn job_facts(profile: &Profile) -> Vec<String> {
    let job = &profile.job;
    let mut size = counted(job.ranks.into(), "rank");
    if job.ranks_recorded < job.ranks {
        size = format!("{} of {size}", count(job.ranks_recorded.into()));
    }
    let mut facts =
        vec![format!("{size} on {}", counted(profile.nodes.len() as u64, "node")), duration(job.wall_s.max)];
    facts.extend(job.exit_status.map(|status| format!("exit {status}")));
    facts.extend((!job.complete).then(|| "incomplete".to_owned()));
    facts
}

pub(crate) fn state(state: State) -> &'static str {
    match state {
        State::Finalized => "finalized",
        State::Aborted => "aborted",
        State::Died => "died",
        State::Snapshot => "snapshot",
        State::Missing => "missing",
    }
}

/// Its number; a spawned rank's has its world in front, as in `1:3`.
pub(crate) fn rank(rank: &Rank) -> String {
    if rank.world == 0 { rank.rank.to_string() } else { format!("{}:{}", rank.world, rank.rank) }
}

/// Ranks folded into ranges, world by world.
pub(crate) fn ranks<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> String {
    let mut worlds = BTreeMap::<u32, Vec<u32>>::new();
    for rank in ranks {
        worlds.entry(rank.world).or_default().push(rank.rank);
    }
    let folded = worlds.into_iter().map(|(world, ranks)| match world {
        0 => ranges::fold(ranks),
        _ => format!("{world}:{}", ranges::fold(ranks)),
    });
    folded.collect::<Vec<_>>().join(" ")
}

/// "rank 3" or "ranks 0-6,8", cut short after a few ranges.
pub(crate) fn rank_phrase(folded: &str) -> String {
    let plural = if folded.contains([',', '-', ' ']) { "s" } else { "" };
    format!("rank{plural} {}", first_ranges(folded))
}

pub(crate) fn first_ranges(folded: &str) -> String {
    match folded.match_indices(',').nth(7) {
        Some((end, _)) => format!("{},...", &folded[..end]),
        None => folded.to_owned(),
    }
}

/// A demangled name without its parameter list, which seldom helps and often fills the line.
pub(crate) fn without_parameters(function: &str) -> &str {
    let name = function.strip_suffix(" const").unwrap_or(function);
    if !name.ends_with(')') {
        return function;
    }
    let mut depth = 0;
    for (index, c) in name.char_indices().rev() {
        depth += i32::from(c == ')') - i32::from(c == '(');
        if depth == 0 {
            let head = &name[..index];
            let is_list = !(head.is_empty() || head.ends_with(' ') || head.ends_with("operator"));
            return if is_list { head } else { function };
        }
    }
    function
}

/// The function, or else the object and the offset in it.
pub(crate) fn code(location: &Location) -> String {
    match (location.function.as_str(), file_name(&location.object)) {
        ("", "") => "unknown code".to_owned(),
        ("", object) if location.offset == 0 => object.to_owned(),
        ("", object) => format!("{object}+{:#x}", location.offset),
        (function, _) => without_parameters(function).to_owned(),
    }
}

/// Such as `halo.c:42`.
pub(crate) fn file_and_line(location: &Location) -> Option<String> {
    match (file_name(&location.file), location.line) {
        ("", _) => None,
        (file, 0) => Some(file.to_owned()),
        (file, line) => Some(format!("{file}:{line}")),
    }
}

/// The file and line, or else what tells two places in one function apart.
pub(crate) fn line_or_offset(location: &Location) -> Option<String> {
    let in_object = || format!("{}+{:#x}", file_name(&location.object), location.offset);
    let adds_to_name = location.offset != 0 && !location.function.is_empty();
    file_and_line(location).or_else(|| adds_to_name.then(in_object))
}

/// Such as `exchange (halo.c:42)`.
pub(crate) fn place(location: &Location) -> String {
    match file_and_line(location) {
        Some(line) => format!("{} ({line})", code(location)),
        None => code(location),
    }
}

/// Such as `exchange (halo.c:42) < main (main.c:9)`, for frames from the innermost on.
pub(crate) fn chain<'a>(frames: impl Iterator<Item = &'a Location>) -> String {
    frames.map(place).collect::<Vec<_>>().join(" < ")
}

/// Such as `MPI_Recv from exchange (halo.c:42) via receive`.
pub(crate) fn site(site: &Site) -> String {
    format!("{} from {}{}", site.function, place(&site.caller), via(&site.via))
}

/// Follows a caller.
pub(crate) fn via(way_down: &str) -> String {
    if way_down.is_empty() { String::new() } else { format!(" via {way_down}") }
}

/// A call as the user's code makes it. A profile of format 1 has only its site.
pub(crate) fn own_call(profile: &Profile, path: Option<u32>, site: u32) -> Option<&Site> {
    let path = path.and_then(|path| profile.paths.get(path as usize));
    path.map(|path| &path.own).or_else(|| profile.sites.get(site as usize))
}

pub(crate) fn site_at(profile: &Profile, row: u32) -> Option<String> {
    profile.sites.get(row as usize).map(site)
}

/// With the regions around it, such as `solve/halo`.
pub(crate) fn region_path(regions: &[Region], region: &Region) -> String {
    let around = std::iter::successors(Some(region), |inner| regions.get(inner.parent? as usize));
    let mut path: Vec<_> = around.take(regions.len()).map(|region| region.name.as_str()).collect();
    path.reverse();
    path.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_parameter_list_is_dropped() {
        assert_eq!(without_parameters("Pair::compute(int, void (*)(int)) const"), "Pair::compute");
        assert_eq!(without_parameters("Halo::operator()(int)"), "Halo::operator()");
        for whole in ["Halo::operator()", "(other)", "solve (inlined)", "main", "a)"] {
            assert_eq!(without_parameters(whole), whole);
        }
    }

    #[test]
    fn words_are_quoted_for_a_shell() {
        assert_eq!(["-np", "", "it's $x"].map(quoted), ["-np", "''", r"'it'\''s $x'"]);
    }
}
