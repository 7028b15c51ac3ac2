//! One table of an open file, however a tool has laid it out or compressed it.
//!
//! Its rows are read only once their size is known to be sane, and are given as mprof packed them.

use std::borrow::Cow;
use std::ops::Range;

use hdf5_pure::{CompoundMember, Dataset, Datatype, Error, FormatError, Layout};
use xxhash_rust::xxh3::xxh3_64;

use super::content::{Content, LEAST_READ_BYTES};
use super::description::CHECKSUM_ATTRIBUTE;
use super::failure::damaged;
use super::long_texts;
use super::storage::Storage;
use crate::Problem;

/// Format 1 only: the size of the heap that follows the rows.
const HEAP_BYTES_ATTRIBUTE: &str = "text_bytes";
/// Deflate cannot shrink anything further, and LZF less.
const MOST_COMPRESSION: u64 = 1032;

pub struct Stored {
    name: String,
    dataset: Dataset,
    pub rows: u64,
    /// Of a row without padding.
    pub row_bytes: usize,
    /// Of a row in the file, which `h5repack --native` pads.
    stride: usize,
    members: Vec<Member>,
    place: Place,
    checksum: Checksum,
}

pub struct Member {
    name: String,
    /// In a row without padding.
    pub offset: usize,
    in_file: Range<usize>,
    /// `None` for a type that we never write.
    pub storage: Option<Storage>,
}

enum Place {
    Contiguous { address: u64 },
    InHeader,
    Chunked { chunk_rows: u64 },
}

#[derive(Clone, Copy)]
enum Checksum {
    OfContent(Option<u64>),
    /// Format 1, with long texts: of the rows and the heap after them, addresses and all.
    OfFileBytes {
        expected: Option<u64>,
        heap_bytes: u64,
    },
    /// The same after `h5repack`, which has changed the addresses.
    Outdated,
}

impl Stored {
    /// `None` if it is empty.
    pub fn new(name: &str, dataset: Dataset, content: &Content) -> Result<Option<Self>, Problem> {
        let malformed = || Problem::Damaged(format!("table {name} is not stored as mprof wrote it"));
        let &[rows] = dataset.shape().map_err(damaged)?.as_slice() else { return Err(malformed()) };
        let attributes = dataset.attrs().map_err(damaged)?;
        let count = |name: &str| attributes.get(name)?.as_u64();
        let expected = count(CHECKSUM_ATTRIBUTE);
        if rows == 0 {
            return if expected == Some(xxh3_64(&[])) { Ok(None) } else { Err(malformed()) };
        }
        let Datatype::Compound { size, members } = dataset.datatype().map_err(damaged)? else {
            return Err(malformed());
        };
        let stride = size as usize;
        let (members, row_bytes) = without_padding(members, stride).ok_or_else(malformed)?;

        let (bytes, length) = (rows.saturating_mul(size.into()), content.length());
        let layout = dataset.layout().map_err(|error| match error {
            // This is how the crate fails at a length of three bytes.
            Error::Format(FormatError::UnexpectedEof { expected: 8, .. }) => {
                Problem::UnknownFilter("chunks of over 65,535 rows".into())
            }
            error => damaged(error),
        });
        let (place, fits) = match layout? {
            Layout::Contiguous { address: Some(address), .. } => {
                (Place::Contiguous { address }, bytes.saturating_add(address) <= length)
            }
            Layout::Compact { size } => (Place::InHeader, bytes <= size),
            Layout::Chunked { chunk_shape, .. } => {
                let &[chunk_rows @ (1..)] = chunk_shape.as_slice() else { return Err(malformed()) };
                (Place::Chunked { chunk_rows }, bytes <= length.saturating_mul(MOST_COMPRESSION))
            }
            _ if bytes > length => (Place::InHeader, false),
            _ => return Err(malformed()),
        };
        if !fits {
            return Err(Problem::Absurd(format!("{rows} rows in table {name}, in a file of {length} bytes")));
        }
        if let Place::Chunked { chunk_rows } = place {
            // The crate makes room for a chunk before it reads it, so the allowance would come too late.
            content.allow(rows.div_ceil(chunk_rows).saturating_mul(8 * LEAST_READ_BYTES).min(8 * length));
            if dataset
                .chunks()
                .map_err(damaged)?
                .iter()
                .any(|chunk| chunk.address.saturating_add(chunk.storage_size) > length)
            {
                return Err(Problem::Absurd(format!("a chunk of table {name} that ends beyond the file")));
            }
        }
        let checksum = match count(HEAP_BYTES_ATTRIBUTE) {
            Some(heap_bytes) => Checksum::OfFileBytes { expected, heap_bytes },
            None => Checksum::OfContent(expected),
        };
        Ok(Some(Self { name: name.to_owned(), dataset, rows, row_bytes, stride, members, place, checksum }))
    }

    /// Unless the model has changed, it is at `position`.
    pub fn member(&self, name: &str, position: usize) -> Option<&Member> {
        self.members.get(position).into_iter().chain(&self.members).find(|member| member.name == name)
    }

    /// What one chunk unpacks to; 0 if there are none.
    pub fn chunk_bytes(&self) -> u64 {
        match self.place {
            Place::Chunked { chunk_rows } => chunk_rows.saturating_mul(self.stride as u64),
            _ => 0,
        }
    }

    pub fn checksums_addresses(&self) -> bool {
        matches!(self.checksum, Checksum::OfFileBytes { .. })
    }

    pub fn forget_checksum(&mut self) {
        self.checksum = Checksum::Outdated;
    }

