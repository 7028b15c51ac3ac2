//! Stands in for `dlsym` and `dlclose`, to notice objects that come and go.
//!
//! `dlopen` is left alone: where it searches depends on who calls it.

mod hooks;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

pub use hooks::begin;
