//! What the launcher has told this process.

use std::ffi::CString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use mprof_record::clock::Clock;
use mprof_record::handover;
use mprof_record::layers::{Layer, library};

use crate::kernel::Watched;

pub struct Settings {
    pub keeper: CString,
    /// As the process was loaded, less `LD_PRELOAD`.
    pub environment: Vec<CString>,
    pub traces: bool,
    pub follows_paths: bool,
    pub samples_by_timer: bool,
    pub pcontrol_marks_regions: bool,
    /// A launcher has given the process, or one of its ancestors, a rank.
    pub has_rank: bool,
    /// The patterns of `--wrap`.
    pub wrapped: Vec<Vec<u8>>,
    layers_off: String,
    pub(crate) is_first_rank: bool,
    pub(crate) clock: Clock,
    pub(crate) standard_error: Watched,
}

impl Settings {
    pub fn is_on(&self, layer: Layer) -> bool {
        handover::is_layer_on(layer, &self.layers_off)
    }

    /// `None` in a process that mprof did not start.
    pub(crate) fn read() -> Option<Self> {
        let is_set = |name| std::env::var_os(name).is_some();
        let keeper = CString::new(std::env::var_os(handover::KEEPER_VARIABLE)?.into_vec()).ok()?;
        let environment = std::env::vars_os()
            .filter(|(name, _)| name != "LD_PRELOAD")
            .filter_map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).ok())
            .collect();
        Some(Self {
            clock: Clock::detect(),
            standard_error: Watched::new(libc::STDERR_FILENO),
            keeper,
            environment,
            traces: is_set(handover::TRACE_VARIABLE),
            follows_paths: !is_set(handover::NO_PATHS_VARIABLE),
            samples_by_timer: is_set(handover::TIMER_VARIABLE),
            pcontrol_marks_regions: is_set(handover::PCONTROL_REGIONS_VARIABLE),
            has_rank: handover::RANK_VARIABLES.into_iter().any(is_set),
            wrapped: library::decode(&std::env::var(handover::WRAP_VARIABLE).unwrap_or_default()),
            layers_off: std::env::var(handover::LAYERS_OFF_VARIABLE).unwrap_or_default(),
            is_first_rank: handover::RANK_VARIABLES
                .iter()
                .find_map(std::env::var_os)
                .is_none_or(|rank| rank == "0"),
        })
    }
}
