//! The frame of a self-contained page, and the only way by which users' text enters one.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::RangeInclusive;

use mprof_store::units::count;
use serde::Serialize;

use crate::json;
use crate::layout::{Cell, Heading, Sheet};
use crate::output::{Error, buffered};
use crate::style::Style;

pub(crate) const TABLE_ROWS: usize = 500;
const TABLE_BYTES: RangeInclusive<usize> = 12_000..=200_000;
/// Of all tables together. Once they have used it up, each further one has only its least size.
const TABLES_BYTES: usize = 1_500_000;
/// Longer names may wrap, so that a table keeps its figures in view.
const SHORT_NAME_BYTES: usize = 36;
const LISTED_WARNINGS: usize = 30;
const TEXT_COLUMNS: usize = 1000;

const STYLE: &str = include_str!("assets/page.css");
/// Modules, each after those that it imports.
const SCRIPTS: [&str; 16] = [
    include_str!("assets/figures.js"),
    include_str!("assets/elements.js"),
    include_str!("assets/state.js"),
    include_str!("assets/pointing.js"),
    include_str!("assets/controls.js"),
    include_str!("assets/tables.js"),
    include_str!("assets/times.js"),
    include_str!("assets/course.js"),
    include_str!("assets/rank.js"),
    include_str!("assets/tree.js"),
    include_str!("assets/source.js"),
    include_str!("assets/flame.js"),
    include_str!("assets/matrix.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/plots.js"),
    include_str!("assets/page.js"),
];
/// The browser itself then refuses any use of the network.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// Users' text, cut to a bounded length and fit for an element or a quoted attribute.
pub(crate) fn escape(text: &str) -> String {
    let is_harmless = |byte: u8| matches!(byte, b' '..=b'~') && !b"&<>\"'".contains(&byte);
    if text.len() <= TEXT_COLUMNS && text.bytes().all(is_harmless) {
        return text.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in Style::PAGE.fit(text, TEXT_COLUMNS).chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

pub(crate) struct Page {
    title: String,
    facts: String,
    links: String,
    sections: String,
    /// The members of a JSON object, each after a comma.
    data: Vec<u8>,
}

impl Page {
    pub fn new(title: &str, facts: &[String]) -> Self {
        let (title, facts) = (escape(&Style::PAGE.fit(title, 240)), escape(&facts.join(" · ")));
        Self { title, facts, links: String::new(), sections: String::new(), data: Vec::new() }
    }

    /// `body` is markup; a section without any is left out.
    pub fn section(&mut self, id: &str, title: &str, note: &str, body: &str) {
        if !body.is_empty() {
            let (title, note) = (escape(title), self::note(note));
            self.links += &format!("<a href=\"#{id}\">{title}</a>");
            self.sections += &format!("<section id=\"{id}\"><h2>{title}</h2>{note}{body}</section>\n");
        }
    }

    /// What the script draws into [`chart`] of the same name.
    pub fn data(&mut self, name: &str, data: impl Serialize) {
        let mut value = Vec::new();
        if json::serialize(&data, &mut value).is_ok() {
            self.data.extend(format!(",\"{name}\":").bytes().chain(value));
        }
    }

    pub fn write(self, out: impl Write) -> Result<(), Error> {
        let Self { title, facts, links, sections, data } = self;
        buffered(out, |out| {
            write!(
                out,
                "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
                 <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
                 <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
                 <link rel=\"icon\" href=\"data:,\"><title>mprof: {title}</title>\n<style>\n{STYLE}</style></head>\n\
                 <body><nav><b>mprof</b><div>{links}</div><button id=\"theme\">Light or dark</button></nav>\n\
                 <main><header><h1>{title}</h1><p>{facts}</p></header>\n{sections}</main>\n\
                 <div id=\"tooltip\" role=\"status\" hidden></div>\n\
                 <script id=\"data\" type=\"application/json\">"
            )?;
            [b"{", data.get(1..).unwrap_or_default(), b"}"]
                .iter()
                .try_for_each(|part| out.write_all(part))?;
            writeln!(out, "</script>\n<script>\n\"use strict\";\n{}\n</script></body></html>", script())
        })
    }
}

/// A page that is one file cannot import, so the modules share one scope. Each import stands on one line.
fn script() -> String {
    let lines = SCRIPTS.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    Vec::from_iter(lines.map(|line| line.strip_prefix("export ").unwrap_or(line))).join("\n")
}

/// It changes these keys of the view; `at` is where to scroll.
pub(crate) fn link(view: &[(&str, &str)], text: &str) -> String {
    let pairs = form_urlencoded::Serializer::new(String::new()).extend_pairs(view).finish();
    format!("<a href=\"#{}\">{}</a>", escape(&pairs), escape(text))
}

pub(crate) fn chart(name: &str) -> String {
    format!("<div class=\"chart\" id=\"{name}-chart\"></div>")
}

pub(crate) fn note(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("<p class=\"note\">{}</p>", escape(text)) }
}

pub(crate) fn warnings<'a>(warnings: impl ExactSizeIterator<Item = &'a str>) -> String {
    let rest = warnings.len().saturating_sub(LISTED_WARNINGS);
    let mut items: String =
        warnings.take(LISTED_WARNINGS).map(|text| format!("<li>{}</li>", escape(text))).collect();
    if rest > 0 {
        items += &format!("<li>{rest} more, which <code>mprof report</code> lists</li>");
    }
    if items.is_empty() { items } else { format!("<ul class=\"warnings\">{items}</ul>") }
}

