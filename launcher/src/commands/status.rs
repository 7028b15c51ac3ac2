//! `mprof status`: shows where the ranks are, from their latest snapshots. It writes nothing.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use mprof_merger::Request;
use mprof_report::status;
use mprof_store::launches;
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;
use mprof_store::terms::State;

use crate::arguments::{Status, StatusFormat};
use crate::inject::StagingDirectory;
use crate::messages;
use crate::output;
use crate::results::directory;

const REFRESH: Duration = Duration::from_secs(2);
/// For a slow file system, and for clocks that differ between nodes.
const GRACE: Duration = Duration::from_secs(30);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub fn perform(arguments: Status) -> Result<()> {
    let run = RunDirectory::new(directory::given_or_newest(Vec::from_iter(arguments.directory))?.remove(0));
    let clears = arguments.watch && arguments.format == StatusFormat::Text && std::io::stdout().is_terminal();
    let (mut last_checked, mut has_said_waiting) = (Instant::now(), false);
    // Seldom, since it may ask Slurm's controller.
    let mut is_abandoned = || {
        last_checked.elapsed() > GRACE && {
            last_checked = Instant::now();
            StagingDirectory::is_abandoned(run.path())
        }
    };
    loop {
        let started = Instant::now();
        let has_ended =
            run.read_manifest().ok().flatten().is_some_and(|manifest| manifest.exit_status.is_some());
        match survey(&run, &arguments.run)? {
            Some(profile) => {
                output::write(None, |out, style| match arguments.format {
                    StatusFormat::Json => Ok(status::json(&profile, out)?),
                    StatusFormat::Text => Ok(write!(
                        out,
                        "{}{}",
                        if clears { CLEAR_SCREEN } else { "" },
                        status::text(&profile, style)
                    )?),
                })?;
                let is_running = profile.ranks.iter().any(|rank| rank.state == State::Snapshot);
                if !arguments.watch || has_ended || !is_running {
                    return Ok(());
                }
                if has_fallen_silent(&profile) {
                    messages::say(
                        "the ranks have stopped writing, so the job was killed or is suspended; `mprof merge` keeps what they wrote",
                    );
                    return Ok(());
                }
            }
            None if !arguments.watch || has_ended || !run.path().is_dir() => bail!(
                "no rank has written to {}; a rank first writes about a second after MPI_Init, and --watch waits for that",
                run.path().display()
            ),
            None if is_abandoned() => bail!(
                "the mprof that started {} was killed, and no rank has written; check whether the job still runs",
                run.path().display()
            ),
            None if std::mem::replace(&mut has_said_waiting, true) => {}
            None => messages::say("waiting for the first rank to write"),
        }
        // A large job's files take long to read, and the job shares their file system.
        std::thread::sleep(REFRESH.max(4 * started.elapsed()));
    }
}

/// Every rank that was last seen running is long overdue with its next snapshot.
fn has_fallen_silent(profile: &Profile) -> bool {
    profile.ranks.iter().filter(|rank| rank.state == State::Snapshot).all(|rank| {
        let since_start =
            Duration::try_from_secs_f64(rank.wall_s + rank.paused_s).ok().filter(|time| !time.is_zero());
        let limit = GRACE + 2 * mprof_keeper::longest_silence(since_start, profile.job.ranks);
        rank.age_s.is_some_and(|age_s| age_s > limit.as_secs_f64())
    })
}

fn survey(run: &RunDirectory, run_id: &Option<String>) -> Result<Option<Profile>> {
    if run.rank_files().files.is_empty() {
        return Ok(run.profile().exists().then(|| profile::read(&run.profile())).transpose()?);
    }
    let run_id = run_id.clone().or_else(|| Some(launches::attempts(run)?.last_run_id));
    let request = Request { directories: vec![run.path().to_owned()], run_id, ..Default::default() };
    mprof_merger::survey(&request).map(Some)
}
