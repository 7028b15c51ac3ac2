//! `mprof run`: starts the user's command with the shim in every rank, then merges and sums up.

use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use mprof_keeper::Settings;
use mprof_record::handover::{FLUSH_LIMIT_MS, SETTINGS_VARIABLE};
use mprof_store::launches;
use mprof_store::run::{Manifest, RunDirectory};

use super::recording;
use crate::arguments::{Run, mistakes};
use crate::inject::HookedCommand;
use crate::inject::rank_environment::RankEnvironment;
use crate::job::signal_relay::{self, Recipient};
use crate::job::{keepers, watchdog};
use crate::launchers::{Family, JobCommand};
use crate::messages::{self, quoted};
use crate::results::directory::{self, ClaimedDirectory};
use crate::results::{self, missing_ranks};

struct Session {
    arguments: Run,
    job: JobCommand,
    claim: ClaimedDirectory,
    manifest: Manifest,
    environment: RankEnvironment,
    hooked: HookedCommand,
}

/// Bad input is refused. Bad surroundings cost the profile, never the job.
enum Preparation {
    Ready(Box<Session>),
    Impossible(String),
}

pub fn perform(arguments: Run) -> Result<ExitCode> {
    let job = mistakes::checked_job(arguments.command.clone())?;
    let settings = recording::settings(&arguments.recording)?;
    recording::check_sampling(&arguments.recording)?;
    if !arguments.finishing.quiet {
        mistakes::note_trailing_option(&job);
    }
    tracing::info!(launcher = ?job.launcher_file, family = job.family.name(), program = ?job.program(), "read the command");
    let prepared_job = job.clone();
    let preparation = watchdog::watch(move || prepare(arguments, prepared_job, settings));
    let session =
        match preparation.unwrap_or_else(|reason| Ok(Preparation::Impossible(reason.to_string())))? {
            Preparation::Ready(session) => session,
            Preparation::Impossible(reason) => {
                messages::say(format!("{reason}; the job runs without a profile"));
                signal_relay::exit_like(launch(&job, &HookedCommand::unprofiled(&job))?)
            }
        };
    let status = match launch(&job, &session.hooked) {
        Ok(status) => status,
        Err(error) => {
            drop(session.hooked);
            session.claim.give_up();
            return Err(error);
        }
    };
    let retry = format!("`mprof merge {}` makes the profile", quoted(session.claim.run.path()));
    match watchdog::watch(move || session.finish(status)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => messages::say(messages::describe(&error)),
        Err(reason) => messages::say(format!("the ranks are not merged, because {reason}; {retry}")),
    }
    signal_relay::exit_like(status)
}

fn prepare(arguments: Run, job: JobCommand, settings: Settings) -> Result<Preparation> {
    let started_unix_ns = now_unix_ns();
    let manifest = Manifest {
        run_id: format!("{:x}-{:x}", started_unix_ns / 1000, std::process::id()),
        command: job.words.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        started_unix_ns,
        job_id: directory::batch_job_id().unwrap_or_default(),
        ..Default::default()
    };
    let claim = match directory::claim(arguments.output.as_deref(), &job, &manifest) {
        Ok(claim) => claim,
        Err(refusal) if refusal.lets_job_run => return Ok(Preparation::Impossible(refusal.message)),
        Err(refusal) => bail!(refusal.message),
    };
    tracing::info!(directory = ?claim.run.path(), manifest.run_id, manifest.job_id, "claimed the run directory");
    let settings = Settings { run_id: Some(manifest.run_id.clone()), ..settings };
    let wired =
        recording::environment(&arguments.recording, settings, claim.run.path()).and_then(|environment| {
            Ok((HookedCommand::new(&job, claim.run.path(), environment.clone())?, environment))
        });
    Ok(match wired {
        Ok((hooked, environment)) => {
            Preparation::Ready(Box::new(Session { arguments, job, claim, manifest, environment, hooked }))
        }
        Err(error) => {
            claim.give_up();
            Preparation::Impossible(messages::describe(&error))
        }
    })
}

