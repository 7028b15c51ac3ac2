//! Ties the hooks into the user's command, in the way that its launcher's family allows.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use mprof_keeper::END_TIME_VARIABLE;

use super::hooks::ShellFallback;
use super::library_directories::{self, NO_PLACE};
use super::rank_environment::{KOKKOS_VARIABLES, RankEnvironment, TOOL_VARIABLES};
use super::stage::StagingDirectory;
use super::{library, slurm};
use crate::job::slurm::SlurmJob;
use crate::launchers::{Container, Family, JobCommand, Layout};
use crate::messages;

const UNREACHABLE_CONTAINER: &str = "mprof cannot safely reach into this container, so its ranks ran unprofiled; \
    mount mprof and a directory DIR into it, and put `mprof exec -o DIR` before the program";

/// The command as it is really started.
pub struct HookedCommand {
    words: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    /// Why ranks on other nodes or in containers may go unprofiled.
    pub doubt: Option<String>,
    /// Kept until the job has ended.
    _stage: Option<StagingDirectory>,
}

impl HookedCommand {
    pub fn unprofiled(job: &JobCommand) -> Self {
        Self { words: job.words.clone(), variables: Vec::new(), doubt: None, _stage: None }
    }

    pub fn new(job: &JobCommand, run_directory: &Path, mut environment: RankEnvironment) -> Result<Self> {
        let mut hooked = Self::unprofiled(job);
        let container = job.container();
        let is_wrappable = job.layout.is_wrappable && job.variable("SLURM_BCAST").is_none();
        // Without the fallback, an image with an older C library could not start a program that preloads ours.
        if container == Some(Container::Oci)
            || (container.is_some() && job.family == Family::Slurm && !is_wrappable)
        {
            return Ok(Self { doubt: Some(UNREACHABLE_CONTAINER.into()), ..hooked });
        }
        if let Some(end_time) = SlurmJob::current().and_then(|allocation| allocation.end_time()) {
            environment.set(END_TIME_VARIABLE, end_time.to_string());
        }
        let Some(stage) = StagingDirectory::build(run_directory, &environment, container.is_some()) else {
            environment.set_library(&library::installed().map_or_else(library::in_memory, Ok)?);
            messages::say(format!("warning: {NO_PLACE}"));
            hooked.set_environment(job, &environment);
            return Ok(hooked.past_env_command(job));
        };
        let may_be_unseen = container.is_some() || job.may_use_other_nodes();
        match job.family {
            Family::Unknown
                if container.is_some()
                    || (may_be_unseen && !library_directories::is_on_network(&stage.hook())) =>
            {
                hooked.set_harmless_environment(job, &stage)
            }
            Family::Unknown => hooked.set_environment(job, &stage.environment),
            Family::OpenMpi4 if !may_be_unseen => {
                hooked.add_agent(job, "OMPI_MCA_", "orte_fork_agent", stage.hook().as_ref())
            }
            Family::OpenMpi5 if !may_be_unseen => {
                hooked.add_agent(job, "PRTE_MCA_", "odls_base_exec_agent", stage.hook().as_ref())
            }
            Family::Hydra | Family::IntelMpi if !may_be_unseen => hooked.wrap_programs(job, &stage),
            _ if is_wrappable => hooked.add_shell_fallback(job, &stage),
            _ => hooked.rely_on_environment(job, &stage),
        }
        if may_be_unseen && job.family != Family::Unknown {
            hooked.doubt = Some(doubt_about(&stage, run_directory, container.is_some()));
        }
        Ok(Self { _stage: Some(stage), ..hooked.past_env_command(job) })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables.iter().cloned());
        command
    }

    fn set_environment(&mut self, job: &JobCommand, environment: &RankEnvironment) {
        self.variables = environment.variables(|name| job.variable(name));
    }

    /// An `env` before the launcher could undo our variables, so another one sets them after it.
    fn past_env_command(mut self, job: &JobCommand) -> Self {
        if let Some(env) = job.env_command().filter(|_| !self.variables.is_empty()) {
            let assign = |(name, value): (String, OsString)| [name.into(), value].join(OsStr::new("="));
            let words = std::iter::once(job.words[env].clone()).chain(self.variables.drain(..).map(assign));
            self.words.splice(job.launcher..job.launcher, words);
        }
        self
    }

    /// A launcher starts no rank on a node that lacks its agent, prolog or wrapper. So where the stage may be
    /// out of sight, a shell tries the hook first.
    fn add_shell_fallback(&mut self, job: &JobCommand, stage: &StagingDirectory) {
        let fallback = ShellFallback { hook: stage.hook(), is_in_container: job.container().is_some() };
        if job.family == Family::Slurm {
            self.words = slurm::guarded(job, &fallback);
            return;
        }
        self.words = wrapped(&self.words, &job.layout, &fallback.words(None));
        // Spawned worlds pass no line of shell. The loader complains where the library is out of sight, which is rare here.
        if library_directories::is_on_network(&fallback.hook) && !fallback.is_in_container {
            self.set_harmless_environment(job, stage);
        }
    }

    /// The loader skips a library that is missing, with a warning.
    fn rely_on_environment(&mut self, job: &JobCommand, stage: &StagingDirectory) {
        self.set_harmless_environment(job, stage);
        match job.family {
            Family::Slurm => {
                self.words = slurm::exporting(job, self.variables.iter().map(|(name, _)| name.as_str()))
            }
            // A script may only mention Hydra, and run a launcher that has no `-genv`.
            Family::Hydra | Family::IntelMpi if !job.launcher_is_script() => {
                self.add_global_variables(job, stage)
            }
            _ => {}
        }
    }

    /// Kokkos stops a program whose tool is missing, and other runtimes may complain.
    fn set_harmless_environment(&mut self, job: &JobCommand, stage: &StagingDirectory) {
        self.set_environment(job, &stage.environment);
        let names_tool =
            |name: &str| KOKKOS_VARIABLES.contains(&name) || TOOL_VARIABLES.iter().any(|tool| tool.0 == name);
        self.variables.retain(|(name, _)| !names_tool(name));
    }

    /// Open MPI puts an agent before every program. The user's own agent follows ours.
    fn add_agent(&mut self, job: &JobCommand, prefix: &str, parameter: &str, hook: &OsStr) {
        let before = |theirs: &OsStr| [hook, theirs].join(OsStr::new(" "));
        for position in 2..self.words.len() {
            if self.words[position - 1] == parameter && self.words[position - 2].as_bytes().ends_with(b"mca")
            {
                self.words[position] = before(&self.words[position]);
                return;
            }
        }
        let variable = format!("{prefix}{parameter}");
        let agent = job.variable(&variable).map_or(hook.to_owned(), |theirs| before(&theirs));
        self.variables.push((variable, agent));
    }

    /// Hydra has no agent, and only a wrapper before the program outranks the user's own `-env LD_PRELOAD`.
    fn wrap_programs(&mut self, job: &JobCommand, stage: &StagingDirectory) {
        let hook = stage.hook().into_os_string();
        // Spawned worlds pass no wrapper, but inherit these.
        self.set_environment(job, &stage.environment);
        let mut complete = job.layout.complete;
        for (position, prefix, file) in
            [job.option_values("-configfile"), job.option_values("--configfile")].concat()
        {
            let copy = stage.path(&format!("configfile-{position}"));
            match wrapped_config_file(Path::new(&file), &hook).map(|content| std::fs::write(&copy, content)) {
                Some(Ok(())) => self.words[position] = [&prefix, copy.as_os_str()].join(OsStr::new("")),
                _ => complete = false,
            }
        }
        self.words = wrapped(&self.words, &job.layout, std::slice::from_ref(&hook));
        if complete {
            return;
        }
        if job.family == Family::IntelMpi && job.variable("I_MPI_GTOOL").is_none() {
            self.variables.push(("I_MPI_GTOOL".into(), [&hook, OsStr::new("all")].join(OsStr::new(":"))));
        } else {
            self.add_global_variables(job, stage);
        }
    }

    /// For programs that cannot be wrapped. `-genv` survives `-genvnone`, and the user's lists gain the shim.
    fn add_global_variables(&mut self, job: &JobCommand, stage: &StagingDirectory) {
        for position in job.launcher + 3..self.words.len() {
            if self.words[position - 1] == "LD_PRELOAD"
                && self.words[position - 2].as_bytes().ends_with(b"env")
            {
                let theirs = self.words[position].clone();
                let ours = stage.environment.variables(|name| (name == "LD_PRELOAD").then(|| theirs.clone()));
                self.words[position] =
                    ours.into_iter().find(|(name, _)| name == "LD_PRELOAD").map_or(theirs, |v| v.1);
            }
        }
        let global =
            self.variables.iter().flat_map(|(name, value)| ["-genv".into(), name.into(), value.clone()]);
        self.words.splice(job.launcher + 1..job.launcher + 1, global);
    }
}

