//! A rank file as the reduction takes it: with its keys, and with MPI's calls apart from those of other layers.

use bitcode::{Decode, Encode};
use mprof_store::rank::{RankFile, Slot};

use crate::keys::{CallerKeys, Keys};

#[derive(Encode, Decode)]
pub(super) struct KeyedFile {
    /// Its slots and stretches are only those of MPI time, so no figure about MPI can take in others.
    pub file: RankFile,
    /// The calls of the layers whose time is a part of compute.
    pub compute_slots: Vec<Slot>,
    pub keys: Keys,
}

impl KeyedFile {
    pub fn new(mut file: RankFile) -> (Self, CallerKeys) {
        let (keys, callers) = Keys::of(&file);
        let mut compute_slots = Vec::new();
        let RankFile { functions, sites, slots, stretches, .. } = &mut file;
        if functions.iter().any(|function| function.is_compute) {
            let is_compute =
                |function: u32| functions.get(function as usize).is_some_and(|row| row.is_compute);
            let ends_in_compute =
                |site: u32| sites.get(site as usize).is_some_and(|site| is_compute(site.function));
            compute_slots.extend(slots.extract_if(.., |slot| is_compute(slot.function)));
            stretches.retain(|stretch| !ends_in_compute(stretch.after) && !ends_in_compute(stretch.before));
        }
        (Self { file, compute_slots, keys }, callers)
    }

    /// Once the catalogue has them, their keys are enough.
    pub fn forget_names(&mut self) {
        self.file.sites.clear();
        self.file.callers.clear();
        self.file.paths.clear();
    }
}
