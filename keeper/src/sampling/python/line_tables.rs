//! The line of an instruction, from the three kinds of table that CPython has had.

/// `offset` is in bytes. `None` for an instruction that the compiler has added.
pub fn line_at(minor: u32, table: &[u8], first_line: i64, offset: i64) -> Option<u32> {
    let line = match minor {
        // A frame that has not begun.
        _ if offset < 0 => Some(first_line),
        9 => Some(by_starts(table, first_line, offset)),
        10 => by_lengths(table, first_line, offset),
        _ => by_locations(table, first_line, offset),
    };
    u32::try_from(line?).ok()
}

/// Pairs: the distance to where the line changes, and by how much.
fn by_starts(table: &[u8], mut line: i64, mut offset: i64) -> i64 {
    for &[distance, change] in table.as_chunks().0 {
        offset -= i64::from(distance);
        if offset < 0 {
            break;
        }
        line += i64::from(change as i8);
    }
    line
}

/// Pairs: the length of a range, and how its line differs from the one before.
fn by_lengths(table: &[u8], mut line: i64, mut offset: i64) -> Option<i64> {
    for &[length, change] in table.as_chunks().0 {
        let change = Some(change as i8).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        offset -= i64::from(length);
        if offset < 0 {
            return change.map(|_| line);
        }
    }
    None
}

/// Entries of varying size, of which only the first byte has its top bit set.
fn by_locations(table: &[u8], mut line: i64, mut offset: i64) -> Option<i64> {
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (form, instructions) = (entry[0] >> 3 & 15, (entry[0] & 7) + 1);
        line = line.saturating_add(match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        offset -= 2 * i64::from(instructions);
        if offset < 0 {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits a byte, lowest first; the seventh says that more follow. The number's lowest bit is its sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 64 == 0).map_or(0, |last| last + 1).min(6);
    let number = bytes[..length].iter().rev().fold(0, |number, byte| number << 6 | i64::from(byte & 63));
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tables are those of a loop over two lines and a `return` 200 lines later, and the lines are what
    /// each version's `dis.findlinestarts` gives.
    #[test]
    fn each_version_has_the_lines_that_python_itself_finds() {
        let recent = [
            128, 0, 219, 13, 14, 136, 1, 216, 12, 13, 138, 1, 241, 3, 0, 14, 15, 240, 82, 6, 0, 12, 13, 128,
            72,
        ];
        let older_starts = [(0, 2), (8, 3), (14, 203)];
        for (minor, table, starts, end) in [
            (9, &[0, 1, 8, 1, 6, 127, 0, 73][..], &older_starts[..], 18),
            (10, &[8, 1, 6, 1, 0, 127, 4, 73], &older_starts, 18),
            (13, &recent, &[(0, 1), (2, 2), (12, 3), (20, 2), (24, 203)], 28),
        ] {
            for offset in (0..end).step_by(2) {
                let expected = starts.iter().rfind(|(start, _)| *start <= offset).map(|&(_, line)| line);
                assert_eq!(line_at(minor, table, 1, offset), expected, "3.{minor} at {offset}");
            }
        }
    }
}
