//! `mprof-merge-mpi`: `mprof merge` as an MPI job, for runs too large for one node to read.
#![forbid(unsafe_code)]

mod steps;
mod team;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use lexopt::prelude::*;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mprof_merger::Request;
use mprof_report::{Style, View, html, text};
use mprof_store::profile::Profile;
use mprof_store::run::RunDirectory;
use mprof_store::{launches, replace};

use team::Team;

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
    Merge { request: Box<Request<'static>>, quiet: bool },
    Print(&'static str),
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
        let Command::Merge { mut request, quiet } = command else { return Ok(()) };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let own_cores = (cores / team.workers_on_this_node()).max(1);
        request.threads = Some(if threading == Threading::Single { 1 } else { own_cores });
        if team.is_leader() {
            return lead(&team, *request, quiet);
        }
        let launches: Vec<OsString> = team.hear();
        if launches.is_empty() {
            steps::follow(&team, (*request).clone());
        }
        launches.iter().for_each(|launch| steps::follow(&team, of_launch(&request, launch.as_ref())));
        Ok(())
    });
    match outcome {
        Err(error) if team.is_leader() => {
            eprintln!("mprof-merge-mpi: {error:#}");
            ExitCode::from(FAILED)
        }
        _ => ExitCode::SUCCESS,
    }
}

fn lead(team: &Team, request: Request, quiet: bool) -> Result<()> {
    let run = RunDirectory::new(&request.directories[0]);
    let may_separate = request.directories.len() == 1 && request.run_id.is_none();
    if may_separate && let Err(error) = launches::separate(&run) {
        eprintln!("mprof-merge-mpi: warning: the launches cannot get their own directories: {error}");
    }
    let all = if may_separate { launches::directories(&run) } else { Vec::new() };
    team.announce(&all.iter().map(|launch| launch.path().as_os_str().to_owned()).collect::<Vec<_>>());
    let Some(last) = all.last() else { return present(&steps::lead(team, request)?, &run, quiet) };

    // The workers expect every launch, whatever becomes of the others.
    let merge = |launch: &RunDirectory| {
        let profile = steps::lead(team, of_launch(&request, launch.path()))?;
        present(&profile, launch, true).map(|()| text::LaunchRow::new(launch.path(), &profile))
    };
    let rows: Vec<Result<_>> = all.iter().map(merge).collect();
    let rows = rows.into_iter().collect::<Result<Vec<_>>>()?;
    if !quiet {
        io::stdout().write_all(text::launches(&rows, &Style::detect(false), run.path()).as_bytes())?;
    }
    present(&launches::write_as_the_runs_own(&run, last)?, &run, quiet)
}

fn of_launch(request: &Request<'_>, directory: &Path) -> Request<'static> {
    Request { directories: vec![directory.to_owned()], threads: request.threads, ..Request::default() }
}

fn parse_arguments() -> Result<Command> {
    let with_remedy = |error| anyhow!("{error}; see mprof-merge-mpi --help");
    let (mut request, mut quiet) = (Box::<Request>::default(), false);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next().map_err(with_remedy)? {
        match argument {
            Value(directory) => request.directories.push(directory.into()),
            Long("run") => {
                request.run_id = Some(parser.value().and_then(ValueExt::string).map_err(with_remedy)?)
            }
            Short('q') | Long("quiet") => quiet = true,
            Short('h') | Long("help") => return Ok(Command::Print(USAGE)),
            Short('V') | Long("version") => {
                return Ok(Command::Print(concat!("mprof-merge-mpi ", env!("CARGO_PKG_VERSION"))));
            }
            other => return Err(with_remedy(other.unexpected())),
        }
    }
    if request.directories.is_empty() {
        bail!("no directory was named; name the one that the run wrote");
    }
    Ok(Command::Merge { request, quiet })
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

fn present(profile: &Profile, run: &RunDirectory, quiet: bool) -> Result<()> {
    let write_page = || -> Result<()> {
        let mut page = Vec::new();
        html::write(&View::whole(profile), &mut page)?;
        Ok(replace::write(&run.report(), &page)?)
    };
    if let Err(error) = write_page() {
        eprintln!("mprof-merge-mpi: warning: {error:#}; `mprof report --format html` prints the page");
    }
    if !quiet {
        // Open MPI gives its ranks a terminal even when the output goes to a file.
        let style = Style::detect(false);
        io::stdout().write_all(text::summary(profile, &style, run.path()).as_bytes())?;
    }
    Ok(())
}
