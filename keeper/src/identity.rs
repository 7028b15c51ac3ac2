//! Which run, world and host a rank belongs to, from what its launcher left in the environment.

use std::collections::HashMap;

use mprof_record::handover::RANK_VARIABLES;
use mprof_store::rank::Process;

use crate::procfs::Proc;

const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"];
const JOB_VARIABLES: [&str; 5] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"];
/// Each names one launch, under launchers that are neither Slurm, Open MPI's nor MPICH's.
const LAUNCH_VARIABLES: [&str; 5] = ["PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID", "PMI_JOBID", "PMI_KVSNAME"];

/// What is known of how a rank was started.
pub struct Launch {
    variables: HashMap<String, String>,
    /// Hydra tells its ranks nothing of the job but through a socket. Its proxy's arguments do.
    proxy_arguments: Vec<String>,
}

impl Launch {
    pub fn of(pid: u32) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok().filter(|value| !value.is_empty())?))
        };
        let mut launch =
            Self { variables: std::env::vars_os().filter_map(text).collect(), proxy_arguments: Vec::new() };
        if launch.first(&["PMI_RANK", "PMI_ID"]).is_some() {
            let parent = |&pid: &u32| Proc::of(pid).stat().map(|stat| stat.parent);
            let mut ancestors = std::iter::successors(parent(&pid), parent).take(16);
            let proxy = ancestors.find_map(|pid| {
                let arguments = Proc::of(pid).arguments();
                arguments.first()?.contains("hydra_pmi_proxy").then_some((pid, arguments))
            });
            if let Some((proxy, arguments)) = proxy {
                launch.proxy_arguments = arguments;
                Proc::of(proxy).bytes("environ").inspect(|environment| launch.take_node_from(environment));
            }
        }
        launch
    }

    /// Hydra gives its ranks the variables of the batch script's node. Its proxy has those of this one.
    fn take_node_from(&mut self, environment: &[u8]) {
        let environment = String::from_utf8_lossy(environment);
        for name in ["SLURMD_NODENAME", "SLURM_STEP_ID", "SLURM_TASK_PID"] {
            let value = environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
            self.variables.remove(name);
            self.variables.extend(value.map(|value| (name.into(), value.into())));
        }
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.variables.get(*name)).map(String::as_str)
    }

    fn proxy_option(&self, name: &str) -> Option<&str> {
        self.proxy_arguments.iter().skip_while(|argument| *argument != name).nth(1).map(String::as_str)
    }

    /// The id that all ranks of one launch share without being told.
    fn run_id(&self) -> Option<String> {
        // Under `mpirun` in a batch job, only the ranks on other nodes are in a step.
        let by_mpirun = (self.first(&["OMPI_COMM_WORLD_RANK"]).and_then(|_| self.namespace_family()))
            .or_else(|| self.first(&["I_MPI_HYDRA_UUID"]).map(String::from))
            .or_else(|| self.proxy_option("--control-port").map(String::from));
        let job = self.first(&["SLURM_JOB_ID"]);
        let id = match (by_mpirun, job, self.first(&["SLURM_STEP_ID"])) {
            (Some(launch), Some(job), _) => format!("{job}-{launch}"),
            (Some(launch), None, _) => launch,
            (None, Some(job), Some(step)) => {
                format!("{job}.{step}.{}", self.first(&["SLURM_RESTART_COUNT"]).unwrap_or("0"))
            }
            _ => self.namespace_family().or_else(|| self.first(&LAUNCH_VARIABLES).map(String::from))?,
        };
        Some(id.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-"))
    }

    /// Whether the run id may be that of other runs too, for a program that runs as a world of one rank: no
    /// launcher started it, or it is one of many commands in a shell that Slurm started.
    pub fn may_share_run_id(&self) -> bool {
        !self.is_by_mpirun() && self.tasks_of_step().is_none_or(|tasks| tasks == 1)
    }

    fn is_by_mpirun(&self) -> bool {
        self.first(&["OMPI_COMM_WORLD_RANK", "I_MPI_HYDRA_UUID"]).is_some()
            || !self.proxy_arguments.is_empty()
    }

    /// `None` outside a step, and in one that is somebody's shell.
    fn tasks_of_step(&self) -> Option<u32> {
        // The ids of interactive, batch and extern steps lie just below 2^32, and some show as negative.
        let is_plain_step = self
            .first(&["SLURM_STEP_ID"])
            .is_some_and(|step| step.parse::<i32>().is_ok_and(|step| step >= 0));
        let is_shell = self.first(&["SLURM_PTY_PORT"]).is_some();
        self.first(&["SLURM_STEP_NUM_TASKS"]).filter(|_| is_plain_step && !is_shell)?.parse().ok()
    }

    /// How many processes the launcher started together with this one.
    fn launched_ranks(&self) -> u32 {
        let told = || self.first(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS"])?.parse().ok();
        let is_by_slurm = !self.is_by_mpirun() && self.first(&["SLURM_STEP_ID"]).is_some();
        if is_by_slurm { self.tasks_of_step() } else { told() }.unwrap_or(1).max(1)
    }

    /// The part of the PMIx namespace that spawned worlds share with the first.
    fn namespace_family(&self) -> Option<String> {
        let namespace = self.first(&["PMIX_NAMESPACE"])?;
        Some(match namespace.parse::<u32>() {
            Ok(job) => format!("ompi-{}", job >> 16),
            Err(_) => namespace.rsplit_once('@').map_or(namespace, |(family, _)| family).into(),
        })
    }

    /// For a rank in which MPI has not started: its rank and the size of its world.
    pub fn rank_and_size(&self) -> Option<(u32, u32)> {
        let rank: u32 = self.first(&RANK_VARIABLES)?.parse().ok()?;
        let size = self.first(&SIZE_VARIABLES).and_then(|size| size.parse().ok()).unwrap_or(0);
        Some((rank, rank.saturating_add(1).max(size)))
    }

    /// Likewise for such a rank.
    pub fn looks_spawned(&self) -> bool {
        self.first(&["OMPI_PARENT_PORT"]).is_some() || self.first(&["PMI_SPAWNED"]) == Some("1")
    }

    pub fn spawned_world(&self) -> String {
        let group = self.proxy_option("--pgid").or_else(|| self.first(&["HYDRA_BSTRAP_PGID"]));
        let hydra = group.map(|group| format!("hydra-{group}"));
        hydra.unwrap_or_else(|| self.first(&["PMIX_NAMESPACE", "PMI_KVSNAME"]).unwrap_or("spawned").into())
    }

    /// The facts that never change.
    pub fn process(&self, pid: u32, run_id: Option<String>) -> Process {
        Process {
            run_id: run_id.or_else(|| self.run_id()).unwrap_or_else(|| "unnamed".into()),
            launch: self.run_id().unwrap_or_default(),
            launched_ranks: self.launched_ranks(),
            host: self.host(&rustix::system::uname().nodename().to_string_lossy()),
            job_id: self.first(&JOB_VARIABLES).unwrap_or_default().into(),
            pid,
            ..Process::default()
        }
    }

    fn host(&self, kernel_name: &str) -> String {
        // A rank that `mpirun` started through ssh may have inherited the name of the batch script's node.
        let is_own = self.first(&["SLURM_STEP_ID"]).is_some()
            || self.first(&["SLURM_TASK_PID"]).and_then(|pid| pid.parse().ok()).is_some_and(is_alive);
        self.first(&["SLURMD_NODENAME"]).filter(|_| is_own).unwrap_or(kernel_name).into()
    }
}

fn is_alive(pid: u32) -> bool {
    Proc::of(pid).stat().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &str, proxy: &str) -> Launch {
        let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        Launch {
            variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
            proxy_arguments: proxy.split_whitespace().map(String::from).collect(),
        }
    }

    #[test]
    fn steps_and_restarts_of_a_slurm_job_are_different_runs() {
        let id = |more| launch(&format!("SLURM_JOB_ID=7 PMIX_NAMESPACE=slurm.pmix.7.0 {more}"), "").run_id();
        assert_eq!(id("SLURM_STEP_ID=0").unwrap(), "7.0.0");
        assert_eq!(id("SLURM_STEP_ID=2 SLURM_RESTART_COUNT=1").unwrap(), "7.2.1");
        assert_eq!(launch("SLURM_JOB_ID=7", "").run_id(), None);
    }

    #[test]
    fn all_nodes_and_worlds_of_one_mpirun_are_one_run() {
        let open_mpi = |more| launch(&format!("SLURM_JOB_ID=7 OMPI_COMM_WORLD_RANK=0 {more}"), "");
        let hydra =
            |port, group| launch("PMI_RANK=0", &format!("proxy --control-port a:{port} --pgid {group}"));
        for [first, spawned, other] in [
            ["PMIX_NAMESPACE=65537", "PMIX_NAMESPACE=65538 SLURM_STEP_ID=0", "PMIX_NAMESPACE=131073"]
                .map(open_mpi),
            ["PMIX_NAMESPACE=a-5@1", "PMIX_NAMESPACE=a-5@2", "PMIX_NAMESPACE=a-6@1"].map(open_mpi),
            ["UUID=a HYDRA_BSTRAP_PGID=0", "UUID=a HYDRA_BSTRAP_PGID=1", "UUID=b HYDRA_BSTRAP_PGID=0"]
                .map(|more| launch(&format!("I_MPI_HYDRA_{more}"), "")),
            [hydra(5, 0), hydra(5, 1), hydra(6, 0)],
        ] {
            assert_eq!(first.run_id(), spawned.run_id());
            assert_ne!(first.run_id(), other.run_id());
            assert_ne!(first.spawned_world(), spawned.spawned_world());
        }
    }

    #[test]
    fn a_program_started_by_a_script_or_a_shell_has_no_peers() {
        let step = "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0";
        for (variables, ranks) in [
            ("SLURM_JOB_ID=7 SLURM_NTASKS=4".to_owned(), 1),
            (step.to_owned(), 4),
            (format!("{step} SLURM_PTY_PORT=9 PMI_SIZE=4"), 1),
            (format!("{step} OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=3"), 3),
        ] {
            assert_eq!(launch(&variables, "").launched_ranks(), ranks, "{variables}");
        }
    }

    #[test]
    fn slurms_name_for_a_node_counts_only_on_that_node() {
        assert_eq!(launch("SLURMD_NODENAME=n1 SLURM_STEP_ID=0", "").host("kernel"), "n1");
        assert_eq!(launch("SLURMD_NODENAME=n1", "").host("kernel"), "kernel");
    }
}
