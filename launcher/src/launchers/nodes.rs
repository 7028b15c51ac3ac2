//! Judges whether a job may start ranks on other nodes than this one.

use std::ffi::OsStr;

use super::command::JobCommand;
use super::configuration;

/// Of Open MPI and Hydra, without their dashes. The last ones name daemons or parameters that may have hosts.
const HOST_OPTIONS: [&str; 16] = [
    "H",
    "host",
    "hosts",
    "hostlist",
    "hostfile",
    "default-hostfile",
    "machine",
    "machinefile",
    "f",
    "rf",
    "rankfile",
    "hosts-group",
    "hnp",
    "dvm",
    "am",
    "tune",
];
/// Those whose value is a file of further options.
const FILE_OPTIONS: [&str; 2] = ["app", "configfile"];
/// Each gives a launcher its hosts.
const HOST_VARIABLES: [&str; 11] = [
    "PBS_JOBID",
    "PBS_NODEFILE",
    "LSB_JOBID",
    "LSB_MCPU_HOSTS",
    "PE_HOSTFILE",
    "LOADL_HOSTFILE",
    "COBALT_NODEFILE",
    "FLUX_URI",
    "HYDRA_HOST_FILE",
    "I_MPI_HYDRA_HOST_FILE",
    "I_MPI_HYDRA_HOSTS_GROUP",
];

fn is_one_of(word: &OsStr, names: &[&str]) -> bool {
    let word = word.to_string_lossy();
    word.starts_with('-')
        && word.trim_start_matches('-').split('=').next().is_some_and(|name| names.contains(&name))
}

impl JobCommand {
    pub fn may_use_other_nodes(&self) -> bool {
        let is_set = |name| self.variable(name).is_some();
        let is_on_slurms_only_node = is_set("SLURMD_NODENAME")
            && !is_set("SLURM_HET_SIZE")
            && self.variable("SLURM_JOB_NUM_NODES").is_some_and(|nodes| nodes == "1");
        (self.uses_slurm() && !is_on_slurms_only_node)
            || HOST_VARIABLES.into_iter().any(is_set)
            || self.names_hosts()
    }

    pub(super) fn names_hosts(&self) -> bool {
        let file_names_hosts = |file: &OsStr| {
            // Reading a pipe would leave nothing for the launcher.
            let text =
                std::path::Path::new(file).is_file().then(|| std::fs::read_to_string(file).ok()).flatten();
            text.is_none_or(|text| {
                text.split_whitespace().any(|word| is_one_of(word.as_ref(), &HOST_OPTIONS))
            })
        };
        self.may_have_configured_hosts()
            || self.possible_options().any(|position| {
                let (option, value) = (&self.words[position], self.words.get(position + 1));
                is_one_of(option, &HOST_OPTIONS)
                    || value.is_some_and(|parameter| {
                        option.as_encoded_bytes().ends_with(b"mca")
                            && configuration::may_give_hosts(&parameter.to_string_lossy())
                    })
                    || is_one_of(option, &FILE_OPTIONS) && value.is_some_and(|file| file_names_hosts(file))
            })
    }
}
