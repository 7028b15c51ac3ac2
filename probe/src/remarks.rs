//! Warnings that a layer words itself, because they name something.

use std::collections::BTreeSet;
use std::sync::Mutex;

use mprof_record::{Appender, Priority, Remark, SHARED};

use crate::index::digest_bytes;
use crate::{lock, runtime};

const MOST_REMARKS: usize = 32;

struct Remarks {
    rows: Option<Appender<Remark>>,
    /// Made before there was a record.
    early: Vec<String>,
    digests: BTreeSet<u64>,
}

static REMARKS: Mutex<Remarks> =
    Mutex::new(Remarks { rows: None, early: Vec::new(), digests: BTreeSet::new() });

/// Has the profile show this, once. It allocates, so it belongs within [`runtime::contained`].
pub fn add(text: std::fmt::Arguments<'_>) {
    let text = text.to_string();
    let mut remarks = lock(&REMARKS);
    if remarks.digests.len() < MOST_REMARKS && remarks.digests.insert(digest_bytes(text.as_bytes())) {
        remarks.early.push(text);
    }
    drop(remarks);
    publish();
}

/// Moves those that came before the record into it.
pub fn publish() {
    let Some(record) = runtime::record() else { return };
    let Remarks { rows, early, .. } = &mut *lock(&REMARKS);
    for text in early.drain(..) {
        let rows = rows.get_or_insert_with(|| Appender::new(record, SHARED));
        rows.push(Remark { text: runtime::store_text(text.as_bytes()) }, Priority::Essential);
    }
}
