//! `mprof timeline`: exports a traced run.

use anyhow::Result;
use mprof_store::run::RunDirectory;
use mprof_timeline::{Export, Format, Selection};

use crate::arguments::{Timeline, TimelineFormat};
use crate::messages;
use crate::results::{self, directory};

pub fn perform(arguments: Timeline) -> Result<()> {
    let Timeline { directories, format, output, ranks, from, to, run, .. } = arguments;
    let mut directories = directory::given_or_newest(directories)?;
    if let [only] = &mut directories[..]
        && let [.., last] = &results::separate_launches(&RunDirectory::new(&only))[..]
    {
        let (whole, last) = (only.display().to_string(), last.path());
        messages::say(format!(
            "note: {whole} has several launches; this exports the last, {}",
            last.display()
        ));
        *only = last.to_owned();
    }
    // The profile names the call sites. Without one they stay unnamed, and the export reports what is wrong.
    if !RunDirectory::new(&directories[0]).profile().exists() {
        let _ = results::merge(&directories, run.clone());
    }
    let format = format.or_else(|| crate::output::format_of(output.as_deref()));
    let (format, default_name, viewer) = match format.unwrap_or(TimelineFormat::Perfetto) {
        TimelineFormat::Perfetto => (Format::Perfetto, "timeline.pftrace", "ui.perfetto.dev"),
        TimelineFormat::Otf2 => (Format::Otf2, "timeline.otf2", "Vampir or ViTE"),
    };
    let output = output.unwrap_or_else(|| default_name.into());
    let selection = Selection { ranks, from_s: from, to_s: to };
    let exported = mprof_timeline::export(&Export { directories, run_id: run, format, output, selection })?;
    exported.warnings.iter().for_each(|warning| messages::say(format!("warning: {warning}")));
    let (calls, path) = (exported.calls, exported.open_with.display());
    messages::say(format!(
        "exported {calls} calls and {} messages; open {path} in {viewer}",
        exported.messages
    ));
    Ok(())
}
