//! Cuts encoded values into rows of one width, and chooses how each column of text is stored.

use std::borrow::Cow;
use std::io::{self, Seek, Write};

use xxhash_rust::xxh3::Xxh3;

use super::container::{Container, Dataset, Heap, Storage};
use super::schema::{Column, Kind, Table};
use super::{CHECKSUM_ATTRIBUTE, HEAP_BYTES_ATTRIBUTE};

/// What is left of the output of `encode`.
#[derive(Clone)]
pub struct Values<'a>(&'a [u8]);

impl<'a> Values<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    fn take(&mut self, bytes: usize) -> io::Result<&'a [u8]> {
        self.0
            .split_off(..bytes)
            .ok_or_else(|| io::Error::other("a type's Serialize and Deserialize disagree"))
    }

    pub fn unsigned(&mut self, kind: Kind) -> io::Result<u64> {
        let (mut bytes, width) = ([0; 8], kind.width().unwrap_or(0));
        bytes[..width].copy_from_slice(self.take(width)?);
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn length(&mut self) -> io::Result<usize> {
        Ok(self.unsigned(Kind::Unsigned(8))? as usize)
    }

    /// Visits each cell of one row. Those of an absent `Option` are NaN, 0 or empty.
    fn row(&mut self, columns: &[Column], mut visit: impl FnMut(usize, &[u8])) -> io::Result<()> {
        const NAN_32: [u8; 4] = f32::NAN.to_le_bytes();
        const NAN_64: [u8; 8] = f64::NAN.to_le_bytes();
        let mut absent_until = 0;
        for (position, column) in columns.iter().enumerate() {
            let cell: &[u8] = match column.kind {
                Kind::Float(4) if position < absent_until => &NAN_32,
                Kind::Float(_) if position < absent_until => &NAN_64,
                _ if position < absent_until => &[],
                kind => {
                    let width = kind.width().map_or_else(|| self.length(), Ok)?;
                    self.take(width)?
                }
            };
            if let (Kind::Present { covers }, [0]) = (column.kind, cell) {
                absent_until = position + 1 + covers;
            }
            visit(position, cell);
        }
        Ok(())
    }
}

/// The texts of one column.
#[derive(Clone, Default)]
struct Texts {
    longest: usize,
    total: usize,
    /// Padded text would end there.
    any_holds_nul: bool,
}

impl Texts {
    /// Padded text is faster and simpler to read, so it may take twice the room of the heap.
    fn storage(&self, rows: usize) -> Storage {
        if self.any_holds_nul || self.longest * rows > 2 * Heap::bytes_for(rows, self.total) {
            Storage::HeapText
        } else {
            Storage::PaddedText(self.longest + 1)
        }
    }
}

/// How the columns are stored, if that does not depend on the rows.
pub fn fixed_storage(columns: &[Column]) -> Option<Vec<Storage>> {
    columns.iter().map(|column| Storage::of_number(column.kind)).collect()
}

fn choose_storage(columns: &[Column], rows: usize, mut values: Values) -> io::Result<Vec<Storage>> {
    if let Some(storage) = fixed_storage(columns) {
        return Ok(storage);
    }
    let mut texts = vec![Texts::default(); columns.len()];
    for _ in 0..rows {
        values.row(columns, |position, cell| {
            let texts = &mut texts[position];
            texts.longest = texts.longest.max(cell.len());
            texts.total += cell.len();
            texts.any_holds_nul |= cell.contains(&0);
        })?;
    }
    let choose = |(column, texts): (&Column, Texts)| {
        Storage::of_number(column.kind).unwrap_or_else(|| texts.storage(rows))
    };
    Ok(columns.iter().zip(texts).map(choose).collect())
}

pub fn rows<'a>(
    columns: &[Column],
    storage: &[Storage],
    rows: usize,
    values: &mut Values<'a>,
    heap: &mut Heap,
) -> io::Result<Cow<'a, [u8]>> {
    let bytes = rows * Storage::row_bytes(storage);
    let varies =
        |column: &Column| matches!(column.kind, Kind::Text | Kind::Name { .. } | Kind::Present { .. });
    if !columns.iter().any(varies) {
        return values.take(bytes).map(Cow::Borrowed);
    }
    let mut packed = Vec::with_capacity(bytes);
    for _ in 0..rows {
        values.row(columns, |position, cell| match storage[position] {
            Storage::HeapText => packed.extend_from_slice(&heap.add(cell)),
            storage => {
                let end = packed.len() + storage.width();
                packed.extend_from_slice(cell);
                packed.resize(end, 0);
            }
        })?;
    }
    Ok(Cow::Owned(packed))
}

/// Writes the rows, and straight after them their heap, so that one checksum covers both.
pub fn write_table<W: Write + Seek>(
    container: &mut Container<W>,
    table: &Table,
    count: usize,
    values: &mut Values,
) -> io::Result<()> {
    let storage = choose_storage(&table.columns, count, values.clone())?;
    let address = container.position();
    let mut heap = Heap::at(address + (count * Storage::row_bytes(&storage)) as u64);
    let packed = rows(&table.columns, &storage, count, values, &mut heap)?;
    let heap = heap.finish();
    let mut checksum = Xxh3::new();
    for bytes in [&packed[..], &heap] {
        checksum.update(bytes);
        container.write(bytes)?;
    }
    let mut attributes = vec![(CHECKSUM_ATTRIBUTE, checksum.digest())];
    if !heap.is_empty() {
        attributes.push((HEAP_BYTES_ATTRIBUTE, heap.len() as u64));
    }
    container.add(&Dataset {
        table,
        storage: &storage,
        address,
        rows: count as u64,
        attributes: &attributes,
    });
    Ok(())
}
