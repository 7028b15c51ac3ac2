//! Names, claims and finds run directories.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use mprof_store::run::{Manifest, RunDirectory};

use crate::launchers::{JobCommand, base_name};
use crate::messages::{self, quoted};
use crate::system;

/// A directory that no other run can take.
pub struct ClaimedDirectory {
    pub run: RunDirectory,
    existed: bool,
}

pub struct UnusableDirectory {
    pub message: String,
    /// The user chose nothing wrong, so the job should run anyway.
    pub lets_job_run: bool,
}

impl UnusableDirectory {
    pub fn unwritable(path: &Path, error: &io::Error) -> Self {
        let cause = if path.is_file() { "it is a file".into() } else { messages::cause(error) };
        let remedy = "choose an output directory that every node can write to, with -o";
        Self {
            message: format!("cannot write to {}: {cause}; {remedy}", path.display()),
            lets_job_run: matches!(
                error.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
            ),
        }
    }

    fn taken(path: &Path) -> Self {
        let message =
            format!("{} already holds a run; choose another directory with -o, or remove it", path.display());
        Self { message, lets_job_run: false }
    }
}

impl ClaimedDirectory {
    /// `None` if the directory holds a run.
    fn take(self, manifest: &Manifest) -> Result<Option<Self>, UnusableDirectory> {
        if self.run.holds_run() {
            return Ok(None);
        }
        // Of two jobs that start together, only one creates this file.
        let created =
            File::create_new(self.run.manifest()).and_then(|mut file| io::Write::write_all(&mut file, b"{}"));
        let written = match created {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            Err(error) => Err(UnusableDirectory::unwritable(self.run.path(), &error)),
            Ok(()) => (self.run.write_manifest(manifest))
                .map_err(|error| UnusableDirectory { message: error.to_string(), lets_job_run: true }),
        };
        written.inspect_err(|_| self.give_up()).map(|()| Some(self))
    }

    /// Undoes the claim on a directory in which no rank wrote, so that the user can try again.
    pub fn give_up(&self) {
        let _ = fs::remove_file(self.run.manifest());
        let folders =
            fs::read_dir(self.run.ranks()).into_iter().flatten().flatten().map(|entry| entry.path());
        for folder in folders.chain([self.run.ranks()]).chain((!self.existed).then(|| self.run.path().into()))
        {
            let _ = fs::remove_dir(folder);
        }
    }
}

pub fn claim(
    chosen: Option<&Path>,
    job: &JobCommand,
    manifest: &Manifest,
) -> Result<ClaimedDirectory, UnusableDirectory> {
    let Some(path) = chosen else { return claim_new(Path::new(&default_name(job)), manifest) };
    let existed = path.exists();
    fs::create_dir_all(path).map_err(|error| UnusableDirectory::unwritable(path, &error))?;
    if let Some(claim) = (ClaimedDirectory { run: RunDirectory::new(path), existed }).take(manifest)? {
        return Ok(claim);
    }
    // A refusal would cost a batch job its turn in the queue, and one that was requeued did nothing wrong.
    if !is_batch_job() {
        return Err(UnusableDirectory::taken(path));
    }
    let named =
        if path.file_name().is_some() { Ok(path.components().collect()) } else { path.canonicalize() };
    let beside = named
        .map_err(|error| UnusableDirectory::unwritable(path, &error))
        .and_then(|path| claim_new(&path, manifest));
    let claim = beside.map_err(|refusal| UnusableDirectory { lets_job_run: true, ..refusal })?;
    let (taken, own) = (path.display(), claim.run.path().display());
    messages::say(format!(
        "warning: {taken} already holds a run, which stays as it is; this one goes to {own}"
    ));
    Ok(claim)
}

fn claim_new(name: &Path, manifest: &Manifest) -> Result<ClaimedDirectory, UnusableDirectory> {
    loop {
        let claim = ClaimedDirectory { run: RunDirectory::new(create_new(name)?), existed: false };
        if let Some(claim) = claim.take(manifest)? {
            return Ok(claim);
        }
    }
}

/// Whether a batch system started us, with nobody at a terminal who could choose again.
fn is_batch_job() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_known = batch_job_id().is_some()
        || ["SLURM_RESTART_COUNT", "FLUX_ENCLOSING_ID", "FLUX_JOB_ID", "_CONDOR_JOB_AD"]
            .into_iter()
            .any(is_set)
        || is_set("SGE_ROOT") && is_set("JOB_ID");
    is_known && !io::stdin().is_terminal()
}

/// Later steps of one batch job get `NAME.2`, `NAME.3` and so on.
fn create_new(name: &Path) -> Result<PathBuf, UnusableDirectory> {
    let mut path = name.to_owned();
    for step in 2.. {
        match fs::create_dir(&path) {
            Ok(()) => break,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                path = name.to_owned();
                path.as_mut_os_string().push(format!(".{step}"));
            }
            Err(error) => return Err(UnusableDirectory::unwritable(&path, &error)),
        }
    }
    Ok(path)
}

fn default_name(job: &JobCommand) -> String {
    let tame = |text: String| -> String {
        let keep = |letter: char| {
            if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter } else { '_' }
        };
        text.chars().map(keep).take(48).collect()
    };
    let id = batch_job_id().unwrap_or_else(system::local_time_stamp);
    format!("mprof-{}-{}", tame(base_name(job.program())), tame(id))
}

/// As the batch system shows it: `1234`, or `1234_7` for a task of a Slurm array.
pub fn batch_job_id() -> Option<String> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let array = variable("SLURM_ARRAY_JOB_ID").zip(variable("SLURM_ARRAY_TASK_ID"));
    let array = array.map(|(job, task)| format!("{job}_{task}"));
    array.or_else(|| ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(variable))
}

pub fn newest() -> Result<PathBuf> {
    let run = RunDirectory::newest_in(Path::new(".")).ok_or_else(|| {
        anyhow!("no run here; name its directory, or make one with `mprof mpirun -np 4 ./program`")
    })?;
    let shortened = run.path().strip_prefix(".").ok().filter(|path| !path.as_os_str().is_empty());
    Ok(shortened.unwrap_or(run.path()).to_owned())
}

/// The directories that the user named, once it is sure that they exist and hold a run.
pub fn given_or_newest(given: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let Some(first) = given.first() else { return Ok(vec![newest()?]) };
    for path in &given {
        match path.metadata() {
            Ok(entry) if entry.is_dir() => {}
            Ok(_) => bail!("{} is a file; name the run directory, the one that holds ranks/", path.display()),
            Err(error) => {
                bail!("cannot open {}: {}; name a run directory", path.display(), messages::cause(&error))
            }
        }
    }
    if !given.iter().any(|path| RunDirectory::new(path).holds_run()) {
        let remedy = match RunDirectory::newest_in(first) {
            Some(run) => format!("did you mean {}?", quoted(run.path())),
            None => {
                "name the directory that mprof wrote, the one that holds ranks/ (if the job ran, no rank \
                     called MPI where mprof could see it: try `mprof doctor PROGRAM`)"
                    .into()
            }
        };
        bail!("{} holds no run; {remedy}", first.display());
    }
    Ok(given)
}
