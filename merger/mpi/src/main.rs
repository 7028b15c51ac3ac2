//! `mprof-merge-mpi`: `mprof merge` as an MPI job, for runs too large for one node to read.
#![forbid(unsafe_code)]

mod team;
mod workers;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use lexopt::prelude::*;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mprof_merger::Request;
use mprof_report::Style;
use mprof_store::profile::Profile;

use team::Team;
use workers::Worker;

const USAGE: &str = "\
Merges an mprof run as an MPI job, to the same result as `mprof merge`.

Usage: mpirun -np N mprof-merge-mpi [OPTIONS] DIR...

Every worker must see every DIR. profile.h5 and report.html go into the first.

Options:
      --run ID   The run to merge, where the directories hold several
  -q, --quiet    Print no summary
  -h, --help     Print this
  -V, --version  Print the version";
const FAILED: u8 = 2;

enum Command {
    Merge(Arguments),
    Print(&'static str),
}

#[derive(Default)]
struct Arguments {
    directories: Vec<PathBuf>,
    run_id: Option<String>,
    quiet: bool,
}

fn main() -> ExitCode {
    let command = parse_arguments();
    // Help must work on a login node, where MPI may not start.
    if let Ok(Command::Print(text)) = command {
        println!("{text}");
        return ExitCode::SUCCESS;
    }
    let Some((universe, threading)) = mpi::initialize_with_threading(Threading::Funneled) else {
        return ExitCode::from(FAILED);
    };
    end_job_on_panic();
    let team = Team::new(universe.world());
    let outcome = command.and_then(|command| {
        let Command::Merge(arguments) = command else { return Ok(()) };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let own_cores = (cores / team.workers_on_this_node()).max(1);
        let threads = if threading == Threading::Single { 1 } else { own_cores };
        if team.is_leader() {
            return Leader { team: &team, threads }.merge(arguments);
        }
        Worker::new(&team).follow(threads);
        Ok(())
    });
    match outcome {
        Err(error) if team.is_leader() => {
            eprintln!("mprof-merge-mpi: {}", mprof_merge_steps::describe(&error));
            ExitCode::from(FAILED)
        }
        _ => ExitCode::SUCCESS,
    }
}

struct Leader<'a> {
    team: &'a Team,
    threads: usize,
}

impl Leader<'_> {
    fn merge(&self, Arguments { directories, run_id, quiet }: Arguments) -> Result<()> {
        let merged = mprof_merge_steps::merge(self, &directories, run_id);
        Worker::dismiss_the_others(self.team);
        // Open MPI gives its ranks a terminal even when the output goes to a file.
        let summary = merged?.summary(&Style::detect(false), &directories[0]);
        Ok(io::stdout().write_all(if quiet { b"" } else { summary.as_bytes() })?)
    }
}

impl mprof_merge_steps::Command for Leader<'_> {
    fn reduce(&self, request: Request) -> Result<Profile> {
        mprof_merger::merge_with(
            &mut Worker::new(self.team),
            &Request { threads: Some(self.threads), ..request },
        )
    }

    fn warn(&self, text: &str) {
        eprintln!("mprof-merge-mpi: warning: {text}");
    }
}

fn parse_arguments() -> Result<Command> {
    let with_remedy = |error| anyhow!("{error}; see mprof-merge-mpi --help");
    let mut arguments = Arguments::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next().map_err(with_remedy)? {
        match argument {
            Value(directory) => arguments.directories.push(directory.into()),
            Long("run") => {
                arguments.run_id = Some(parser.value().and_then(ValueExt::string).map_err(with_remedy)?)
            }
            Short('q') | Long("quiet") => arguments.quiet = true,
            Short('h') | Long("help") => return Ok(Command::Print(USAGE)),
            Short('V') | Long("version") => {
                return Ok(Command::Print(concat!("mprof-merge-mpi ", env!("CARGO_PKG_VERSION"))));
            }
            other => return Err(with_remedy(other.unexpected())),
        }
    }
    if arguments.directories.is_empty() {
        bail!("no directory was named; name the one that the run wrote");
    }
    Ok(Command::Merge(arguments))
}

/// Unwinding would reach `MPI_Finalize`, and wait there for workers that wait for this one. Only the
/// main thread may call MPI; from another, the launcher learns of it by the signal.
fn end_job_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        if std::thread::current().name() == Some("main") {
            SimpleCommunicator::world().abort(FAILED.into());
        }
        std::process::abort();
    }));
}
