//! `mprof report`: prints a profile in the chosen form.

use anyhow::Result;
use mprof_report::{Selection, View, csv, folded, html, json, text};
use mprof_store::profile::read_rank_sites;

use super::output;
use crate::arguments::{Report, ReportFormat};
use crate::results::{self, directory};

pub fn perform(arguments: Report) -> Result<()> {
    let Report { source, format, output: file, rank, table, sort, limit } = arguments;
    let merged = results::load(&source.map_or_else(directory::newest, Ok)?)?;
    let selection = Selection { table, sort, limit, ranks: rank };
    let view = View::select(&merged.profile, &selection, |rank| read_rank_sites(&merged.path, rank))?;
    let format = format.or_else(|| output::format_of(file.as_deref())).unwrap_or(ReportFormat::Text);
    output::write(file.as_deref(), |out, style| {
        Ok(match format {
            ReportFormat::Text => text::full(&view, style, out),
            ReportFormat::Json => json::write(&view, out),
            ReportFormat::Csv => csv::write(&view, out),
            ReportFormat::Html => html::write(&view, out),
            ReportFormat::Folded => folded::write(&view, out),
        }?)
    })
}
