//! Gives a row to each thing that calls work on, such as a communicator or a file.

use std::sync::Mutex;

use mprof_record::layers::{LAYER_COUNT, Layer};
use mprof_record::{Appender, Loss, Resource, SHARED, resource_kind};

use crate::{lock, runtime};

/// For each layer.
const MOST_RESOURCES: u32 = 2048;

static ROWS: Mutex<(Option<Appender<Resource>>, [u32; LAYER_COUNT])> = Mutex::new((None, [0; LAYER_COUNT]));

/// The new row, with its number. Without room for it, its calls belong to [`mprof_record::OTHER`].
pub fn add(layer: Layer, name: &[u8], resource: Resource) -> Option<(u32, &'static Resource)> {
    let (record, (rows, counts)) = (runtime::record()?, &mut *lock(&ROWS));
    let (rows, count) =
        (rows.get_or_insert_with(|| Appender::new(record, SHARED)), &mut counts[layer as usize]);
    let number = rows.next_number();
    let has_room = *count < MOST_RESOURCES && record.charge(layer, name.len());
    let add = || rows.push_for(layer, Resource { name: runtime::store_text(name), ..resource });
    let Some(row) = has_room.then(add).flatten() else {
        runtime::note_in(
            layer,
            if resource.kind == resource_kind::PATH { Loss::Files } else { Loss::Resources },
        );
        return None;
    };
    *count += 1;
    Some((number, row))
}
