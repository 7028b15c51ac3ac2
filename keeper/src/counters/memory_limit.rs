//! How near the rank is to running out of memory, and whether that has killed it.

use std::fs;
use std::path::{Path, PathBuf};

use mprof_store::rank::{MemoryLimit, Process};
use mprof_store::terms::State;

use crate::procfs::{self, Proc};

const KILLED: i32 = 128 + libc::SIGKILL;

/// What a version of control groups calls its files, and the line of `memory.stat` that leaves out caches.
struct Version {
    mount: &'static str,
    limit: &'static str,
    events: &'static str,
    used: &'static str,
}

const FIRST: Version = Version {
    mount: "memory",
    limit: "memory.limit_in_bytes",
    events: "memory.oom_control",
    used: "total_rss",
};
const SECOND: Version = Version { mount: "", limit: "memory.max", events: "memory.events", used: "anon" };

/// The control group that has the lowest limit, among the rank's own and those around it.
struct Group {
    limit_bytes: u64,
    directory: PathBuf,
    version: &'static Version,
}

pub struct Limits {
    node_bytes: u64,
    group: Option<Group>,
    address_space_bytes: Option<u64>,
    /// It has a line `oom_kill`.
    events: PathBuf,
    kills_at_start: Option<u64>,
    /// The rank's resident and virtual memory when the limits were last looked at.
    looked_at: [u64; 2],
    nearest: MemoryLimit,
}

impl Limits {
    pub fn of(process: &Proc) -> Self {
        Self::below(Path::new("/sys/fs/cgroup"), &process.text("cgroup").unwrap_or_default(), process)
    }

    fn below(root: &Path, memberships: &str, process: &Proc) -> Self {
        let path_after = |mark| memberships.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let own = path_after("memory:/").zip(Some(&FIRST)).or(path_after("0::/").zip(Some(&SECOND)));
        let own = own.map(|(path, version)| (root.join(version.mount).join(path), version));
        let groups = own.iter().flat_map(|&(ref directory, version)| {
            directory.ancestors().take_while(|directory| directory.starts_with(root)).filter_map(
                move |directory| {
                    let limit_bytes =
                        fs::read_to_string(directory.join(version.limit)).ok()?.trim().parse().ok()?;
                    Some(Group { limit_bytes, directory: directory.into(), version })
                },
            )
        });
        let node_bytes = of_node("MemTotal").unwrap_or(0);
        let group =
            groups.filter(|group| group.limit_bytes < node_bytes).min_by_key(|group| group.limit_bytes);
        let events =
            own.map(|(directory, version)| directory.join(version.events)).filter(|file| file.exists());
        let events = events.unwrap_or_else(|| "/proc/vmstat".into());
        let address_space_bytes =
            process.text("limits").and_then(|text| number_after(&text, "Max address space"));
        let (kills_at_start, nearest) = (number_in(&events, "oom_kill"), MemoryLimit::default());
        Self { node_bytes, group, address_space_bytes, events, kills_at_start, looked_at: [0; 2], nearest }
    }

    /// The kernel is slow to add up a group's memory, so only a rank that has grown asks for it.
    pub fn look(&mut self, resident_bytes: u64, virtual_bytes: u64) {
        let sizes = [resident_bytes, virtual_bytes];
        if sizes.iter().zip(self.looked_at).all(|(&now, before)| now <= before + before / 50) {
            return;
        }
        self.looked_at = sizes;
        let of_address_space = self.address_space_bytes.map(|limit_bytes| MemoryLimit {
            limit_bytes,
            used_bytes: virtual_bytes,
            is_address_space: true,
            was_killed: false,
        });
        let share = |limit: &MemoryLimit| limit.used_bytes as f64 / limit.limit_bytes.max(1) as f64;
        let limits = [self.nearest, self.shared_limit()].into_iter().chain(of_address_space);
        self.nearest = limits.max_by(|one, other| share(one).total_cmp(&share(other))).unwrap_or_default();
    }

    fn shared_limit(&self) -> MemoryLimit {
        let (limit_bytes, used_bytes) = match &self.group {
            Some(group) => {
                (group.limit_bytes, number_in(&group.directory.join("memory.stat"), group.version.used))
            }
            None => {
                (self.node_bytes, of_node("MemAvailable").map(|free| self.node_bytes.saturating_sub(free)))
            }
        };
        MemoryLimit { limit_bytes, used_bytes: used_bytes.unwrap_or(0), ..MemoryLimit::default() }
    }

    /// The process must have its state and its exit status.
    pub fn fill(&self, process: &mut Process) {
        let was_killed = process.state == State::Died
            && process.exit_status.is_none_or(|status| status == KILLED)
            && self.kills_at_start.is_some()
            && number_in(&self.events, "oom_kill") > self.kills_at_start;
        process.memory =
            if was_killed { MemoryLimit { was_killed, ..self.shared_limit() } } else { self.nearest };
    }
}

fn of_node(name: &str) -> Option<u64> {
    procfs::number(&fs::read_to_string("/proc/meminfo").ok()?, name)
}

fn number_in(file: &Path, name: &str) -> Option<u64> {
    number_after(&fs::read_to_string(file).ok()?, name)
}

fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jobs_limit_is_found_above_the_tasks_group_and_only_a_new_kill_counts() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(root.path().join(name), text).unwrap();
        fs::create_dir_all(root.path().join("job/task")).unwrap();
        write("job/memory.max", "1000\n");
        write("job/memory.stat", "anon_thp 5\nanon 900\nfile 70\n");
        write("job/task/memory.max", "max\n");
        write("job/task/memory.events", "oom 3\noom_kill 1\n");
        let mut limits = Limits::below(root.path(), "0::/job/task\n", &Proc::of(0));
        limits.look(500, 600);
        let ending = |exit_status| {
            let mut process = Process { state: State::Died, exit_status, ..Process::default() };
            limits.fill(&mut process);
            (process.memory.limit_bytes, process.memory.used_bytes, process.memory.was_killed)
        };
        assert_eq!(ending(Some(KILLED)), (1000, 900, false));
        write("job/task/memory.events", "oom 4\noom_kill 2\n");
        assert_eq!([ending(Some(KILLED)).2, ending(Some(1)).2], [true, false]);
    }
}
