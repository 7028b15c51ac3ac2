//! Whose code a frame is, as far as its files tell.

use mprof_store::profile::Location;

/// Code from here belongs to a compiler or to a library's headers, even where it is compiled into the program.
const SYSTEM_SOURCES: [&str; 5] =
    ["/usr/include/", "/usr/local/include/", "/usr/lib/gcc/", "/rustc/", "/include/c++/"];
/// Not all of `/usr`: some sites keep home directories there, and containers keep programs in `/usr/src`.
const SYSTEM_DIRECTORIES: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];
const PYTHON_PACKAGES: [&str; 4] = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
/// What compilers link into every program of their language, by the file's name up to its first dot or dash.
const RUNTIMES: [&str; 21] = [
    "ld",
    "libc",
    "libm",
    "libmvec",
    "libdl",
    "librt",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libgfortran",
    "libquadmath",
    "libifcore",
    "libifcoremt",
    "libimf",
    "libsvml",
    "libintlc",
    "libgomp",
    "libomp",
    "libiomp5",
];

/// The later, the likelier it is that the user would edit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A language's runtime, a system header, or what a shared library does not name.
    System,
    /// A program or library that came as a package.
    Installed,
    /// Built elsewhere, and without lines.
    Built,
    Source,
}

impl Origin {
    pub fn of(frame: &Location) -> Self {
        let is_script = frame.object.is_empty();
        let is_hidden = !is_named(frame) && (is_script || file_name(&frame.object).contains(".so"));
        if is_hidden || is_runtime(frame) || is_system_source(&frame.file) {
            Self::System
        } else if is_installed(&frame.object) || is_script && is_installed_script(&frame.file) {
            Self::Installed
        } else if frame.line == 0 {
            Self::Built
        } else {
            Self::Source
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Brackets stand for a function whose name is lost.
pub fn is_named(frame: &Location) -> bool {
    !frame.function.is_empty() && !frame.function.starts_with('[')
}

pub fn is_system_source(file: &str) -> bool {
    SYSTEM_SOURCES.iter().any(|source| file.contains(source)) || file.starts_with("<frozen ")
}

/// CPython's own compiled code.
pub fn is_interpreter(frame: &Location) -> bool {
    let name = file_name(&frame.object);
    let version = name.strip_prefix("lib").unwrap_or(name).strip_prefix("python");
    version.is_some_and(|version| version.is_empty() || version.starts_with('3'))
}

pub fn is_runtime(frame: &Location) -> bool {
    let name = file_name(&frame.object);
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    // The kernel's vDSO has no path.
    let is_virtual = !name.is_empty() && name == frame.object && name.contains("vdso");
    is_virtual || name.contains(".so") && RUNTIMES.contains(&stem) || is_interpreter(frame)
}

pub fn is_installed(path: &str) -> bool {
    let below = ["/usr/local/", "/usr/", "/"].iter().find_map(|root| path.strip_prefix(root));
    let directory = below.and_then(|below| below.split_once('/')).map(|(directory, _)| directory);
    directory.is_some_and(|directory| SYSTEM_DIRECTORIES.contains(&directory))
        || PYTHON_PACKAGES.iter().any(|packages| path.contains(packages))
}

/// An installer puts a package's command into `bin`, as a script without an ending.
fn is_installed_script(file: &str) -> bool {
    let is_command = file.rsplit_once("/bin/").is_some_and(|(_, name)| !name.contains(['.', '/']));
    is_command || is_installed(file)
}
