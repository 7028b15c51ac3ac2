//! What sampling needs from an ELF file: its identity, its segments and its unwinding tables.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use framehop::ExplicitModuleSectionInfo;
use mprof_store::rank;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol};

use crate::settings::to_hex;

pub type Bytes = &'static [u8];

/// It borrows from a mapping that is never given up, and costs only the pages that are read.
pub struct Image {
    elf: ElfFile64<'static, Endianness>,
}

impl Image {
    /// Fills in what tells this build of the file from others.
    pub fn open(path: &Path, object: &mut rank::Object) -> Option<Self> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        // SAFETY: the rank runs this file's code, so it could not change without breaking the rank first.
        let mapping = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
        let image = Self::parse(Box::leak(Box::new(mapping)))?;
        object.build_id = to_hex(image.elf.build_id().ok().flatten().unwrap_or_default());
        object.file_bytes = metadata.len();
        object.modified_unix_ns = (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64;
        Some(image)
    }

    /// The kernel's code in every process, which for the rank is `length` bytes long.
    pub fn vdso(length: u64) -> Option<Self> {
        use std::os::unix::fs::FileExt;
        // SAFETY: the call takes no pointers.
        let ours = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
        let mut bytes = vec![0; length.min(1 << 20) as usize];
        File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, ours).ok()?;
        Self::parse(bytes.leak())
    }

    fn parse(bytes: Bytes) -> Option<Self> {
        ElfFile64::parse(bytes).ok().map(|elf| Self { elf })
    }

    /// How far a mapping of code lies from where the ELF headers put it.
    pub fn bias(&self, mapped: &Range<u64>, file_offset: u64) -> Option<u64> {
        let file_end = file_offset + (mapped.end - mapped.start);
        // With some linkers, segments share pages of the file.
        let segment =
            self.elf.segments().filter(|segment| segment.permissions().executable()).find(|segment| {
                let (start, length) = segment.file_range();
                start < file_end && file_offset < start + length
            })?;
        let unmoved = segment.address().wrapping_sub(segment.file_range().0).wrapping_add(file_offset);
        Some(mapped.start.wrapping_sub(unmoved))
    }

    pub fn unwinding_tables(&self) -> ExplicitModuleSectionInfo<Bytes> {
        let section = |name| self.elf.section_by_name(name);
        let range = |name| section(name).map(|found| found.address()..found.address() + found.size());
        let data = |name| section(name)?.data().ok();
        ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        }
    }

    /// The functions of the C library through which a runtime waits.
    pub fn waiting_functions(&self) -> Vec<Range<u64>> {
        let waits = |name: &str| matches!(name, "sched_yield" | "syscall") || name.starts_with("pthread_");
        let functions = self.elf.dynamic_symbols().filter(|symbol| symbol.name().is_ok_and(waits));
        functions.map(|symbol| symbol.address()..symbol.address() + symbol.size()).collect()
    }
}
