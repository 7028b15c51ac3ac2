//! The parts of the preloaded library that serve every layer, and know none.
//!
//! A layer's call passes the [`gate`], finds what its thread has cached about it in [`calls`], with its exact
//! [`paths`], and adds to one of its [`slots`]. [`span`] does all of that for a layer with no needs of its own.
//!
//! All of this runs on the application's threads. So it reaches no cancellation point, takes no lock that
//! the application may hold, needs little stack, and calls nothing that another tool may have wrapped.

pub mod bytes;
pub mod calls;
mod daemon;
pub mod devices;
pub mod gate;
pub mod heap;
pub mod hint;
pub mod index;
pub mod keeper;
pub mod kernel;
mod keys;
pub mod layer;
pub mod loader;
pub mod local;
mod locking;
pub mod names;
pub mod overhead;
pub mod paths;
pub mod pauses;
mod python;
pub mod recorder;
pub mod regions;
pub mod remarks;
pub mod resources;
pub mod runtime;
pub mod settings;
pub mod sites;
pub mod slots;
pub mod span;
pub mod stack;
pub mod table;
pub mod thunks;
pub mod timer;
pub mod tracer;
pub mod wall;

pub use locking::lock;
