//! The parts into which a rank's time outside MPI is split.

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

macro_rules! parts {
    ($($(#[$meaning:meta])* $part:ident, $seconds:ident, $nanoseconds:ident;)*) => {
        /// Its number is its place in the arrays below.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Part {
            $($(#[$meaning])* $part,)*
        }

        impl Part {
            pub const ALL: [Self; Self::COUNT] = [$(Self::$part),*];
            pub const COUNT: usize = [$(Self::$part),*].len();

            /// Its column, such as `work_s`.
            pub fn key(self) -> &'static str {
                [$(stringify!($seconds)),*][self as usize]
            }
        }

        /// Seconds, or their spreads over ranks.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Parts<T> {
            $(pub $seconds: T,)*
        }

        impl<T> Parts<T> {
            pub fn from_fn(mut of: impl FnMut(Part) -> T) -> Self {
                Self { $($seconds: of(Part::$part)),* }
            }

            pub fn get(&self, part: Part) -> &T {
                [$(&self.$seconds),*][part as usize]
            }
        }

        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
        pub struct PartsNs {
            $(pub $nanoseconds: u64,)*
        }

        impl PartsNs {
            pub fn from_array([$($nanoseconds),*]: [u64; Part::COUNT]) -> Self {
                Self { $($nanoseconds),* }
            }

            pub fn to_array(self) -> [u64; Part::COUNT] {
                [$(self.$nanoseconds),*]
            }
        }
    };
}

parts! {
    /// Running its own code.
    Work, work_s, work_ns;
    /// In the kernel, outside calls on files.
    Kernel, kernel_s, kernel_ns;
    Io, io_s, io_ns;
    /// Waiting for its other threads.
    Threads, threads_s, threads_ns;
    /// Waiting for a device, or in its runtime.
    Gpu, gpu_s, gpu_ns;
    /// Asleep for any other reason.
    Blocked, blocked_s, blocked_ns;
    /// Ready to run, without a CPU.
    NoCpu, no_cpu_s, no_cpu_ns;
}
