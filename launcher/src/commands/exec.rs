//! `mprof exec`: becomes one profiled rank. A rank that stopped would hang the others, so a directory that
//! this node cannot use costs only this rank's profile.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use rustix::fs::Access;

use super::recording;
use crate::arguments::Exec;
use crate::inject::rank_environment::RankEnvironment;
use crate::inject::{hooks, library};
use crate::job::watchdog;
use crate::launchers::search;
use crate::messages::{self, say_on_first_rank};
use crate::results::directory;

pub fn perform(arguments: &Exec) -> ExitCode {
    let program = &arguments.command[0];
    let found = search::as_launchers_do(program).ok_or_else(|| anyhow!(search::explain_absence(program)));
    let settings = match found.and_then(|_| recording::settings(&arguments.recording)) {
        Ok(settings) => settings,
        Err(error) => {
            // Every rank says it: the launcher may kill rank 0 before that has spoken.
            messages::say(messages::describe(&error));
            return ExitCode::from(2);
        }
    };
    if let Err(error) = recording::check_sampling(&arguments.recording) {
        say_on_first_rank(format!("warning: {error}"));
    }
    if arguments.discard_ranks {
        say_on_first_rank("note: a rank does not merge; give --discard-ranks to `mprof merge`");
    }
    let (output, options) = (arguments.output.clone(), arguments.recording.clone());
    let prepare = move || -> Result<RankEnvironment> {
        std::fs::create_dir_all(&output)
            .and_then(|()| Ok(rustix::fs::access(&output, Access::WRITE_OK)?))
            .map_err(|error| anyhow!(directory::UnusableDirectory::unwritable(&output, &error).message))?;
        let mut environment = recording::environment(&options, settings, &output)?;
        environment.set_library(&library::for_exec(&output)?);
        Ok(environment)
    };
    let environment =
        watchdog::watch(prepare).unwrap_or_else(|reason| Err(anyhow!("{reason}"))).unwrap_or_else(|error| {
            say_on_first_rank(format!("{}; the job runs without a profile", messages::describe(&error)));
            RankEnvironment::default()
        });
    hooks::become_rank(&environment, &arguments.command, "")
}
