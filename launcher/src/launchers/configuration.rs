//! Looks for hosts in a launcher's own settings. What cannot be read counts as naming some.

use std::path::{Path, PathBuf};

use super::command::JobCommand;
use super::family::Family;

/// Parts of the names of Open MPI's parameters that give hosts, or further files of parameters.
const PARAMETER_HINTS: [&str; 7] =
    ["hostfile", "dash_host", "rankfile", "rank_file", "param_file", "envar_file", "tune_file"];

const OPEN_MPI_PARAMETERS: [&str; 3] =
    ["openmpi-mca-params.conf", "openmpi-mca-params-override.conf", "prte-mca-params.conf"];
const OPEN_MPI_HOSTS: [&str; 2] = ["openmpi-default-hostfile", "prte-default-hostfile"];

pub(super) fn may_give_hosts(parameter: &str) -> bool {
    PARAMETER_HINTS.iter().any(|hint| parameter.contains(hint))
}

/// The lines that are neither empty nor comments.
fn settings_in(file: &Path) -> Vec<String> {
    let content = file.is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&content);
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

fn files_in(directories: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name))).collect()
}

impl JobCommand {
    pub(super) fn may_have_configured_hosts(&self) -> bool {
        match self.family {
            Family::OpenMpi4 | Family::OpenMpi5 => self.open_mpi_may_have_hosts(),
            Family::Hydra | Family::IntelMpi => self.hydra_has_default_options(),
            Family::Slurm | Family::Unknown => false,
        }
    }

    fn open_mpi_may_have_hosts(&self) -> bool {
        let directories = self.configuration_directories();
        let of_the_site = files_in(&directories, &OPEN_MPI_PARAMETERS);
        let of_the_user =
            [".openmpi/mca-params.conf", ".prte/mca-params.conf"].map(|name| self.in_home(name));
        let mut lines = of_the_site.iter().chain(&of_the_user).flat_map(|file| settings_in(file));
        // A script may add any option.
        self.launcher_is_script()
            || !of_the_site.iter().any(|file| file.is_file())
            || self.variable_names().any(|name| name.contains("_MCA_") && may_give_hosts(&name))
            || lines.any(|line| may_give_hosts(&line))
            || files_in(&directories, &OPEN_MPI_HOSTS).iter().any(|file| !settings_in(file).is_empty())
    }

    fn hydra_has_default_options(&self) -> bool {
        let mut files = files_in(&self.configuration_directories(), &["mpiexec.hydra.conf", "mpiexec.conf"]);
        files.extend([
            self.in_home(".mpiexec.hydra.conf"),
            self.in_home(".mpiexec.conf"),
            "mpiexec.conf".into(),
        ]);
        self.variable("HYDRA_CONFIG_FILE").is_some()
            || (self.family == Family::Hydra && self.launcher_is_script())
            || files.iter().any(|file| !settings_in(file).is_empty())
    }

    fn in_home(&self, name: &str) -> PathBuf {
        Path::new(&self.variable("HOME").unwrap_or_default()).join(name)
    }

    /// Where the launcher's installation, or a distribution, keeps a site's settings.
    fn configuration_directories(&self) -> Vec<PathBuf> {
        let launcher = self.launcher_file.canonicalize().unwrap_or_default();
        let prefix = launcher.ancestors().nth(2).unwrap_or(&launcher);
        let named = |names: [&str; 2]| names.map(|name| self.variable(name).map(PathBuf::from));
        let prefixes = named(["OPAL_PREFIX", "PRTE_PREFIX"]).into_iter().flatten().chain([prefix.to_owned()]);
        let mut directories: Vec<_> = prefixes.map(|prefix| prefix.join("etc")).collect();
        directories.extend(named(["OPAL_SYSCONFDIR", "PRTE_SYSCONFDIR"]).into_iter().flatten());
        if prefix == Path::new("/usr") || prefix.starts_with("/usr/lib64") {
            let of_red_hat = format!("/etc/openmpi-{}", std::env::consts::ARCH);
            directories.extend(["/etc", "/etc/openmpi", "/etc/prrte", &of_red_hat].map(PathBuf::from));
        }
        directories
    }
}
