//! The layer of OpenCL. Each of its [`rows`] times a call on the host. Kernels and copies get an event, from which
//! [`commands`] later reads the device's own times. For that, [`queues`] turns on profiling behind the program's back.

mod api;
mod calls;
mod commands;
mod errors;
mod objects;
mod queues;
mod rows;

pub use commands::at_wall_end;
pub use objects::at_exit;
pub use rows::ROWS;
