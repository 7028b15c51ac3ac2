//! The source around a profile's hottest lines and costliest calls.

use std::collections::{BTreeMap, BTreeSet};

use mprof_store::profile::{Excerpt, Location, Profile};

use crate::symbols::Sources;

const PLACES_OF_EACH_KIND: usize = 20;
const LINES_EACH_WAY: u32 = 4;

pub(super) fn fill(profile: &mut Profile, started_unix_ns: u64) {
    // A place has its own text only if its file has not changed since the build.
    let has_text = |place: &(&Location, &String)| !place.1.is_empty();
    let lines = || profile.activity.lines.iter().map(|line| (&line.location, &line.source)).filter(has_text);
    let calls = || profile.costly_paths().map(|path| (&path.own.caller, &path.own.source)).filter(has_text);
    let is_blamed = |place: &(&Location, &String)| {
        profile
            .findings
            .iter()
            .any(|finding| (finding.location.line, &finding.location.file) == (place.0.line, &place.0.file))
    };
    let mut seen = BTreeSet::new();
    let distinct_calls = calls().filter(|&(place, _)| seen.insert((&place.file, place.line)));
    let first = lines().take(PLACES_OF_EACH_KIND).chain(distinct_calls.take(PLACES_OF_EACH_KIND));
    let mut places =
        Vec::from_iter(first.chain(lines().chain(calls()).filter(is_blamed)).map(|place| place.0));
    places.sort_unstable_by_key(|place| (&place.file, place.line));
    places.dedup_by_key(|place| (&place.file, place.line));

    let (mut sources, mut texts) = (Sources::default(), BTreeMap::new());
    for place in places {
        let near = sources.around(place, LINES_EACH_WAY, started_unix_ns);
        texts.extend(near.into_iter().map(|(line, text)| ((place.file.clone(), line), text)));
    }
    profile.excerpts = texts.into_iter().map(|((file, line), text)| Excerpt { file, line, text }).collect();
}
