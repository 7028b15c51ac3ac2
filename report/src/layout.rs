//! A table as people see it, in a terminal or on a page: a few columns of finished text.

use crate::sentences;
use crate::table::{Column, Table, Value};
use crate::tables::TableKind;
use crate::units::Unit;
use crate::view::View;

/// A longer table is aligned and headed in parts, so that it need not all be in memory as text.
const SHEET_ROWS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Sheet {
    pub title: String,
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
    /// How many rows there are, shown or not.
    pub total_rows: usize,
}

pub(crate) struct Heading {
    pub text: String,
    pub is_figure: bool,
}

#[derive(Default)]
pub(crate) struct Cell {
    /// Not yet safe for any medium.
    pub text: String,
    /// What it sorts by, if not by its text.
    pub number: Option<f64>,
    /// A line of source code to show beneath it, where there is room.
    pub source: String,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn figure(unit: Unit, number: impl Into<Option<f64>>) -> Self {
        let number = number.into();
        Self { text: Value::from(number).show(unit), number, ..Self::default() }
    }

    pub fn change(unit: Unit, number: impl Into<Option<f64>>) -> Self {
        let number = number.into();
        let text = number.map_or("-".to_owned(), |number| unit.show_change(number));
        Self { text, number, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    Terminal,
    /// It shows only the first rows at first, so those must be the ones that explain the wall time.
    Page,
}

/// The first `limit` rows of a table, a sheet at a time. A table that is cut short keeps what matters most.
pub(crate) fn sheets<'a>(
    view: &'a View,
    kind: &'a TableKind,
    limit: usize,
    medium: Medium,
) -> impl Iterator<Item = Sheet> + 'a {
    let mut table = view.table(kind, limit);
    let function = table.column(if kind.key == "functions" { "name" } else { "function" });
    if let (Medium::Page, "functions" | "sites" | "paths", Some(function)) = (medium, kind.key, function) {
        let outside = Vec::from_iter(
            sentences::outside_wall_time(view.profile).map(|function| Value::from(&function.name)),
        );
        table.rows =
            table.rows.iter().copied().filter(|&row| !outside.contains(&function.get(row))).collect();
    }
    let asked = view.sort_key(kind, &table);
    let instead = match kind.key {
        _ if asked.is_some() || table.rows.len() <= limit && medium == Medium::Terminal => None,
        "ranks" => Some(("compute_s", "most compute first")),
        "nodes" => Some(("compute_s.mean", "most compute first")),
        "traffic" => Some(("bytes", "most bytes first")),
        "one_sided_traffic" => Some(("calls", "most calls first")),
        "threads" => Some(("cpu_s", "most CPU time first")),
        _ => None,
    };
    let mut title = kind.title.to_owned();
    if let Some((key, order)) = instead {
        table.sort(key, limit);
        title += &format!(", {order}");
    }
    let block = view.profile.job.traffic_block;
    if kind.key.ends_with("traffic") && block > 1 {
        title += &format!(", between blocks of {block} ranks");
    }
    let shown = table.rows.len().min(limit);
    (0..shown).step_by(SHEET_ROWS).map(move |first| {
        let rows = &table.rows[first..shown.min(first + SHEET_ROWS)];
        let total_rows = if first + rows.len() == shown { table.rows.len() - first } else { rows.len() };
        Sheet { title: title.clone(), total_rows, ..Sheet::of(kind, &table, rows, asked.as_deref()) }
    })
}

impl Sheet {
    /// An empty sheet whose first `names` columns hold names, and the rest figures.
    pub fn new<S: ToString>(title: &str, names: usize, headings: impl IntoIterator<Item = S>) -> Self {
        let heading =
            |(index, text): (usize, S)| Heading { text: text.to_string(), is_figure: index >= names };
        let headings = headings.into_iter().enumerate().map(heading).collect();
        Self { title: title.to_owned(), headings, ..Self::default() }
    }

    pub fn push(&mut self, row: Vec<Cell>) {
        self.rows.push(row);
        self.total_rows += 1;
    }

    /// These rows, less the columns that are empty in all of them.
    fn of(kind: &TableKind, table: &Table, rows: &[usize], sorted_by: Option<&str>) -> Self {
        let mut shown: Vec<(&str, &str)> = kind.shown_columns().collect();
        // A table is no use without the column that it was sorted by.
        let is_figure = |key: &&str| table.column(key).is_some_and(|column| column.unit != Unit::None);
        let extra = sorted_by.filter(is_figure).filter(|key| shown.iter().all(|(_, shown)| shown != key));
        shown.extend(extra.map(|key| (key, key)));
        let columns: Vec<(&str, &Column)> = shown
            .into_iter()
            .filter_map(|(heading, key)| Some((heading, table.column(key)?)))
            .filter(|(_, column)| rows.iter().any(|&row| column.get(row) != Value::Null))
            // Most jobs have no GPU.
            .filter(|(heading, column)| {
                *heading != "GPU" || rows.iter().any(|&row| column.get(row).number() > Some(0.0))
            })
            .collect();
        let source = table.column("source");
        let cell = |column: &Column, row: usize| {
            let value = column.get(row);
            let source = match source.filter(|_| column.name == "code").map(|source| source.get(row)) {
                Some(Value::Text(text)) => text.trim().to_owned(),
                _ => String::new(),
            };
            Cell { text: value.show(column.unit), number: value.number(), source }
        };
        let heading = |&(text, column): &(&str, &Column)| Heading {
            text: text.to_owned(),
            is_figure: column.unit != Unit::None
                || rows.iter().any(|&row| column.get(row).number().is_some()),
        };
        Self {
            headings: columns.iter().map(heading).collect(),
            rows: rows
                .iter()
                .map(|&row| columns.iter().map(|(_, column)| cell(column, row)).collect())
                .collect(),
            ..Self::default()
        }
    }
}
