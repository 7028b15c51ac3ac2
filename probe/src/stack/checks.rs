//! The words of the stack that a path was read from. While they keep their values, the path is the same.
//!
//! They are the return addresses, and each saved register that gave the size of a frame. Return addresses
//! alone would not do: old ones survive in the unwritten parts of arrays of varying size.

use std::cell::{Cell, UnsafeCell};

use super::origin::Origin;
use crate::hint::unlikely;

/// So many are compared in each turn of the loop.
const GROUP: usize = 4;

#[derive(Clone, Copy)]
pub struct Check {
    pub address: usize,
    pub value: usize,
}

#[derive(Default)]
pub struct Checks {
    stack: Cell<usize>,
    /// Innermost first. The last group is filled up with its last check.
    groups: UnsafeCell<Box<[[Check; GROUP]]>>,
}

impl Checks {
    #[inline(always)]
    pub fn hold(&self, origin: Origin) -> bool {
        // SAFETY: no reference to the groups outlives a method, and the type is not `Sync`.
        let groups = unsafe { &*self.groups.get() };
        if groups.is_empty() {
            return true;
        }
        if unlikely(self.stack.get() != origin.stack()) {
            return false;
        }
        for group in groups {
            for &Check { address, value } in group {
                // SAFETY: the stack pointer and the words before this one are those that once led to this
                // address, so it lies in a live frame now too. That is why the first difference must end the loop.
                if unlikely(unsafe { (address as *const usize).read_volatile() } != value) {
                    return false;
                }
            }
        }
        true
    }

    /// Gives how many more words it now holds than before.
    pub fn replace(&self, origin: Origin, checks: &[Check]) -> usize {
        // SAFETY: as in `hold`.
        let groups = unsafe { &mut *self.groups.get() };
        let (before, count) = (groups.len(), checks.len().div_ceil(GROUP));
        if count != before {
            *groups = vec![[Check { address: 0, value: 0 }; GROUP]; count].into();
        }
        let filled_up = checks.iter().chain(checks.last().into_iter().cycle());
        groups.as_flattened_mut().iter_mut().zip(filled_up).for_each(|(place, check)| *place = *check);
        self.stack.set(origin.stack());
        count.saturating_sub(before) * GROUP
    }

    pub fn clear(&self) {
        // SAFETY: as in `hold`.
        unsafe { *self.groups.get() = Box::default() };
    }
}
