//! A table as named columns over a profile's own rows, so that no format copies them.

use std::borrow::Cow;
use std::cmp::Ordering;

use mprof_store::profile::{Frame, Spread};
use mprof_store::terms::Volume;
use mprof_store::units;

use crate::names;
use crate::units::Unit;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    /// Not measured, or unknown.
    Null,
    Text(Cow<'a, str>),
    Whole(u64),
    Signed(i64),
    Real(f64),
    /// For a column whose rows differ in their units.
    Measure(f64, Unit),
    /// Ranges such as `0-6,8`; a list in JSON.
    Ranks(&'a str),
    Bool(bool),
    /// The profile's frames, and the innermost of a path; a list in JSON.
    Frames(&'a [Frame], u32),
}

macro_rules! values_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}
values_from! {
    bool => Value::Bool;
    u64 => Value::Whole;
    u32 => |number| Value::Whole(u64::from(number));
    usize => |number| Value::Whole(number as u64);
    i32 => |number| Value::Signed(i64::from(number));
    f64 => |number: f64| if number.is_finite() { Value::Real(number) } else { Value::Null };
    // A profile holds what is unknown as empty text.
    Cow<'a, str> => |text: Cow<'a, str>| if text.is_empty() { Value::Null } else { Value::Text(text) };
    &'a str => |text| Value::from(Cow::Borrowed(text));
    &'a String => |text: &'a String| Value::from(text.as_str());
    String => |text| Value::from(Cow::<str>::Owned(text));
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Value<'_> {
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Whole(number) => Some(number as f64),
            Self::Signed(number) => Some(number as f64),
            Self::Real(number) | Self::Measure(number, _) => Some(number),
            _ => None,
        }
    }

    /// For people; not yet safe for any medium.
    pub fn show(&self, unit: Unit) -> String {
        match self {
            Self::Null | Self::Ranks("") => "-".to_owned(),
            Self::Text(text) => text.to_string(),
            Self::Measure(number, unit) => unit.show(*number),
            Self::Ranks(ranks) => names::first_ranges(ranks),
            Self::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
            Self::Frames(frames, innermost) => names::chain(Frame::chain(frames, *innermost)),
            Self::Whole(number) if unit == Unit::Count => units::count(*number),
            _ => unit.show(self.number().unwrap_or(f64::NAN)),
        }
    }
}

pub(crate) struct Column<'a> {
    /// The object that holds it in JSON, or empty.
    pub group: &'static str,
    pub name: &'a str,
    pub unit: Unit,
    /// False for a column that only restates others for people, which JSON and CSV leave out.
    pub exported: bool,
    get: Box<dyn Fn(usize) -> Value<'a> + 'a>,
}

impl<'a> Column<'a> {
    /// Such as `calls` or `time_s.max`.
    pub fn key(&self) -> String {
        if self.group.is_empty() { self.name.to_owned() } else { format!("{}.{}", self.group, self.name) }
    }

    pub fn get(&self, row: usize) -> Value<'a> {
        (self.get)(row)
    }
}

pub(crate) struct Table<'a> {
    pub columns: Vec<Column<'a>>,
    /// The rows to show, in order.
    pub rows: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn of<T>(source: &'a [T]) -> TableBuilder<'a, T> {
        let table = Table { columns: Vec::new(), rows: (0..source.len()).collect() };
        TableBuilder { source, table, group: "" }
    }

    pub fn exported(&self) -> impl Iterator<Item = &Column<'a>> {
        self.columns.iter().filter(|column| column.exported)
    }

    pub fn column(&self, key: &str) -> Option<&Column<'a>> {
        self.columns.iter().find(|column| column.key() == key)
    }

    /// Figures go largest first, names in ascending order, and what is unknown last.
    /// Only the first `needed` rows come out in order, which is much quicker for a few of millions.
    pub fn sort(&mut self, key: &str, needed: usize) {
        let Some(column) = self.columns.iter().find(|column| column.key() == key) else { return };
        let sign = if column.unit == Unit::None { 1.0 } else { -1.0 };
        let number = |row| column.get(row).number().map_or(f64::INFINITY, |number| sign * number);
        let text = |row| match column.get(row) {
            Value::Text(text) => (false, text),
            _ => (true, Cow::default()),
        };
        let order = |a: &(f64, usize), b: &(f64, usize)| {
            let by_text = || if a.0.is_finite() { Ordering::Equal } else { text(a.1).cmp(&text(b.1)) };
            a.0.total_cmp(&b.0).then_with(by_text).then(a.1.cmp(&b.1))
        };
        let mut keyed: Vec<_> = self.rows.iter().map(|&row| (number(row), row)).collect();
        let first =
            if needed < keyed.len() { keyed.select_nth_unstable_by(needed, order).0 } else { &mut keyed };
        first.sort_unstable_by(order);
        self.rows = keyed.into_iter().map(|(_, row)| row).collect();
    }
}

