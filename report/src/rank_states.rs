//! How a job ended and where each rank was, in words, with like ranks folded into one group.

use std::collections::BTreeMap;

use mprof_store::profile::{Finding, Holdup, Position, Profile, Rank};
use mprof_store::ranges;
use mprof_store::terms::State;
use mprof_store::units::{counted, duration};

use crate::names;
use crate::view::View;

pub(crate) fn is_about_a_hang(finding: &Finding) -> bool {
    matches!(finding.kind.as_str(), "deadlock" | "stalled")
}

/// A sentence about why a profile is incomplete.
pub(crate) fn ending(profile: &Profile) -> String {
    let any = |state| profile.ranks.iter().any(|rank| rank.state == state);
    first_ended(profile).unwrap_or_else(|| {
        let sentence = match (any(State::Died) || any(State::Aborted), any(State::Snapshot)) {
            (true, _) => "The job did not finish.",
            (_, true) => {
                "The job is still running, or was killed with no last record; its latest snapshots stand."
            }
            _ => "The profile is incomplete: its figures leave out the missing ranks.",
        };
        sentence.to_owned()
    })
}

/// A sentence about the rank that ended first without finalizing.
pub(crate) fn first_ended(profile: &Profile) -> Option<String> {
    let row = profile.job.first_ended?;
    let rank = profile.ranks.get(row as usize)?;
    let how = match (rank.state, rank.abort_code, rank.exit_status) {
        (State::Aborted, Some(code), _) => format!("it called MPI_Abort with code {code}"),
        (State::Aborted, ..) => "it called MPI_Abort".to_owned(),
        (_, _, Some(status)) => match signal_name(status) {
            Some(signal) => format!("it died with status {status} ({signal})"),
            None => format!("it exited with status {status} without MPI_Finalize"),
        },
        _ => "it died without MPI_Finalize".to_owned(),
    };
    let host = profile.nodes.get(rank.node as usize).filter(|_| profile.nodes.len() > 1);
    let host = host.map(|node| format!(" on {}", node.host)).unwrap_or_default();
    let (rank, after) = (names::rank(rank), duration(rank.wall_s));
    Some(format!("The job did not finish: rank {rank} ended first{host}, after {after}; {how}."))
}

/// The signals that commonly end a rank, by the status that a shell reports.
fn signal_name(status: i32) -> Option<&'static str> {
    const SIGNALS: [(i32, &str); 10] = [
        (1, "SIGHUP"),
        (2, "SIGINT"),
        (4, "SIGILL"),
        (6, "SIGABRT"),
        (7, "SIGBUS"),
        (8, "SIGFPE"),
        (9, "SIGKILL"),
        (11, "SIGSEGV"),
        (13, "SIGPIPE"),
        (15, "SIGTERM"),
    ];
    SIGNALS.iter().find(|(number, _)| 128 + number == status).map(|&(_, name)| name)
}

/// Ranks in one state at one place.
pub(crate) struct RankGroup {
    /// Such as `ranks 0-6,8`.
    pub ranks: String,
    pub size: usize,
    /// Not yet safe for any medium.
    pub description: String,
}

/// In rank order, except that the rank that ended first stands alone at the top.
pub(crate) fn groups(profile: &Profile, most_detailed: usize) -> Vec<RankGroup> {
    let view = View::whole(profile);
    let group_by = |with_peers: bool| {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (row, rank) in profile.ranks.iter().enumerate() {
            let place = view.position(row).map(|position| {
                let call = names::own_call(profile, position.path, position.site);
                let call = call.map(|call| (&call.function, &call.caller, &call.via));
                (
                    position.in_call,
                    call,
                    with_peers.then(|| (position.peer, &position.waits_for, callers(profile, position))),
                )
            });
            let holdup = view.holdup(row).map(|holdup| {
                let call = profile.paths.get(holdup.path as usize).map(|path| &path.own);
                (
                    call.map(|call| (&call.function, &call.caller, &call.via)),
                    with_peers.then_some(&holdup.subject),
                )
            });
            let is_later = profile.job.first_ended != Some(row as u32);
            groups.entry((is_later, rank.world, rank.state, place, holdup)).or_default().push(row);
        }
        let mut groups: Vec<_> = groups.into_iter().map(|(key, rows)| (key.0, rows)).collect();
        groups.sort();
        groups
    };
    let groups = Some(group_by(true)).filter(|groups| groups.len() <= most_detailed);
    let describe = |(_, rows): (bool, Vec<usize>)| {
        let ranks: Vec<_> = rows.iter().map(|&row| &profile.ranks[row]).collect();
        let positions: Vec<_> = rows.iter().filter_map(|&row| view.position(row)).collect();
        let holdups: Vec<_> = rows.iter().filter_map(|&row| view.holdup(row)).collect();
        let folded = names::ranks(ranks.iter().copied());
        let mut label = names::rank_phrase(&folded);
        if label.ends_with("...") {
            label += &format!(" ({})", counted(rows.len() as u64, "rank"));
        }
        RankGroup {
            ranks: label,
            size: rows.len(),
            description: description(profile, &ranks, &positions, &holdups),
        }
    };
    groups.unwrap_or_else(|| group_by(false)).into_iter().map(describe).collect()
}

