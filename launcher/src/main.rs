//! The `mprof` command. The same binary is also each rank's keeper and the hooks that launchers start.
#![deny(unsafe_code)]

mod arguments;
mod commands;
mod inject;
mod job;
mod launchers;
mod logging;
#[cfg(feature = "manual")]
mod manual;
mod messages;
mod output;
mod program;
mod results;
mod system;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use mprof_record::handover::KEEPER_COMMAND;

use inject::hooks::Hook;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let Some((own_name, rest)) = words.split_first() else { return ExitCode::from(2) };
    if own_name == job::signal_probe::NAME {
        return job::signal_probe::serve();
    }
    let hook = Hook::called(Path::new(own_name));
    if hook.is_none() && rest == [KEEPER_COMMAND] {
        return mprof_keeper::keep();
    }
    system::prepare_signals();
    if let Some(hook) = hook {
        return hook.run(Path::new(own_name), rest);
    }
    perform(words).unwrap_or_else(|error| {
        // A reader such as `head` has had enough.
        if output::is_broken_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        messages::say(messages::describe(&error));
        ExitCode::from(2)
    })
}

fn perform(words: Vec<OsString>) -> anyhow::Result<ExitCode> {
    #[cfg(feature = "manual")]
    if let [_, command, share] = &words[..]
        && command == manual::COMMAND
    {
        return manual::write(Path::new(share)).map(|()| ExitCode::SUCCESS);
    }
    let command = arguments::parsing::parse(words)?;
    logging::start(command.log());
    commands::perform(command)
}