    /// All rows, and the long texts that they hold the numbers of, which may take `most_bytes`.
    pub fn checked<'a>(
        &self,
        content: &'a Content,
        most_bytes: u64,
    ) -> Result<(Cow<'a, [u8]>, Vec<String>), Problem> {
        let mut rows = self.unchecked(content, 0..self.rows, u64::MAX)?;
        let texts = self.number_long_texts(content, &mut rows, most_bytes)?;
        let is_intact = match (self.checksum, &self.place) {
            (Checksum::OfContent(expected), _) => expected == Some(long_texts::checksum(&rows, &texts)),
            (Checksum::OfFileBytes { expected, heap_bytes }, &Place::Contiguous { address }) => {
                let length = rows.len() as u64 + heap_bytes.min(most_bytes);
                content.bytes(address, length).is_ok_and(|bytes| expected == Some(xxh3_64(&bytes)))
            }
            (Checksum::OfFileBytes { .. }, _) => false,
            (Checksum::Outdated, _) => true,
        };
        if is_intact { Ok((rows, texts)) } else { Err(wrong_checksum(&self.name)) }
    }

    /// Some of the rows, if they take at most `most_bytes`.
    pub fn unchecked<'a>(
        &self,
        content: &'a Content,
        rows: Range<u64>,
        most_bytes: u64,
    ) -> Result<Cow<'a, [u8]>, Problem> {
        let (count, stride) = (rows.end - rows.start, self.stride as u64);
        if count * stride > most_bytes {
            return Err(too_large(most_bytes));
        }
        let bytes = match self.place {
            // The crate would parse the datatype again, and copy the rows.
            Place::Contiguous { address } => {
                content.bytes(address + rows.start * stride, count * stride).map_err(Problem::Unreadable)?
            }
            Place::InHeader => self.through_the_crate(rows)?.into(),
            Place::Chunked { chunk_rows } => {
                // For the chunks, which a filter may have made larger, and for their index.
                let index = self.rows.div_ceil(chunk_rows).saturating_mul(8 * LEAST_READ_BYTES);
                let chunks = count * stride + 2 * self.chunk_bytes();
                content.allow(index.min(8 * content.length()) + (2 * chunks).min(2 * content.length()));
                self.through_the_crate(rows)?.into()
            }
        };
        if self.members.iter().all(|member| member.offset == member.in_file.start)
            && self.row_bytes == self.stride
        {
            return Ok(bytes);
        }
        let mut packed = Vec::with_capacity(count as usize * self.row_bytes);
        for row in bytes.chunks_exact(self.stride) {
            self.members.iter().for_each(|member| packed.extend_from_slice(&row[member.in_file.clone()]));
        }
        Ok(packed.into())
    }

    fn through_the_crate(&self, rows: Range<u64>) -> Result<Vec<u8>, Problem> {
        let count = rows.end - rows.start;
        match self.dataset.read_raw_rows(rows.start, count) {
            Ok(bytes) if bytes.len() as u64 == count * self.stride as u64 => Ok(bytes),
            Ok(_) => Err(Problem::Damaged(format!("table {} lacks rows", self.name))),
            Err(Error::Format(FormatError::UnsupportedFilter(id))) => {
                let filter = self.dataset.filter_pipeline().into_iter().find(|filter| filter.id == id);
                let filter = filter.map(|mut filter| {
                    filter.client_data.clear();
                    filter.to_string().chars().take(60).collect()
                });
                Err(Problem::UnknownFilter(filter.unwrap_or_else(|| id.to_string())))
            }
            Err(error) => Err(damaged(format!("table {}: {error}", self.name))),
        }
    }

    fn number_long_texts(
        &self,
        content: &Content,
        rows: &mut Cow<[u8]>,
        most_bytes: u64,
    ) -> Result<Vec<String>, Problem> {
        let columns = self.members.iter().filter(|member| member.storage == Some(Storage::HeapText));
        let offsets: Vec<usize> = columns.map(|member| member.offset).collect();
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        let mut references = Vec::new();
        long_texts::for_each_cell(rows.to_mut(), self.row_bytes, &offsets, |cell| {
            references.push(std::mem::replace(cell, long_texts::numbered(references.len())));
        });
        long_texts::read(content, references, most_bytes).map_err(|error| match error {
            Error::Format(FormatError::VariableLengthByteLimitExceeded { .. }) => too_large(most_bytes),
            error => damaged(format!("the text of table {}: {error}", self.name)),
        })
    }
}

/// The columns, and the width of them all. `None` unless there are some, and they fit into `stride`.
fn without_padding(members: Vec<CompoundMember>, stride: usize) -> Option<(Vec<Member>, usize)> {
    let mut row_bytes = 0;
    let member = |CompoundMember { name, byte_offset, datatype, .. }| {
        let (storage, start) = (Storage::of_datatype(&datatype), byte_offset as usize);
        let width = storage.map_or_else(|| datatype.type_size() as usize, Storage::width);
        let offset = row_bytes;
        row_bytes += width;
        let end = start.checked_add(width).filter(|&end| end <= stride)?;
        Some(Member { name, offset, in_file: start..end, storage })
    };
    let members = members.into_iter().map(member).collect::<Option<_>>()?;
    // Padding to align them adds at most seven bytes to one.
    (row_bytes <= stride && stride <= 8 * row_bytes && stride > 0).then_some((members, row_bytes))
}

pub fn wrong_checksum(table: &str) -> Problem {
    Problem::Damaged(format!("table {table} fails its checksum"))
}

pub fn too_large(most_bytes: u64) -> Problem {
    Problem::Absurd(format!("its tables would take more than {most_bytes} bytes"))
}
