//! Gives a row to each thing that calls work on, such as a communicator or a file.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_record::layers::{LAYER_COUNT, Layer};
use mprof_record::{Appender, Loss, NONE, OTHER, Resource, SHARED, resource_kind};

use crate::index::{digest, digest_bytes};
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

/// The number of the row for a thing that is known by its name alone. The parts of that are joined by tabs.
pub fn named(layer: Layer, kind: u32, parts: &[&[u8]]) -> u32 {
    static NUMBERS: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());
    let id =
        digest([layer as u64, kind.into()].into_iter().chain(parts.iter().map(|part| digest_bytes(part))));
    let mut numbers = lock(&NUMBERS);
    let add_new = |numbers: &mut BTreeMap<u64, u32>| {
        let resource = Resource { id, kind, size: 1, path: NONE, ..Resource::default() };
        let (number, _) = add(layer, &parts.join(&b'\t'), resource)?;
        numbers.insert(id, number);
        Some(number)
    };
    numbers.get(&id).copied().or_else(|| add_new(&mut numbers)).unwrap_or(OTHER)
}
