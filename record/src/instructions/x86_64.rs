//! x86-64. Instructions have no fixed length, so any bytes that could be one are taken for it.

use super::target::Target;

pub const MOST_CALL_BYTES: u64 = 7;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const BOUNDS_PREFIX: [u8; 1] = [0xf2];
/// The byte after 0xff tells these apart.
const INDIRECT_CALL: u8 = 2;
const INDIRECT_JUMP: u8 = 4;

fn relative(end: u64, distance: [u8; 4]) -> u64 {
    end.wrapping_add_signed(i32::from_le_bytes(distance).into())
}

/// The length of the indirect call or jump that `code` begins with.
fn indirect_length(code: &[u8], operation: u8) -> Option<usize> {
    let [0xff, operands, ref rest @ ..] = *code else { return None };
    let (mode, has_index) = (operands >> 6, operands >> 6 != 3 && operands & 7 == 4);
    let base = if has_index { *rest.first()? } else { operands } & 7;
    let distance = match mode {
        0 if base == 5 => 4,
        1 => 1,
        2 => 4,
        _ => 0,
    };
    (operands >> 3 & 7 == operation).then_some(2 + usize::from(has_index) + distance)
}

/// The calls that `code` may end with, at the address `end`.
pub fn calls_ending(code: &[u8], end: u64) -> impl Iterator<Item = Target> {
    (0..code.len()).filter_map(move |start| match code[start..] {
        [0xe8, a, b, c, d] => Some(Target::Address(relative(end, [a, b, c, d]))),
        ref rest => (indirect_length(rest, INDIRECT_CALL) == Some(rest.len())).then_some(Target::Unknown),
    })
}

/// The jump that `code` begins with, at the address `start`.
pub fn jump_at(code: &[u8], start: u64) -> Option<Target> {
    match *code {
        [0xe9, a, b, c, d, ..] => Some(Target::Address(relative(start + 5, [a, b, c, d]))),
        [0x0f, 0x80..=0x8f, a, b, c, d, ..] => Some(Target::Address(relative(start + 6, [a, b, c, d]))),
        [0xeb | 0x70..=0x7f, near, ..] => {
            Some(Target::Address(start.wrapping_add_signed(2 + near as i8 as i64)))
        }
        [0xff, 0x25, a, b, c, d, ..] => Some(Target::StoredAt(relative(start + 6, [a, b, c, d]))),
        _ => indirect_length(code, INDIRECT_JUMP).map(|_| Target::Unknown),
    }
}

/// Where a function leads if it begins by jumping on, perhaps after a landing pad.
pub fn jump_at_entry(code: &[u8], start: u64) -> Option<Target> {
    let rest = code.strip_prefix(&ENDBR64).unwrap_or(code);
    let rest = rest.strip_prefix(&BOUNDS_PREFIX).unwrap_or(rest);
    matches!(rest.first()?, 0xe9 | 0xeb | 0xff)
        .then(|| jump_at(rest, start + (code.len() - rest.len()) as u64))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_call_is_known_by_its_last_bytes() {
        let calls = |code: &[u8]| Vec::from_iter(calls_ending(code, 0x1000));
        assert_eq!(calls(&[0x90, 0x90, 0xe8, 0xf0, 0xff, 0xff, 0xff]), [Target::Address(0xff0)]);
        let indirect: [&[u8]; 7] = [
            &[0xff, 0xd0],
            &[0x41, 0xff, 0xd4],
            &[0xff, 0x50, 0x08],
            &[0xff, 0x54, 0x24, 0x08],
            &[0xff, 0x15, 1, 2, 3, 4],
            &[0xff, 0x90, 1, 2, 3, 4],
            &[0xff, 0x14, 0xc5, 1, 2, 3, 4],
        ];
        for code in indirect {
            assert_eq!(calls(code), [Target::Unknown], "{code:x?}");
            assert_eq!(calls(&[code, &[0x90]].concat()), [], "{code:x?}");
        }
        assert_eq!(calls(&[0xff, 0xe0]), []);
    }

    #[test]
    fn a_stub_leads_through_its_slot() {
        let stub = [&ENDBR64[..], &[0xf2, 0xff, 0x25, 0x10, 0, 0, 0]].concat();
        assert_eq!(jump_at_entry(&stub, 0x1000), Some(Target::StoredAt(0x101b)));
        assert_eq!(jump_at_entry(&[0x74, 0x10], 0x1000), None);
    }
}
