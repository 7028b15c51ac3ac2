//! Reads mprof's own words, of which the command `run` may be left out.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{Arg, CommandFactory, FromArgMatches};

use super::{Command, CommandLine, command_names, mistakes};

/// Prints help or a usage error and exits, where that is the answer.
pub fn parse(mut words: Vec<OsString>) -> Result<Command> {
    let names_a_command = |word: &OsString| {
        ["help", "-h", "--help", "-V", "--version"].iter().any(|known| word == known)
            || command_names().iter().any(|name| word == name.as_str())
    };
    if words.get(1).is_some_and(|word| word == "-np" || word == "-n") {
        bail!("the launcher is missing; write it before its options, as in `mprof mpirun -np 4 ./program`");
    }
    if words.get(1).is_some_and(|word| !names_a_command(word)) {
        words.insert(1, "run".into());
    }
    let definition = CommandLine::command().mut_subcommands(|command| command.mut_args(lenient));
    match definition.try_get_matches_from(words) {
        Ok(matches) => Ok(CommandLine::from_arg_matches(&matches)?.command),
        Err(error) => Err(mistakes::bad_variable(&error).unwrap_or_else(|| error.exit())),
    }
}

/// A choice may be in any case, and a blank variable counts as none.
fn lenient(option: Arg) -> Arg {
    let is_blank = |name| std::env::var(name).is_ok_and(|value| value.trim().is_empty());
    let option = if option.get_env().is_some_and(is_blank) { option.env(None) } else { option };
    let takes_value = option.get_action().takes_values();
    option.ignore_case(takes_value)
}
