//! Bob Jenkins's lookup3 hash, which HDF5 prescribes as the checksum of its own structures.

pub fn hash(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        for (position, &byte) in block.iter().enumerate() {
            state[position / 4] = state[position / 4].wrapping_add(u32::from(byte) << (position % 4 * 8));
        }
        if blocks.peek().is_some() {
            for (step, rotation) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
                let (this, next, last) = (step % 3, (step + 1) % 3, (step + 2) % 3);
                state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(rotation);
                state[last] = state[last].wrapping_add(state[next]);
            }
        } else {
            for (step, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
                let (this, last) = ((step + 2) % 3, (step + 1) % 3);
                state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(rotation));
            }
        }
    }
    state[2]
}

#[test]
fn published_values_agree() {
    assert_eq!(hash(b""), 0xdead_beef);
    assert_eq!(hash(b"Four score and seven years ago"), 0x1777_0551);
}
