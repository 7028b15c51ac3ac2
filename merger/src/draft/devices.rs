//! A profile's tables of devices and of wrapped functions, which it takes out of the resources of compute.

use std::collections::BTreeMap;

use mprof_store::profile::{
    Device, GpuCopies, GpuEfficiency, GpuError, Kernel, LibraryCalls, Profile, Resource,
};
use mprof_store::ranges;
use mprof_store::terms::ResourceKind;
use mprof_store::units::{counted, seconds};

use crate::reduction::RankSummary;
use crate::symbols::demangle;

/// Gives a warning if calls have failed.
pub(super) fn fill(profile: &mut Profile, ranks: &[RankSummary]) -> Option<String> {
    for resource in std::mem::take(&mut profile.compute_resources) {
        add(profile, resource);
    }
    let gpu = &mut profile.gpu;
    gpu.errors.sort_by(|one, other| {
        other
            .calls
            .cmp(&one.calls)
            .then_with(|| (&one.function, &one.error).cmp(&(&other.function, &other.error)))
    });
    gpu.devices = devices(ranks);
    if !ranks.iter().flat_map(|rank| &rank.devices).any(|used| used.lacks_times) {
        gpu.efficiency = efficiency(&gpu.devices, profile.job.wall_s.max);
    }
    let failures = gpu.errors.iter().map(|error| error.calls).fold(0, u64::saturating_add);
    gpu.errors.first().map(|GpuError { function, error, .. }| {
        format!(
            "{} of OpenCL failed, such as {function} with {error}; the table gpu_errors lists them",
            counted(failures, "call")
        )
    })
}

fn add(profile: &mut Profile, resource: Resource) {
    let (name, owner) = resource.name.split_once('\t').unwrap_or((&resource.name, ""));
    let (name, owner, calls, time_s) =
        (name.to_owned(), owner.to_owned(), resource.volume.calls, resource.time_s);
    // Only its layer tells what a row of folded ones holds.
    match (resource.kind, resource.layer.as_str()) {
        (ResourceKind::Copy, _) => profile.gpu.copies.push(GpuCopies {
            direction: name,
            calls,
            bytes: resource.volume.bytes(),
            time_s,
        }),
        (ResourceKind::Failure, _) => {
            profile.gpu.errors.push(GpuError { function: name, error: owner, calls })
        }
        (ResourceKind::Kernel, _) | (_, "opencl" | "cuda") => {
            let name = if name.starts_with("_Z") { demangle(&name, false) } else { name };
            profile.gpu.kernels.push(Kernel { name, device: owner, calls, time_s })
        }
        (_, "library") => profile.library_calls.push(LibraryCalls { name, object: owner, calls, time_s }),
        _ => profile.compute_resources.push(resource),
    }
}

/// In the order of their first ranks.
fn devices(ranks: &[RankSummary]) -> Vec<Device> {
    let (mut rows, mut devices) = (BTreeMap::new(), Vec::<(Device, Vec<u32>)>::new());
    for (rank, used) in ranks.iter().flat_map(|rank| rank.devices.iter().map(move |used| (rank, used))) {
        let row = used
            .identity
            .map_or(devices.len(), |identity| *rows.entry((&rank.host, identity)).or_insert(devices.len()));
        if row == devices.len() {
            devices.push((
                Device { name: used.name.clone(), host: rank.host.clone(), ..Device::default() },
                Vec::new(),
            ));
        }
        let (device, users) = &mut devices[row];
        device.kernel_s += seconds(used.kernel_ns);
        device.copy_s += seconds(used.copy_ns);
        users.extend((users.last() != Some(&rank.rank)).then_some(rank.rank));
    }
    let finish = |(device, users): (Device, Vec<u32>)| Device {
        rank_count: users.len() as u32,
        ranks: ranges::fold(users),
        ..device
    };
    devices.into_iter().map(finish).collect()
}

/// What a device does side by side counts twice, so no sum may pass the wall time.
fn efficiency(devices: &[Device], wall_s: f64) -> GpuEfficiency {
    let kernels = || devices.iter().map(|device| device.kernel_s.min(wall_s));
    let (mean_s, most_s) = (kernels().sum::<f64>() / devices.len() as f64, kernels().fold(0.0, f64::max));
    let busiest_s =
        devices.iter().map(|device| (device.kernel_s + device.copy_s).min(wall_s)).fold(0.0, f64::max);
    let share = |part_s: f64, whole_s: f64| (most_s > 0.0).then(|| part_s / whole_s);
    GpuEfficiency {
        parallel: share(mean_s, wall_s),
        load_balance: share(mean_s, most_s),
        communication: share(most_s, busiest_s),
        orchestration: share(busiest_s, wall_s),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factors_follow_from_each_devices_kernels_and_copies() {
        let device = |kernel_s, copy_s| Device { kernel_s, copy_s, ..Device::default() };
        let found = efficiency(&[device(4.0, 0.5), device(2.0, 3.0)], 10.0);
        let factors = [found.parallel, found.load_balance, found.communication, found.orchestration];
        assert_eq!(factors, [0.3, 0.75, 0.8, 0.5].map(Some));
        assert_eq!(efficiency(&[], 10.0), GpuEfficiency::default());
    }
}
