//! The machine instructions that call and jump. The shim and the keeper both check return addresses with them.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod native;
mod target;

pub use native::*;
pub use target::Target;
