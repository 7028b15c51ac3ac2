//! A table too large for memory, in the same file as a document: written in one pass, read in pieces.
//!
//! Its rows hold no text. Each block of them has a checksum in the table `NAME.checksums`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::marker::PhantomData;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::container::{Container, Dataset, Heap, Storage};
use super::outline::Stored;
use super::schema::{self, Table};
use super::source::wrong_checksum;
use super::{CHECKSUM_ATTRIBUTE, Format, Source, decode, encode, pack};
use crate::replace::Replacement;
use crate::{Problem, Result};

/// Part of the format.
const BLOCK_ROWS: usize = 1024;
const BUFFER_BYTES: usize = 1 << 20;

fn checksum_table(name: &str) -> io::Result<Table> {
    Ok(schema::of_rows::<u64>(&format!("{name}.checksums"))?)
}

/// The file gets its name in `finish`; dropped before that, the writer leaves nothing.
pub struct StreamWriter<Row> {
    container: Container<BufWriter<File>>,
    replacement: Replacement,
    table: Table,
    storage: Vec<Storage>,
    address: u64,
    rows: u64,
    /// The encoded rows of the block that is being filled.
    block: Vec<u8>,
    checksums: Vec<u8>,
    row: PhantomData<fn(Row)>,
}

impl<Row: Serialize + DeserializeOwned> StreamWriter<Row> {
    pub fn create(path: &Path, table: &str) -> Result<Self> {
        let create = || {
            let table = schema::of_rows::<Row>(table)?;
            let storage = pack::fixed_storage(&table.columns)
                .ok_or_else(|| io::Error::other("a streamed table cannot hold text"))?;
            let replacement = Replacement::create(path)?;
            let container =
                Container::new(BufWriter::with_capacity(BUFFER_BYTES, replacement.file().try_clone()?))?;
            let (address, block, checksums) = (container.position(), Vec::new(), Vec::new());
            Ok(Self {
                container,
                replacement,
                table,
                storage,
                address,
                rows: 0,
                block,
                checksums,
                row: PhantomData,
            })
        };
        create().map_err(|error| Problem::Unwritable(error).at(path))
    }

    /// Returns the position of the first of these rows.
    pub fn append(&mut self, rows: &[Row]) -> Result<u64> {
        let first = self.rows;
        let appended = rows.iter().try_for_each(|row| {
            encode::append(&mut self.block, row)?;
            self.rows += 1;
            if self.rows.is_multiple_of(BLOCK_ROWS as u64) { self.write_block(BLOCK_ROWS) } else { Ok(()) }
        });
        appended.map(|()| first).map_err(|error| Problem::Unwritable(error).at(self.replacement.target()))
    }

    pub fn finish<T: Serialize + DeserializeOwned>(mut self, format: &Format<T>, document: &T) -> Result<()> {
        let path = self.replacement.target().to_owned();
        let finish = || {
            let left = self.rows as usize % BLOCK_ROWS;
            if left > 0 {
                self.write_block(left)?;
            }
            let Self { mut container, table, storage, address, rows, checksums, replacement, .. } = self;
            let attributes = &[(CHECKSUM_ATTRIBUTE, xxh3_64(&checksums))];
            container.add(&Dataset { table: &table, storage: &storage, address, rows, attributes });
            let blocks = checksums.len() / size_of::<u64>();
            pack::write_table(
                &mut container,
                &checksum_table(&table.name)?,
                blocks,
                &mut pack::Values::new(&checksums),
            )?;
            let attributes = format.write_tables(&mut container, document)?;
            // An error is told only once, and this is the file's first descriptor to close.
            crate::replace::close(container.finish(&attributes)?.into_inner()?)?;
            replacement.commit()
        };
        finish().map_err(|error| Problem::Unwritable(error).at(&path))
    }

    fn write_block(&mut self, rows: usize) -> io::Result<()> {
        let values = &mut pack::Values::new(&self.block);
        let packed = pack::rows(&self.table.columns, &self.storage, rows, values, &mut Heap::at(0))?;
        self.checksums.extend(xxh3_64(&packed).to_le_bytes());
        self.container.write(&packed)?;
        self.block.clear();
        Ok(())
    }
}

/// Reads pieces of a streamed table; each call is given the source that it was opened on.
pub struct StreamReader<Row> {
    table: Table,
    stored: Option<Stored>,
    checksums: Vec<u8>,
    row: PhantomData<fn() -> Row>,
}

impl<Row: DeserializeOwned> StreamReader<Row> {
    pub fn open(source: &Source, name: &str) -> Result<Self> {
        let open = || {
            let table = schema::of_rows::<Row>(name).map_err(|error| Problem::Unreadable(error.into()))?;
            let list = checksum_table(name).map_err(Problem::Unreadable)?.name;
            let checksums = match source.table(&list)? {
                Some(stored) => source.checked(&list, stored)?.0.into_owned(),
                None => Vec::new(),
            };
            Ok(Self { table, stored: source.table(name)?.cloned(), checksums, row: PhantomData })
        };
        open().map_err(|problem: Problem| problem.at(source.path()))
    }

    pub fn read(&self, source: &Source, first: u64, count: u64) -> Result<Vec<Row>> {
        self.read_blocks(source, first, count).map_err(|problem| problem.at(source.path()))
    }

    fn read_blocks(&self, source: &Source, first: u64, count: u64) -> std::result::Result<Vec<Row>, Problem> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let name = &self.table.name;
        let Some(stored) = self.stored.as_ref().filter(|stored| first.saturating_add(count) <= stored.rows)
        else {
            return Err(Problem::Damaged(format!("table {name} lacks the {count} rows from row {first}")));
        };
        let (block_rows, width) = (BLOCK_ROWS as u64, stored.row_bytes);
        let start = first - first % block_rows;
        let end = (first + count).next_multiple_of(block_rows).min(stored.rows);
        let bytes = source.bytes(stored.address + start * width as u64, (end - start) * width as u64)?;
        let mut checksums = self.checksums.chunks(size_of::<u64>()).skip((start / block_rows) as usize);
        if !bytes
            .chunks(BLOCK_ROWS * width)
            .all(|block| checksums.next() == Some(&xxh3_64(block).to_le_bytes()))
        {
            return Err(wrong_checksum(name));
        }
        decode::rows(
            source,
            &self.table,
            stored,
            &bytes[(first - start) as usize * width..][..count as usize * width],
        )
    }
}
