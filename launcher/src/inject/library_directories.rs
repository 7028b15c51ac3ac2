//! Judges directories as a home for the preloaded library: can it be named, loaded, trusted and seen?

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statfs, statvfs};
use rustix::process::{getegid, geteuid};

/// NFS, Lustre, GPFS, BeeGFS, Ceph, PanFS, CIFS, SMB2, WekaFS and Cray DVS.
const NETWORK_FILE_SYSTEMS: [u32; 10] = [
    0x6969,
    0x0bd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0x00c3_6400,
    0xaad7_aaea,
    0xff53_4d42,
    0xfe53_4d42,
    0x1803_1977,
    0x0e3a_bba1,
];

pub const NO_PLACE: &str = "no directory that the nodes share is private, executable and plainly named enough \
    for mprof's library, so ranks on other nodes may go unprofiled; use `LAUNCHER mprof exec -o DIR PROGRAM`";

/// Whether the library may be preloaded from `path`, which must be free of symbolic links.
pub fn is_fit(path: &Path) -> bool {
    let allows_execution = statvfs(path).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC));
    is_plain(path) && allows_execution && is_beyond_others_reach(path)
}

/// `LD_PRELOAD` and the launchers' hooks split at spaces, colons or commas, and pass through remote shells.
fn is_plain(path: &Path) -> bool {
    path.as_os_str().as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte))
}

/// Whoever may write to any directory above a file can swap that file.
fn is_beyond_others_reach(path: &Path) -> bool {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // In a user namespace the administrator's files have another owner than 0.
    let administrator = Path::new("/").metadata().map_or(0, |root| root.uid());
    path.ancestors().all(|ancestor| {
        ancestor.symlink_metadata().is_ok_and(|entry| {
            let has_private_group = entry.gid() == group && group == user;
            let others_write = entry.mode() & if has_private_group { 0o002 } else { 0o022 } != 0;
            let is_sticky = entry.is_dir() && entry.mode() & 0o1000 != 0;
            [user, administrator, 0].contains(&entry.uid()) && (!others_write || is_sticky)
        })
    })
}

pub fn is_on_network(path: &Path) -> bool {
    statfs(path).is_ok_and(|mount| NETWORK_FILE_SYSTEMS.contains(&(mount.f_type as u32)))
}

fn temporary_directories() -> [PathBuf; 4] {
    [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()]
}

/// The fit directories, those that other nodes most likely see first.
pub fn candidates(run_directory: &Path) -> Vec<PathBuf> {
    let is_temporary = |path: &Path| temporary_directories().iter().any(|root| path.starts_with(root));
    let beside_binary = std::env::current_exe().ok().and_then(|binary| Some(binary.parent()?.to_owned()));
    let of_the_job = [run_directory.to_owned(), ".".into()].map(|path| (path, true));
    let others = std::env::var_os("HOME").map(PathBuf::from).into_iter().chain(beside_binary);
    let others = others.chain(temporary_directories()).map(|path| (path, false));
    let resolve = |(path, of_the_job): (PathBuf, bool)| Some((path.canonicalize().ok()?, of_the_job));
    let mut places: Vec<_> = of_the_job.into_iter().chain(others).filter_map(resolve).collect();
    // A job in a network directory may span nodes, where a hook that only this node sees would stop its ranks.
    let must_be_shared = places.iter().any(|(path, of_the_job)| *of_the_job && is_on_network(path));
    places.retain(|(path, _)| is_fit(path) && (is_on_network(path) || !must_be_shared));
    places.sort_by_cached_key(|(path, of_the_job)| (!is_on_network(path), !of_the_job, is_temporary(path)));
    places.into_iter().map(|(path, _)| path).collect()
}

#[cfg(test)]
mod tests {
    use std::fs::{Permissions, create_dir_all, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_directory_below_one_that_others_may_write_to_is_not_trusted() {
        let root = tempfile::tempdir().unwrap();
        let open = root.path().canonicalize().unwrap().join("open");
        let private = open.join("private");
        create_dir_all(&private).unwrap();
        set_permissions(&private, Permissions::from_mode(0o700)).unwrap();
        for (mode, trusted) in [(0o755, true), (0o777, false), (0o1777, true)] {
            set_permissions(&open, Permissions::from_mode(mode)).unwrap();
            assert_eq!(is_beyond_others_reach(&private), trusted, "{mode:o}");
        }
    }
}
