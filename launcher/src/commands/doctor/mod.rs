//! `mprof doctor`: what works on this machine, and how to mend what does not. It starts no launcher.

mod folders;
mod layers;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow};
use mprof_record::clock::Clock;
use rustix::process::{Resource, getrlimit};

use crate::arguments::Doctor;
use crate::inject::{library, library_directories};
use crate::launchers::{Family, is_launcher_name, search};
use crate::messages;
use crate::output;
use crate::program::{self, Linking};
use folders::{directories_of, files_in};

/// A thing that works, or one that does not with its remedy.
type Finding = Result<String, String>;

pub fn perform(arguments: &Doctor) -> Result<()> {
    let mut sections = vec![
        ("Launchers", launchers()),
        ("MPI libraries", libraries()),
        ("Preloading", preloading()),
        ("Clock", vec![clock()]),
        ("Counters and sampling", rights()),
        ("Layers", layers::all()),
    ];
    if let Some(name) = &arguments.program {
        let file =
            search::as_launchers_do(name).or_else(|| Some(PathBuf::from(name)).filter(|file| file.is_file()));
        sections.push((
            "Program",
            vec![interception(name, &file.ok_or_else(|| anyhow!(search::explain_absence(name)))?)],
        ));
    }
    output::write(None, |out, _| {
        writeln!(out, "mprof {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH)?;
        for (title, findings) in sections {
            writeln!(out, "\n{title}")?;
            for finding in findings {
                let (mark, text) = finding.map_or_else(|text| ("no", text), |text| ("ok", text));
                writeln!(out, "  {mark}  {}", messages::printable(text))?;
            }
        }
        Ok(())
    })
}

fn launchers() -> Vec<Finding> {
    let mut names: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
    for file in files_in(directories_of("PATH").into_iter(), is_launcher_name) {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        names.entry(file.canonicalize().unwrap_or(file)).or_default().push(name);
    }
    let describe = |(file, mut names): (PathBuf, Vec<String>)| {
        names.sort();
        names.dedup();
        let launcher = format!("{} ({})", names.join(", "), file.display());
        match Family::of(&file) {
            Family::Unknown => {
                Err(format!("{launcher} is unknown; use `LAUNCHER mprof exec -o DIR PROGRAM`"))
            }
            family => Ok(format!("{}: {launcher}", family.name())),
        }
    };
    or_else(
        names.into_iter().map(describe).collect(),
        "no mpirun, mpiexec or srun on PATH; load your MPI module",
    )
}

fn libraries() -> Vec<Finding> {
    let is_main_library = |name: &OsStr| {
        let stems = ["libmpi.so.", "libmpich.so.", "libmpi_abi.so.", "libmpi_cray.so."];
        stems.iter().any(|stem| name.to_string_lossy().starts_with(stem))
    };
    let mut files: Vec<_> = files_in(folders::of_libraries(), is_main_library)
        .iter()
        .filter_map(|file| file.canonicalize().ok())
        .collect();
    files.sort();
    files.dedup();
    let describe = |file: &PathBuf| {
        Ok(format!(
            "{}: {}",
            program::mpi_of(&file.file_name().unwrap_or_default().to_string_lossy()),
            file.display()
        ))
    };
    or_else(files.iter().map(describe).collect(), "none in the usual places; load your MPI module")
}

fn or_else(findings: Vec<Finding>, absence: &str) -> Vec<Finding> {
    if findings.is_empty() { vec![Err(absence.into())] } else { findings }
}

fn preloading() -> Vec<Finding> {
    let is_writable = |path: &PathBuf| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    let place = match library_directories::candidates(Path::new(".")).into_iter().find(is_writable) {
        Some(place) if library_directories::is_on_network(&place) => {
            Ok(format!("ranks will load mprof's library from {}, which nodes share", place.display()))
        }
        Some(place) => Ok(format!(
            "ranks will load mprof's library from {}; for nodes that cannot see that, use `mprof exec`",
            place.display()
        )),
        None => Err(library_directories::NO_PLACE.into()),
    };
    let limits = [
        (Resource::Fsize, "-f", 1 << 30),
        (Resource::As, "-v", 1 << 30),
        (Resource::Nofile, "-n", 64),
        (Resource::Nproc, "-u", 64),
    ];
    let low = limits
        .into_iter()
        .filter(|&(resource, _, ample)| getrlimit(resource).current.is_some_and(|limit| limit < ample));
    let low =
        low.map(|(_, flag, _)| Err(format!("`ulimit {flag}` is low, so ranks may go unrecorded; raise it")));
    [loading(), place].into_iter().chain(low).collect()
}

/// The loader reports a library that it cannot load on standard error, and goes on.
fn loading() -> Finding {
    let library = library::in_memory().map_err(|error| messages::describe(&error))?;
    let trial = Command::new("/proc/self/exe").arg("--version").env("LD_PRELOAD", library).output();
    match trial {
        Ok(trial) if trial.status.success() && trial.stderr.is_empty() => Ok("the library loads".into()),
        Ok(trial) => Err(format!(
            "the library does not load: {}; build mprof on this system",
            String::from_utf8_lossy(&trial.stderr).trim()
        )),
        Err(error) => Err(format!(
            "cannot start a trial process: {}; check `ulimit -u` and /proc",
            messages::cause(&error)
        )),
    }
}

fn clock() -> Finding {
    match Clock::detect() {
        Clock::Cycles => Ok("the processor's cycle counter is steady, and times the calls".into()),
        Clock::Monotonic => {
            Ok("the kernel does not trust the cycle counter; the slower monotonic clock times the calls"
                .into())
        }
    }
}

fn rights() -> Vec<Finding> {
    let rights = mprof_keeper::counter_rights();
    let named = [
        ("sampling with perf events", rights.sampling),
        ("hardware counters", rights.hardware_events),
        ("energy", rights.energy),
    ];
    named
        .into_iter()
        .map(|(name, right)| right.map(|()| name.into()).map_err(|why| format!("{name} ({why})")))
        .collect()
}

fn interception(name: &OsStr, file: &Path) -> Finding {
    let (name, linking) = (name.display(), program::linking(file));
    if let Some(obstacle) = linking.obstacle() {
        return Err(format!("{name} cannot be intercepted: it {obstacle}"));
    }
    match linking {
        Linking::Mpi { library: Some(library) } => {
            Ok(format!("{name} can be intercepted: it uses {library} ({})", program::mpi_of(&library)))
        }
        Linking::Mpi { library: None } => {
            Ok(format!("{name} can be intercepted: it calls MPI in a shared library"))
        }
        Linking::NoMpi => Err(format!(
            "{name} names no MPI library; it can be intercepted only if one of its libraries or plug-ins does, as with Python"
        )),
        _ => Err(format!(
            "{name} is a script or unreadable; the programs that it starts are profiled, so check those"
        )),
    }
}
