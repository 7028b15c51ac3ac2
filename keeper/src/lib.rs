//! Watches one rank from outside and writes its file.

mod counters;
mod identity;
mod settings;

pub use counters::{Rights, check_counter_names, counter_rights};
pub use identity::run_id_from_environment;
pub use settings::{Sample, Settings, TraceSettings, Window};

/// The hidden `mprof keeper` command.
pub fn keep() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
