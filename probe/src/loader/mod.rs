//! Finds loaded objects and their symbols by reading the loader's lists.
//!
//! `dlsym`, `dladdr` and `dlopen` take a lock that a thread holds all the while it loads a library, whose
//! constructors may wait for us. They also need kilobytes of stack, and clear `dlerror`.

mod finder;
mod forks;
mod handles;
mod links;
mod list;
mod maps;
mod object;
mod symbols;
mod versions;

pub use finder::{is_ours, object_at, prepare};
pub use handles::SeenHandles;
pub use links::{find_after_us, find_before_us};
pub use list::{List, with_list};
pub use maps::mapped_path;
pub use object::Object;
pub use symbols::{Definition, Import, Name, Symbols};
