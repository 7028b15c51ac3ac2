//! The ways in which programs begin and end regions: our [`own`], and those of other tools.

mod itt;
mod kept_names;
mod linked;
mod nvtx;
mod own;
mod regions;

pub use linked::ROWS;
pub use own::reach_old_kokkos;
pub use regions::note_open_regions;
