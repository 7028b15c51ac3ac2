//! Reads the memory of the rank while it runs on.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

/// The smallest page, so a block is readable whole or not at all.
const BLOCK_BYTES: u64 = 4096;
const MOST_BLOCKS: usize = 256;

/// It keeps what it has read until [`Self::forget`], since neighbouring words are wanted together.
pub struct Live {
    /// `None` if the rank could not hand its memory over.
    file: Option<File>,
    /// Positions in `blocks`, by address; `None` for what is unreadable.
    known: FxHashMap<u64, Option<usize>>,
    blocks: Vec<[u8; BLOCK_BYTES as usize]>,
}

impl Live {
    pub fn new(file: Option<File>) -> Self {
        Self { file, known: FxHashMap::default(), blocks: Vec::new() }
    }

    pub fn is_readable(&self) -> bool {
        self.file.is_some()
    }

    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// From an address to the end of its block.
    fn rest_of_block(&mut self, address: u64) -> Option<&[u8]> {
        let start = address - address % BLOCK_BYTES;
        if !self.known.contains_key(&start) {
            if self.known.len() == MOST_BLOCKS {
                self.forget();
            }
            let position = self.known.len();
            if position == self.blocks.len() {
                self.blocks.push([0; BLOCK_BYTES as usize]);
            }
            let read = self.file.as_ref()?.read_exact_at(&mut self.blocks[position], start);
            self.known.insert(start, read.ok().map(|()| position));
        }
        Some(&self.blocks[self.known[&start]?][(address - start) as usize..])
    }

    fn fill(&mut self, mut address: u64, mut buffer: &mut [u8]) -> Option<()> {
        while !buffer.is_empty() {
            let block = self.rest_of_block(address)?;
            let part = buffer.split_off_mut(..block.len().min(buffer.len()))?;
            part.copy_from_slice(&block[..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(())
    }

    pub fn array<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    /// As [`Self::array`], whatever has been read before.
    pub fn array_now<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.as_ref()?.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn bytes(&mut self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    pub fn holds(&mut self, address: u64, expected: &[u8]) -> bool {
        self.bytes(address, expected.len()).is_some_and(|found| found == expected)
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    /// `object` may be any value at all.
    pub fn field(&mut self, object: u64, offset: u64) -> Option<u64> {
        self.word(object.checked_add(offset)?)
    }

    /// A field that is not null.
    pub fn pointer(&mut self, object: u64, offset: u64) -> Option<u64> {
        self.field(object, offset).filter(|&pointer| pointer != 0)
    }
}

impl mprof_record::python::Memory for &mut Live {
    fn word(&mut self, address: usize) -> Option<usize> {
        Live::word(self, address as u64).map(|word| word as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_cross_blocks_and_fail_outside_the_memory() {
        let bytes: Vec<u8> = (0..2 * MOST_BLOCKS * BLOCK_BYTES as usize).map(|at| (at % 251) as u8).collect();
        let mut live = Live::new(File::open("/proc/self/mem").ok());
        assert!(live.bytes(bytes.as_ptr() as u64 + 3, bytes.len() - 3).unwrap() == bytes[3..]);
        assert_eq!([live.word(0), live.word(u64::MAX - 3), live.field(u64::MAX, 8)], [None; 3]);
        assert!(live.blocks.len() <= MOST_BLOCKS);
    }
}
