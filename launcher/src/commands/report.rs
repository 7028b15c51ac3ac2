//! `mprof report`: prints a profile in the chosen form.

use anyhow::{Result, bail};
use mprof_report::{Selection, View, csv, folded, html, json, text};
use mprof_store::profile::Reader;

use crate::arguments::{Report, ReportFormat};
use crate::output;
use crate::results::{self, directory};

pub fn perform(arguments: Report) -> Result<()> {
    let Report { source, format, output: file, rank, table, sort, limit, no_source, .. } = arguments;
    let source = source.map_or_else(directory::newest, Ok)?;
    let mut merged = results::load(&source)?;
    if no_source {
        merged.profile.drop_source_text();
    }
    let selection = Selection { table, sort, limit, ranks: rank };
    let reader = Reader::open(&merged.path).ok().filter(|_| merged.is_saved);
    if reader.is_none() && selection.ranks.is_some() {
        bail!(
            "--rank reads {}, which cannot be written; copy the run to a writable place",
            merged.path.display()
        );
    }
    let rank_sites = |rank: &_| reader.as_ref().map_or(Ok(Vec::new()), |reader| reader.rank_sites(rank));
    let view = View::select(&merged.profile, &selection, rank_sites)?;
    let format = format.or_else(|| output::format_of(file.as_deref())).unwrap_or(ReportFormat::Text);
    output::write(file.as_deref(), |out, style| {
        if format == ReportFormat::Text && selection.table.is_none() {
            out.write_all(merged.list_of_launches(style, &source).as_bytes())?;
        }
        Ok(match format {
            ReportFormat::Text => text::full(&view, style, out),
            ReportFormat::Json => json::write(&view, out),
            ReportFormat::Csv => csv::write(&view, out),
            ReportFormat::Html => html::write(&view, |rank| reader.as_ref()?.rank_sites(rank).ok(), out),
            ReportFormat::Folded => folded::write(&view, out),
        }?)
    })
}
