//! Reads what `--format json` prints.

use std::collections::BTreeMap;
use std::ops::Deref;

use serde_json::Value;

/// Dereferences to its JSON value: `report["job"]["ranks"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Report(pub Value);

/// Typed fields of a JSON object, by a path such as `time_s.max`. A missing one fails the test.
pub trait Fields {
    fn at(&self, path: &str) -> &Value;
    fn int(&self, path: &str) -> u64;
    fn float(&self, path: &str) -> f64;
    fn text(&self, path: &str) -> &str;
    fn list(&self, path: &str) -> &[Value];
    /// `calls`, `bytes_sent` and `bytes_received`.
    fn counted(&self) -> [u64; 3];
}

impl Fields for Value {
    #[track_caller]
    fn at(&self, path: &str) -> &Value {
        let Some(value) = self.pointer(&format!("/{}", path.replace('.', "/"))) else {
            panic!("no {path} in {self}")
        };
        value
    }

    #[track_caller]
    fn int(&self, path: &str) -> u64 {
        expect(self.at(path), path, Value::as_u64)
    }

    #[track_caller]
    fn float(&self, path: &str) -> f64 {
        expect(self.at(path), path, Value::as_f64)
    }

    #[track_caller]
    fn text(&self, path: &str) -> &str {
        expect(self.at(path), path, Value::as_str)
    }

    #[track_caller]
    fn list(&self, path: &str) -> &[Value] {
        expect(self.at(path), path, Value::as_array).as_slice()
    }

    #[track_caller]
    fn counted(&self) -> [u64; 3] {
        [self.int("calls"), self.int("bytes_sent"), self.int("bytes_received")]
    }
}

#[track_caller]
fn expect<'a, T>(value: &'a Value, path: &str, convert: fn(&'a Value) -> Option<T>) -> T {
    let Some(converted) = convert(value) else { panic!("{path} has the wrong type: {value}") };
    converted
}

impl Report {
    /// The rows of `table` whose `key` is `value`.
    #[track_caller]
    pub fn rows(&self, table: &str, key: &str, value: &str) -> Vec<&Value> {
        self.list(table).iter().filter(|row| row[key] == value).collect()
    }

    /// The only row of `table` whose `key` is `value`.
    #[track_caller]
    pub fn row(&self, table: &str, key: &str, value: &str) -> &Value {
        let rows = self.rows(table, key, value);
        assert_eq!(rows.len(), 1, "rows with {key} {value:?} in {table}: {}", self[table]);
        rows[0]
    }

    #[track_caller]
    pub fn function(&self, name: &str) -> &Value {
        self.row("functions", "name", name)
    }

    /// Calls, bytes sent and bytes received; zeros for a function that is not listed.
    #[track_caller]
    pub fn counts(&self, function: &str) -> [u64; 3] {
        self.rows("functions", "name", function).first().map_or([0; 3], |row| row.counted())
    }

    #[track_caller]
    pub fn calls(&self, function: &str) -> u64 {
        self.counts(function)[0]
    }

    #[track_caller]
    pub fn sites(&self, function: &str) -> Vec<&Value> {
        self.rows("sites", "function", function)
    }

    #[track_caller]
    pub fn findings(&self, kind: &str) -> Vec<&Value> {
        self.rows("findings", "kind", kind)
    }

    /// Messages and bytes, by sender and receiver.
    #[track_caller]
    pub fn traffic(&self) -> BTreeMap<(u64, u64), [u64; 2]> {
        let pair = |row: &Value| ((row.int("from"), row.int("to")), [row.int("messages"), row.int("bytes")]);
        self.list("traffic").iter().map(pair).collect()
    }

    /// Each rank's `state`.
    #[track_caller]
    pub fn states(&self) -> Vec<&str> {
        self.list("ranks").iter().map(|rank| rank.text("state")).collect()
    }

    #[track_caller]
    pub fn warnings(&self) -> Vec<&str> {
        self.list("warnings").iter().map(|warning| warning.as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn warns_of(&self, text: &str) -> bool {
        self.warnings().iter().any(|warning| warning.contains(text))
    }
}

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
