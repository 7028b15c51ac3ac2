//! Tells which call sites of several runs are the same one, though a rebuild has moved them.

use std::collections::BTreeMap;

use mprof_store::profile::Site;

use crate::names;

/// The sites on one line of one run; the compiler may have made several calls of one, and many paths may lead there.
type SitesOnLine<'a> = Vec<&'a Site>;
/// For each run, its spots in the order of the source.
type Candidates<'a> = Vec<Vec<SitesOnLine<'a>>>;
/// For each run, the sites that stand for one call in the program; none where the run did not make it.
pub(super) type Match<'a> = Vec<Vec<&'a Site>>;

pub(super) fn match_sites<'a>(runs: &[impl IntoIterator<Item = &'a Site> + Clone]) -> Vec<Match<'a>> {
    let mut groups = BTreeMap::<_, Vec<BTreeMap<_, SitesOnLine>>>::new();
    for (run, sites) in runs.iter().enumerate() {
        for site in sites.clone() {
            let group = groups
                .entry((&site.function, owner(site), &site.via))
                .or_insert_with(|| vec![BTreeMap::new(); runs.len()]);
            group[run].entry(position(site)).or_default().push(site);
        }
    }
    let mut matches = Vec::new();
    for group in groups.into_values() {
        let candidates = group.into_iter().map(|spots| spots.into_values().collect()).collect();
        match_within_function(candidates, &mut matches);
    }
    matches
}

/// The calling function without what a compiler adds to its copies, or else the object.
fn owner(site: &Site) -> &str {
    let function = site.caller.function.as_str();
    let suffixes = [" [clone ", ".constprop", ".isra", ".part.", ".cold", ".lto_priv", ".llvm."];
    let end = suffixes.iter().filter_map(|suffix| function.find(suffix)).min().unwrap_or(function.len());
    match function {
        "" => names::file_name(&site.caller.object),
        _ => names::without_parameters(&function[..end]),
    }
}

fn position(site: &Site) -> (&str, u32, u64) {
    let caller = &site.caller;
    (names::file_name(&caller.file), caller.line, if caller.line == 0 { caller.offset } else { 0 })
}

/// By the text of the line, then by order, then by position; what is still in doubt is pooled.
fn match_within_function<'a>(candidates: Candidates<'a>, matches: &mut Vec<Match<'a>>) {
    let mut rest = vec![Vec::new(); candidates.len()];
    for (source, alike) in partition(candidates, |site| site.source.trim()) {
        if !source.is_empty() && alike.iter().all(|spots| spots.len() == alike[0].len()) {
            matches.extend(in_order(alike));
        } else {
            rest.iter_mut().zip(alike).for_each(|(rest, spots)| rest.extend(spots));
        }
    }
    rest.iter_mut().for_each(|spots| spots.sort_by_key(|spot| position(spot[0])));
    let most = rest.iter().map(Vec::len).max().unwrap_or(0);
    if rest.iter().all(|spots| spots.is_empty() || spots.len() == most) {
        return matches.extend(in_order(rest));
    }
    let by_position = partition(rest.clone(), position);
    if by_position.len() == most {
        // Nothing has moved: some runs merely skipped some calls.
        matches.extend(by_position.into_values().flat_map(in_order));
    } else {
        matches.push(rest.into_iter().map(|spots| spots.concat()).collect());
    }
}

fn partition<'a, K: Ord>(
    candidates: Candidates<'a>,
    key: impl Fn(&'a Site) -> K,
) -> BTreeMap<K, Candidates<'a>> {
    let runs = candidates.len();
    let mut parts = BTreeMap::<K, Candidates>::new();
    for (run, spots) in candidates.into_iter().enumerate() {
        for spot in spots {
            parts.entry(key(spot[0])).or_insert_with(|| vec![Vec::new(); runs])[run].push(spot);
        }
    }
    parts
}

fn in_order(candidates: Candidates) -> Vec<Match> {
    let most = candidates.iter().map(Vec::len).max().unwrap_or(0);
    let nth = |index| candidates.iter().map(|spots| spots.get(index).cloned().unwrap_or_default()).collect();
    (0..most).map(nth).collect()
}

#[cfg(test)]
mod tests {
    use mprof_store::profile::Location;

    use super::*;

    fn sites(lines: &[(u32, &str)]) -> Vec<Site> {
        let site = |&(line, source): &(u32, &str)| Site {
            function: "MPI_Send".into(),
            caller: Location { function: "halo".into(), file: "halo.c".into(), line, ..Location::default() },
            source: source.into(),
            ..Site::default()
        };
        lines.iter().map(site).collect()
    }

    /// The matched lines, such as `10>12`.
    fn matched(before: &[Site], after: &[Site]) -> Vec<String> {
        let lines =
            |sites: &Vec<&Site>| sites.iter().map(|site| site.caller.line.to_string()).collect::<Vec<_>>();
        let show =
            |runs: Match| runs.iter().map(|sites| lines(sites).join("+")).collect::<Vec<_>>().join(">");
        let mut shown: Vec<_> = match_sites(&[before, after]).into_iter().map(show).collect();
        shown.sort();
        shown
    }

    #[test]
    fn moved_calls_follow_their_text() {
        let (before, after) =
            (sites(&[(10, "up"), (20, "down")]), sites(&[(10, "new"), (20, "down"), (30, "up")]));
        assert_eq!(matched(&before, &after), ["10>30", "20>20", ">10"]);
    }

    #[test]
    fn without_text_calls_keep_their_order() {
        assert_eq!(matched(&sites(&[(10, ""), (20, "")]), &sites(&[(20, ""), (30, "")])), ["10>20", "20>30"]);
    }

    #[test]
    fn a_skipped_call_does_not_shift_the_others() {
        assert_eq!(matched(&sites(&[(10, ""), (20, "")]), &sites(&[(20, "")])), ["10>", "20>20"]);
    }

    #[test]
    fn calls_in_doubt_are_pooled_and_never_guessed() {
        assert_eq!(matched(&sites(&[(10, ""), (20, "")]), &sites(&[(25, "")])), ["10+20>25"]);
    }

    #[test]
    fn a_compilers_copy_of_a_function_is_that_function() {
        let mut after = sites(&[(12, ""), (12, "")]);
        after[1].caller.function = "halo.constprop.0".into();
        assert_eq!(matched(&sites(&[(10, "")]), &after), ["10>12+12"]);
    }
}
