//! Cuts encoded values into rows of one width, and chooses how each column of text is stored.

use std::io;

use super::long_texts;
use super::schema::{Column, Kind, Table};
use super::storage::{REFERENCE_BYTES, Storage};

/// What HDF5's heap takes for each text, and in all at the least.
const HEAP_HEADER_BYTES: usize = 16;
const LEAST_HEAP_BYTES: usize = 4096;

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
        let heap = (rows * HEAP_HEADER_BYTES + self.total).max(LEAST_HEAP_BYTES);
        if self.any_holds_nul || self.longest * rows > 2 * (rows * REFERENCE_BYTES + heap) {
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

/// The rows of one table, as a file holds them but for the cells of `long_texts`.
#[derive(Clone)]
pub struct Packed<'a> {
    pub table: &'a Table,
    pub storage: Vec<Storage>,
    pub rows: usize,
    pub bytes: Vec<u8>,
    pub long_texts: Vec<String>,
    pub checksum: u64,
}

impl<'a> Packed<'a> {
    pub fn new(table: &'a Table, rows: usize, values: &mut Values) -> io::Result<Self> {
        let storage = choose_storage(&table.columns, rows, values.clone())?;
        let (length, mut long_texts) = (rows * Storage::row_bytes(&storage), Vec::new());
        let mut bytes = Vec::with_capacity(length);
        let varies =
            |column: &Column| matches!(column.kind, Kind::Text | Kind::Name { .. } | Kind::Present { .. });
        if table.columns.iter().any(varies) {
            for _ in 0..rows {
                values.row(&table.columns, |position, cell| match storage[position] {
                    Storage::HeapText => {
                        bytes.extend(long_texts::numbered(long_texts.len()));
                        long_texts.push(String::from_utf8_lossy(cell).into_owned());
                    }
                    storage => {
                        let end = bytes.len() + storage.width();
                        bytes.extend_from_slice(cell);
                        bytes.resize(end, 0);
                    }
                })?;
            }
        } else {
            bytes.extend_from_slice(values.take(length)?);
        }
        let checksum = long_texts::checksum(&bytes, &long_texts);
        Ok(Self { table, storage, rows, bytes, long_texts, checksum })
    }

    /// Puts the next of these references into each cell of a long text.
    pub fn refer_to(&mut self, references: &mut impl Iterator<Item = long_texts::Cell>) {
        let columns = (0..self.storage.len()).filter(|&column| self.storage[column] == Storage::HeapText);
        let offsets: Vec<_> = columns.map(|column| Storage::row_bytes(&self.storage[..column])).collect();
        long_texts::for_each_cell(&mut self.bytes, Storage::row_bytes(&self.storage), &offsets, |cell| {
            *cell = references.next().unwrap_or_default();
        });
    }
}
