//! Tells which rank files are of one launch.
//!
//! The launcher's name for a launch does most of that. But programs that a rank's script runs in turn share
//! one name, ports and process ids come round again, and a program without a launcher has none. So a process
//! whose rank is taken begins a new launch.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::{Result, rank};

#[derive(Debug, Default)]
pub(super) struct Member {
    pub path: PathBuf,
    pub run_id: String,
    pub job_id: String,
    /// For a rank in which MPI never started, when it was last seen.
    pub started_unix_ns: u64,
    observed_unix_ns: u64,
    launch: String,
    process: (String, u32),
    role: Role,
}

#[derive(Clone, Copy, Debug, Default)]
enum Role {
    /// The size is unknown until MPI has started.
    Rank {
        rank: u32,
        world_size: Option<u32>,
    },
    /// One of several processes that a launcher of the wrong MPI left alone in their worlds, or one from a keeper
    /// that did not note its launch. These never begin a launch for a rank that is taken.
    #[default]
    Stray,
    Spawned,
}

#[derive(Default)]
pub(super) struct Launch {
    /// The first to start comes first.
    pub members: Vec<Member>,
    pub may_be_mixed: bool,
    world_size: Option<u32>,
    ranks: HashSet<u32>,
}

impl Member {
    pub fn read(path: &Path) -> Result<Self> {
        let rank::RankFile { rank, world_size, process, .. } = rank::read(path)?;
        let has_started = process.started_unix_ns > 0;
        let role = match process.launched_ranks {
            _ if !process.world.is_empty() => Role::Spawned,
            0 => Role::Stray,
            2.. if world_size == 1 => Role::Stray,
            _ => Role::Rank { rank, world_size: has_started.then_some(world_size) },
        };
        Ok(Self {
            path: path.to_owned(),
            run_id: process.run_id,
            job_id: process.job_id,
            started_unix_ns: if has_started { process.started_unix_ns } else { process.observed_unix_ns },
            observed_unix_ns: process.observed_unix_ns,
            launch: process.launch,
            process: (process.host, process.pid),
            role,
        })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Launch {
    pub fn lacks_ranks(&self) -> bool {
        self.world_size.is_some_and(|size| size as usize > self.ranks.len())
    }

    fn has_room_for(&self, role: Role) -> bool {
        let Role::Rank { rank, world_size } = role else { return true };
        !self.ranks.contains(&rank)
            && self.world_size.zip(world_size).is_none_or(|(own, theirs)| own == theirs)
    }

    fn last_seen_unix_ns(&self) -> u64 {
        self.members.iter().map(|member| member.observed_unix_ns).max().unwrap_or(0)
    }
}

/// In the order of their starts.
pub(super) fn group(mut members: Vec<Member>) -> Vec<Launch> {
    members.sort_by_key(|member| (matches!(member.role, Role::Spawned), member.started_unix_ns));
    let mut launches: Vec<Launch> = Vec::new();
    let mut namesakes = HashMap::<String, Vec<usize>>::new();
    // A later snapshot has the name of the earlier, and a copy has its process and its start.
    let (mut by_name, mut by_process) = (HashMap::new(), HashMap::new());
    for member in members {
        let name = (member.process.clone(), member.name());
        let process = (member.process.clone(), member.started_unix_ns);
        let candidates = namesakes.entry(member.launch.clone()).or_default();
        let began_before = |&at: &usize| launches[at].members[0].started_unix_ns <= member.started_unix_ns;
        let found = by_name.get(&name).or(by_process.get(&process)).copied().or_else(|| match member.role {
            // The children of a program without a launcher get a launcher, and a name, of their own.
            Role::Spawned => (candidates.iter().copied().rfind(began_before).or(candidates.first().copied()))
                .or_else(|| (0..launches.len()).rfind(began_before)),
            role => candidates.iter().copied().rfind(|&at| launches[at].has_room_for(role)),
        });
        let at = found.unwrap_or_else(|| {
            candidates.push(launches.len());
            launches.push(Launch::default());
            launches.len() - 1
        });
        by_name.insert(name, at);
        by_process.insert(process, at);
        let launch = &mut launches[at];
        if let Role::Rank { rank, world_size } = member.role {
            launch.ranks.insert(rank);
            launch.world_size = launch.world_size.or(world_size);
        }
        launch.members.push(member);
    }
    for pair in namesakes.values().flat_map(|candidates| candidates.windows(2)) {
        let (earlier, later) = (&launches[pair[0]], &launches[pair[1]]);
        let are_alike = earlier.world_size == later.world_size && later.world_size > Some(1);
        if are_alike && later.members[0].started_unix_ns < earlier.last_seen_unix_ns() {
            pair.iter().for_each(|&at| launches[at].may_be_mixed = true);
        }
    }
    launches
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its process id and its file's name are its start.
    fn member(launch: &str, role: Role, start: u64, end: u64) -> Member {
        Member {
            path: start.to_string().into(),
            started_unix_ns: start,
            observed_unix_ns: end,
            launch: launch.into(),
            process: (String::new(), start as u32),
            role,
            ..Member::default()
        }
    }

    fn rank(rank: u32, size: u32) -> Role {
        Role::Rank { rank, world_size: Some(size) }
    }

    fn starts(launches: &[Launch]) -> Vec<Vec<u64>> {
        let starts = |launch: &Launch| launch.members.iter().map(|member| member.started_unix_ns).collect();
        launches.iter().map(starts).collect()
    }

    #[test]
    fn launches_that_run_at_once_are_told_by_their_names_with_what_they_spawn() {
        let launches = group(vec![
            member("a", rank(0, 2), 1, 9),
            member("b", rank(1, 2), 2, 9),
            member("b", rank(0, 2), 3, 9),
            member("a", rank(1, 2), 4, 9),
            member("a", Role::Spawned, 5, 9),
            member("", rank(0, 1), 6, 9),
            member("own", Role::Spawned, 7, 9),
        ]);
        assert_eq!(starts(&launches), [vec![1, 4, 5], vec![2, 3], vec![6, 7]]);
        assert!(launches.iter().all(|launch| !launch.may_be_mixed));
    }

    #[test]
    fn launches_of_one_name_are_told_by_their_turns_and_doubted_if_they_overlap() {
        for (end, is_doubted) in [(3, false), (9, true)] {
            let launches = group(vec![
                member("a", rank(0, 2), 1, end),
                member("a", rank(1, 2), 2, end),
                member("a", rank(1, 2), 4, 6),
                member("a", rank(0, 2), 5, 6),
                member("a", rank(2, 3), 7, 8),
            ]);
            assert_eq!(starts(&launches), [vec![1, 2], vec![4, 5], vec![7]]);
            let doubts: Vec<_> = launches.iter().map(|launch| launch.may_be_mixed).collect();
            assert_eq!(doubts, [is_doubted, is_doubted, false]);
        }
    }

    #[test]
    fn strays_copies_and_later_snapshots_begin_no_launch() {
        let strays = group(vec![member("a", Role::Stray, 1, 9), member("a", Role::Stray, 2, 9)]);
        let copy = Member { path: "copy".into(), ..member("", rank(0, 1), 1, 2) };
        let later = Member { started_unix_ns: 3, ..member("", rank(0, 1), 1, 9) };
        let own = group(vec![member("", rank(0, 1), 1, 2), copy, later]);
        assert_eq!((starts(&strays), starts(&own)), (vec![vec![1, 2]], vec![vec![1, 1, 3]]));
    }
}
