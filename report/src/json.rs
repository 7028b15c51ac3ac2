//! A profile as JSON, streamed a row to a line. It is pure ASCII, so no terminal or locale can misread it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use mprof_store::profile::{Frame, Location, Profile};
use mprof_store::ranges;
use mprof_store::terms::Part;
use serde::Serialize;
use serde_json::json;
use serde_json::ser::{Formatter, Serializer};

use crate::output::{Error, buffered};
use crate::selection::kinds_for;
use crate::table::{Column, Table, Value};
use crate::tables::TableKind;
use crate::time_split::has_parts;
use crate::view::View;

pub(crate) const FORMAT_VERSION: u32 = 1;

pub fn write(view: &View, out: impl Write) -> Result<(), Error> {
    write_tables(view, kinds_for(&view.selection), out)
}

pub(crate) fn write_tables<'k>(
    view: &View,
    kinds: impl IntoIterator<Item = &'k TableKind>,
    out: impl Write,
) -> Result<(), Error> {
    buffered(out, |out| {
        write!(out, "{{\n\"format_version\":{FORMAT_VERSION},\n\"job\":")?;
        serialize(&job(view.profile), out)?;
        out.write_all(b",\n\"efficiency\":")?;
        serialize(&efficiency(view.profile), out)?;
        out.write_all(b",\n\"selected_ranks\":")?;
        serialize(&view.chosen_ranks(), out)?;
        let limit = view.limit_or(usize::MAX);
        for kind in kinds {
            write!(out, ",\n\"{}\":", kind.key)?;
            match kind.key {
                _ if !view.has(kind) => out.write_all(b"null")?,
                "warnings" => serialize(&warnings(view.profile), out)?,
                _ => rows(&view.table(kind, limit), limit, out)?,
            }
        }
        out.write_all(b"\n}\n")
    })
}

pub(crate) fn job(profile: &Profile) -> serde_json::Value {
    let job = &profile.job;
    let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let first_ended = job.first_ended.and_then(|row| profile.ranks.get(row as usize));
    let grid = &profile.overview.grid;
    let traced = grid.columns > 0 || grid.events > 0 || grid.dropped_events > 0;
    let totals = &profile.account.totals;
    let parts = Part::ALL.map(|part| (part.key(), totals.measures(part).then(|| totals.compute.get(part))));
    let parts = BTreeMap::from_iter(parts);
    json!({
        "command": profile.command.iter().map(|word| &word.text).collect::<Vec<_>>(),
        "ranks": job.ranks,
        "ranks_recorded": job.ranks_recorded,
        "complete": job.complete,
        "exit_status": job.exit_status,
        "wall_s": (job.ranks_recorded > 0).then_some(job.wall_s.max),
        "mpi_library": known(&job.mpi_library),
        "program": profile.program.iter().map(|word| &word.text).collect::<Vec<_>>(),
        "run_id": known(&job.run_id),
        "job_id": known(&job.job_id),
        "nodes": profile.nodes.len(),
        "started_unix_s": (job.started_unix_s > 0.0).then_some(job.started_unix_s),
        "compute_s": job.compute_s,
        "mpi_s": job.mpi_s,
        "wait_s": job.wait_s,
        "wait_upper_s": job.wait_upper_s,
        "compute_parts": has_parts(profile).then_some(parts),
        "before_init_s": (totals.ranks_before_init > 0).then_some(totals.before_init_s),
        "after_finalize_s": (totals.ranks_after_finalize > 0).then_some(totals.after_finalize_s),
        "vector_share": totals.vector_share,
        "scalar_share": totals.scalar_share,
        "layers_off": Vec::from_iter(totals.layers_off.split_terminator(',')),
        "waits_measured": job.waits_measured,
        "overhead_s": (job.overhead_s > 0.0).then_some(job.overhead_s),
        "cut_off_stacks_share": profile.activity.sampling.cut_off_share,
        "traffic_block": job.traffic_block.max(1),
        "first_ended": first_ended.map(|rank| json!({"world": rank.world, "rank": rank.rank})),
        "trace": traced.then(|| json!({"events": grid.events, "dropped_events": grid.dropped_events})),
    })
}

