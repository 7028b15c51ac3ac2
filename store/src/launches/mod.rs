//! One run may hold several launches, as when `mprof` stands before a script. All their keepers write under
//! `ranks/`, since none knows of the others. Afterwards each launch's files move to a run directory of their own.

mod grouping;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use grouping::{Launch, Member};

use crate::profile::{self, Profile};
use crate::run::{self, Manifest, RunDirectory};
use crate::terms::Line;
use crate::{Problem, Result, replace, trace};

const PREFIX: &str = "launch-";
/// Another mprof may be moving the same files.
const MOST_ATTEMPTS: usize = 5;
const MAY_BE_MIXED: &str = "launches that their launcher does not tell apart ran at the same time, so ranks of \
                            another may stand in this one: give each launch its own mprof";

/// The directories of a run's launches, by number. A run of one launch has none.
pub fn directories(run: &RunDirectory) -> Vec<RunDirectory> {
    numbered(run).into_iter().map(|(_, launch)| launch).collect()
}

fn numbered(run: &RunDirectory) -> Vec<(u32, RunDirectory)> {
    let entries = fs::read_dir(run.path()).into_iter().flatten().flatten();
    let launch = |entry: fs::DirEntry| {
        let number = entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()?;
        Some((number, RunDirectory::new(entry.path()))).filter(|(_, launch)| first_file(launch).is_some())
    };
    let mut launches: Vec<_> = entries.filter_map(launch).collect();
    launches.sort_unstable_by_key(|&(number, _)| number);
    launches
}

fn first_file(launch: &RunDirectory) -> Option<String> {
    launch.read_manifest().ok()??.launch
}

/// The run that this directory is a launch of, if it still lies there.
pub fn parent(launch: &RunDirectory) -> Option<RunDirectory> {
    let own = launch.read_manifest().ok()?.filter(|manifest| manifest.launch.is_some())?;
    let parent = RunDirectory::new(launch.path().join(".."));
    let run_id =
        parent.read_manifest().ok()?.map(|manifest| manifest.run_id).or_else(|| parent.ranks_run_id());
    (run_id? == own.run_id).then_some(parent)
}

/// Where these rank files are of several launches: the files of each, in the order of their starts.
pub fn among(files: &[PathBuf], run_id: Option<&str>) -> Option<Vec<Vec<PathBuf>>> {
    if !repeats_a_rank(files) {
        return None;
    }
    let mut members: Vec<_> = files.iter().filter_map(|path| Member::read(path).ok()).collect();
    members.retain(|member| run_id.is_none_or(|wanted| member.run_id == wanted));
    let is_one_run = members.iter().all(|member| member.run_id == members[0].run_id);
    let launches = grouping::group(members);
    let paths = |launch: Launch| launch.members.into_iter().map(|member| member.path).collect();
    (is_one_run && launches.len() > 1).then(|| launches.into_iter().map(paths).collect())
}

/// The runs of one batch job that share a directory, as the attempts of a requeued job do under `mprof exec`.
pub struct Attempts {
    pub job_id: String,
    pub earlier_run_ids: HashSet<String>,
    pub last_run_id: String,
}

/// `None` unless the directory holds several runs, all of one batch job and none with a launcher of ours.
pub fn attempts(run: &RunDirectory) -> Option<Attempts> {
    let files =
        (!run.manifest().exists()).then(|| run.rank_files().files).filter(|files| repeats_a_rank(files))?;
    let members: Vec<_> = files.iter().filter_map(|path| Member::read(path).ok()).collect();
    let Member { job_id, run_id, .. } = members.iter().max_by_key(|member| member.started_unix_ns)?;
    let earlier_run_ids: HashSet<_> =
        members.iter().map(|member| &member.run_id).filter(|&other| other != run_id).cloned().collect();
    let is_one_job = !job_id.is_empty() && members.iter().all(|member| member.job_id == *job_id);
    (is_one_job && !earlier_run_ids.is_empty()).then(|| Attempts {
        job_id: job_id.clone(),
        earlier_run_ids,
        last_run_id: run_id.clone(),
    })
}

/// Told from the names, so that the files of a large job are not read for this.
fn repeats_a_rank(files: &[PathBuf]) -> bool {
    let mut seen = HashSet::new();
    files.iter().filter_map(|path| run::named_rank(path)).any(|rank| !seen.insert(rank))
}

/// If the run has several launches, moves their rank files and traces into a directory for each. This may
/// be done again and again while the job runs. A file that is damaged or of another run stays.
pub fn separate(run: &RunDirectory) -> Result<()> {
    let mut outcome = Ok(());
    for _ in 0..MOST_ATTEMPTS {
        outcome = try_to_separate(run);
        if !outcome.as_ref().is_err_and(crate::Error::is_not_found) {
            break;
        }
    }
    let has_ended = run.read_manifest().ok().flatten().is_some_and(|manifest| manifest.exit_status.is_some());
    if has_ended && !numbered(run).is_empty() {
        [run.ranks(), trace::folder_of(run)].iter().for_each(|top| remove_if_empty(top));
    }
    outcome
}

fn remove_if_empty(directory: &Path) {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    below.for_each(|entry| remove_if_empty(&entry.path()));
    let _ = fs::remove_dir(directory);
}

