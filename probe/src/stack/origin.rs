//! Where a walk up the stack begins.

const WORD: usize = size_of::<usize>();

/// Three words at the top of the frame of a call in progress: the caller's two base registers (`rbx` and
/// `rbp`, or `x19` and `x29`), and the return address. The caller's own frame begins right above them.
#[derive(Clone, Copy)]
pub struct Origin(usize);

impl Origin {
    /// # Safety
    /// The words must lie at this address of the calling thread's stack for as long as the origin is used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: the promise made to `at`.
        unsafe { *((self.0 + 2 * WORD) as *const usize) }
    }

    /// The caller's stack pointer.
    #[inline(always)]
    pub(crate) fn stack(self) -> usize {
        self.0 + 3 * WORD
    }

    pub(super) fn register_places(self) -> [usize; 2] {
        [self.0, self.0 + WORD]
    }
}
