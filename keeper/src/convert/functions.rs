//! A rank file's table of functions, which holds only those that are used.

use std::collections::BTreeMap;

use mprof_record::layers;
use mprof_store::rank::Function;

#[derive(Default)]
pub struct Functions {
    pub rows: Vec<Function>,
    row_of: BTreeMap<u32, u32>,
}

impl Functions {
    pub fn row(&mut self, number: u32) -> u32 {
        *self.row_of.entry(number).or_insert_with(|| {
            self.rows.push(match layers::Function::numbered(number as usize) {
                Some(function) => function.into(),
                None => Function { name: "unknown".into(), ..Function::default() },
            });
            self.rows.len() as u32 - 1
        })
    }
}