fn try_to_separate(run: &RunDirectory) -> Result<()> {
    let (loose, known) = (run.rank_files().files, numbered(run));
    if loose.is_empty() || known.is_empty() && !repeats_a_rank(&loose) {
        return Ok(());
    }
    let mut members = Vec::new();
    for path in loose.into_iter().chain(known.iter().flat_map(|(_, launch)| launch.rank_files().files)) {
        match Member::read(&path) {
            Ok(member) => members.push(member),
            Err(error) if error.is_not_found() && path.symlink_metadata().is_err() => return Err(error),
            Err(_) => {}
        }
    }
    if let Some(manifest) = known.iter().find_map(|(_, launch)| launch.read_manifest().ok()?) {
        members.retain(|member| member.run_id == manifest.run_id);
    }
    let is_one_run = members.iter().all(|member| member.run_id == members[0].run_id);
    let launches = grouping::group(members);
    if !is_one_run || known.is_empty() && launches.len() < 2 {
        return Ok(());
    }

    let mut next = known.last().map_or(1, |(number, _)| number.saturating_add(1));
    let known: HashMap<_, _> =
        known.into_iter().filter_map(|(_, home)| Some((first_file(&home)?, home))).collect();
    for launch in &launches {
        let home = match launch.members.iter().find_map(|member| known.get(&member.name())) {
            Some(home) => home.clone(),
            None => make_directory(run, launch, &mut next)?,
        };
        for Member { path, .. } in &launch.members {
            let Ok(below) = path.strip_prefix(run.ranks()) else { continue };
            let moved = home.ranks().join(below);
            // The trace goes first, since only its rank file leads to it.
            move_file(&trace::path_for(path), &trace::path_for(&moved))?;
            move_file(path, &moved)?;
        }
    }
    Ok(())
}

/// It appears together with its `run.json`, so that of two who make it, the second recognises it.
fn make_directory(run: &RunDirectory, launch: &Launch, next: &mut u32) -> Result<RunDirectory> {
    let first = &launch.members[0];
    let whole = run.read_manifest().ok().flatten().filter(|manifest| manifest.run_id == first.run_id);
    let mut manifest = Manifest {
        run_id: first.run_id.clone(),
        launch: Some(first.name()),
        started_unix_ns: first.started_unix_ns,
        // These are the script's, not the launch's.
        exit_status: None,
        ended_unix_ns: None,
        ..whole.unwrap_or_default()
    };
    // What the launcher warns of is why ranks are missing.
    manifest.warnings.retain(|_| launch.lacks_ranks());
    manifest.warnings.extend(launch.may_be_mixed.then(|| MAY_BE_MIXED.to_owned()));

    let draft = RunDirectory::new(replace::temporary_name(&run.manifest()));
    fs::create_dir(draft.path()).map_err(|error| Problem::Unwritable(error).at(run.path()))?;
    let named = draft.write_manifest(&manifest).and_then(|()| {
        loop {
            let home = RunDirectory::new(run.path().join(format!("{PREFIX}{next}")));
            *next = next.wrapping_add(1);
            match fs::rename(draft.path(), home.path()) {
                Err(error) if !home.path().exists() => break Err(Problem::Unwritable(error).at(home.path())),
                Err(_) if !launch.members.iter().any(|member| Some(member.name()) == first_file(&home)) => {}
                _ => break Ok(home),
            }
        }
    });
    let _ = fs::remove_dir_all(draft.path());
    named
}

fn move_file(from: &Path, to: &Path) -> Result<()> {
    let attempt = || -> io::Result<()> {
        from.symlink_metadata()?;
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(from, to)
    };
    match attempt() {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Problem::Unwritable(error).at(to)),
        _ => Ok(()),
    }
}

/// The run's own profile is that of one of its launches, with the run's exit status and a word on the others.
pub fn as_the_runs_own(run: &RunDirectory, launch: &RunDirectory, mut profile: Profile) -> Profile {
    let name = |launch: &RunDirectory| launch.path().file_name().unwrap_or_default().display().to_string();
    let all: Vec<_> = directories(run).iter().map(name).collect();
    let mut warnings = vec![format!(
        "this run has {} launches, and these figures are those of {} alone; each has its own profile, in the \
         directories {} to {}",
        all.len(),
        name(launch),
        all.first().map_or("", String::as_str),
        all.last().map_or("", String::as_str)
    )];
    if let Ok(Some(manifest)) = run.read_manifest() {
        match manifest.is_foreign_to(&profile.job.run_id) {
            true => warnings.push(run.foreign_manifest_warning(&manifest)),
            false => profile.job.exit_status = manifest.exit_status,
        }
    }
    let unusable = |path: &PathBuf| match Member::read(path) {
        Err(error) => Some(format!("skipped a file: {error}")),
        Ok(member) if member.run_id == profile.job.run_id => None,
        Ok(member) => Some(format!("skipped a file: {} is of run {}", path.display(), member.run_id)),
    };
    const MOST_FILES_NAMED: usize = 20;
    warnings.extend(run.rank_files().files.iter().filter_map(unusable).take(MOST_FILES_NAMED));
    warnings.extend(run.logs_hint());
    profile.warnings.splice(..0, warnings.into_iter().map(|text| Line { text }));
    profile
}

/// Writes what [`as_the_runs_own`] gives for the launch's saved profile.
pub fn write_as_the_runs_own(run: &RunDirectory, launch: &RunDirectory) -> Result<Profile> {
    let reader = profile::Reader::open(&launch.profile())?;
    let mut profile = as_the_runs_own(run, launch, reader.profile()?);
    let mut writer = profile::Writer::create(&run.profile())?;
    for rank in &mut profile.ranks {
        rank.first_site_row = writer.append(&reader.rank_sites(rank)?)?;
    }
    writer.finish(&profile)?;
    Ok(profile)
}
