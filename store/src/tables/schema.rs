//! The tables and columns of a type, found by noting what its `Deserialize` asks for.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::Unsupported;

/// A struct with `#[serde(rename = "embedded")]` gives its columns to the row that holds it: they are called
/// `calls`, not `counts.calls`. Serde's own `flatten` would hide the fields from this module. Only a field
/// whose name ends in `_` still goes in front: `one_sided_calls`.
const EMBEDDED: &str = "embedded";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Each with its width in bytes.
    Unsigned(u8),
    Signed(u8),
    Float(u8),
    Bool,
    Text,
    /// An enum, by the name of its variant.
    Name {
        default: &'static str,
    },
    /// Whether an `Option` has a value, which the next `covers` columns hold.
    Present {
        covers: usize,
    },
}

impl Kind {
    /// `None` for text, whose width depends on the rows.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Unsigned(width) | Self::Signed(width) | Self::Float(width) => Some(width.into()),
            Self::Bool | Self::Present { .. } => Some(1),
            Self::Text | Self::Name { .. } => None,
        }
    }
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Attribute,
    OneRow,
    Rows,
}

/// Tables, and their columns, are listed in the order in which serde visits them.
#[derive(Debug)]
pub struct Table {
    pub name: String,
    pub form: Form,
    pub columns: Vec<Column>,
}

pub fn of_document<T: DeserializeOwned>() -> Result<Vec<Table>, Unsupported> {
    let Shape::Struct { fields, .. } = Shape::of::<T>()? else {
        return Err(Unsupported("a whole file that is not a struct".into()));
    };
    let mut tables = Vec::new();
    add_tables(&mut tables, "", &fields)?;
    Ok(tables)
}

pub fn of_rows<Row: DeserializeOwned>(name: &str) -> Result<Table, Unsupported> {
    table(name.to_owned(), Form::Rows, &Shape::of::<Row>()?)
}

fn add_tables(tables: &mut Vec<Table>, prefix: &str, fields: &[(String, Shape)]) -> Result<(), Unsupported> {
    for (field, shape) in fields {
        let name = dotted(prefix, field);
        match shape {
            Shape::Struct { fields, .. } if shape.holds_list() => add_tables(tables, &name, fields)?,
            Shape::List(row) => tables.push(table(name, Form::Rows, row)?),
            Shape::Value(Kind::Unsigned(_)) => tables.push(table(name, Form::Attribute, shape)?),
            _ => tables.push(table(name, Form::OneRow, shape)?),
        }
    }
    Ok(())
}

fn table(name: String, form: Form, row: &Shape) -> Result<Table, Unsupported> {
    let mut columns = Vec::new();
    add_columns(&mut columns, if matches!(row, Shape::Struct { .. }) { "" } else { "value" }, row)?;
    if columns.is_empty() {
        return Err(Unsupported(format!("{name}, which has no fields").into()));
    }
    Ok(Table { name, form, columns })
}

fn add_columns(columns: &mut Vec<Column>, name: &str, shape: &Shape) -> Result<(), Unsupported> {
    match shape {
        Shape::Value(kind) => columns.push(Column { name: name.to_owned(), kind: *kind }),
        Shape::Struct { fields, .. } => {
            for (field, shape) in fields {
                let is_embedded =
                    matches!(shape, Shape::Struct { is_embedded: true, .. }) && !field.ends_with('_');
                add_columns(
                    columns,
                    &if is_embedded { name.to_owned() } else { dotted(name, field) },
                    shape,
                )?;
            }
        }
        Shape::Optional(inner) if !matches!(**inner, Shape::Optional(_)) => {
            let mut covered = Vec::new();
            add_columns(&mut covered, name, inner)?;
            columns.push(Column {
                name: dotted(name, "present"),
                kind: Kind::Present { covers: covered.len() },
            });
            columns.append(&mut covered);
        }
        _ => {
            return Err(Unsupported(
                format!("{name}: a list in a row or an Option, or an Option of one").into(),
            ));
        }
    }
    Ok(())
}

fn dotted(prefix: &str, name: &str) -> String {
    if prefix.is_empty() || prefix.ends_with('_') {
        format!("{prefix}{name}")
    } else {
        format!("{prefix}.{name}")
    }
}

