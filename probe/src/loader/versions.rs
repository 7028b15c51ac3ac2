//! Reads an object's lists of the versions of symbols that it defines, and of those that it needs.

/// Lower numbers stand for no version.
const FIRST_VERSION: u16 = 2;

/// # Safety
/// There must be a `T` at that offset.
unsafe fn field<T: Copy>(entry: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { ((entry + offset) as *const T).read_unaligned() }
}

/// # Safety
/// Each entry must hold the distance to the next, or 0, at that offset.
unsafe fn chain(first: usize, offset: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(first), move |&entry| {
        // SAFETY: the caller's promise.
        let distance: u32 = unsafe { field(entry, offset) };
        (distance != 0).then_some(entry + distance as usize)
    })
}

/// The offset of the version's name among the object's strings.
///
/// # Safety
/// `list` must be an object's first `Elf64_Verdef`.
pub unsafe fn defined(list: usize, number: u16) -> Option<usize> {
    // SAFETY: the offsets are those of `vd_next`, `vd_ndx`, `vd_aux` and `vda_name`.
    unsafe {
        let entry =
            chain(list, 16).find(|&entry| number >= FIRST_VERSION && field::<u16>(entry, 4) == number)?;
        Some(field::<u32>(entry, field::<u32>(entry, 12) as usize) as usize)
    }
}

/// As [`defined`].
///
/// # Safety
/// `list` must be an object's first `Elf64_Verneed`.
pub unsafe fn needed(list: usize, number: u16) -> Option<usize> {
    // SAFETY: the offsets are those of `vn_next`, `vn_aux`, `vna_next`, `vna_other` and `vna_name`.
    unsafe {
        let mut entries =
            chain(list, 12).flat_map(|library| chain(library + field::<u32>(library, 8) as usize, 12));
        let entry = entries.find(|&entry| number >= FIRST_VERSION && field::<u16>(entry, 6) == number)?;
        Some(field::<u32>(entry, 8) as usize)
    }
}
