//! Says what would give names and lines to the code of an object that lacks them.

use std::path::Path;

use crate::own_frame::is_installed;

/// Has a list of files for each package of Debian or Ubuntu.
const DPKG_LISTS: &str = "/var/lib/dpkg/info";
const RPM_DATABASE: &str = "/var/lib/rpm";

/// A clause, such as "install the package cp2k-dbgsym, ...".
pub fn how_to_name(object: &str) -> String {
    let is_in_system = ["/usr/", "/lib", "/bin/"].iter().any(|root| object.starts_with(root));
    let is_packaged = is_in_system && is_installed(object) && !object.starts_with("/usr/local/");
    let debian = is_packaged.then(|| debian_package(Path::new(DPKG_LISTS), object)).flatten();
    let install = match debian {
        Some(package) => format!("install the package {package}-dbgsym"),
        None if is_packaged && Path::new(RPM_DATABASE).exists() => {
            "install the -debuginfo package of the one that `rpm -qf` names for it".to_owned()
        }
        None => return "build it with -g, and without -s or strip".to_owned(),
    };
    format!("{install} or use `debuginfod-find debuginfo`, and run `mprof merge` again")
}

fn debian_package(lists: &Path, object: &str) -> Option<String> {
    // `/lib` is a link to `/usr/lib`, and packages list their files under either.
    let in_root = |path: &str| path.strip_prefix("/usr").unwrap_or(path).to_owned();
    let real = Path::new(object).canonicalize().unwrap_or_else(|_| object.into());
    let wanted = in_root(real.to_str()?);
    std::fs::read_dir(lists).ok()?.flatten().find_map(|list| {
        let name = list.file_name();
        let package = name.to_str()?.strip_suffix(".list")?.split(':').next()?;
        let files = std::fs::read_to_string(list.path()).ok().filter(|files| files.contains(&wanted))?;
        files.lines().any(|file| in_root(file) == wanted).then(|| package.to_owned())
    })
}
