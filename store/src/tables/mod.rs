//! Any serde struct as an HDF5 file of flat, checksummed tables; `docs/formats.md` gives the mapping.
//!
//! The struct is the only description of the format, and `hdf5-pure` does all that is HDF5.
//! `schema` reads the tables and columns off the struct, `encode` and `pack` turn a value into rows, and `write`
//! and `stream` make a file of them. `source` opens a file, `stored` checks a table, and `decode` gives the struct.

mod content;
mod decode;
mod description;
mod encode;
mod failure;
mod format;
mod long_texts;
mod outline;
mod pack;
mod schema;
mod source;
mod storage;
mod stored;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use description::Description;
use failure::Unsupported;
pub use format::Format;
pub use source::Source;
pub use stream::{StreamReader, StreamWriter};
