//! Reads what `/proc` says about a process or a thread.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

/// `/proc` counts CPU time in hundredths of a second on every architecture that mprof runs on.
pub const TICK_NS: u64 = 10_000_000;

/// A container may show the `/proc` of another namespace, in which our ids mean other processes.
static IS_OURS: LazyLock<bool> = LazyLock::new(|| {
    fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == std::process::id().to_string().as_str())
});

#[derive(Clone, Debug)]
pub struct Proc(Option<PathBuf>);

/// A short file that is read again and again. Held open, that takes one system call instead of four.
pub struct Gauge {
    proc: Proc,
    name: &'static str,
    file: Option<File>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    pub state: char,
    pub parent: u32,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub user_ns: u64,
    pub system_ns: u64,
    pub threads: u64,
    /// In ticks since the machine started.
    pub born: u64,
    pub virtual_bytes: u64,
    pub rss_pages: u64,
    pub wait_status: Option<i32>,
}

/// How often a thread has got a CPU, how long it has had one, and how long it has waited for one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turns {
    pub count: u64,
    pub cpu_ns: u64,
    pub runnable_ns: u64,
}

impl Proc {
    pub fn of(pid: u32) -> Self {
        Self(IS_OURS.then(|| format!("/proc/{pid}").into()))
    }

    pub fn thread(&self, id: u32) -> Self {
        Self(self.0.as_ref().map(|path| path.join(format!("task/{id}"))))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.as_ref().map(|path| path.join(name))
    }

    pub fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(2048);
        // `take` saves the two system calls with which a plain file would ask for its size.
        File::open(self.path(name)?).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.bytes(name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn is_running(&self) -> bool {
        self.stat().is_some_and(|stat| stat.state == 'R')
    }

    pub fn stat(&self) -> Option<Stat> {
        Stat::parse(&self.text("stat")?)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.text("cmdline").unwrap_or_default().split_terminator('\0').map(String::from).collect()
    }

    /// In rising order; empty if the process has gone.
    pub fn thread_ids(&self) -> Vec<u32> {
        let entries = self.0.iter().flat_map(|path| fs::read_dir(path.join("task"))).flatten().flatten();
        let mut ids: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    pub fn gauge(&self, name: &'static str, holds_open: bool) -> Gauge {
        let file = self.0.as_ref().filter(|_| holds_open).and_then(|path| File::open(path.join(name)).ok());
        Gauge { proc: self.clone(), name, file }
    }
}

impl Gauge {
    pub fn text(&self) -> Option<String> {
        let Some(file) = &self.file else { return self.proc.text(self.name) };
        let mut bytes = [0; 2048];
        let length = file.read_at(&mut bytes, 0).ok()?;
        Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}

/// From `schedstat`, where the kernel keeps these figures.
pub fn schedule(text: &str) -> Option<Turns> {
    let mut numbers = text.split_whitespace().map_while(|number| number.parse().ok());
    let turns = Turns { cpu_ns: numbers.next()?, runnable_ns: numbers.next()?, count: numbers.next()? };
    Some(turns).filter(|turns| (turns.cpu_ns, turns.runnable_ns) != (0, 0))
}

impl Stat {
    pub fn parse(text: &str) -> Option<Self> {
        // The name may hold spaces and brackets.
        let (_, rest) = text.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        // By the numbers that proc(5) gives the fields.
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        Some(Self {
            state: fields.first()?.chars().next()?,
            parent: number(4)? as u32,
            minor_faults: number(10)?,
            major_faults: number(12)?,
            user_ns: number(14)?.saturating_mul(TICK_NS),
            system_ns: number(15)?.saturating_mul(TICK_NS),
            threads: number(20)?,
            born: number(22)?,
            virtual_bytes: number(23)?,
            rss_pages: number(24)?,
            wait_status: number(52).map(|status| status as i32),
        })
    }

    /// A process whose main thread has left looks like a zombie, but lives on in its other threads.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }
}

/// The value of a `name: value` line.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// The same as a number, in bytes where the line gives kilobytes.
pub fn number(text: &str, name: &str) -> Option<u64> {
    let value = field(text, name)?;
    match value.strip_suffix(" kB") {
        Some(kilobytes) => kilobytes.parse::<u64>().ok()?.checked_mul(1024),
        None => value.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let fields: Vec<String> = (4..=52).map(|number| number.to_string()).collect();
        let stat = Stat::parse(&format!("1 (a) Z (b) R {}\n", fields.join(" "))).unwrap();
        assert_eq!((stat.state, stat.parent), ('R', 4));
        assert_eq!((stat.user_ns, stat.born, stat.wait_status), (140_000_000, 22, Some(52)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_name_and_any_numbers_read_back_or_give_nothing(
            name in "[ ()RZ0\\né]{0,15}",
            numbers in prop::collection::vec(prop_oneof![9 => 0u64..1000, 1 => any::<u64>()], 49),
            junk in "[0-9 ()\\n:kBé-]{0,200}",
        ) {
            let fields = Vec::from_iter(numbers.iter().map(u64::to_string)).join(" ");
            let stat = Stat::parse(&format!("1 ({name}) S {fields}\n")).unwrap();
            prop_assert_eq!((stat.state, stat.minor_faults, stat.rss_pages), ('S', numbers[6], numbers[20]));
            let status = format!("Name:\t{junk}\nVmHWM:\t {} kB\n", numbers[0]);
            prop_assert_eq!(number(&status, "VmHWM"), numbers[0].checked_mul(1024));
            prop_assert!(Stat::parse(&junk).is_none() || junk.contains(')'));
            prop_assert!(schedule(&junk).is_none() || junk.trim_start().starts_with(|first: char| first.is_ascii_digit()));
        }
    }
}
