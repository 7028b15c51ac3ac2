//! The functions that the compiler calls to copy, fill and compare memory.
//!
//! A sanitizer wraps the C library's, and cannot see our locks, so it would report races in our own data.
//! The accesses are volatile, or the compiler would turn each loop into a call of the function itself.

use std::ffi::c_int;

/// Makes these functions the ones that a library uses, without exporting them.
#[macro_export]
macro_rules! use_own_byte_functions {
    () => {
        $crate::use_own_byte_functions!(memcpy = copy, memmove = copy, memset = fill, memcmp = compare, bcmp = compare, strlen = length);
    };
    ($($name:ident = $function:ident),*) => {$(
        #[cfg(target_arch = "x86_64")]
        $crate::use_own_byte_functions!("jmp", $name, $function);
        #[cfg(target_arch = "aarch64")]
        $crate::use_own_byte_functions!("b", $name, $function);
    )*};
    ($jump:literal, $name:ident, $function:ident) => {
        std::arch::global_asm!(
            ".balign 4",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ": ", $jump, " {}"),
            sym $crate::bytes::$function,
        );
    };
}

/// # Safety
/// As for `memmove`.
pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize) -> *mut u8 {
    unsafe fn copy_as<T>(to: *mut T, from: *const T, count: usize) {
        // SAFETY: the caller's promise. Where the two overlap, each unit is read before it is overwritten.
        let one = |at: usize| unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) };
        if to.addr() <= from.addr() { (0..count).for_each(one) } else { (0..count).rev().for_each(one) }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match (to.addr() | from.addr() | bytes) % size_of::<u64>() {
            0 => copy_as::<u64>(to.cast(), from.cast(), bytes / size_of::<u64>()),
            _ => copy_as(to, from, bytes),
        }
    }
    to
}

/// # Safety
/// As for `memset`.
pub unsafe extern "C" fn fill(to: *mut u8, value: c_int, bytes: usize) -> *mut u8 {
    let words = if to.addr().is_multiple_of(size_of::<u64>()) { bytes / size_of::<u64>() } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        (0..words)
            .for_each(|at| to.cast::<u64>().add(at).write_volatile(u64::from_ne_bytes([value as u8; 8])));
        (words * size_of::<u64>()..bytes).for_each(|at| to.add(at).write_volatile(value as u8));
    }
    to
}

/// # Safety
/// As for `memcmp`.
pub unsafe extern "C" fn compare(one: *const u8, other: *const u8, bytes: usize) -> c_int {
    // SAFETY: the caller's promise.
    let byte = |start: *const u8, at| c_int::from(unsafe { start.add(at).read_volatile() });
    (0..bytes).map(|at| byte(one, at) - byte(other, at)).find(|&difference| difference != 0).unwrap_or(0)
}

/// # Safety
/// As for `strlen`.
pub unsafe extern "C" fn length(text: *const u8) -> usize {
    // SAFETY: the caller's promise.
    (0..).take_while(|&at| unsafe { text.add(at).read_volatile() } != 0).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_and_overlap_gives_what_the_standard_library_gives() {
        #[repr(align(8))]
        struct Aligned([u8; 64]);
        for (from, to, bytes) in
            (0..17).flat_map(|a| (0..17).flat_map(move |b| (0..33).map(move |n| (a, b, n))))
        {
            let mut expected: [u8; 64] = std::array::from_fn(|at| (63 - at as u8) * 4);
            let mut ours = Aligned(expected);
            let start = ours.0.as_mut_ptr();
            // SAFETY: all ranges lie within the array, whose last byte is 0.
            unsafe {
                assert_eq!(length(start.add(from)), 63 - from);
                let order = expected[from..][..bytes].cmp(&expected[to..][..bytes]);
                assert_eq!(compare(start.add(from), start.add(to), bytes).cmp(&0), order);
                copy(start.add(to), start.add(from), bytes);
                expected.copy_within(from..from + bytes, to);
                assert_eq!(*start.cast::<[u8; 64]>(), expected);
                fill(start.add(from), 0x1ab, bytes);
                expected[from..][..bytes].fill(0xab);
                assert_eq!(*start.cast::<[u8; 64]>(), expected);
            }
        }
    }
}