fn doubt_about(stage: &StagingDirectory, run_directory: &Path, is_for_container: bool) -> String {
    let hook = stage.hook();
    let place = hook.ancestors().nth(2).unwrap_or(&hook);
    if !is_for_container {
        return format!(
            "mprof kept its library under {}, and ranks on nodes that cannot load it from there run unprofiled; \
             `LAUNCHER mprof exec -o DIR PROGRAM` reaches all",
            place.display()
        );
    }
    // The run directory may not exist next time, so name what holds it.
    let run_directory = run_directory.canonicalize().unwrap_or_default();
    let results = run_directory.parent().unwrap_or(&run_directory);
    let needed = if place.starts_with(results) { vec![results] } else { vec![results, place] };
    let mounts: Vec<_> = needed.iter().map(|path| format!("{0}:{0}", path.display())).collect();
    format!(
        "ranks in a container run unprofiled unless it can load mprof's library; add `--container-mounts={}`, or \
         mount mprof into the container and put `mprof exec -o DIR` before the program",
        mounts.join(",")
    )
}

fn wrapped(words: &[OsString], layout: &Layout, wrapper: &[OsString]) -> Vec<OsString> {
    let mut words = words.to_vec();
    for &position in layout.programs.iter().rev() {
        words.splice(position..position, wrapper.iter().cloned());
    }
    words
}

/// Each line of Hydra's file is options and a program, split at white space, with `#` before a comment.
fn wrapped_config_file(file: &Path, hook: &OsStr) -> Option<Vec<u8>> {
    // Reading a pipe would leave nothing for the launcher.
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    let mut result = Vec::new();
    for line in content.split(|&byte| byte == b'\n') {
        let words = line.split(|&byte| byte == b'#').next()?.split(u8::is_ascii_whitespace);
        let words: Vec<OsString> =
            words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect();
        let layout = Some(Layout::read(Family::Hydra, &words, 0)).filter(|layout| layout.complete)?;
        result.extend(wrapped(&words, &layout, &[hook.into()]).join(OsStr::new(" ")).as_bytes());
        result.push(b'\n');
    }
    Some(result)
}
