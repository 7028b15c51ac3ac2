//! Variable-length strings in rows. `hdf5-pure` writes and reads them only as a dataset of their own, so a
//! file lists its long texts in one, and its rows hold copies of that dataset's references to HDF5's heap.
//!
//! In memory, and for its table's checksum, such a cell holds the text's number within the table.

use hdf5_pure::{Dataset, Error, File, FileBuilder, FormatError, VlenStringReadOptions};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::content::{Content, LEAST_READ_BYTES};
use super::storage::{REFERENCE_BYTES, Storage};

pub const DATASET: &str = "long_texts";
/// Where a reference holds the address of its heap.
const ADDRESS: std::ops::Range<usize> = 4..12;

pub type Cell = [u8; REFERENCE_BYTES];

pub fn numbered(number: usize) -> Cell {
    (number as u128).to_le_bytes()
}

pub fn number_in(cell: &Cell) -> usize {
    u128::from_le_bytes(*cell) as usize
}

/// It does not depend on addresses, so it outlasts `h5repack`.
pub fn checksum(numbered_rows: &[u8], texts: &[String]) -> u64 {
    if texts.is_empty() {
        return xxh3_64(numbered_rows);
    }
    let mut checksum = Xxh3::new();
    checksum.update(numbered_rows);
    for text in texts {
        checksum.update(&(text.len() as u64).to_le_bytes());
        checksum.update(text.as_bytes());
    }
    checksum.digest()
}

/// Visits the cells that lie at these offsets of each row, in the order of their numbers.
pub fn for_each_cell(rows: &mut [u8], row_bytes: usize, offsets: &[usize], mut visit: impl FnMut(&mut Cell)) {
    for row in rows.chunks_exact_mut(row_bytes) {
        for &offset in offsets {
            row[offset..].first_chunk_mut().map(&mut visit);
        }
    }
}

/// The references that the crate has written for [`DATASET`].
pub fn references(dataset: &Dataset) -> Result<Vec<Cell>, Error> {
    Ok(dataset.read_raw()?.as_chunks().0.to_vec())
}

/// The texts that references into this file stand for, if they take at most `most_bytes`.
///
/// The references become the only dataset of a little file in memory, with the real file joined to its end.
pub fn read(content: &Content, mut references: Vec<Cell>, most_bytes: u64) -> Result<Vec<String>, Error> {
    let file_of = |references: &[Cell]| {
        let (mut file, datatype) = (FileBuilder::new(), Storage::HeapText.datatype()?);
        let bytes = references.as_flattened().to_vec();
        file.create_dataset(DATASET).with_raw_data(datatype, bytes, references.len() as u64);
        file.finish()
    };
    let shift = file_of(&references)?.len() as u64;
    for reference in &mut references {
        let address = reference[ADDRESS].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        // An empty text may have no heap.
        if address != 0 {
            reference[ADDRESS].copy_from_slice(&address.saturating_add(shift).to_le_bytes());
        }
    }
    let joined = Joined { front: file_of(&references)?, back: content.clone() };
    let dataset = File::from_source(joined)?.dataset(DATASET)?;
    let limit = VlenStringReadOptions::new().with_max_payload_bytes(most_bytes as usize);
    // The heap is walked once, and then each text is read.
    let texts = dataset.vlen_string_payload_size()?.min(most_bytes);
    content.allow(2 * content.length() + 4 * texts + 4 * LEAST_READ_BYTES * references.len() as u64);
    dataset.read_vlen_strings(limit)
}

struct Joined {
    front: Vec<u8>,
    back: Content,
}

impl hdf5_pure::Source for Joined {
    fn len(&self) -> u64 {
        self.front.len() as u64 + self.back.length()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        let front = self.front.get(offset as usize..).unwrap_or_default();
        let (first, rest) = buffer.split_at_mut(front.len().min(buffer.len()));
        first.copy_from_slice(&front[..first.len()]);
        self.back.read_at(offset.saturating_sub(self.front.len() as u64), rest)
    }
}