pub(crate) struct TableBuilder<'a, T> {
    source: &'a [T],
    table: Table<'a>,
    group: &'static str,
}

impl<'a, T> TableBuilder<'a, T> {
    /// A column that needs the row's position.
    pub fn indexed<V: Into<Value<'a>>>(
        mut self,
        name: &'a str,
        unit: Unit,
        get: impl Fn(usize, &'a T) -> V + 'a,
    ) -> Self {
        let source = self.source;
        let get = Box::new(move |row| get(row, &source[row]).into());
        self.table.columns.push(Column { group: self.group, name, unit, exported: true, get });
        self
    }

    pub fn figure<V: Into<Value<'a>>>(
        self,
        name: &'a str,
        unit: Unit,
        get: impl Fn(&'a T) -> V + 'a,
    ) -> Self {
        self.indexed(name, unit, move |_, row| get(row))
    }

    pub fn name<V: Into<Value<'a>>>(self, name: &'a str, get: impl Fn(&'a T) -> V + 'a) -> Self {
        self.figure(name, Unit::None, get)
    }

    /// Keeps the latest column out of JSON and CSV.
    pub fn for_people(mut self) -> Self {
        if let Some(column) = self.table.columns.last_mut() {
            column.exported = false;
        }
        self
    }

    pub fn group(mut self, group: &'static str, add: impl FnOnce(Self) -> Self) -> Self {
        self.group = group;
        Self { group: "", ..add(self) }
    }

    pub fn spread(
        self,
        group: &'static str,
        unit: Unit,
        get: impl Fn(&'a T) -> Option<&'a Spread> + Copy + 'a,
    ) -> Self {
        self.group(group, |table| {
            table
                .figure("total", unit, move |row| get(row).map(|spread| spread.total))
                .figure("min", unit, move |row| get(row).map(|spread| spread.min))
                .figure("mean", unit, move |row| get(row).map(|spread| spread.mean))
                .figure("max", unit, move |row| get(row).map(|spread| spread.max))
                .figure("stddev", unit, move |row| get(row).map(|spread| spread.stddev))
                .name("min_rank", move |row| get(row).map(|spread| spread.min_rank))
                .name("max_rank", move |row| get(row).map(|spread| spread.max_rank))
        })
    }

    pub fn times(self, group: &'static str, get: impl Fn(&'a T) -> &'a Spread + Copy + 'a) -> Self {
        self.spread(group, Unit::Seconds, move |row| Some(get(row)))
    }

    pub fn volume(self, get: impl Fn(&'a T) -> Volume + Copy + 'a) -> Self {
        self.figure("calls", Unit::Count, move |row| get(row).calls)
            .figure("bytes_sent", Unit::Bytes, move |row| get(row).bytes_sent)
            .figure("bytes_received", Unit::Bytes, move |row| get(row).bytes_received)
    }

    pub fn only(mut self, keep: impl Fn(&'a T) -> bool) -> Self {
        let source = self.source;
        self.table.rows.retain(|&row| keep(&source[row]));
        self
    }

    pub fn build(self) -> Table<'a> {
        self.table
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn the_first_rows_are_those_of_a_stable_sort(calls: Vec<Option<u8>>, needed in 0usize..50) {
            let mut table = Table::of(&calls).figure("calls", Unit::Count, |calls| calls.map(u32::from)).build();
            table.sort("calls", needed);
            let mut expected: Vec<_> = (0..calls.len()).collect();
            expected.sort_by_key(|&row| std::cmp::Reverse(calls[row]));
            let needed = needed.min(calls.len());
            prop_assert_eq!(&table.rows[..needed], &expected[..needed]);
        }
    }
}
