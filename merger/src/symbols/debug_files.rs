//! Finds the separate files of debug information that this machine has. It never asks the network.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::elf::Elf;

/// More directories to search like `/usr/lib/debug`, separated by colons.
const DEBUG_PATH_VARIABLE: &str = "MPROF_DEBUG_PATH";

fn debug_roots() -> Vec<PathBuf> {
    let added = std::env::var_os(DEBUG_PATH_VARIABLE).unwrap_or_default();
    let added = std::env::split_paths(&added).filter(|root| !root.as_os_str().is_empty());
    added.chain(["/usr/lib/debug".into()]).collect()
}

/// Where GDB and `debuginfod-find` keep what they have fetched.
fn debuginfod_caches() -> impl Iterator<Item = PathBuf> {
    let below = |(variable, rest): (&str, &str)| {
        std::env::var_os(variable).filter(|value| !value.is_empty()).map(|value| Path::new(&value).join(rest))
    };
    let caches = [
        ("DEBUGINFOD_CACHE_PATH", ""),
        ("XDG_CACHE_HOME", "debuginfod_client"),
        ("HOME", ".cache/debuginfod_client"),
        ("HOME", ".debuginfod_client_cache"),
    ];
    caches.into_iter().filter_map(below)
}

pub fn by_build_id(build_id: &str) -> Option<Elf> {
    // It comes from a file, and becomes part of a path.
    let is_hexadecimal = build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (head, tail) = build_id.split_at_checked(2).filter(|_| is_hexadecimal)?;
    let installed = debug_roots().into_iter().map(|root| root.join(format!(".build-id/{head}/{tail}.debug")));
    let fetched = debuginfod_caches().map(|cache| cache.join(build_id).join("debuginfo"));
    installed.chain(fetched).filter_map(|path| Elf::read(&path)).find(|file| file.build_id == build_id)
}

/// Looks where GDB does.
pub fn by_debug_link(own: &Elf) -> Option<Elf> {
    let (name, expected) = own.debug_link.as_ref()?;
    let real_path = own.path.canonicalize().ok()?;
    let beside = real_path.parent()?;
    let relative = beside.strip_prefix("/").ok()?;
    let mirrored = debug_roots().into_iter().map(|root| root.join(relative));
    let directories = [beside.to_owned(), beside.join(".debug")].into_iter().chain(mirrored);
    directories.map(|directory| directory.join(name)).filter_map(|path| Elf::read(&path)).find(|file| {
        let is_same_build = match own.build_id.as_str() {
            "" => checksum(&file.path) == Some(*expected),
            build_id => file.build_id == build_id,
        };
        is_same_build && file.path != real_path
    })
}

/// Distributions move what their debug files have in common into one more file.
pub fn shared_debug_file(debug: &Elf) -> Option<Elf> {
    let (path, build_id) = debug.shared_link.as_ref()?;
    let linked = Elf::read(&debug.path.canonicalize().ok()?.parent()?.join(path));
    linked.filter(|file| file.build_id == *build_id).or_else(|| by_build_id(build_id))
}

fn checksum(path: &Path) -> Option<u32> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let bytes = reader.fill_buf().ok()?;
        if bytes.is_empty() {
            return Some(hasher.finalize());
        }
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
}
