//! Functions that no layer lists, whose names are learnt as the program runs.

use std::sync::{Mutex, OnceLock};

use mprof_record::layers::{Function, MOST_NAMED_FUNCTIONS};
use mprof_record::{Appender, FunctionName, Loss, SHARED};

use crate::{lock, overhead, runtime};

pub struct Named {
    pub family: Function,
    pub name: Box<[u8]>,
    member: OnceLock<Function>,
}

impl Named {
    pub fn new(family: Function, name: &[u8]) -> Self {
        Self { family, name: name.into(), member: OnceLock::new() }
    }

    /// Only once there is a record. Without room for its name, it counts as its family.
    #[inline(always)]
    pub fn function(&self) -> &Function {
        self.member.get().unwrap_or_else(|| self.enrol())
    }

    #[cold]
    fn enrol(&self) -> &Function {
        let add = || {
            self.add_name().unwrap_or_else(|| {
                runtime::note_in(self.family.layer, Loss::Resources);
                self.family
            })
        };
        overhead::cold(|| self.member.get_or_init(add)).unwrap_or(&self.family)
    }

    fn add_name(&self) -> Option<Function> {
        static ROWS: Mutex<Option<Appender<FunctionName>>> = Mutex::new(None);
        let (record, mut rows) = (runtime::record()?, lock(&ROWS));
        let rows = rows.get_or_insert_with(|| Appender::new(record, SHARED));
        let row = Some(rows.next_number()).filter(|&row| row < MOST_NAMED_FUNCTIONS)?;
        rows.push_for(self.family.layer, FunctionName { name: runtime::store_text(&self.name) })?;
        self.family.member(row)
    }
}
