//! One thread's table in the record, with what it takes to find a row or add one.

use mprof_record::layers::Layer;
use mprof_record::{Appender, Priority, Record, Row};

use crate::index::{Index, Keyed};
use crate::overhead;

pub struct Table<R: 'static> {
    index: Index<R>,
    appender: Appender<R>,
    layer: Layer,
    /// Takes what the record has no room for. No one reads it.
    pub sink: &'static R,
}

impl<R: Row + Keyed + Default> Table<R> {
    pub fn new(record: Record, thread: u32, layer: Layer) -> Self {
        let appender = Appender::new(record, thread);
        Self { index: Index::default(), appender, layer, sink: Box::leak(Box::default()) }
    }

    pub fn count(&self) -> usize {
        self.index.count()
    }

    #[inline(always)]
    pub fn find(&self, key: R::Key) -> Option<&'static R> {
        self.index.find(key)
    }

    /// Finds the row with the key of `row`, or adds that while the table is below `limit` and the layer
    /// within its share of the record.
    pub fn find_or_add(&mut self, row: R, limit: usize) -> Option<&'static R> {
        self.index.find(row.key()).or_else(|| {
            let row = (self.count() < limit).then(|| self.appender.push_for(self.layer, row))??;
            Some(self.remember(row))
        })
    }

    /// For the few rows that keep the totals exact when all else is full.
    pub fn find_or_add_essential(&mut self, row: R) -> Option<&'static R> {
        self.index.find(row.key()).or_else(|| {
            let row = self.appender.push(row, Priority::Essential)?;
            Some(self.remember(row))
        })
    }

    fn remember(&mut self, row: &'static R) -> &'static R {
        overhead::cold(|| self.index.insert(row));
        row
    }
}
