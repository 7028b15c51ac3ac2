//! Asks the kernel which file is mapped at an address.

use std::ffi::CString;
use std::io::{BufRead, BufReader};

use crate::kernel::{self, Descriptor};

/// The kernel's name for a mapped file is absolute, whatever the program gave the loader.
pub fn mapped_path(address: usize) -> Option<CString> {
    // The kernel writes only as much as is read, and a node's shared memory makes the list long.
    let maps = BufReader::new(Descriptor::open_to_read(c"/proc/self/maps").ok()?);
    let listed = maps.split(b'\n').map_while(Result::ok).find_map(|mut line| {
        let (start, end) = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = line.iter().position(|&byte| byte == b'/')?;
        range.contains(&address).then(|| line.split_off(path))
    })?;
    let meant = meaning(&listed);
    if meant == listed {
        return CString::new(meant).ok();
    }
    // A file's own name may look like the kernel's marks.
    CString::new(listed)
        .ok()
        .filter(|path| kernel::size_and_time(path).is_some())
        .or_else(|| CString::new(meant).ok())
}

/// The kernel marks a removed file, and writes a newline as `\012`.
fn meaning(listed: &[u8]) -> Vec<u8> {
    let (mut rest, mut path) = (listed.strip_suffix(b" (deleted)").unwrap_or(listed), Vec::new());
    while let Some((&first, others)) = rest.split_first() {
        let (byte, others) = rest.strip_prefix(br"\012").map_or((first, others), |others| (b'\n', others));
        path.push(byte);
        rest = others;
    }
    path
}
