//! Whose code a frame is, as far as its files tell.

use mprof_store::profile::Location;
use mprof_store::terms::Library;

/// Code from here belongs to a compiler or to a library's headers, even where it is compiled into the program.
const SYSTEM_SOURCES: [&str; 5] =
    ["/usr/include/", "/usr/local/include/", "/usr/lib/gcc/", "/rustc/", "/include/c++/"];
/// Not all of `/usr`: some sites keep home directories there, and containers keep programs in `/usr/src`.
const SYSTEM_DIRECTORIES: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];
/// Where vendors, Spack, EasyBuild, Conda and Nix install, each package with its own `bin`, `lib` and `include`.
const SOFTWARE_TREES: [&str; 6] = ["/opt/", "/software/", "/envs/", "/conda/", "/nix/store/", "/cvmfs/"];
const PYTHON_PACKAGES: [&str; 4] = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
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
        let is_hidden = !is_named(frame) && (is_script || is_library(&frame.object));
        let is_system =
            is_system_source(&frame.file) && !lies_in_one_project(&frame.file, "/include/", &frame.object);
        let is_installed =
            is_installed(&frame.object) && !lies_in_one_project(&frame.object, "/bin/", &frame.file);
        if is_hidden || is_runtime(frame) || is_system {
            Self::System
        } else if is_installed || is_script && (is_installed_script(&frame.file) || is_generated(frame)) {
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

pub fn is_library(object: &str) -> bool {
    file_name(object).contains(".so")
}

/// Brackets stand for a function whose name is lost.
pub fn is_named(frame: &Location) -> bool {
    !frame.function.is_empty() && !frame.function.starts_with('[')
}

pub fn is_system_source(file: &str) -> bool {
    SYSTEM_SOURCES.iter().any(|source| file.contains(source))
        || file.starts_with("<frozen ")
        || is_in_software_tree(file, &["/include/"])
}

/// Users build in such trees too, so only the directories that an installation makes count.
fn is_in_software_tree(path: &str, directories: &[&str]) -> bool {
    let mut below_trees = SOFTWARE_TREES.iter().filter_map(|tree| Some(&path[path.find(tree)? + 1..]));
    below_trees.any(|below| directories.iter().any(|directory| below.contains(directory)))
}

/// Whether a file in a software tree lies beside another of the same project, as `~/software/solver/include/grid.h`
/// does beside `~/software/solver/build/solver`. A package's sources lie elsewhere.
fn lies_in_one_project(file: &str, directory: &str, other: &str) -> bool {
    let project =
        file.find(directory).map(|end| &file[..=end]).filter(|_| is_in_software_tree(file, &[directory]));
    project.is_some_and(|project| other.starts_with(project))
}

/// Libraries make functions at run time, under file names such as `<string>`. What users type has such names too.
fn is_generated(frame: &Location) -> bool {
    let is_typed = frame.function == "<module>"
        || ["<stdin>", "<ipython", "<python-input"].iter().any(|name| frame.file.starts_with(name));
    frame.file.starts_with('<') && !is_typed
}

/// CPython's own compiled code.
pub fn is_interpreter(object: &str) -> bool {
    let name = file_name(object);
    let version = name.strip_prefix("lib").unwrap_or(name).strip_prefix("python");
    version.is_some_and(|version| version.is_empty() || version.starts_with('3'))
}

pub fn is_runtime(frame: &Location) -> bool {
    is_runtime_object(&frame.object)
}

/// The library or interpreter of a language.
pub fn is_runtime_object(object: &str) -> bool {
    let name = file_name(object);
    // The kernel's vDSO has no path.
    let is_virtual = !name.is_empty() && name == object && name.contains("vdso");
    is_virtual
        || Library::of(name.as_bytes()).is_some_and(Library::is_runtime)
        || is_interpreter(object)
        || object.contains("/lib-dynload/")
}

pub fn is_installed(path: &str) -> bool {
    let below = ["/usr/local/", "/usr/", "/"].iter().find_map(|root| path.strip_prefix(root));
    let directory = below.and_then(|below| below.split_once('/')).map(|(directory, _)| directory);
    directory.is_some_and(|directory| SYSTEM_DIRECTORIES.contains(&directory))
        || PYTHON_PACKAGES.iter().any(|packages| path.contains(packages))
        || is_in_software_tree(path, &["/bin/", "/lib/", "/lib64/"])
}

/// An installer puts a package's command into `bin`, as a script without an ending.
fn is_installed_script(file: &str) -> bool {
    let is_command = file.rsplit_once("/bin/").is_some_and(|(_, name)| !name.contains(['.', '/']));
    is_command || is_installed(file)
}
