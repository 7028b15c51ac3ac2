//! Finds a function's entry in an object's `.eh_frame`, through the sorted index in `.eh_frame_hdr`.
//!
//! The system's unwinder would do this too, but takes kilobytes of stack, and may take the loader's lock.

use super::encoding::Bytes;
use crate::loader::Object;

/// Pairs of 32-bit offsets from the start of the index, which is what every linker writes.
const INDEX_ENCODING: u8 = 0x3b;

/// The instructions that say how one function's frame changes as it runs.
pub struct Entry {
    pub start: usize,
    /// Those that it shares with other functions, and then its own.
    pub instructions: [Bytes; 2],
    pub code_unit: u64,
    pub data_unit: i64,
    pub return_register: u64,
}

/// `None` where the tables say nothing of the address, and for the frame that the kernel makes for a signal.
pub fn entry_for(object: Object, address: usize) -> Option<Entry> {
    let (start, place) = look_up(object, address)?;
    let mut own = record_at(object, place)?;
    let mut common = record_at(object, own.address().wrapping_sub(own.fixed(4)? as usize))?;
    let (_id, version) = (common.fixed(4)?, common.byte()?);
    let letter_count = common.0.iter().position(|&letter| letter == 0)?;
    let (letters, _end) = (common.take(letter_count as u64)?.0, common.byte()?);
    let (code_unit, data_unit) = (common.unsigned()?, common.signed()?);
    let return_register = match version {
        1 => common.byte()?.into(),
        3 => common.unsigned()?,
        _ => return None,
    };
    let encoding = match letters {
        [] => 0,
        [b'z', letters @ ..] => address_encoding(letters, common.block()?)?,
        _ => return None,
    };
    let (_start, length) = (own.encoded(encoding)?, own.encoded(encoding)?);
    if !letters.is_empty() {
        own.block()?;
    }
    (((address - start) as u64) < length).then_some(Entry {
        start,
        instructions: [common, own],
        code_unit,
        data_unit,
        return_register,
    })
}

/// The start of the last function at or before the address, and the place of its entry.
fn look_up(object: Object, address: usize) -> Option<(usize, usize)> {
    let base = object.unwind_index()?;
    let mut index = Bytes(object.bytes_from(base)?);
    let &[1, pointer_encoding, count_encoding, INDEX_ENCODING] = index.take(4)?.0 else { return None };
    index.encoded(pointer_encoding)?;
    let count = index.encoded(count_encoding)?;
    let pairs = index.take(count.checked_mul(8)?)?.0.as_chunks::<4>().0.as_chunks::<2>().0;
    let absolute = |offset: [u8; 4]| base.wrapping_add_signed(i32::from_le_bytes(offset) as isize);
    let after = pairs.partition_point(|&[start, _]| absolute(start) <= address);
    pairs.get(after.checked_sub(1)?).map(|&[start, place]| (absolute(start), absolute(place)))
}

fn record_at(object: Object, place: usize) -> Option<Bytes> {
    let mut bytes = Bytes(object.bytes_from(place)?);
    let length = bytes.fixed(4)?;
    bytes.take(length)
}

fn address_encoding(letters: &[u8], mut data: Bytes) -> Option<u8> {
    let mut encoding = 0;
    for letter in letters {
        match letter {
            b'R' => encoding = data.byte()?,
            b'L' => _ = data.byte()?,
            b'P' => _ = data.byte().and_then(|code| data.encoded(code))?,
            // Signed return addresses and tagged memory, on aarch64.
            b'B' | b'G' => {}
            _ => return None,
        }
    }
    Some(encoding)
}
