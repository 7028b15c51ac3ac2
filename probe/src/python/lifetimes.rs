//! Tells a code object from a later one at the same address, without keeping it alive: programs that call
//! `eval` in a loop make millions. The type's destructor is wrapped, to count the deaths at each address.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use crate::index::mix;

/// Addresses that share a counter only cost each other a second look.
const COUNTER_BITS: u32 = 14;

static DEATHS: [AtomicU32; 1 << COUNTER_BITS] = [const { AtomicU32::new(0) }; 1 << COUNTER_BITS];
static DESTRUCTOR: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn deaths_at(code: usize) -> &'static AtomicU32 {
    &DEATHS[(mix(code as u64) >> (u64::BITS - COUNTER_BITS)) as usize]
}

#[inline]
pub fn of(code: usize) -> u32 {
    deaths_at(code).load(Ordering::Relaxed)
}

extern "C-unwind" fn destroy(code: usize) {
    deaths_at(code).fetch_add(1, Ordering::Relaxed);
    // SAFETY: `watch` has stored the type's own destructor.
    unsafe {
        std::mem::transmute::<usize, extern "C-unwind" fn(usize)>(DESTRUCTOR.load(Ordering::Acquire))(code)
    }
}

/// # Safety
/// `place` must hold the destructor of the type of code objects. Call this once.
pub unsafe fn watch(place: usize) {
    // SAFETY: the caller's promise. Types are writable, and another thread reads either value whole.
    let destructor = unsafe { AtomicUsize::from_ptr(place as *mut usize) };
    DESTRUCTOR.store(destructor.load(Ordering::Relaxed), Ordering::Release);
    destructor.store(destroy as *const () as usize, Ordering::Release);
}
