//! A loaded program or library, as its segments describe it.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::Mutex;

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::links::our_address;
use super::symbols::Symbols;
use crate::kernel::call;
use crate::lock;

/// It points into the object, so only `bias` and `extent` may be used once that is unloaded.
#[derive(Clone, Copy)]
pub struct Object {
    /// What the loader added to the addresses in the object's headers.
    pub bias: usize,
    extent: (usize, usize),
    name: usize,
    headers: &'static [Elf64_Phdr],
}

impl Object {
    /// # Safety
    /// The values must be those of a loaded object.
    pub(super) unsafe fn new(
        bias: usize,
        name: *const c_char,
        headers: *const Elf64_Phdr,
        count: u16,
    ) -> Self {
        // SAFETY: the caller's promise.
        let headers = unsafe { std::slice::from_raw_parts(headers, count.into()) };
        let object = Self { bias, extent: (0, 0), name: name.expose_provenance(), headers };
        let widen =
            |(start, end): (usize, usize), part: Range<usize>| (start.min(part.start), end.max(part.end));
        Self { extent: object.segments(libc::PT_LOAD).fold((usize::MAX, 0), widen), ..object }
    }

    /// `None` unless the headers lie in the first page, as linkers place them.
    ///
    /// # Safety
    /// `start` must be the first page of a loaded object.
    pub(super) unsafe fn from_header(
        bias: usize,
        name: *const c_char,
        start: *const Elf64_Ehdr,
    ) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let Elf64_Ehdr { e_ident, e_phoff, e_phnum, .. } = *start;
            let end = e_phoff.saturating_add(u64::from(e_phnum) * size_of::<Elf64_Phdr>() as u64);
            (e_ident.starts_with(b"\x7fELF") && end <= 4096)
                .then(|| Self::new(bias, name, start.byte_add(e_phoff as usize).cast(), e_phnum))
        }
    }

    /// The path that the loader was given; empty for the program.
    pub fn name(self) -> &'static CStr {
        // SAFETY: it is null, or the loader's own string.
        if self.name == 0 { c"" } else { unsafe { CStr::from_ptr(self.name as *const c_char) } }
    }

    /// From its first byte to its last.
    pub fn extent(self) -> Range<usize> {
        self.extent.0..self.extent.1
    }

    fn range(self, header: &Elf64_Phdr) -> Range<usize> {
        let start = self.bias.wrapping_add(header.p_vaddr as usize);
        start..start + header.p_memsz as usize
    }

    fn segments(self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(move |header| self.range(header))
    }

    pub fn holds(self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    pub fn is_ours(self) -> bool {
        self.holds(our_address())
    }

    /// The segment that holds an address, if it has all of these `PF_` rights.
    fn segment_with(self, rights: u32, address: usize) -> Option<Range<usize>> {
        let loaded = self
            .headers
            .iter()
            .filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & rights == rights);
        loaded.map(|header| self.range(header)).find(|segment| segment.contains(&address))
    }

    /// From an address to the end of its segment.
    pub(crate) fn bytes_from(self, address: usize) -> Option<&'static [u8]> {
        let end = self.segment_with(libc::PF_R, address)?.end;
        // SAFETY: the range lies in a readable segment.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, end - address) })
    }

    /// Up to `count` bytes of code that end at an address.
    pub(crate) fn code_before(self, address: usize, count: usize) -> Option<&'static [u8]> {
        let segment = self.segment_with(libc::PF_R | libc::PF_X, address.checked_sub(1)?)?;
        let start = segment.start.max(address.saturating_sub(count));
        self.bytes_from(start)?.get(..address - start)
    }

    /// Where its `.eh_frame_hdr` lies.
    pub(crate) fn unwind_index(self) -> Option<usize> {
        self.segments(libc::PT_GNU_EH_FRAME).next().map(|index| index.start)
    }

    pub fn symbols(self) -> Option<Symbols> {
        // SAFETY: the object is loaded.
        unsafe { Symbols::read(self.bias, self.segments(libc::PT_DYNAMIC).next()?.start) }
    }

    pub fn build_id(self) -> Option<&'static [u8]> {
        const GNU_BUILD_ID: usize = 3;
        self.segments(libc::PT_NOTE).filter(|notes| self.holds(notes.start)).find_map(|notes| {
            // SAFETY: the segment lies within a loaded one.
            let mut rest = unsafe { std::slice::from_raw_parts(notes.start as *const u8, notes.len()) };
            loop {
                let word = |at: usize| Some(u32::from_ne_bytes(*rest.get(at..)?.first_chunk()?) as usize);
                let (start, length) = (12 + word(0)?.next_multiple_of(4), word(4)?);
                if word(8)? == GNU_BUILD_ID && rest.get(12..start)? == b"GNU\0" {
                    return rest.get(start..start + length);
                }
                rest = rest.get(start + length.next_multiple_of(4)..)?;
            }
        })
    }

    /// The protection that the loader has left on the page of `address`.
    fn protection(self, address: usize, page_bytes: usize) -> Option<i32> {
        let page_of = |address: usize| address & !(page_bytes - 1);
        if self
            .segments(libc::PT_GNU_RELRO)
            .any(|part| (page_of(part.start)..page_of(part.end)).contains(&address))
        {
            return Some(libc::PROT_READ);
        }
        let holds =
            |header: &&Elf64_Phdr| header.p_type == libc::PT_LOAD && self.range(header).contains(&address);
        let flags = self.headers.iter().find(holds)?.p_flags;
        let rights =
            [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        Some(rights.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, right)| right).sum())
    }

    /// Stores each value at its address, in protected pages too, as far as the kernel allows.
    ///
    /// # Safety
    /// The values must be harmless there. The loader must be done with those pages, or it could find
    /// them protected too early.
    pub unsafe fn overwrite(self, words: &mut [(usize, usize)]) {
        // Two threads must not open and close one page at the same time.
        static PROTECTION: Mutex<()> = Mutex::new(());
        let _alone = lock(&PROTECTION);
        // SAFETY: this query has no preconditions.
        let page_bytes = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        let mut rest = words;
        // Each round takes the words of one page.
        while let Some(&(first, _)) = rest.first() {
            let page = first & !(page_bytes - 1);
            let mut count = 0;
            for index in 0..rest.len() {
                if rest[index].0 & !(page_bytes - 1) == page {
                    rest.swap(count, index);
                    count += 1;
                }
            }
            let in_page;
            (in_page, rest) = rest.split_at_mut(count);
            let Some(before) = self.protection(first, page_bytes) else { continue };
            // SAFETY: the page is the object's, never loses a right, and gets its protection back.
            unsafe {
                let is_open = before & libc::PROT_WRITE != 0;
                let protect = |rights: i32| {
                    is_open || call(libc::SYS_mprotect, [page, page_bytes, rights as usize]).is_ok()
                };
                if protect(before | libc::PROT_WRITE) {
                    in_page
                        .iter()
                        .for_each(|&(address, value)| (address as *mut usize).write_volatile(value));
                    protect(before);
                }
            }
        }
    }
}
