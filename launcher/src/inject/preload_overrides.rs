//! Finds where a job's command, or a script that it runs, replaces `LD_PRELOAD` and so drops the shim.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::launchers::{Family, JobCommand, search};

const VARIABLE: &str = "LD_PRELOAD";
/// `ctest` reads one in each directory of a build.
const CTEST_FILE: &str = "CTestTestfile.cmake";
const MOST_SCRIPT_BYTES: u64 = 256 << 10;
/// Each costs a few look-ups in the file system.
const MOST_WORDS: usize = 1000;

/// The place, such as "./run.sh replaces LD_PRELOAD in line 3", and the remedy.
pub fn find(job: &JobCommand) -> Option<String> {
    // mprof undoes what comes before a program that it knows of.
    let first = job.layout.programs.first().filter(|_| job.layout.is_wrappable);
    let start = if job.family == Family::Unknown { 0 } else { *first.unwrap_or(&(job.launcher + 1)) };
    let command = job.words[start..].join(OsStr::new(" ")).to_string_lossy().into_owned();
    let place = match replacing_line(&command) {
        Some(_) => format!("the command replaces {VARIABLE}"),
        None => in_scripts(&command)?,
    };
    let example = match place.contains(CTEST_FILE) {
        true => format!("the test property ENVIRONMENT_MODIFICATION {VARIABLE}=path_list_append:yours"),
        false => format!("{VARIABLE}=\"${VARIABLE}:yours\""),
    };
    Some(format!(
        "{place}, which drops mprof's library; keep the old value first, as in {example}, \
         or put `mprof exec -o DIR` right before the program"
    ))
}

/// Searches the text files that the command names, and those that they name in turn.
fn in_scripts(command: &str) -> Option<String> {
    let mut pending: VecDeque<_> = words_of(command).map(|word| (word, PathBuf::new())).collect();
    let mut seen = HashSet::new();
    while let Some((word, beside)) = pending.pop_front().filter(|_| seen.len() < MOST_WORDS) {
        if !seen.insert(word.clone()) {
            continue;
        }
        let Some((file, text)) = script_called(&word, &beside) else { continue };
        if let Some(line) = replacing_line(&text) {
            return Some(format!("{} replaces {VARIABLE} in line {line}", file.display()));
        }
        let directory = file.parent().unwrap_or(&file);
        pending
            .extend(code_in(&text).flat_map(|(_, line)| words_of(line)).map(|word| (word, directory.into())));
    }
    None
}

fn words_of(line: &str) -> impl Iterator<Item = String> {
    let words = line.split(|letter: char| letter.is_whitespace() || "\"'`;|&()=,[]".contains(letter));
    words.filter(|word| word.contains(char::is_alphabetic) && !word.starts_with('-')).map(str::to_owned)
}

fn script_called(word: &str, beside: &Path) -> Option<(PathBuf, String)> {
    // A script finds its neighbours through a variable, as in `$HERE/setup.sh`.
    let tail = word.split_once('/').map_or(word, |(_, tail)| tail);
    let neighbour = || [beside.join(tail), tail.into()].into_iter().find(|file: &PathBuf| file.is_file());
    let here = Some(PathBuf::from(word)).filter(|file| file.is_file());
    let is_ctest = Path::new(word).ends_with("ctest");
    let tests =
        Some(beside.join(if is_ctest { "" } else { word }).join(CTEST_FILE)).filter(|file| file.is_file());
    let file = tests.or(here).or_else(|| search::on_path(word.as_ref())).or_else(neighbour)?;
    let mut content = Vec::new();
    std::fs::File::open(&file).ok()?.take(MOST_SCRIPT_BYTES).read_to_end(&mut content).ok()?;
    (!content.contains(&0)).then(|| (file, String::from_utf8_lossy(&content).into_owned()))
}

/// Numbered from 1, and without comments.
fn code_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    (1..).zip(lines).filter(|(_, line)| !line.starts_with('#'))
}

fn replacing_line(text: &str) -> Option<usize> {
    // One that builds on the old value anywhere may well set it outright where there is none.
    let builds_on_it = code_in(text).any(|(_, line)| reads_into_a_value(line));
    code_in(text)
        .find(|(_, line)| removes(line) || (assigns(line) && !builds_on_it))
        .map(|(number, _)| number)
}

/// What stands before and after each mention of the variable.
fn mentions(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let sides = line.match_indices(VARIABLE).map(|(at, _)| (&line[..at], &line[at + VARIABLE.len()..]));
    sides.filter(move |(before, after)| !before.ends_with(is_name) && !after.starts_with(is_name))
}

fn assigns(line: &str) -> bool {
    mentions(line).any(|(before, after)| {
        let after = after.trim_start_matches(['"', '\'', ']', ' ']);
        let is_read = before.ends_with(['$', '{']) || after.starts_with("==");
        let is_extended_by_ctest = after.starts_with("=path_list_");
        !is_read && !is_extended_by_ctest && (after.starts_with('=') || before.trim_end().ends_with("setenv"))
    })
}

fn reads_into_a_value(line: &str) -> bool {
    mentions(line).any(|(before, _)| {
        let start = before.trim_end_matches(['"', '\'', '{']);
        let is_read = ["$", "get(", "getenv(", "environ["].iter().any(|form| start.ends_with(form));
        is_read && (before.contains('=') || before.contains("setenv")) && !before.starts_with("echo")
    })
}

fn removes(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
    let clears_all = words.windows(2).any(|pair| matches!(pair, ["env", "-i" | "--ignore-environment"]));
    let unsets = mentions(line).any(|(before, _)| {
        let statement = before.rsplit([';', '&', '|']).next().unwrap_or(before);
        ["unset", "del ", ".pop("].iter().any(|form| statement.contains(form)) || statement.ends_with("-u ")
    });
    unsets || (clears_all && !line.contains(VARIABLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_is_told_from_extending() {
        let replacing = [
            "export LD_PRELOAD=libfoo.so",
            "LD_PRELOAD= ./solver",
            "setenv LD_PRELOAD libfoo.so",
            "unset A LD_PRELOAD",
            "exec /usr/bin/env -i ./solver",
            "env -u LD_PRELOAD ./solver",
            "os.environ['LD_PRELOAD'] = 'libfoo.so'",
            "os.environ.pop(\"LD_PRELOAD\", None)",
        ];
        for line in replacing {
            assert_eq!(replacing_line(&format!("echo was=$LD_PRELOAD\n{line}")), Some(2), "{line}");
        }
        let harmless = [
            "export LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}libfoo.so\"",
            "LD_PRELOAD+=:libfoo.so",
            "ENVIRONMENT_MODIFICATION \"LD_PRELOAD=path_list_append:libfoo.so\"",
            "# LD_PRELOAD=libfoo.so",
            "MY_LD_PRELOAD=libfoo.so",
            "[ \"$LD_PRELOAD\" = x ]",
            "old=$LD_PRELOAD\nLD_PRELOAD=$old:libfoo.so",
            "os.environ['LD_PRELOAD'] = os.environ.get('LD_PRELOAD', '') + ':libfoo.so'",
        ];
        for text in harmless {
            assert_eq!(replacing_line(text), None, "{text}");
        }
    }
}