pub(crate) fn efficiency(profile: &Profile) -> serde_json::Value {
    let (efficiency, totals, gpu) = (&profile.efficiency, &profile.account.totals, &profile.gpu.efficiency);
    json!({
        "parallel": efficiency.parallel,
        "load_balance": efficiency.load_balance,
        "communication": efficiency.communication,
        "openmp": totals.openmp,
        "openmp_serialisation": totals.openmp_serialisation,
        "openmp_load_balance": totals.openmp_load_balance,
        "openmp_scheduling": totals.openmp_scheduling,
        "hybrid": totals.hybrid,
        "gpu": gpu.parallel,
        "gpu_load_balance": gpu.load_balance,
        "gpu_communication": gpu.communication,
        "gpu_orchestration": gpu.orchestration,
    })
}

fn warnings(profile: &Profile) -> Vec<&str> {
    profile.warnings.iter().map(|warning| warning.text.as_str()).collect()
}

/// Columns that make one member of a row: a single one, or an object of several.
struct Member<'t, 'a> {
    /// Such as `,"calls":`.
    opening: Vec<u8>,
    is_object: bool,
    columns: Vec<(Vec<u8>, &'t Column<'a>)>,
}

fn opening(is_first: bool, name: &str) -> io::Result<Vec<u8>> {
    let mut text = if is_first { b"{".to_vec() } else { b",".to_vec() };
    serialize(name, &mut text)?;
    text.push(b':');
    Ok(text)
}

fn rows(table: &Table, limit: usize, out: &mut impl Write) -> io::Result<()> {
    let columns: Vec<_> = table.exported().collect();
    let mut members = Vec::new();
    for group in columns.chunk_by(|a, b| !a.group.is_empty() && a.group == b.group) {
        let is_object = !group[0].group.is_empty();
        let name = if is_object { group[0].group } else { group[0].name };
        let columns =
            group.iter().enumerate().map(|(i, &column)| Ok((opening(i == 0, column.name)?, column)));
        let columns = columns.collect::<io::Result<_>>()?;
        members.push(Member { opening: opening(members.is_empty(), name)?, is_object, columns });
    }
    out.write_all(b"[")?;
    for (index, &row) in table.rows.iter().take(limit).enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        for member in &members {
            out.write_all(&member.opening)?;
            member.write(row, out)?;
        }
        out.write_all(b"}")?;
    }
    out.write_all(b"]")
}

impl Member<'_, '_> {
    fn write(&self, row: usize, out: &mut impl Write) -> io::Result<()> {
        if !self.is_object {
            return value(&self.columns[0].1.get(row), out);
        }
        if self.columns.iter().all(|(_, column)| column.get(row) == Value::Null) {
            return out.write_all(b"null");
        }
        for (opening, column) in &self.columns {
            out.write_all(opening)?;
            value(&column.get(row), out)?;
        }
        out.write_all(b"}")
    }
}

fn value(value: &Value, out: &mut impl Write) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Text(text) => serialize(text, out),
        Value::Whole(number) => AsciiFormatter.write_u64(out, *number),
        Value::Signed(number) => AsciiFormatter.write_i64(out, *number),
        Value::Real(number) | Value::Measure(number, _) => AsciiFormatter.write_f64(out, *number),
        Value::Bool(is_so) => AsciiFormatter.write_bool(out, *is_so),
        Value::Frames(frames, innermost) => {
            serialize(&Vec::from_iter(Frame::chain(frames, *innermost).map(JsonFrame::of)), out)
        }
        Value::Ranks(folded) => {
            let ranks = ranges::parse(folded).unwrap_or_default();
            Ok(serde::Serializer::collect_seq(&mut Serializer::new(out), ranks.iter())?)
        }
    }
}

#[derive(Serialize)]
struct JsonFrame<'a> {
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    object: Option<&'a str>,
    offset: Option<u64>,
}

impl<'a> JsonFrame<'a> {
    fn of(frame: &'a Location) -> Self {
        let known = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        Self {
            function: known(&frame.function),
            file: known(&frame.file),
            line: Some(frame.line).filter(|&line| line != 0),
            object: known(&frame.object),
            offset: known(&frame.object).map(|_| frame.offset),
        }
    }
}

/// Compact JSON that is also safe inside a page's `<script>`.
pub(crate) fn serialize<T: Serialize + ?Sized>(value: &T, out: &mut impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, AsciiFormatter))?)
}

struct AsciiFormatter;

impl Formatter for AsciiFormatter {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, mut text: &str) -> io::Result<()> {
        while let Some((at, c)) = text.char_indices().find(|&(_, c)| c == '<' || c > '~') {
            out.write_all(&text.as_bytes()[..at])?;
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(out, "\\u{unit:04x}")?;
            }
            text = &text[at + c.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
