//! The layer of OpenMP. GCC's runtime has its functions wrapped ([`gomp`]), and those of LLVM and Intel call us
//! through their interface for tools ([`ompt`]). Both tell a thread's [`team`] what it is doing.

mod gomp;
mod ompt;
mod team;

pub use gomp::ROWS;
