//! The bytes of an open file, of which the HDF5 parser gets only as many as it has been allowed.
//!
//! So no size that a damaged file claims, and no loop in its structure, can cost more than that.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hdf5_pure::FormatError;

/// A file up to this size is read with one call.
const SMALL_BYTES: u64 = 4 << 20;
/// For the headers, links and attributes of one file, with all that a user may have added.
const STRUCTURE_BYTES: u64 = 16 << 20;
/// Any read counts as this much, since it takes time however short it is.
pub const LEAST_READ_BYTES: u64 = 64;

/// Its clones share the file and the allowance.
#[derive(Clone)]
pub struct Content(Arc<Shared>);

struct Shared {
    bytes: Bytes,
    length: u64,
    allowance: AtomicU64,
}

enum Bytes {
    Small(Vec<u8>),
    Large(File),
}

impl Content {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, length) = crate::open_regular(path)?;
        let bytes = if length <= SMALL_BYTES {
            let mut whole = vec![0; length as usize];
            (&file).read_exact(&mut whole)?;
            Bytes::Small(whole)
        } else {
            Bytes::Large(file)
        };
        Ok(Self(Arc::new(Shared { bytes, length, allowance: STRUCTURE_BYTES.into() })))
    }

    pub fn length(&self) -> u64 {
        self.0.length
    }

    /// `None` for a large file.
    pub fn whole(&self) -> Option<&[u8]> {
        if let Bytes::Small(whole) = &self.0.bytes { Some(whole) } else { None }
    }

    /// Lets the parser read so much more.
    pub fn allow(&self, bytes: u64) {
        let _ = self.0.allowance.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_add(bytes)));
    }

    /// Not counted: the caller has checked the size.
    pub fn bytes(&self, address: u64, length: u64) -> io::Result<Cow<'_, [u8]>> {
        if address.saturating_add(length) > self.0.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match &self.0.bytes {
            Bytes::Small(whole) => Ok(Cow::Borrowed(&whole[address as usize..][..length as usize])),
            Bytes::Large(file) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, address).map(|()| Cow::Owned(bytes))
            }
        }
    }

    fn counted(&self, address: u64, length: usize) -> Result<Cow<'_, [u8]>, FormatError> {
        let spend = |left: u64| left.checked_sub(LEAST_READ_BYTES.max(length as u64));
        if self.0.allowance.fetch_update(Relaxed, Relaxed, spend).is_err() {
            return Err(FormatError::Source("its structure is absurdly large".into()));
        }
        self.bytes(address, length as u64).map_err(|error| FormatError::Source(error.to_string()))
    }
}

impl hdf5_pure::Source for Content {
    fn len(&self) -> u64 {
        self.0.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        self.counted(offset, buffer.len()).map(|bytes| buffer.copy_from_slice(&bytes))
    }

    fn read_exact_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, FormatError> {
        self.counted(offset, length).map(Cow::into_owned)
    }
}
