//! Turns stored rows back into the struct. Columns are found by name; one that is missing reads as its default.

use std::borrow::Cow;

use serde::de::value::BytesDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error, SeqAccess, VariantAccess, Visitor,
};

use super::content::Content;
use super::failure::Failure;
use super::long_texts;
use super::outline::Words;
use super::schema::{Form, Kind, Table};
use super::source::Source;
use super::storage::Storage;
use super::stored::{Stored, too_large};
use crate::Problem;

pub fn document<T: DeserializeOwned>(source: &Source, tables: &[Table]) -> Result<T, Problem> {
    T::deserialize(&mut Decoder::new(Origin::Parsed(source), tables, source.budget()))
        .map_err(|failure| *failure.0)
}

pub fn outlined_document<T: DeserializeOwned>(
    content: &Content,
    words: Words,
    tables: &[Table],
    budget: u64,
) -> Option<T> {
    T::deserialize(&mut Decoder::new(Origin::Outlined(content, words), tables, budget)).ok()
}

/// Where a decoder learns of its tables.
enum Origin<'a> {
    Parsed(&'a Source),
    Outlined(&'a Content, Words<'a>),
}

/// Decodes some rows of a table without text, whose checksum the caller has checked.
pub fn rows<Row: DeserializeOwned>(
    source: &Source,
    table: &Table,
    stored: &Stored,
    bytes: &[u8],
) -> Result<Vec<Row>, Problem> {
    let mut decoder = Decoder::new(Origin::Parsed(source), &[], source.budget());
    decoder.locate_cells(table, stored)?;
    decoder.bytes = Cow::Borrowed(bytes);
    let mut rows = Rows {
        left: bytes.len() / stored.row_bytes,
        next: 0,
        row_bytes: stored.row_bytes,
        decoder: &mut decoder,
    };
    std::iter::from_fn(|| rows.next_element().transpose())
        .collect::<Result<_, _>>()
        .map_err(|failure| *failure.0)
}

/// What a row counts towards the memory that a file may take.
fn row_memory(table: &Table, stored_bytes: usize) -> usize {
    let widths = table.columns.iter().map(|column| column.kind.width().unwrap_or(size_of::<String>()));
    stored_bytes.max(widths.sum())
}

/// Where a column lies in a row.
#[derive(Clone, Copy)]
struct Cell {
    kind: Kind,
    /// `None` if the file lacks the column.
    storage: Option<Storage>,
    offset: usize,
}

impl Cell {
    /// Its offset is past the end of any table, so a number needs no other check.
    fn missing(kind: Kind) -> Self {
        Self { kind, storage: None, offset: isize::MAX as usize }
    }
}

/// Serde asks for values in the order of the schema, so this only walks forward: cell by cell
/// through a row, and to the next table when a list begins or a lone row is used up.
struct Decoder<'a> {
    origin: Origin<'a>,
    tables: std::slice::Iter<'a, Table>,
    budget: u64,
    spent: u64,
    bytes: Cow<'a, [u8]>,
    long_texts: Vec<String>,
    cells: Vec<Cell>,
    row_start: usize,
    next_cell: usize,
}

impl<'a> Decoder<'a> {
    fn new(origin: Origin<'a>, tables: &'a [Table], budget: u64) -> Self {
        Self {
            origin,
            tables: tables.iter(),
            budget,
            spent: 0,
            bytes: Cow::Borrowed(&[]),
            long_texts: Vec::new(),
            cells: Vec::new(),
            row_start: 0,
            next_cell: 0,
        }
    }

    /// Returns the number of rows and their width.
    #[cold]
    fn next_table(&mut self) -> Result<(usize, usize), Failure> {
        let table =
            self.tables.next().ok_or_else(|| Failure::custom("more was asked of it than it holds"))?;
        (self.row_start, self.next_cell) = (0, 0);
        self.bytes = Cow::Borrowed(&[]);
        self.cells.clear();
        self.cells.extend(table.columns.iter().map(|column| Cell::missing(column.kind)));
        if table.form == Form::Attribute {
            let value = match &mut self.origin {
                Origin::Parsed(source) => source.attribute(&table.name)?,
                Origin::Outlined(_, words) => words.next().unwrap_or(0),
            };
            let cell = &mut self.cells[0];
            if cell.kind.width().is_some_and(|width| u128::from(value) >> (8 * width) != 0) {
                return Err(Problem::Absurd(format!("{} is {value}", table.name)).into());
            }
            (cell.storage, cell.offset) = (Storage::of_number(cell.kind), 0);
            self.bytes = Cow::Owned(value.to_le_bytes().into());
            return Ok((1, 8));
        }
        let Origin::Parsed(source) = self.origin else {
            return self.next_outlined(table).ok_or_else(|| Failure::custom("its outline is wrong"));
        };
        let Some(stored) = source.table(&table.name)? else { return Ok((0, 0)) };
        self.spend(stored.rows.saturating_mul(row_memory(table, stored.row_bytes) as u64))?;
        self.locate_cells(table, &stored)?;
        (self.bytes, self.long_texts) = stored.checked(source.content(), self.budget - self.spent)?;
        self.spend(self.long_texts.iter().map(|text| text.len() as u64).sum())?;
        Ok((stored.rows as usize, stored.row_bytes))
    }

