//! Compiles test programs, and keeps them until their sources or flags change.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::{Cmd, Mpi, in_repository, in_tests};

pub struct Build<'a> {
    mpi: Option<&'a Mpi>,
    source: PathBuf,
    flags: Vec<OsString>,
    name: OsString,
}

impl<'a> Build<'a> {
    pub(super) fn new(mpi: Option<&'a Mpi>, source: &Path) -> Self {
        let name = source.file_stem().unwrap().to_owned();
        Build { mpi, source: in_tests(source), flags: Vec::new(), name }
    }

    /// For the system's own compilers. `source` is relative to `tests/`.
    pub fn without_mpi(source: impl AsRef<Path>) -> Self {
        Build::new(None, source.as_ref())
    }

    /// Flags, libraries and further sources. They follow `-g -O1 SOURCE`.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// The file name of the result; by default the source's, less its extension.
    pub fn named(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// Makes a shared library, such as `libplugin.so`.
    pub fn shared(self, name: &str) -> Self {
        self.flags(["-shared", "-fPIC"]).named(name)
    }

    /// The path of the result. Tests share it, so copy it before changing it.
    #[track_caller]
    pub fn build(mut self) -> PathBuf {
        let is_program = !self.flags.iter().any(|flag| flag == "-shared" || flag == "-c");
        if is_program && self.mpi.is_some_and(|mpi| mpi.name == Mpi::mpich().name) {
            let yielding = Build::without_mpi("support/yield.c").flags(["-c", "-fPIC"]).named("yield.o");
            self.flags.push(yielding.build().into());
        }
        let compiler = self.compiler();
        let folder = format!("programs/{:016x}", self.fingerprint(&compiler));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
        let _lock = lock(&folder);

        let result = folder.join(&self.name);
        if !result.exists() {
            let mut command = Cmd::new(compiler).current_dir(&folder);
            command = command.args(["-g", "-O1", "-o", ".unfinished"]).arg(&self.source).args(&self.flags);
            if let Some(mpi) = self.mpi {
                command = command.environment_of(mpi);
                command = command.args(mpi.prefix().map(|p| format!("-Wl,-rpath,{}/lib", p.display())));
            }
            command.succeeds();
            fs::rename(folder.join(".unfinished"), &result).unwrap();
        }
        result
    }

    fn compiler(&self) -> OsString {
        let (plain, wrapper) = match self.source.extension().and_then(OsStr::to_str) {
            Some("c") => ("cc", "mpicc"),
            Some("cc" | "cpp") => ("c++", "mpicxx"),
            Some("f" | "F" | "f90" | "F90") => ("gfortran", "mpif90"),
            _ => panic!("no compiler for {}", self.source.display()),
        };
        self.mpi.map_or(plain.into(), |mpi| mpi.tool(wrapper).into())
    }

    /// Covers the command, the files that it names, and the headers beside the source or in a `-I` folder.
    fn fingerprint(&self, compiler: &OsStr) -> u64 {
        let mut hasher = DefaultHasher::new();
        (compiler, &self.source, &self.flags, &self.name).hash(&mut hasher);
        let included = self.flags.iter().filter_map(|flag| flag.to_str()?.strip_prefix("-I")).map(Path::new);
        let mut files: Vec<PathBuf> = (included.chain(self.source.parent()))
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "h" || end == "hpp" || end == "inc"))
            .collect();
        files.sort();
        files.push(self.source.clone());
        files.extend(self.flags.iter().map(PathBuf::from).filter(|path| path.is_absolute()));
        for file in files {
            fs::read(file).ok().hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl Mpi {
    /// Builds a Cargo package that uses rsmpi, given relative to the repository, and gives its `program`.
    #[track_caller]
    pub fn build_package(&self, package: &str, program: &str) -> PathBuf {
        // One directory for all, so that only the bindings are built again for each library.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rsmpi");
        let _lock = lock(&target);

        // Cargo does not notice a change of MPICC. A setting of their own keeps each library's bindings apart.
        let units: u32 = self.name.bytes().map(u32::from).sum();
        let apart = format!("profile.dev.package.mpi-sys.codegen-units={units}");
        let cargo = Cmd::new(env!("CARGO")).current_dir(in_repository(package)).environment_of(self);
        let cargo = cargo.args(["build", "--config", &apart, "--target-dir"]).arg(&target);
        cargo.env("MPICC", self.tool("mpicc")).time_limit(1800).succeeds();

        // Cargo links its result into place anew on every build, so it can be moved away.
        let (built, result) = (target.join("debug").join(program), target.join(format!("{program}-{self}")));
        fs::rename(built, &result).unwrap();
        result
    }
}

/// Makes the folder, and keeps other tests out of it.
fn lock(folder: &Path) -> File {
    // A test that runs alone may need this folder, so nobody may hold it while waiting for that test.
    super::machine::share();
    fs::create_dir_all(folder).unwrap();
    let file = File::create(folder.join(".lock")).unwrap();
    file.lock().unwrap();
    file
}
