//! Reads the Python frames of the calling thread, in CPython 3.9 and later.

mod interpreter;
mod lifetimes;

pub use interpreter::{Frame, Interpreter, Position};
