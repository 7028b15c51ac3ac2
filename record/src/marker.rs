//! The word on a thread's stack that tells a sample which kind of MPI call it lies in.

use crate::IN_MPI_MARKER;

const FUNCTION_SHIFT: u32 = 32;
const PASSED: u64 = 1 << 48;
const NESTED: u64 = 1 << 49;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The shim knows of this call. Every marker begins so.
    Seen,
    /// The shim only forwards it. `is_nested` says that the thread seemed to be within another call.
    Passed { function: u16, is_nested: bool },
}

impl Marker {
    pub fn word_at(self, address: u64) -> u64 {
        let detail = match self {
            Self::Seen => 0,
            Self::Passed { function, is_nested } => {
                PASSED | (u64::from(function) << FUNCTION_SHIFT) | if is_nested { NESTED } else { 0 }
            }
        };
        address ^ IN_MPI_MARKER ^ detail
    }

    pub fn read(word: u64, address: u64) -> Option<Self> {
        let detail = word ^ address ^ IN_MPI_MARKER;
        let passed =
            Self::Passed { function: (detail >> FUNCTION_SHIFT) as u16, is_nested: detail & NESTED != 0 };
        let marker = if detail == 0 { Self::Seen } else { passed };
        (marker.word_at(address) == word).then_some(marker)
    }
}
