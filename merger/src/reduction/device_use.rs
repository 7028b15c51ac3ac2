//! What one rank has had each of its devices do.

use mprof_store::rank::Slot;
use mprof_store::terms::{Class, ResourceKind};
use serde::{Deserialize, Serialize};

use super::keyed_file::KeyedFile;
use crate::waits::class_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeviceUse {
    pub name: String,
    /// The same for each rank of the node that uses it, where that is known.
    pub identity: Option<u64>,
    pub kernel_ns: u64,
    pub copy_ns: u64,
    pub lacks_times: bool,
}

pub(super) fn of_rank(KeyedFile { file, compute_slots, .. }: &KeyedFile) -> Vec<DeviceUse> {
    let mut lanes =
        Vec::from_iter(file.resources.iter().filter(|resource| resource.kind == ResourceKind::Device));
    lanes.sort_by_key(|lane| lane.group);
    let of_device = |lanes: &[&mprof_store::rank::Resource]| {
        let time_ns = |class: Class| {
            let is_wanted = |slot: &&Slot| {
                class_of(file, slot.function) == class && lanes.iter().any(|lane| lane.rank == slot.thread)
            };
            compute_slots.iter().filter(is_wanted).map(|slot| slot.total_ns).fold(0, u64::saturating_add)
        };
        DeviceUse {
            name: lanes[0].name.clone(),
            identity: Some(lanes[0].id).filter(|&id| id != 0),
            kernel_ns: time_ns(Class::DeviceKernel),
            copy_ns: time_ns(Class::DeviceCopy),
            lacks_times: file.process.lacks_device_times,
        }
    };
    lanes.chunk_by(|one, other| one.group == other.group).map(of_device).collect()
}
