//! A rank file's table of functions, which holds only those that are used.

use std::collections::BTreeMap;

use mprof_record::{FunctionName, Record, layers};
use mprof_store::rank::Function;

pub struct Functions {
    record: Record,
    pub rows: Vec<Function>,
    row_of: BTreeMap<u32, u32>,
}

impl Functions {
    pub fn new(record: Record) -> Self {
        Self { record, rows: Vec::new(), row_of: BTreeMap::new() }
    }

    pub fn row(&mut self, number: u32) -> u32 {
        *self.row_of.entry(number).or_insert_with(|| {
            let unknown = || Function { name: "unknown".into(), ..Function::default() };
            self.rows.push(describe_function(self.record, number as usize).unwrap_or_else(unknown));
            self.rows.len() as u32 - 1
        })
    }
}

pub fn describe_function(record: Record, number: usize) -> Option<Function> {
    let function = layers::Function::numbered(number)?;
    let own_name = function.name_row().and_then(|row| record.rows::<FunctionName>().nth(row as usize));
    let name = own_name
        .map_or(function.name.into(), |(_, row)| String::from_utf8_lossy(&record.text(&row.name)).into());
    Some(Function { name, ..function.into() })
}
