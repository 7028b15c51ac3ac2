//! What a file still tells of its functions once its table of symbols is gone.

use std::ops::Range;

use addr2line::gimli::{BaseAddresses, CieOrFde, EhFrame, NativeEndian, UnwindSection};

/// The extents of functions, by address. Stripping leaves them, since exceptions need them.
#[derive(Default)]
pub struct UnwindEntries(Vec<Range<u64>>);

impl UnwindEntries {
    /// From the section `.eh_frame`, as far as it is whole.
    pub fn read(section: &[u8], address: u64) -> Self {
        let section = EhFrame::new(section, NativeEndian);
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut entries = section.entries(&bases);
        let mut extents = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(EhFrame::cie_from_offset)
            {
                extents.push(entry.initial_address()..entry.end_address());
            }
        }
        extents.sort_unstable_by_key(|extent| (extent.start, extent.end));
        Self(extents)
    }

    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        let earlier = &self.0[..self.0.partition_point(|extent| extent.start <= address)];
        earlier.last().filter(|extent| extent.contains(&address)).cloned()
    }

    /// The C library has several variants of functions such as `memcpy`, and exports only a chooser that
    /// returns the address of the best. So the functions whose addresses a chooser takes bear its name.
    pub fn chosen_by(&self, x86_64_code: &[u8], address: u64) -> Vec<Range<u64>> {
        const LENGTH: usize = 7;
        let taken = |(at, instruction): (usize, &[u8])| match *instruction {
            // lea REGISTER, [rip + DISTANCE]
            [0x48 | 0x4c, 0x8d, operands, a, b, c, d] if operands & 0xc7 == 0x05 => {
                let next = address.checked_add((at + LENGTH) as u64)?;
                let target = next.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into())?;
                self.around(target).filter(|extent| extent.start == target)
            }
            _ => None,
        };
        x86_64_code.windows(LENGTH).enumerate().filter_map(taken).collect()
    }
}
