//! How a column is stored, and HDF5's datatype message for it.

use hdf5_pure::{Datatype, DatatypeByteOrder::LittleEndian};

use super::Heap;
use crate::tables::schema::{Column, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Each with its width in bytes.
    Unsigned(u8),
    Signed(u8),
    Float(u8),
    Bool,
    PaddedText(usize),
    /// HDF5's variable-length string.
    HeapText,
}

impl Storage {
    pub fn of_number(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Unsigned(width) => Some(Self::Unsigned(width)),
            Kind::Signed(width) => Some(Self::Signed(width)),
            Kind::Float(width) => Some(Self::Float(width)),
            Kind::Bool | Kind::Present { .. } => Some(Self::Bool),
            Kind::Text | Kind::Name { .. } => None,
        }
    }

    /// `None` for a type that we never write.
    pub fn of_datatype(datatype: &Datatype) -> Option<Self> {
        match *datatype {
            Datatype::FixedPoint { size: size @ 1..=8, byte_order: LittleEndian, ref layout } => {
                Some(if layout.signed { Self::Signed(size as u8) } else { Self::Unsigned(size as u8) })
            }
            Datatype::FloatingPoint { size: size @ (4 | 8), byte_order: LittleEndian, .. } => {
                Some(Self::Float(size as u8))
            }
            Datatype::Enumeration { size: 1, .. } => Some(Self::Bool),
            Datatype::String { size, .. } => Some(Self::PaddedText(size as usize)),
            Datatype::VariableLength { is_string: true, .. } => Some(Self::HeapText),
            _ => None,
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Unsigned(width) | Self::Signed(width) | Self::Float(width) => width.into(),
            Self::Bool => 1,
            Self::PaddedText(width) => width,
            Self::HeapText => Heap::REFERENCE_BYTES,
        }
    }

    pub fn row_bytes(columns: &[Self]) -> usize {
        columns.iter().map(|storage| storage.width()).sum()
    }

    /// A byte of version and class, three of flags, the width, and then what the class needs.
    pub(super) fn datatype(self) -> Vec<u8> {
        let (start, properties) = match self {
            Self::Unsigned(width) => ([0x10, 0, 0, 0], vec![0, 0, width * 8, 0]),
            Self::Signed(width) => ([0x10, 0x08, 0, 0], vec![0, 0, width * 8, 0]),
            // IEEE 754: the sign's place; the precision, the place and size of exponent and mantissa, the bias.
            Self::Float(4) => ([0x11, 0x20, 31, 0], vec![0, 0, 32, 0, 23, 8, 0, 23, 0x7f, 0, 0, 0]),
            Self::Float(_) => ([0x11, 0x20, 63, 0], vec![0, 0, 64, 0, 52, 11, 0, 52, 0xff, 0x03, 0, 0]),
            // The enumeration that h5py reads as a bool.
            Self::Bool => {
                ([0x38, 2, 0, 0], [&Self::Signed(1).datatype()[..], b"FALSE\0TRUE\0\x00\x01"].concat())
            }
            // Both are UTF-8; the first ends in a NUL, and is padded with more.
            Self::PaddedText(_) => ([0x13, 0x10, 0, 0], Vec::new()),
            Self::HeapText => ([0x19, 0x01, 0x01, 0], Self::Unsigned(1).datatype()),
        };
        [&start[..], &(self.width() as u32).to_le_bytes(), &properties].concat()
    }
}

/// A version 3 compound without padding.
pub(super) fn compound(columns: &[Column], storage: &[Storage]) -> Vec<u8> {
    let row_bytes = Storage::row_bytes(storage) as u32;
    let offset_bytes = row_bytes.ilog2() as usize / 8 + 1;
    let mut message =
        [&[0x36][..], &(columns.len() as u16).to_le_bytes(), &[0], &row_bytes.to_le_bytes()].concat();
    let mut offset = 0_u32;
    for (column, storage) in columns.iter().zip(storage) {
        message.extend(column.name.bytes().chain([0]));
        message.extend(&offset.to_le_bytes()[..offset_bytes]);
        message.extend(storage.datatype());
        offset += storage.width() as u32;
    }
    message
}
