//! Reads `/proc/PID/maps`, and finds the files behind the kernel's names.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::procfs::Proc;

pub const DELETED: &[u8] = b" (deleted)";
/// The kernel writes a newline so, and these four characters too.
const NEWLINE: &[u8] = br"\012";

/// The range, file offset and path of each executable mapping.
pub fn executable(proc: &Proc) -> Vec<(Range<u64>, u64, Vec<u8>)> {
    let maps = proc.bytes("maps").unwrap_or_default();
    let spell = |(range, file_offset, path)| {
        let path = true_spelling(proc, &range, path);
        (range, file_offset, path)
    };
    maps.split(|&byte| byte == b'\n').filter_map(executable_line).map(spell).collect()
}

fn executable_line(line: &[u8]) -> Option<(Range<u64>, u64, &[u8])> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let (range, _, file_offset) = (text()?, text().filter(|access| access.contains('x'))?, text()?);
    let number = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = range.split_once('-')?;
    Some((
        number(start)?..number(end)?,
        number(file_offset)?,
        fields.nth(2).unwrap_or_default().trim_ascii_start(),
    ))
}

fn link_to(proc: &Proc, range: &Range<u64>) -> Option<PathBuf> {
    proc.path(&format!("map_files/{:x}-{:x}", range.start, range.end))
}

fn linked_path(proc: &Proc, range: &Range<u64>) -> Option<Vec<u8>> {
    Some(link_to(proc, range)?.read_link().ok()?.into_os_string().into_vec())
}

/// Whether that very file, not deleted since, lies there. This is far quicker than reading all the maps.
pub fn still_holds(proc: &Proc, range: &Range<u64>, path: &[u8]) -> bool {
    linked_path(proc, range).is_some_and(|linked| linked == path)
}

fn true_spelling(proc: &Proc, range: &Range<u64>, written: &[u8]) -> Vec<u8> {
    if !written.windows(NEWLINE.len()).any(|part| part == NEWLINE) {
        return written.into();
    }
    if let Some(path) = linked_path(proc, range) {
        return path;
    }
    let (mut path, mut rest) = (Vec::new(), written);
    while let Some((&first, others)) = rest.split_first() {
        let (byte, after) = rest.strip_prefix(NEWLINE).map_or((first, others), |after| (b'\n', after));
        path.push(byte);
        rest = after;
    }
    path
}

/// A mapped file.
pub struct Origin {
    /// Where it lay when it was loaded.
    pub name: PathBuf,
    /// Where it can be opened now.
    pub place: Option<PathBuf>,
}

impl Origin {
    pub fn of(proc: &Proc, range: &Range<u64>, path: &[u8]) -> Self {
        let as_path = |bytes| Path::new(OsStr::from_bytes(bytes));
        let written = as_path(path);
        let Some(name) = path.strip_suffix(DELETED).filter(|_| !written.exists()) else {
            return Self { name: written.into(), place: Some(written.into()) };
        };
        // A deleted program can still be opened by anyone, but a deleted library only by root.
        let program = proc.path("exe").filter(|link| link.read_link().is_ok_and(|target| target == written));
        Self { name: as_path(name).into(), place: program.or_else(|| link_to(proc, range)) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_newline_is_restored_even_after_the_rank_has_gone() {
        let line = br"1000-3000 r-xp 00002000 fe:00 7      /a\012b c/\012\01";
        let (range, file_offset, written) = executable_line(line).unwrap();
        assert_eq!((range.clone(), file_offset), (0x1000..0x3000, 0x2000));
        assert_eq!(true_spelling(&Proc::of(0), &range, written), b"/a\nb c/\n\\01");
        assert_eq!(executable_line(b"1000-3000 rw-p 00002000 fe:00 7 /a"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_path_reads_back_and_any_line_gives_a_part_of_itself(path in any::<Vec<u8>>(), junk in "[0-9a-fx /-]{0,60}") {
            let path = [b"/", &path[..]].concat();
            let line = [b"1000-3000 r-xp 00002000 fe:00 7   ", &path[..]].concat();
            prop_assert_eq!(executable_line(&line), Some((0x1000..0x3000, 0x2000, &path[..])));
            prop_assert!(executable_line(junk.as_bytes()).is_none_or(|(.., path)| junk.as_bytes().ends_with(path)));
        }
    }
}
