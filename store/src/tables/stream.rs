//! A table too large for memory, in the same file as a document: written chunk by chunk, read in pieces.
//!
//! Its rows hold no text. Each block of them has a checksum in the table `NAME.checksums`.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::Path;

use hdf5_pure::{
    AttrValue, Dataset, File, FileAccessProperties, FileBuilder, FileLocking, MaxExtent, MemoryStrategy,
    SyncPolicy,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::description::CHECKSUM_ATTRIBUTE;
use super::failure::io_error;
use super::format::Format;
use super::pack::{self, Packed, Values};
use super::schema::{self, Table};
use super::source::Source;
use super::storage::{self, Storage};
use super::stored::{Stored, too_large, wrong_checksum};
use super::{decode, encode};
use crate::replace::{self, Replacement};
use crate::{Problem, Result};

/// Part of the format.
const BLOCK_ROWS: usize = 1024;
/// About the size of a chunk. A smaller table is one chunk of its own size.
const CHUNK_BYTES: usize = 256 << 10;

fn checksum_table(name: &str) -> io::Result<Table> {
    Ok(schema::of_rows::<u64>(&format!("{name}.checksums"))?)
}

/// The file gets its name in `finish`; dropped before that, the writer leaves nothing.
pub struct StreamWriter<Row> {
    /// From the first chunk on.
    opened: Option<(File, Dataset)>,
    replacement: Replacement,
    table: Table,
    chunk_rows: usize,
    rows: u64,
    /// The encoded rows of the chunk that is being filled.
    chunk: Vec<u8>,
    checksums: Vec<u8>,
    row: PhantomData<fn(Row)>,
}

impl<Row: Serialize + DeserializeOwned> StreamWriter<Row> {
    pub fn create(path: &Path, table: &str) -> Result<Self> {
        let create = || {
            let table = schema::of_rows::<Row>(table)?;
            let storage = pack::fixed_storage(&table.columns)
                .ok_or_else(|| io::Error::other("a streamed table cannot hold text"))?;
            let chunk_rows = (CHUNK_BYTES / Storage::row_bytes(&storage)).next_multiple_of(BLOCK_ROWS);
            let replacement = Replacement::create(path)?;
            let (chunk, checksums) = (Vec::new(), Vec::new());
            Ok(Self {
                opened: None,
                replacement,
                table,
                chunk_rows,
                rows: 0,
                chunk,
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
            encode::append(&mut self.chunk, row)?;
            self.rows += 1;
            let is_full = self.rows.is_multiple_of(self.chunk_rows as u64);
            if is_full { self.write_chunk(self.chunk_rows) } else { Ok(()) }
        });
        appended.map(|()| first).map_err(|error| Problem::Unwritable(error).at(self.replacement.target()))
    }

    pub fn finish<T: Serialize + DeserializeOwned>(mut self, format: &Format<T>, document: &T) -> Result<()> {
        let path = self.replacement.target().to_owned();
        let finish = || {
            let left = self.rows as usize % self.chunk_rows;
            if left > 0 {
                self.write_chunk(left)?;
            }
            let (file, mut dataset) = self.opened.take().map_or_else(|| self.open(1), Ok)?;
            let Self { table, checksums, replacement, .. } = self;
            dataset.set_attr(CHECKSUM_ATTRIBUTE, AttrValue::U64(xxh3_64(&checksums))).map_err(io_error)?;
            drop(dataset);
            let (list, blocks) = (checksum_table(&table.name)?, checksums.len() / size_of::<u64>());
            let mut contents = format.contents(document)?;
            contents.tables.push(Packed::new(&list, blocks, &mut Values::new(&checksums))?);
            contents.add_to(&file).map_err(io_error)?;
            // An error is told only once, at the first `close`, and the crate would not pass it on.
            replace::flush(replacement.file())?;
            replace::unless_unsupported(file.close().map_err(io_error))?;
            replacement.commit()
        };
        finish().map_err(|error| Problem::Unwritable(error).at(&path))
    }

    fn write_chunk(&mut self, rows: usize) -> io::Result<()> {
        let Packed { bytes, storage, .. } = Packed::new(&self.table, rows, &mut Values::new(&self.chunk))?;
        let blocks = bytes.chunks(BLOCK_ROWS * Storage::row_bytes(&storage));
        self.checksums.extend(blocks.flat_map(|block| xxh3_64(block).to_le_bytes()));
        self.chunk.clear();
        let opened = self.opened.take().map_or_else(|| self.open(rows), Ok)?;
        self.opened.insert(opened).1.append_raw(&bytes).map_err(io_error)
    }

    fn open(&self, chunk_rows: usize) -> io::Result<(File, Dataset)> {
        let storage = pack::fixed_storage(&self.table.columns).unwrap_or_default();
        self.replacement
            .file()
            .write_all(&empty_file(&self.table, &storage, chunk_rows).map_err(io_error)?)?;
        // Nobody else knows the temporary name, so no lock is needed.
        let access = FileAccessProperties::new()
            .with_locking(FileLocking::Disabled)
            .with_memory_strategy(MemoryStrategy::Bounded)
            .with_sync_policy(SyncPolicy::OnClose);
        let file = File::open_rw_with_options(self.replacement.temporary(), access).map_err(io_error)?;
        let dataset = file.dataset(&self.table.name).map_err(io_error)?;
        Ok((file, dataset))
    }
}

/// A file with nothing but the table, which has no rows yet and can grow.
fn empty_file(
    table: &Table,
    storage: &[Storage],
    chunk_rows: usize,
) -> std::result::Result<Vec<u8>, hdf5_pure::Error> {
    let mut file = FileBuilder::new();
    let dataset = file.create_dataset(&table.name);
    dataset.with_raw_data(storage::compound(&table.columns, storage)?, Vec::new(), 0);
    dataset.with_maxshape(&[MaxExtent::Unlimited]).with_chunks(&[chunk_rows as u64]);
    file.finish()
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
                Some(stored) if stored.rows * stored.row_bytes as u64 > source.budget() => {
                    return Err(too_large(source.budget()));
                }
                Some(stored) => stored.checked(source.content(), 0)?.0.into_owned(),
                None => Vec::new(),
            };
            Ok(Self { table, stored: source.table_in_pieces(name)?, checksums, row: PhantomData })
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
        let bytes = stored.unchecked(source.content(), start..end, source.budget())?;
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
