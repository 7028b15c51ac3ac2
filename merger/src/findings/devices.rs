//! The findings about devices: one that waits for its host, and copies.

use mprof_store::profile::{Device, Finding};
use mprof_store::terms::{Class, Part};
use mprof_store::units::{bytes, counted, duration, seconds};

use super::cause::SHARE;
use super::job::{Job, finding};
use crate::reduction::RankSummary;
use crate::wording::{self, percent_of};

/// Even a program that does all its work on a device leaves it idle as it starts and between steps.
const IDLE_SHARE: f64 = 0.5;
/// A launch costs about as much as a kernel of this length.
const BRIEF_KERNEL_S: f64 = 20e-6;

pub fn idle(job: &Job) -> Option<Finding> {
    let profile = job.evidence.profile;
    let busy_s = |device: &Device| device.kernel_s + device.copy_s;
    let busiest = profile.gpu.devices.iter().max_by(|one, other| busy_s(one).total_cmp(&busy_s(other)))?;
    let idle_s = job.wall_s - busy_s(busiest);
    // Without an efficiency, times are missing, and would pass for idleness.
    if profile.gpu.efficiency.parallel.is_none()
        || busiest.kernel_s == 0.0
        || !job.is_major(idle_s, IDLE_SHARE)
    {
        return None;
    }
    let users = Vec::from_iter(job.ranks.iter().filter(|rank| !rank.devices.is_empty()));
    let launches = profile.gpu.kernels.iter().map(|kernel| kernel.calls).fold(0, u64::saturating_add);
    let each_s = profile.gpu.kernels.iter().map(|kernel| kernel.time_s.total).sum::<f64>() / launches as f64;
    let mut evidence = format!(
        "It ran kernels for {}, and copied for {}.",
        duration(busiest.kernel_s),
        duration(busiest.copy_s)
    );
    let builds = job.costliest(|path| path.class == Class::DeviceBuild);
    let build_s: f64 = builds.iter().map(|&path| profile.paths[path as usize].own.time_s.max).sum();
    let hottest = profile.activity.hotspots.first().filter(|hotspot| hotspot.self_s.max > idle_s / 4.0);
    let mut found = finding("gpu_idle", &users, idle_s);
    let advice = if build_s > idle_s / 2.0 {
        found.path = builds.first().copied();
        evidence +=
            &job.mention(&format!("Building its programs took {}, in", duration(build_s)), found.path);
        "Build each program once, and keep its binary for later runs."
    } else if each_s < BRIEF_KERNEL_S && job.greatest(|rank| job.part_s(rank, Part::Gpu)) > idle_s / 2.0 {
        found.path = job.costliest(|path| path.class == Class::DeviceWait).first().copied();
        evidence += &format!(" The {} took only {} each.", counted(launches, "kernel"), duration(each_s));
        "Give each kernel more to do, and do not wait for the device after each."
    } else {
        if let Some(hotspot) = hottest {
            found.location =
                if hotspot.caller_share.is_some() { &hotspot.caller } else { &hotspot.location }.clone();
            evidence += &format!(" Meanwhile the host works most in {}.", wording::place(&found.location));
        }
        "Move more of the work to the device, or let it run while the host works and communicates."
    };
    let which = if profile.gpu.devices.len() > 1 { "even the busiest device" } else { "the device" };
    Some(Finding {
        headline: format!(
            "Idle GPU: {which} waited for its host for {} of the run.",
            percent_of(idle_s, job.wall_s)
        ),
        saving: format!("Keeping it busy would save up to {}.", job.amount(idle_s)),
        evidence,
        advice: advice.to_owned(),
        ..found
    })
}

pub fn copies(job: &Job) -> Option<Finding> {
    let profile = job.evidence.profile;
    // Copies that run while the host works cost it nothing.
    let held_up_s = |rank: &RankSummary| {
        let copy_s = rank.devices.iter().map(|device| seconds(device.copy_ns)).fold(0.0, f64::max);
        copy_s.min(job.part_s(rank, Part::Gpu) + job.part_s(rank, Part::Blocked))
    };
    let (cause, most) = (job.cause(SHARE, held_up_s)?, profile.gpu.copies.first()?);
    let is_copy =
        |path: &mprof_store::profile::Path| path.class == Class::DeviceWait && path.own.volume.bytes() > 0;
    let mut place = job.place_of_calls(&job.costliest(is_copy), |interval| interval.compute.gpu_s.max);
    place.evidence += &format!(
        " The copies {} moved {}, {} at a time.",
        most.direction.replace('_', " the "),
        bytes(most.bytes as f64),
        bytes(most.bytes as f64 / most.calls.max(1) as f64)
    );
    let advice =
        "Keep the data on the device between kernels; copy less, in larger pieces, or while kernels run.";
    Some(cause.finding(
        "gpu_copies",
        ["GPU copies", "copying to and from a device", "Doing without that", advice],
        place,
    ))
}