fn description(profile: &Profile, ranks: &[&Rank], positions: &[&Position], holdups: &[&Holdup]) -> String {
    let (state, has_place) = (ranks[0].state, !positions.is_empty() || !holdups.is_empty());
    let mut text = match state {
        State::Missing => return "missing: no readable file".to_owned(),
        State::Snapshot if has_place => String::new(),
        State::Snapshot => "running".to_owned(),
        _ if !has_place => names::state(state).to_owned(),
        _ => format!("{} ", names::state(state)),
    };
    let mut held_up = held_up(profile, holdups);
    if let Some(held_up) = held_up.take_if(|_| positions.iter().all(|position| !position.in_call)) {
        text += &held_up;
        text += if positions.is_empty() { "" } else { "; " };
    }
    if let Some(position) = positions.first() {
        let call = names::own_call(profile, position.path, position.site);
        let site = call.map_or_else(|| "an unknown call".to_owned(), names::site);
        let time = span(positions.iter().map(|position| position.for_s)).unwrap_or_default();
        text += &match (position.in_call, state) {
            (true, State::Aborted) => format!("in {site}"),
            (true, State::Snapshot) => format!("in {site} for {time}"),
            (true, _) => format!("in {site} after {time} there"),
            (false, State::Snapshot) => format!("outside MPI for {time}, after {site}"),
            (false, _) => format!("outside MPI, {time} after {site}"),
        };
        let awaited = awaited(positions);
        if !awaited.is_empty() {
            text += &format!(", waiting for {}", names::rank_phrase(&awaited));
        }
        let outer = callers(profile, position);
        if !outer.is_empty()
            && positions.iter().all(|other| other.path == position.path || callers(profile, other) == outer)
        {
            text += &format!("; called from {outer}");
        }
    }
    if let Some(held_up) = held_up {
        text += &format!("; another thread {held_up}");
    }
    if let Some(age) = span(ranks.iter().filter_map(|rank| rank.age_s)) {
        text += &format!(" (snapshot {age} old)");
    }
    text
}

/// Such as `in write from dump (io.c:9) on out.dat for 5.00 s`.
fn held_up(profile: &Profile, holdups: &[&Holdup]) -> Option<String> {
    let first = holdups.first()?;
    let call = names::site(&profile.paths.get(first.path as usize)?.own);
    let subject = match &first.subject {
        subject if subject.is_empty() => String::new(),
        subject if holdups.iter().all(|other| other.subject == *subject) => format!(" on {subject}"),
        subject => format!(" on {subject} and others"),
    };
    Some(format!("in {call}{subject} for {}", span(holdups.iter().map(|holdup| holdup.for_s))?))
}

/// The next frames beyond the own one. A job may hang at its first call through a wrapper, which is then not known as one.
fn callers(profile: &Profile, position: &Position) -> String {
    const MOST_CALLERS: usize = 2;
    let Some(path) = position.path.and_then(|path| profile.paths.get(path as usize)) else {
        return String::new();
    };
    names::chain(path.callers(&profile.frames).take(MOST_CALLERS))
}

/// All whom any of these ranks waits for.
fn awaited(positions: &[&Position]) -> String {
    let in_calls = || positions.iter().filter(|position| position.in_call);
    let list = |position: &&Position| match position.peer {
        Some(peer) if position.waits_for.is_empty() => peer.to_string(),
        _ => position.waits_for.clone(),
    };
    let lists: Vec<_> = in_calls().map(list).collect();
    ranges::fold(ranges::parse(&lists.join(",")).unwrap_or_default().iter())
}

/// One time, or the least and the greatest where they differ by more than a tenth.
fn span(times: impl Iterator<Item = f64> + Clone) -> Option<String> {
    let (least, greatest) = (times.clone().reduce(f64::min)?, times.reduce(f64::max)?);
    Some(match least < 0.9 * greatest {
        true => format!("{} to {}", duration(least), duration(greatest)),
        false => duration(greatest),
    })
}
