//! What the shim could not record in full, and how users are told.

use crate::layers::Layer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Sites,
    Paths,
    Slots,
    Stretches,
    Peers,
    Resources,
    Regions,
    Threads,
    TracedThreads,
    UnbalancedRegions,
    ExchangeSizes,
    HiddenByTool,
    InternalError,
    Memory,
    SecondLibrary,
    Files,
    Wrappers,
    DeviceTimes,
}

impl Loss {
    pub(crate) const ALL: [Self; 18] = [
        Self::Sites,
        Self::Paths,
        Self::Slots,
        Self::Stretches,
        Self::Peers,
        Self::Resources,
        Self::Regions,
        Self::Threads,
        Self::TracedThreads,
        Self::UnbalancedRegions,
        Self::ExchangeSizes,
        Self::HiddenByTool,
        Self::InternalError,
        Self::Memory,
        Self::SecondLibrary,
        Self::Files,
        Self::Wrappers,
        Self::DeviceTimes,
    ];

    fn warning(self) -> &'static str {
        match self {
            Self::Sites | Self::Slots => {
                "the table of call sites was full: later ones are folded into \"other\"; totals stay exact"
            }
            Self::Paths => {
                "the table of call paths was full: later ones are folded into their call sites; totals stay exact"
            }
            Self::Stretches => "the table of code stretches was full: later ones are folded into \"other\"",
            Self::Peers => "the table of peers was full: the traffic matrix lacks some pairs",
            Self::Resources => {
                "the table of communicators, windows and files was full: later ones are folded into \"other\""
            }
            Self::Regions => "the table of regions was full: later ones count as their enclosing region",
            Self::Threads => "there was no room to record every thread: some MPI calls are not counted",
            Self::TracedThreads => "there was no room to trace every thread: the timeline lacks some",
            Self::UnbalancedRegions => {
                "regions were unbalanced: one was never ended, or an end matched no begin"
            }
            Self::ExchangeSizes => {
                "this MPI library does not say what MPI_Isendrecv received, so its whole buffer counts"
            }
            Self::HiddenByTool => {
                "another PMPI tool stands before mprof and hides the calls that it wraps: \
                 link the program without it, or preload it instead"
            }
            Self::Memory => "recording stopped early, since the rank had no memory left: counts are too low",
            Self::SecondLibrary => {
                "the program started two MPI libraries, and only the calls of the first are counted"
            }
            Self::Files => {
                "a rank met over 2,048 files: later ones are folded into \"other\"; totals stay exact"
            }
            Self::Wrappers => "there were too many functions to wrap: some calls and tasks are not counted",
            Self::DeviceTimes => "the devices' times are not all known, so their efficiencies are left out",
            Self::InternalError => "recording stopped early after an error in mprof: counts are too low",
        }
    }
}

/// A loss of one layer, or of the whole rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Noted {
    pub layer: Option<Layer>,
    pub loss: Loss,
}

impl Noted {
    pub fn warning(self) -> String {
        match self.layer.map(Layer::description).filter(|layer| !layer.is_mpi_time) {
            Some(layer) if self.loss == Loss::Resources => {
                format!(
                    "the layer \"{}\" met over 2,048 names: later ones are folded into \"other\"",
                    layer.name
                )
            }
            Some(layer) => format!("in the layer \"{}\", {}", layer.name, self.loss.warning()),
            None => self.loss.warning().to_owned(),
        }
    }
}
