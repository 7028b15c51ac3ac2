//! How shares, ranks and places are put in the sentences of warnings and findings.

use mprof_store::profile::{Location, Site};
use mprof_store::ranges;
use mprof_store::units::{duration, percent};

/// More ranges or names than this would swamp a sentence.
const MOST_LISTED: usize = 8;

/// "rank 3", "ranks 0-2,5" or "500 ranks (0,2,4,...)".
pub fn ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut ranks: Vec<u32> = ranks.into_iter().collect();
    ranks.sort_unstable();
    ranks.dedup();
    let count = ranks.len();
    let folded = ranges::fold(ranks);
    match folded.match_indices(',').nth(MOST_LISTED - 1) {
        Some((end, _)) => format!("{count} ranks ({},...)", &folded[..end]),
        None => format!("{} {folded}", by_number(count, "rank", "ranks")),
    }
}

/// Follows the ranks of a world: nothing for the first.
pub fn of_world(world: u32) -> String {
    if world == 0 { String::new() } else { format!(" of spawned world {world}") }
}

pub fn by_number<'a>(count: usize, one: &'a str, several: &'a str) -> &'a str {
    if count == 1 { one } else { several }
}

/// "a", "a and b" or "a, b, ... and 5 more".
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MOST_LISTED {
        let left_out = items.len() - (MOST_LISTED - 1);
        items.splice(MOST_LISTED - 1.., [format!("{left_out} more")]);
    }
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// What share of the whole the part is, and at most "100%".
pub fn percent_of(part: f64, whole: f64) -> String {
    percent(if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 })
}

/// "2.00 s (50%)"
pub fn time_and_share(time_s: f64, whole_s: f64) -> String {
    format!("{} ({})", duration(time_s), percent_of(time_s, whole_s))
}

/// "MPI_Recv in exchange (halo.c:40) via receive", with as much of that as is known.
pub fn site(Site { function, caller, via, .. }: &Site) -> String {
    let base_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let line = format!("{}:{}", base_name(&caller.file), caller.line);
    let call = match (caller.function.as_str(), caller.line) {
        ("", 0) if caller.object.is_empty() => function.clone(),
        ("", 0) => format!("{function} at {}+{:#x}", base_name(&caller.object), caller.offset),
        ("", _) => format!("{function} at {line}"),
        (name, 0) => format!("{function} in {name}"),
        (name, _) => format!("{function} in {name} ({line})"),
    };
    if via.is_empty() { call } else { format!("{call} via {via}") }
}

/// A sampled function. Tables show one without a name as its object and start in brackets.
pub fn code(location: &Location) -> String {
    match location.function.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(_) if location.object.is_empty() => "unnamed code".to_owned(),
        Some(object) => format!("unnamed code in {object}"),
        None => location.function.clone(),
    }
}

/// "exchange (halo.c:40)", with as much of that as is known.
pub fn place(location: &Location) -> String {
    let name =
        Some(code(location)).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed code".to_owned());
    let file = location.file.rsplit('/').next().unwrap_or_default();
    if location.line == 0 { name } else { format!("{name} ({file}:{})", location.line) }
}

/// Makes a clause that begins with one of our own words into the start of a sentence.
pub fn capitalised(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}
