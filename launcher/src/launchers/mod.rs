//! Reads the user's command: which launcher it starts, and where its programs stand.

mod command;
mod configuration;
mod containers;
mod family;
mod nodes;
mod options;
pub mod search;

use std::ffi::OsStr;
use std::path::Path;

pub use command::JobCommand;
pub use containers::Container;
pub use family::{Family, base_name, is_launcher_name};
pub use options::Layout;

impl JobCommand {
    /// A program that the launcher is certain not to find.
    pub fn missing_program(&self) -> Option<&OsStr> {
        if self.launcher > 0
            || self.layout.looks_elsewhere
            || self.container().is_some()
            || (if self.family == Family::Slurm { self.launcher_is_script() } else { self.names_hosts() })
        {
            return None;
        }
        let has_other_nodes = self.may_use_other_nodes();
        let may_be_node_local = |program: &OsStr| {
            has_other_nodes && !(Path::new(program).is_relative() && search::is_path(program))
        };
        let mut programs = self.layout.programs.iter().map(|&position| self.words[position].as_os_str());
        programs.find(|program| !may_be_node_local(program) && search::as_launchers_do(program).is_none())
    }
}
