//! Gives each file its name and its row. This is the cold path of [`super::known`].

use std::collections::BTreeMap;
use std::ffi::{CString, c_int};
use std::sync::Mutex;

use mprof_probe::index::digest_bytes;
use mprof_probe::kernel::{address, call, place};
use mprof_probe::{lock, resources, runtime};
use mprof_record::layers::Layer;
use mprof_record::{NONE, OTHER, Resource, resource_kind};

const MOST_NAME_BYTES: usize = libc::PATH_MAX as usize;

/// All that lies below one of these is one file to us: a program reads hundreds there, and has no say in it.
const SYSTEM_TREES: [&str; 7] = ["/proc/", "/sys/", "/etc/", "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];
/// The same for Python's modules, wherever they are.
const PYTHON_TREES: [&str; 5] =
    ["/lib/python3", "/lib64/python3", "/site-packages", "/dist-packages", "/__pycache__"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its layer is off.
    Ignored,
    File,
    /// One of the trees above. The callers of its calls are not followed.
    System,
    /// Or a socket, or anything else that waits for its other end.
    Pipe,
}

#[derive(Clone, Copy)]
pub struct Named {
    pub kind: Kind,
    pub resource: u32,
}

/// By the digest of the name.
static ROWS: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

/// `None` for a number that is not open.
pub fn of_descriptor(descriptor: c_int) -> Option<Named> {
    let target = link_of(descriptor)?;
    let is_path = target.starts_with(b"/");
    Some(match descriptor {
        1 | 2 if !is_path || target.starts_with(b"/dev/pts/") => {
            row(Kind::File, if descriptor == 1 { b"<stdout>" } else { b"<stderr>" })
        }
        // A number follows, which is the same for no two.
        _ if !is_path => row(Kind::Pipe, &[b"<", target.split(|&byte| byte == b':').next()?, b">"].concat()),
        _ if is_pipe(descriptor) => row(Kind::Pipe, &target),
        _ => of_absolute(target.strip_suffix(b" (deleted)").unwrap_or(&target)),
    })
}

/// `directory` is a descriptor, or `AT_FDCWD`.
pub fn of_path(directory: c_int, path: &[u8]) -> Option<Named> {
    let base = match directory {
        _ if path.starts_with(b"/") => Vec::new(),
        libc::AT_FDCWD => working_directory()?,
        _ => link_of(directory).filter(|base| base.starts_with(b"/"))?,
    };
    Some(of_absolute(&joined(&base, &path[..path.len().min(MOST_NAME_BYTES)])))
}

/// Unlike `fstat`, this asks no server of a network's file system.
pub fn is_pipe(descriptor: c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { call(libc::SYS_fcntl, [descriptor as usize, libc::F_GETPIPE_SZ as usize]) }.is_ok()
}

fn of_absolute(name: &[u8]) -> Named {
    match tree_of(name) {
        Some(tree) => row(Kind::System, &[tree, b"/*"].concat()),
        None => row(Kind::File, name),
    }
}

fn tree_of(name: &[u8]) -> Option<&[u8]> {
    let system =
        SYSTEM_TREES.iter().find(|tree| name.starts_with(tree.as_bytes())).map(|tree| tree.len() - 1);
    let python = |tree: &&str| {
        let end = name.windows(tree.len()).position(|part| part == tree.as_bytes())? + tree.len();
        Some(end + name[end..].iter().take_while(|&&byte| byte != b'/').count())
    };
    system.or_else(|| PYTHON_TREES.iter().find_map(python)).map(|end| &name[..end])
}

/// Without `.` and `..`. Links are not followed, which would take a call of the file system for each part.
fn joined(base: &[u8], path: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    for part in [base, path].into_iter().flat_map(|text| text.split(|&byte| byte == b'/')) {
        match part {
            b"" | b"." => {}
            b".." => name.truncate(name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            _ => name.extend(b"/".iter().chain(part)),
        }
    }
    if name.is_empty() { b"/".into() } else { name }
}

#[inline(never)]
fn row(kind: Kind, name: &[u8]) -> Named {
    let layer = if kind == Kind::Pipe { Layer::Threads } else { Layer::Files };
    if !runtime::settings().is_some_and(|settings| settings.is_on(layer)) {
        return Named { kind: Kind::Ignored, resource: OTHER };
    }
    let (rows, id) = (&mut *lock(&ROWS), digest_bytes(name));
    let resource = rows.get(&id).copied().or_else(|| {
        let blank = Resource { id, kind: resource_kind::PATH, size: 1, path: NONE, ..Resource::default() };
        resources::add(layer, name, blank).map(|(number, _)| *rows.entry(id).or_insert(number))
    });
    Named { kind, resource: resource.unwrap_or(OTHER) }
}

#[inline(never)]
fn link_of(descriptor: c_int) -> Option<Vec<u8>> {
    // The process's own entry is gone once its main thread has left.
    let link = CString::new(format!("/proc/thread-self/fd/{descriptor}")).ok()?;
    let mut target = vec![0; MOST_NAME_BYTES];
    let words = [libc::AT_FDCWD as usize, address(&*link), place(&mut *target), MOST_NAME_BYTES];
    // SAFETY: the link is a C string, and the buffer has that length.
    target.truncate(unsafe { call(libc::SYS_readlinkat, words) }.ok()?);
    Some(target)
}

fn working_directory() -> Option<Vec<u8>> {
    let mut name = vec![0; MOST_NAME_BYTES];
    // SAFETY: the buffer has that length.
    let with_end = unsafe { call(libc::SYS_getcwd, [place(&mut *name), MOST_NAME_BYTES]) }.ok()?;
    name.truncate(with_end.checked_sub(1)?);
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_of_a_file_have_one_name() {
        for path in ["out/a", "./out//a", "../run/out/./a", "x/../out/a/"] {
            assert_eq!(joined(b"/scratch/run", path.as_bytes()), b"/scratch/run/out/a");
        }
        assert_eq!(joined(b"/", b"../.."), b"/");
    }

    #[test]
    fn only_the_systems_trees_are_folded() {
        for (name, tree) in [
            ("/proc/self/status", Some("/proc")),
            ("/home/env/lib/python3.12/site-packages/numpy/version.py", Some("/home/env/lib/python3.12")),
            ("/home/fit/__pycache__/model.pyc", Some("/home/fit/__pycache__")),
            ("/processed/lib/table", None),
            ("/usr/share/potentials/Cu.eam", None),
        ] {
            assert_eq!(tree_of(name.as_bytes()), tree.map(str::as_bytes), "{name}");
        }
    }
}