    fn next_outlined(&mut self, table: &Table) -> Option<(usize, usize)> {
        let Origin::Outlined(content, words) = &mut self.origin else { return None };
        let (content, address, rows, mut row_bytes) = (*content, words.next()?, words.next()?, 0_usize);
        for cell in &mut self.cells {
            let storage = Storage::of_number(cell.kind)
                .or_else(|| Some(Storage::PaddedText(words.next()? as usize)))?;
            if rows > 0 {
                (cell.storage, cell.offset) = (Some(storage), row_bytes);
                row_bytes = row_bytes.checked_add(storage.width())?;
            }
        }
        self.spend(rows.saturating_mul(row_memory(table, row_bytes) as u64)).ok()?;
        self.bytes = content.bytes(address, rows * row_bytes as u64).ok()?;
        Some((rows as usize, row_bytes))
    }

    fn locate_cells(&mut self, table: &Table, stored: &Stored) -> Result<(), Problem> {
        self.cells.clear();
        for (position, column) in table.columns.iter().enumerate() {
            let mut cell = Cell::missing(column.kind);
            if let Some(member) = stored.member(&column.name, position) {
                let fits = |storage: &Storage| {
                    let is_text = matches!(storage, Storage::PaddedText(_) | Storage::HeapText);
                    Storage::of_number(column.kind).map_or(is_text, |expected| expected == *storage)
                };
                let wrong = || {
                    Problem::Damaged(format!(
                        "column {} of table {} has the wrong type",
                        column.name, table.name
                    ))
                };
                cell.storage = Some(member.storage.filter(fits).ok_or_else(wrong)?);
                cell.offset = member.offset;
            }
            self.cells.push(cell);
        }
        Ok(())
    }

    fn spend(&mut self, bytes: u64) -> Result<(), Problem> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.budget { Err(too_large(self.budget)) } else { Ok(()) }
    }

    #[inline(always)]
    fn cell(&mut self) -> Result<&Cell, Failure> {
        if self.next_cell >= self.cells.len() {
            self.next_table()?;
        }
        self.next_cell += 1;
        Ok(&self.cells[self.next_cell - 1])
    }

    #[inline(always)]
    fn number<const WIDTH: usize>(&mut self) -> Result<[u8; WIDTH], Failure> {
        let start = self.cell()?.offset + self.row_start;
        let bytes = self.bytes.get(start..).and_then(<[u8]>::first_chunk);
        Ok(bytes.copied().unwrap_or([0; WIDTH]))
    }

    #[inline(always)]
    fn text(&mut self) -> Result<&[u8], Failure> {
        let cell = *self.cell()?;
        let start = self.row_start + cell.offset;
        match (cell.storage, cell.kind) {
            (Some(Storage::PaddedText(width)), _) => {
                let padded = &self.bytes[start..start + width];
                Ok(&padded[..padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
            }
            (Some(_), _) => self.long_text(start),
            (None, Kind::Name { default }) => Ok(default.as_bytes()),
            (None, _) => Ok(&[]),
        }
    }

    fn long_text(&self, start: usize) -> Result<&[u8], Failure> {
        let number = self.bytes[start..].first_chunk().map(long_texts::number_in);
        let text = number.and_then(|number| self.long_texts.get(number));
        text.map(String::as_bytes).ok_or_else(|| Failure::custom("a row refers to text that is not there"))
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty, $visit:ident;)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
            visitor.$visit(<$type>::from_le_bytes(self.number()?))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Decoder<'_> {
    type Error = Failure;

    numbers! {
        deserialize_u8: u8, visit_u8;
        deserialize_u16: u16, visit_u16;
        deserialize_u32: u32, visit_u32;
        deserialize_u64: u64, visit_u64;
        deserialize_i8: i8, visit_i8;
        deserialize_i16: i16, visit_i16;
        deserialize_i32: i32, visit_i32;
        deserialize_i64: i64, visit_i64;
        deserialize_f32: f32, visit_f32;
        deserialize_f64: f64, visit_f64;
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_bool(self.number()? != [0])
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        match self.text()? {
            [] => visitor.visit_string(String::new()),
            text => visitor.visit_str(std::str::from_utf8(text).map_err(Failure::custom)?),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_enum(Variant(self.text()?))
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if self.number()? != [0] {
            return visitor.visit_some(self);
        }
        if let Kind::Present { covers } = self.cells[self.next_cell - 1].kind {
            self.next_cell += covers;
        }
        visitor.visit_none()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let (left, row_bytes) = self.next_table()?;
        let rows = visitor.visit_seq(Rows { decoder: self, left, next: 0, row_bytes });
        self.cells.clear();
        rows
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_seq(Fields(self))
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_seq(Fields(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Failure> {
        Err(Failure::custom("a type that the schema does not know"))
    }

    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple_struct map identifier ignored_any }
}

/// The fields of a struct, which asks for exactly as many as it has.
struct Fields<'d, 'a>(&'d mut Decoder<'a>);

impl<'de> SeqAccess<'de> for Fields<'_, '_> {
    type Error = Failure;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        seed.deserialize(&mut *self.0).map(Some)
    }
}

struct Rows<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    left: usize,
    next: usize,
    row_bytes: usize,
}

impl<'de> SeqAccess<'de> for Rows<'_, '_> {
    type Error = Failure;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        if self.left == 0 {
            return Ok(None);
        }
        (self.decoder.row_start, self.decoder.next_cell) = (self.next, 0);
        self.next += self.row_bytes;
        self.left -= 1;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// The name of an enum's variant.
struct Variant<'a>(&'a [u8]);

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Failure;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Failure> {
        Ok((seed.deserialize(BytesDeserializer::<Failure>::new(self.0))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Failure;

    fn unit_variant(self) -> Result<(), Failure> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, _: S) -> Result<S::Value, Failure> {
        Err(Failure::custom("an enum with data"))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Failure> {
        Err(Failure::custom("an enum with data"))
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], _: V) -> Result<V::Value, Failure> {
        Err(Failure::custom("an enum with data"))
    }
}
