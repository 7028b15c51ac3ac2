//! Bare system calls. The C library's are cancellation points, set `errno`, and may be wrapped by a
//! sanitizer or another profiler.

mod calls;
mod descriptor;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

pub use calls::*;
pub use descriptor::{Descriptor, Watched};
