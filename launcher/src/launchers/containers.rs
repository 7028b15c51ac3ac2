//! Tells whether Slurm will start the tasks in a container, which has files of its own.

use super::command::{JobCommand, name_in};
use super::family::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// Of a plug-in such as Pyxis or Shifter. These images have a `/bin/sh`, but perhaps no Bash.
    Plugin,
    /// Slurm's own `--container`, which may hold nothing but the program.
    Oci,
}

/// `sbatch` and `salloc` hand a plug-in's options on in variables with these prefixes.
const PLUGIN_VARIABLES: [&str; 3] = ["SLURM_SPANK_", "_SLURM_SPANK_OPTION_", "PYXIS_"];

fn speaks_of_container(name: &str) -> bool {
    let name = name.to_lowercase();
    ["container", "image"].iter().any(|word| name.contains(word))
}

impl JobCommand {
    pub fn container(&self) -> Option<Container> {
        // Those before the launcher are the options of `salloc`.
        let is_surely_meant = |&position: &usize| {
            self.layout.options.contains(&position)
                || name_in(&self.words[position]).starts_with("--container")
        };
        let positions = (1..self.launcher).chain(self.possible_options().filter(is_surely_meant));
        let options: Vec<String> = positions.map(|position| name_in(&self.words[position])).collect();
        let is_oci = options.iter().any(|option| option == "--container")
            || self.variable("SLURM_CONTAINER").is_some()
            || self.variable("SRUN_CONTAINER").is_some();
        if is_oci && self.family == Family::Slurm {
            return Some(Container::Oci);
        }
        let is_plugins = |name: &String| PLUGIN_VARIABLES.iter().any(|prefix| name.starts_with(prefix));
        let options = options.into_iter().filter(|option| option.starts_with("--") && self.uses_slurm());
        let mut names = options.chain(self.variable_names().filter(is_plugins));
        names.any(|name| speaks_of_container(&name)).then_some(Container::Plugin)
    }
}