#[derive(Default)]
enum Shape {
    #[default]
    Unknown,
    Value(Kind),
    Optional(Box<Shape>),
    Struct {
        fields: Vec<(String, Shape)>,
        is_embedded: bool,
    },
    List(Box<Shape>),
}

impl Shape {
    fn of<T: DeserializeOwned>() -> Result<Self, Unsupported> {
        let mut shape = Self::Unknown;
        T::deserialize(&mut shape)?;
        Ok(shape)
    }

    fn holds_list(&self) -> bool {
        match self {
            Self::List(_) => true,
            Self::Struct { fields, .. } => fields.iter().any(|(_, shape)| shape.holds_list()),
            _ => false,
        }
    }

    fn note_fields<'de, V: Visitor<'de>>(
        &mut self,
        names: Vec<String>,
        is_embedded: bool,
        visitor: V,
    ) -> Result<V::Value, Unsupported> {
        let mut shapes: Vec<Shape> = names.iter().map(|_| Self::Unknown).collect();
        let value = visitor.visit_seq(Elements(shapes.iter_mut()))?;
        *self = Self::Struct { fields: names.into_iter().zip(shapes).collect(), is_embedded };
        Ok(value)
    }
}

struct Elements<'a>(std::slice::IterMut<'a, Shape>);

impl<'de> SeqAccess<'de> for Elements<'_> {
    type Error = Unsupported;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Unsupported> {
        self.0.next().map(|shape| seed.deserialize(shape)).transpose()
    }
}

macro_rules! note_values {
    ($($method:ident: $kind:expr, $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unsupported> {
            *self = Shape::Value($kind);
            visitor.$visit(Default::default())
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Shape {
    type Error = Unsupported;

    note_values! {
        deserialize_bool: Kind::Bool, visit_bool;
        deserialize_u8: Kind::Unsigned(1), visit_u8;
        deserialize_u16: Kind::Unsigned(2), visit_u16;
        deserialize_u32: Kind::Unsigned(4), visit_u32;
        deserialize_u64: Kind::Unsigned(8), visit_u64;
        deserialize_i8: Kind::Signed(1), visit_i8;
        deserialize_i16: Kind::Signed(2), visit_i16;
        deserialize_i32: Kind::Signed(4), visit_i32;
        deserialize_i64: Kind::Signed(8), visit_i64;
        deserialize_f32: Kind::Float(4), visit_f32;
        deserialize_f64: Kind::Float(8), visit_f64;
        deserialize_str: Kind::Text, visit_str;
        deserialize_string: Kind::Text, visit_str;
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unsupported> {
        let mut inner = Shape::Unknown;
        let value = visitor.visit_some(&mut inner)?;
        *self = Shape::Optional(Box::new(inner));
        Ok(value)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unsupported> {
        let mut row = Shape::Unknown;
        let value = visitor.visit_seq(Elements(std::slice::from_mut(&mut row).iter_mut()))?;
        *self = Shape::List(Box::new(row));
        Ok(value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Unsupported> {
        self.note_fields(fields.iter().map(|&field| field.to_owned()).collect(), name == EMBEDDED, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Unsupported> {
        self.note_fields((0..length).map(|position| position.to_string()).collect(), false, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Unsupported> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Unsupported> {
        let default = crate::terms::default_variant(name).or(variants.first().copied()).unwrap_or_default();
        *self = Shape::Value(Kind::Name { default });
        visitor.visit_enum(StrDeserializer::new(default))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Unsupported> {
        Err(Unsupported((&visitor as &dyn serde::de::Expected).to_string().into()))
    }

    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple_struct map identifier ignored_any }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    #[test]
    fn an_embedded_struct_adds_no_prefix_to_its_columns() {
        #[derive(Deserialize)]
        #[serde(rename = "embedded")]
        #[expect(dead_code)]
        struct Inner {
            calls: u64,
        }
        #[derive(Deserialize)]
        #[expect(dead_code)]
        struct Row {
            inner: Inner,
            pair: (u8, Inner),
            other_: Inner,
        }
        let table = super::of_rows::<Row>("rows").unwrap();
        let names: Vec<_> = table.columns.into_iter().map(|column| column.name).collect();
        assert_eq!(names, ["calls", "pair.0", "pair.calls", "other_calls"]);
    }
}