/// The bytes that a page's tables have taken so far.
#[derive(Default)]
pub(crate) struct Spent(std::cell::Cell<usize>);

/// A table of bounded size, whose order and filter the address keeps under `key`; `all_rows` says what gives the rest.
pub(crate) fn table(key: &str, sheet: &Sheet, all_rows: &str, Spent(spent): &Spent) -> String {
    let most_bytes =
        (TABLES_BYTES.saturating_sub(spent.get()) / 3).clamp(*TABLE_BYTES.start(), *TABLE_BYTES.end());
    let mut html = format!("<div class=\"table\" data-name=\"{key}\"><table><thead><tr>");
    for heading in &sheet.headings {
        let class = if heading.is_figure { "" } else { " class=\"name\"" };
        html += &format!("<th{class}><button>{}</button></th>", escape(&heading.text));
    }
    html += "</tr></thead><tbody>";
    let mut shown = 0;
    for row in &sheet.rows {
        if html.len() > most_bytes {
            break;
        }
        html += "<tr>";
        row.iter().zip(&sheet.headings).for_each(|(each, heading)| cell(each, heading, &mut html));
        html += "</tr>\n";
        shown += 1;
    }
    html += "</tbody></table></div>";
    spent.set(spent.get() + html.len());
    if shown < sheet.total_rows {
        let (shown, total) = (count(shown as u64), count(sheet.total_rows as u64));
        html += &format!("<p class=\"note\">This page holds the first {shown} of {total} rows; ");
        html += &format!("<code>{}</code> gives them all.</p>", escape(all_rows));
    }
    html
}

fn cell(cell: &Cell, heading: &Heading, html: &mut String) {
    let name = || escape(&Style::PAGE.fit_name(&cell.text, 300));
    let is_long = cell.text.len().max(cell.source.len()) > SHORT_NAME_BYTES;
    let _ = match cell.number {
        Some(number) => write!(html, "<td data-n=\"{:e}\">{}", number as f32, escape(&cell.text)),
        None if heading.is_figure => write!(html, "<td>{}", name()),
        None if is_long => write!(html, "<td class=\"name long\"><span>{}</span>", name()),
        None => write!(html, "<td class=\"name\">{}", name()),
    };
    if !cell.source.is_empty() {
        let _ = write!(html, "<code>{}</code>", escape(&Style::PAGE.fit(&cell.source, 200)));
    }
    *html += "</td>";
}
