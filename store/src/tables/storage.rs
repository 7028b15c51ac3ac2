//! How a column is stored, and its HDF5 datatype.

use hdf5_pure::DatatypeByteOrder::LittleEndian;
use hdf5_pure::{
    CharacterSet, CompoundTypeBuilder, Datatype, EnumTypeBuilder, FixedPointLayout, FormatError,
    StringPadding,
};

use super::schema::{Column, Kind};

/// A row holds this much of a variable-length string: its length, its heap's address and its number there.
pub const REFERENCE_BYTES: usize = 16;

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
            Self::HeapText => REFERENCE_BYTES,
        }
    }

    pub fn row_bytes(columns: &[Self]) -> usize {
        columns.iter().map(|storage| storage.width()).sum()
    }

    pub fn datatype(self) -> Result<Datatype, FormatError> {
        let integer = |width: u8, signed| Datatype::FixedPoint {
            size: width.into(),
            byte_order: LittleEndian,
            layout: FixedPointLayout { signed, bit_offset: 0, bit_precision: 8 * u16::from(width) },
        };
        let (padding, charset) = (StringPadding::NullTerminate, CharacterSet::Utf8);
        Ok(match self {
            Self::Unsigned(width) => integer(width, false),
            Self::Signed(width) => integer(width, true),
            Self::Float(4) => hdf5_pure::make_f32_type(),
            Self::Float(_) => hdf5_pure::make_f64_type(),
            // The enumeration that h5py reads as a bool.
            Self::Bool => {
                EnumTypeBuilder::with_base(integer(1, true)).value("FALSE", 0).value("TRUE", 1).build()?
            }
            Self::PaddedText(width) => Datatype::String { size: width as u32, padding, charset },
            Self::HeapText => Datatype::VariableLength {
                is_string: true,
                padding: Some(padding),
                charset: Some(charset),
                base_type: Box::new(integer(1, false)),
            },
        })
    }
}

/// The datatype of a row, without padding.
pub fn compound(columns: &[Column], storage: &[Storage]) -> Result<Datatype, FormatError> {
    let mut row = CompoundTypeBuilder::new();
    for (column, storage) in columns.iter().zip(storage) {
        row = row.field(&column.name, storage.datatype()?);
    }
    row.build()
}
