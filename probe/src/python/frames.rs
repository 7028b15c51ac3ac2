//! Where CPython 3.9 to 3.15 keep a thread's innermost frame, and its code and instruction.

use std::ffi::{CStr, c_int};

use super::field;

/// From 3.14 on, a reference in a frame has flags in its lowest bits.
const REFERENCE_FLAGS: usize = 7;
const OBJECT_TYPE: usize = 8;

#[derive(Clone, Copy)]
enum Instruction {
    /// An integer, in units of this many bytes.
    Index { at: usize, unit: c_int },
    /// A pointer into the instructions that follow the code object's fields.
    Pointer { at: usize, code_bytes: usize },
}

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The pointers to follow from the thread's state to the frame.
    path: &'static [usize],
    code: usize,
    instruction: Instruction,
}

impl Layout {
    /// `version` begins as in "3.12.1"; `code_bytes` is the size of a code object's fields.
    pub fn of(version: &CStr, code_bytes: usize) -> Option<Self> {
        let pointer = Instruction::Pointer { at: 56, code_bytes };
        let minor = version.to_bytes().strip_prefix(b"3.")?.split(|&byte| byte == b'.').next()?;
        let (path, code, instruction): (&[usize], _, _) = match minor {
            b"9" => (&[24], 32, Instruction::Index { at: 104, unit: 1 }),
            b"10" => (&[24], 32, Instruction::Index { at: 96, unit: 2 }),
            b"11" => (&[56, 8], 32, pointer),
            b"12" => (&[56, 0], 0, pointer),
            b"13" | b"14" | b"15" => (&[72], 0, pointer),
            _ => return None,
        };
        Some(Self { path, code, instruction })
    }

    /// The code object, and the offset of its present instruction.
    ///
    /// # Safety
    /// `thread` must be the calling thread's state, in an interpreter of this layout.
    #[inline]
    pub unsafe fn position(&self, thread: usize, code_type: usize) -> Option<(usize, c_int)> {
        // SAFETY: the caller's promise. Each pointer is null or valid.
        unsafe {
            let follow = |start, &offset| Some(field::<usize>(start, offset)).filter(|&next| next != 0);
            let frame = self.path.iter().try_fold(thread, follow)?;
            let code = field::<usize>(frame, self.code) & !REFERENCE_FLAGS;
            // The frames that mark a call from C hold no code.
            (code != 0 && field::<usize>(code, OBJECT_TYPE) == code_type).then_some(())?;
            let offset = match self.instruction {
                Instruction::Index { at, unit } => field::<c_int>(frame, at) * unit,
                Instruction::Pointer { at, code_bytes } => {
                    field::<usize>(frame, at).wrapping_sub(code + code_bytes) as c_int
                }
            };
            Some((code, offset))
        }
    }
}
