//! One table of a profile as CSV that a spreadsheet opens without running anything in it.

use std::fmt::Write as _;
use std::io::{self, Write};

use crate::output::Error;
use crate::style::plain;
use crate::table::Value;
use crate::tables;
use crate::view::View;

/// The selected table, by default `functions`.
pub fn write(view: &View, out: impl Write) -> Result<(), Error> {
    let key = view.selection.table.as_deref().unwrap_or("functions");
    let kind =
        tables::kind(key).ok_or_else(|| Error::Request(format!("there is no table '{}'", plain(key))))?;
    view.check_sort(std::slice::from_ref(kind))?;
    let limit = view.limit_or(usize::MAX);
    let table = view.table(kind, limit);
    let columns: Vec<_> = table.exported().collect();
    let mut out = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
    out.write_record(columns.iter().map(|column| inert(&column.key()))).map_err(cause)?;
    let mut field = String::new();
    for &row in table.rows.iter().take(limit) {
        for column in &columns {
            field.clear();
            let _ = match column.get(row) {
                Value::Null => Ok(()),
                Value::Text(text) => field.write_str(&inert(&text)),
                Value::Ranks(ranks) => field.write_str(&inert(ranks)),
                Value::Bool(is_so) => write!(field, "{is_so}"),
                frames @ Value::Frames(..) => field.write_str(&inert(&frames.show(column.unit))),
                Value::Whole(number) => write!(field, "{number}"),
                Value::Signed(number) => write!(field, "{number}"),
                Value::Real(number) | Value::Measure(number, _) => write!(field, "{number:?}"),
            };
            out.write_field(&field).map_err(cause)?;
        }
        out.write_record(None::<&[u8]>).map_err(cause)?;
    }
    Ok(out.flush()?)
}

/// A spreadsheet takes a cell that begins like a formula for one, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let text = plain(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into_owned() }
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known as one.
fn cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
