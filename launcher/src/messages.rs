//! mprof's own lines on standard error.

use std::fmt::Display;
use std::io::Write;

pub use mprof_merge_steps::describe;
use mprof_record::handover::RANK_VARIABLES;

/// One write, so that lines of several ranks do not mix. Paths and commands cannot steer the terminal.
pub fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("mprof: {}\n", printable(message)).as_bytes());
}

pub fn printable(text: impl Display) -> String {
    text.to_string().replace(|character: char| character.is_control() && character != '\n', "?")
}

/// For what every rank of a job would say alike.
pub fn say_on_first_rank(message: impl Display) {
    if RANK_VARIABLES.iter().find_map(std::env::var_os).is_none_or(|rank| rank == "0") {
        say(message);
    }
}

/// A word as it must be typed into a shell.
pub fn quoted(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_safe = |character: char| character.is_alphanumeric() || "/._-+,:@=".contains(character);
    if !word.is_empty() && word.chars().all(is_safe) {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// "permission denied" for "Permission denied (os error 13)".
pub fn cause(error: &std::io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}
