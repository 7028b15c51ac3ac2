//! One thread's compute between each pair of calls.

use mprof_probe::hint::unlikely;
use mprof_probe::runtime;
use mprof_probe::table::Table;
use mprof_record::layers::Layer;
use mprof_record::{Loss, OTHER, Record, Stretch};

const MOST_STRETCHES: usize = 65_536;

pub struct Stretches(Table<Stretch>);

/// The last stretch before a call, with the path of the call that it came after.
#[derive(Clone, Copy)]
pub struct LastStretch {
    pub after: u64,
    pub row: &'static Stretch,
}

impl Stretches {
    pub fn new(record: Record, thread: u32) -> Self {
        Self(Table::new(record, thread, Layer::Mpi))
    }

    /// It comes after no path.
    pub fn none(&self) -> LastStretch {
        LastStretch { after: u64::MAX, row: self.0.sink }
    }

    #[inline(never)]
    pub fn get(&mut self, after: u32, before: u32) -> &'static Stretch {
        let stretch = |after, before| Stretch { after, before, ..Stretch::default() };
        self.0.find_or_add(stretch(after, before), MOST_STRETCHES).unwrap_or_else(|| {
            runtime::note_in(Layer::Mpi, Loss::Stretches);
            self.0.find_or_add_essential(stretch(OTHER, OTHER)).unwrap_or(self.0.sink)
        })
    }
}

#[inline(always)]
pub fn count(stretch: &Stretch, ticks: u64) {
    stretch.count.add(1);
    stretch.ticks.add(ticks);
    if unlikely(ticks > stretch.greatest_ticks.get()) {
        stretch.greatest_ticks.set(ticks);
    }
    let length = ticks as i64 as f64;
    stretch.squared_ticks.set((f64::from_bits(stretch.squared_ticks.get()) + length * length).to_bits());
}
