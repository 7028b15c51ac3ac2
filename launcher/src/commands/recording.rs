//! Turns the options of `run` and `exec` into the environment of each rank.

use std::path::Path;

use anyhow::{Context, Result, bail};
use mprof_keeper::{Settings, TraceSettings};
use mprof_record::handover::{
    KEEPER_VARIABLE, LAYERS_OFF_VARIABLE, NO_PATHS_VARIABLE, PCONTROL_REGIONS_VARIABLE, SETTINGS_VARIABLE,
    TIMER_VARIABLE, TRACE_VARIABLE, WRAP_VARIABLE,
};
use mprof_record::layers::{Layer, library};

use crate::arguments::{LogLevel, Recording, Sample};
use crate::inject::rank_environment::RankEnvironment;

/// The keeper's settings, still without a run directory and a run id.
pub fn settings(recording: &Recording) -> Result<Settings> {
    let names = recording.counters.iter().flat_map(|names| names.split_whitespace());
    let counters: Vec<String> = names.map(str::to_owned).collect();
    mprof_keeper::check_counter_names(&counters)?;
    let sample = match recording.sample {
        Sample::Auto | Sample::Perf => mprof_keeper::Sample::Perf,
        Sample::Timer => mprof_keeper::Sample::Timer,
        Sample::Off => mprof_keeper::Sample::Off,
    };
    let traces = recording.trace || recording.trace_limit.is_some() || recording.trace_window.is_some();
    let limit_bytes = recording.trace_limit.unwrap_or(mprof_store::trace::DEFAULT_LIMIT_BYTES);
    let trace = traces.then_some(TraceSettings { limit_bytes, window: recording.trace_window });
    let log = recording.logging.log.map(LogLevel::name);
    let layers_off = recording.layers.clone().unwrap_or_default().0;
    if patterns(recording).len() > library::MOST_PATTERNS {
        bail!("--wrap takes at most {} patterns; join some with *, as in 'cblas_*'", library::MOST_PATTERNS);
    }
    if !patterns(recording).is_empty() && layers_off.contains(&Layer::Library) {
        bail!("--wrap needs the layer library, which --layers has dropped; leave out one of them");
    }
    let layers_off = layers_off.iter().map(|layer| layer.description().name.to_owned()).collect();
    Ok(Settings { sample, counters, trace, log, layers_off, ..Default::default() })
}

fn patterns(recording: &Recording) -> Vec<String> {
    recording.wrap.iter().flat_map(|patterns| patterns.0.clone()).collect()
}

/// What `--sample perf` demands, and `auto` does without.
pub fn check_sampling(recording: &Recording) -> Result<()> {
    if recording.sample == Sample::Perf
        && let Err(reason) = mprof_keeper::counter_rights().sampling
    {
        bail!("--sample perf cannot work here ({reason}); --sample timer needs no rights");
    }
    Ok(())
}

pub fn environment(
    recording: &Recording,
    settings: Settings,
    run_directory: &Path,
) -> Result<RankEnvironment> {
    let settings = Settings { output: std::path::absolute(run_directory)?, ..settings };
    let mut environment = RankEnvironment::default();
    environment
        .set(KEEPER_VARIABLE, std::env::current_exe().context("cannot find mprof's own file; mount /proc")?);
    environment.set(SETTINGS_VARIABLE, settings.encode());
    if !settings.layers_off.is_empty() {
        environment.set(LAYERS_OFF_VARIABLE, settings.layers_off.join("."));
    }
    if !patterns(recording).is_empty() {
        environment.set(WRAP_VARIABLE, library::encode(&patterns(recording)));
    }
    let switches = [
        (TRACE_VARIABLE, settings.trace.is_some()),
        (TIMER_VARIABLE, recording.sample == Sample::Timer),
        (NO_PATHS_VARIABLE, recording.no_paths),
        (PCONTROL_REGIONS_VARIABLE, recording.pcontrol_regions),
    ];
    switches.iter().filter(|(_, on)| *on).for_each(|(name, _)| environment.set(name, "1"));
    Ok(environment)
}