fn launch(job: &JobCommand, hooked: &HookedCommand) -> Result<ExitStatus> {
    let is_intels_script = job.family == Family::IntelMpi && job.launcher == 0 && job.launcher_is_script();
    let recipient = if is_intels_script { Recipient::LaunchersChildren } else { Recipient::Launcher };
    let command = hooked.command();
    tracing::info!(program = ?command.get_program(), arguments = ?command.get_args().collect::<Vec<_>>(), "starting the job");
    command.get_envs().for_each(
        |(name, value)| tracing::debug!(?name, value = ?value.unwrap_or_default(), "set a variable"),
    );
    signal_relay::run(command, recipient)
        .inspect(|status| tracing::info!(%status, "the job has ended"))
        .or_else(|error| {
            let (name, cause) = (job.words[0].display(), messages::cause(&error));
            bail!("cannot run {name}: {cause}; check that it runs without mprof")
        })
}

impl Session {
    fn finish(self, status: ExitStatus) -> Result<()> {
        let Self { arguments, job, claim, mut manifest, environment, hooked } = self;
        (manifest.exit_status, manifest.ended_unix_ns) =
            (Some(signal_relay::status_number(status)), Some(now_unix_ns()));
        let deadline = Instant::now() + Duration::from_millis(2 * FLUSH_LIMIT_MS);
        keepers::wait_for(
            &[(SETTINGS_VARIABLE, environment.get(SETTINGS_VARIABLE).unwrap_or_default())],
            deadline,
        );
        match Instant::now() < deadline {
            true => tracing::debug!("this node's keepers have ended"),
            false => tracing::warn!("gave up waiting for this node's keepers; is the file system slow?"),
        }
        let doubt = hooked.doubt.clone();
        drop(hooked);

        let run = &claim.run;
        let files = run.rank_files().files;
        // A report during the job may have moved the files of its launches already.
        let has_launches = !launches::directories(run).is_empty();
        if files.is_empty() && !has_launches {
            let explanation = missing_ranks::explain(&job, run, status, doubt);
            let logs = run.logs_hint().map(|hint| format!("\nmprof: {hint}")).unwrap_or_default();
            claim.give_up();
            bail!("no profile: {explanation}{logs}");
        }
        let launches = launches::among(&files, None).unwrap_or_else(|| vec![files.clone()]);
        let doubt =
            launches.iter().find_map(|files| missing_ranks::missing_ranks(&job, files, doubt.clone()));
        manifest.warnings.extend(doubt.clone());
        if doubt.is_none()
            && let Some(warning) = missing_ranks::missing_launches(&job)
        {
            messages::say(format!("warning: {warning}"));
        }
        // The merge tells the user of a directory that takes no more files.
        if let Err(error) = run.write_manifest(&manifest) {
            tracing::warn!(%error, "the job's exit status is not saved");
        }
        // A summary has this warning too.
        let has_summary = !arguments.no_merge && !arguments.finishing.quiet;
        if !has_summary
            && let Some(warning) = launches.iter().find_map(|files| missing_ranks::separate_jobs(&job, files))
        {
            messages::say(format!("warning: {warning}"));
        }
        if job.family == Family::Unknown && files.len() > 1 && !arguments.finishing.quiet {
            messages::say(format!("note: {}", missing_ranks::unknown_launcher(&job)));
        }
        if arguments.no_merge {
            doubt
                .into_iter()
                .chain(run.logs_hint())
                .for_each(|text| messages::say(format!("warning: {text}")));
            if !arguments.finishing.quiet {
                messages::say(format!("`mprof merge {}` makes the profile", quoted(run.path())));
            }
            return Ok(());
        }
        if !status.success() {
            await_remote_keepers(run);
        }
        let merged = results::merge_or_survey(run)?;
        if job.family == Family::Unknown && files.len() == 1 && merged.profile.job.ranks > 1 {
            messages::say(format!("note: {}", missing_ranks::unknown_launcher(&job)));
        }
        // A closed standard error is no reason to change the job's status.
        let _ = results::conclude(&merged, &[run.path().to_owned()], arguments.finishing, std::io::stderr());
        Ok(())
    }
}

/// Keepers on other nodes are out of sight, so after a killed job wait until their files stop changing.
fn await_remote_keepers(run: &RunDirectory) {
    let mut stamp = run.ranks_stamp();
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(250));
        if std::mem::replace(&mut stamp, run.ranks_stamp()) == stamp {
            return;
        }
        tracing::debug!("keepers are still writing");
    }
}

fn now_unix_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
