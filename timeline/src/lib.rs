//! Aligns, matches and exports traced events.
//!
//! Everything streams: memory grows with ranks, call paths and messages in flight, never with events.
#![deny(unsafe_code)]

mod alignment;
mod call_tree;
mod clock;
mod export;
mod interned;
mod marks;
mod matching;
mod overview;
mod replay;
mod steps;
#[cfg(test)]
mod tests;
mod traces;
mod waits;

use std::path::PathBuf;

use anyhow::bail;
use mprof_store::run::RunDirectory;
use mprof_store::trace::Measured;

pub use export::{Export, Exported, Format, export};
pub use marks::Selection;

use traces::Traces;

/// Measures waits and draws the overview. `None` for a run without a trace; problems become warnings.
pub fn measure(directories: &[PathBuf], run_id: Option<&str>) -> Option<Measured> {
    let measured = Traces::open(directories, run_id).transpose()?.and_then(|mut traces| {
        let of_ranks =
            || directories.iter().find_map(|directory| RunDirectory::new(directory).ranks_run_id());
        if run_id.is_none() && of_ranks().is_some_and(|of_ranks| of_ranks != traces.run_id()) {
            bail!("it is of run {}, and the rank files are of another", traces.run_id());
        }
        let outcome = replay::aligned(&mut traces, None)?;
        let mut warnings = outcome.warnings(&traces);
        // A message without its partner shifts the pairing of all later ones like it.
        let is_exact = traces.are_whole()
            && outcome.pairing.misordered == 0
            && (outcome.pairing.unmatched == 0 || !traces.all_finalized());
        if !is_exact {
            warnings.push("the trace does not cover the whole job, so waiting is estimated".into());
        }
        let waits = is_exact.then(|| outcome.wait_totals.waits(&traces));
        Ok(Measured { waits, overview: outcome.wait_totals.overview(&traces), warnings })
    });
    let unusable = |error: anyhow::Error| vec![format!("the trace was not used: {error:#}")];
    Some(measured.unwrap_or_else(|error| Measured { warnings: unusable(error), ..Measured::default() }))
}
