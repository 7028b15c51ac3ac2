//! Asks Slurm's controller about a job, and does without an answer that is slow.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};

/// The job waits for this answer.
const PATIENCE_BEFORE_A_JOB: Duration = Duration::from_millis(500);
const PATIENCE_AFTERWARDS: Duration = Duration::from_secs(5);

/// Those in which a job that once ran has no processes. A requeued job is pending again.
const STATES_WITHOUT_PROCESSES: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "OUT_OF_MEMORY",
    "PENDING",
    "PREEMPTED",
    "TIMEOUT",
];

#[derive(PartialEq, Eq)]
pub struct SlurmJob {
    pub cluster: String,
    pub id: u32,
    /// How often it has been requeued.
    pub restarts: u32,
}

impl SlurmJob {
    /// The job in which this process runs.
    pub fn current() -> Option<Self> {
        let variable = |name| std::env::var(name).ok();
        let number = |name| variable(name)?.parse().ok();
        let restarts = number("SLURM_RESTART_COUNT").unwrap_or(0);
        Some(Self { cluster: variable("SLURM_CLUSTER_NAME")?, id: number("SLURM_JOB_ID")?, restarts })
    }

    /// Its time limit, in Unix seconds. Slurm has the variable since 23.02.
    pub fn end_time(&self) -> Option<u64> {
        let asked = || self.field(&self.describe(PATIENCE_BEFORE_A_JOB)?, "EndTime=");
        std::env::var("SLURM_JOB_END_TIME").ok().or_else(asked)?.parse().ok()
    }

    /// `false` wherever Slurm does not say so.
    pub fn has_ended(&self) -> bool {
        // Clusters that share a file system count their jobs apart.
        let names_the_cluster = |line: &str| line.split_whitespace().eq(["ClusterName", "=", &self.cluster]);
        let is_over = |description: String| match self.field(&description, "JobState=") {
            Some(state) => STATES_WITHOUT_PROCESSES.contains(&state.as_str()),
            // The controller forgets a job some minutes after its end.
            None => description.contains("Invalid job id specified"),
        };
        show(&["config"], PATIENCE_AFTERWARDS).is_some_and(|text| text.lines().any(names_the_cluster))
            && self.describe(PATIENCE_AFTERWARDS).is_some_and(is_over)
    }

    fn describe(&self, patience: Duration) -> Option<String> {
        show(&["--oneliner", "job", &self.id.to_string()], patience)
    }

    /// An array's id brings a line for each of its tasks.
    fn field(&self, description: &str, label: &str) -> Option<String> {
        let line = description.lines().find(|line| line.starts_with(&format!("JobId={} ", self.id)))?;
        line.split(' ').find_map(|word| word.strip_prefix(label)).map(str::to_owned)
    }
}

/// The output and the errors of `scontrol show`. `squeue` would obey the user's filters, and so hide jobs.
fn show(arguments: &[&str], patience: Duration) -> Option<String> {
    let mut output = std::fs::File::from(memfd_create("scontrol", MemfdFlags::CLOEXEC).ok()?);
    let mut command = Command::new("scontrol");
    command.arg("show").args(arguments).env("SLURM_TIME_FORMAT", "%s").stdin(Stdio::null());
    let mut child = command.stdout(output.try_clone().ok()?).stderr(output.try_clone().ok()?).spawn().ok()?;
    let deadline = Instant::now() + patience;
    while child.try_wait().ok()?.is_none() {
        if Instant::now() > deadline {
            let _ = child.kill().and_then(|()| child.wait());
            return None;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut bytes)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
