//! Reads the calling thread's stack of native frames, by the unwind tables that programs carry anyway.

mod arguments;
mod checks;
mod encoding;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;
mod objects;
mod origin;
mod rules;
mod tables;
mod walker;

pub(crate) use arguments::argument_bytes;
pub(crate) use checks::{Check, Checks};
pub use objects::on_new_object;
pub(crate) use objects::{Kind, locate};
pub use origin::Origin;
pub(crate) use walker::{Native, Walker};
