//! 64-bit ARM.

use super::target::Target;

pub const MOST_CALL_BYTES: u64 = 4;

const BTI_C: [u8; 4] = [0x5f, 0x24, 0x03, 0xd5];

/// With a link, it is a call.
fn branch(code: &[u8], start: u64, has_link: bool) -> Option<Target> {
    let (instruction, link) = (u32::from_le_bytes(*code.first_chunk()?), u32::from(has_link));
    if instruction >> 26 == 0b101 | link << 5 {
        return Some(Target::Address(start.wrapping_add_signed(((instruction as i32) << 6 >> 4).into())));
    }
    // To a register, with or without a signature.
    (instruction & 0xfeff_f000 == 0xd61f_0000 | link << 21).then_some(Target::Unknown)
}

/// The call that `code` ends with, at the address `end`.
pub fn calls_ending(code: &[u8], end: u64) -> impl Iterator<Item = Target> {
    code.last_chunk::<4>().and_then(|last| branch(last, end.wrapping_sub(4), true)).into_iter()
}

/// The jump that `code` begins with, at the address `start`.
pub fn jump_at(code: &[u8], start: u64) -> Option<Target> {
    branch(code, start, false).filter(|_| start.is_multiple_of(4))
}

/// Where a function leads if it begins by jumping on, perhaps after a landing pad.
pub fn jump_at_entry(code: &[u8], start: u64) -> Option<Target> {
    let rest = code.strip_prefix(&BTI_C).unwrap_or(code);
    let start = start + (code.len() - rest.len()) as u64;
    jump_at(rest, start).or_else(|| stub_slot(rest, start).map(Target::StoredAt))
}

/// A stub begins with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`.
fn stub_slot(code: &[u8], start: u64) -> Option<u64> {
    let [page, load] = code.as_chunks().0.first_chunk::<2>()?.map(u32::from_le_bytes);
    let pages = ((page as i32) << 8 >> 13 << 2) | (page >> 29 & 3) as i32;
    let slot =
        (start & !0xfff).wrapping_add_signed(i64::from(pages) << 12) + u64::from(load >> 10 & 0xfff) * 8;
    (page & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03ff == 0xf940_0211).then_some(slot)
}
