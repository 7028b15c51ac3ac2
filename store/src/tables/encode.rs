//! A value as a plain run of bytes, field after field, which `pack` then cuts into rows.
//!
//! Numbers are little-endian. A list or a text follows its length in eight bytes, and an `Option` a flag.

use serde::ser::{Impossible, Serialize, SerializeSeq, SerializeStruct, SerializeTuple, Serializer};

use super::failure::Unsupported;

pub fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), Unsupported> {
    value.serialize(Encoder(bytes))
}

struct Encoder<'a>(&'a mut Vec<u8>);

type Done = Result<(), Unsupported>;
type Never = Impossible<(), Unsupported>;

macro_rules! numbers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Done {
            self.0.extend_from_slice(&value.to_le_bytes());
            Ok(())
        }
    )*};
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output, Unsupported> {
            Err(Unsupported(concat!("what needs ", stringify!($method)).into()))
        }
    )*};
}

impl Serializer for Encoder<'_> {
    type Ok = ();
    type Error = Unsupported;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeStruct = Self;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;
    type SerializeMap = Never;

    numbers! {
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_f32: f32, serialize_f64: f64
    }

    unsupported! {
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_map(Option<usize>) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }

    fn serialize_newtype_variant<T: ?Sized + Serialize>(self, name: &str, _: u32, _: &str, _: &T) -> Done {
        Err(Unsupported(format!("{name}, an enum with data").into()))
    }

    fn serialize_bool(self, value: bool) -> Done {
        self.serialize_u8(value.into())
    }

    fn serialize_str(self, text: &str) -> Done {
        self.0.extend_from_slice(&(text.len() as u64).to_le_bytes());
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Done {
        self.serialize_str(variant)
    }

    fn serialize_none(self) -> Done {
        self.serialize_bool(false)
    }

    fn serialize_some<T: ?Sized + Serialize>(self, value: &T) -> Done {
        self.0.push(1);
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: ?Sized + Serialize>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Self, Unsupported> {
        let length = length.ok_or_else(|| Unsupported("a list of unknown length".into()))?;
        self.0.extend_from_slice(&(length as u64).to_le_bytes());
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Unsupported> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Unsupported> {
        Ok(self)
    }
}

macro_rules! elements {
    ($($list:ident),*) => {$(
        impl $list for Encoder<'_> {
            type Ok = ();
            type Error = Unsupported;

            fn serialize_element<T: ?Sized + Serialize>(&mut self, value: &T) -> Done {
                value.serialize(Encoder(self.0))
            }

            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}
elements!(SerializeSeq, SerializeTuple);

impl SerializeStruct for Encoder<'_> {
    type Ok = ();
    type Error = Unsupported;

    #[inline]
    fn serialize_field<T: ?Sized + Serialize>(&mut self, _: &str, value: &T) -> Done {
        value.serialize(Encoder(self.0))
    }

    fn skip_field(&mut self, name: &str) -> Done {
        Err(Unsupported(format!("{name}, which only some rows have").into()))
    }

    #[inline]
    fn end(self) -> Done {
        Ok(())
    }
}
