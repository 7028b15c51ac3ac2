//! The table of the kinds of work, each with the libraries and the functions that do it.

use crate::own_frame::file_name;

/// Work that is often the cause of a slow job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Formatting,
    /// Formatting within a call on a file, whose time is counted there already.
    Printing,
    Compression,
    /// Calls that a stream's buffer serves, which are not timed.
    Buffering,
    /// Allocating and copying.
    Churn,
    Interpreter,
    /// A tuned library passes the work on to its kernels. Only the reference one does it in the routine itself.
    ReferenceBlas,
    Unoptimised,
    /// Outside the parallel regions of a rank that has some.
    Serial,
}

impl Symptom {
    pub const COUNT: usize = Self::Serial as usize + 1;
}

#[derive(Debug)]
pub struct WorkKind {
    pub name: &'static str,
    /// Whatever it calls is of its kind too, as a copy within an FFT is.
    pub covers_callees: bool,
    /// It works on whole arrays, so its time remains when a loop of Python around it is cured.
    pub is_bulk: bool,
    pub symptom: Option<Symptom>,
    /// How the names of its files begin.
    libraries: &'static str,
    /// These count wherever they are linked. Names are compared without the underscores around them. A `*` ends a
    /// prefix, and a `?` stands for a space or for the letter of a precision.
    functions: &'static str,
}

const fn kind(name: &'static str, libraries: &'static str, functions: &'static str) -> WorkKind {
    WorkKind { name, covers_callees: true, is_bulk: false, symptom: None, libraries, functions }
}

impl WorkKind {
    const fn in_bulk(self) -> Self {
        Self { is_bulk: true, ..self }
    }

    const fn with(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }
}

/// The user's program, and any library that no row names.
pub static OWN: WorkKind = WorkKind { covers_callees: false, ..kind("own", "", "") };
pub static INTERPRETER: WorkKind =
    WorkKind { covers_callees: false, ..kind("interpreter", "", "").with(Symptom::Interpreter) };
/// The functions of Python's libraries that read and write tables as text.
static TEXT_IN_PYTHON: WorkKind =
    kind("formatting", "", "genfromtxt loadtxt savetxt read_csv to_csv").with(Symptom::Formatting);

/// Functions are looked up before libraries, so MKL's transforms are not BLAS.
static KINDS: [WorkKind; 13] = [
    kind("file_library", "", "fwrite* fread* fputs* fgets* fputc* fgetc* putc getc getline getdelim xdr_*").with(Symptom::Buffering),
    kind("blas", "", "?gemm ?trsm ?trmm ?syrk ?herk ?symm ?hemm ?syr2k ?her2k").in_bulk().with(Symptom::ReferenceBlas),
    kind("formatting", "", "printf printf_chk fprintf* vfprintf* fscanf* vfscanf* isoc99_fscanf isoc23_fscanf").with(Symptom::Printing),
    kind(
        "fft",
        "libfftw libmkl_cdft libcufft libkissfft libheffte libp3dfft _pocketfft pypocketfft",
        "fftw_* fftwf_* fftwl_* dfftw_* sfftw_* mkl_dft_* DftiCompute* kiss_fft* pocketfft::*",
    ).in_bulk(),
    kind(
        "blas",
        "libblas libcblas libopenblas libscipy_openblas libblis libflexiblas libflame liblapack libscalapack \
         libmkl_ libatlas libsatlas libtatlas libarmpl libsci_ libessl libgslcblas libelpa",
        "cblas_* mkl_blas_* mkl_lapack_* LAPACKE_* bli_* ATL_* ?gemm_* ?gemv ?gemv_* ?trsm_* ?trsv \
         ?symv ?hemv ?axpy ?scal ?copy ?swap ?dot ?dotc ?dotu ?nrm2 ?ger ?getrf ?getrs ?potrf ?geqrf ?gesvd ?syev* \
         ?heev* ?hegv*",
    ).in_bulk(),
    kind(
        "formatting",
        "libfmt",
        "printf* sprintf* snprintf* vsprintf* vsnprintf* asprintf* sscanf* fmt::* isoc99_* \
         isoc23_* strtod* strtof* strtold* strtol strtoul strtoll atof atoi gfortran_st_write* gfortran_st_read* \
         gfortran_transfer_* for_write_* for_read_* std::num_put* std::num_get* std::ostream::_M_insert* \
         std::istream::_M_extract* std::to_chars* std::from_chars* PyOS_double_to_string PyOS_string_to_double \
         PyUnicode_Format",
    ).with(Symptom::Formatting),
    kind(
        "compression",
        "libz. libz- libbz2 liblzma libzstd liblz4 libblosc libsz. libsz- libaec libsnappy libzfp libdeflate libSZ zlib.",
        "deflate_slow deflate_fast longest_match inflate_fast ZSTD_* LZ4_* BZ2_* lzma_* blosc_*",
    ).with(Symptom::Compression),
    kind(
        "allocation",
        "libjemalloc libtcmalloc libmimalloc libtbbmalloc",
        "malloc calloc realloc free cfree memalign posix_memalign aligned_alloc libc_malloc libc_calloc libc_realloc \
         libc_free int_malloc int_free operator?new* operator?delete* mmap munmap",
    ).with(Symptom::Churn),
    kind(
        "copying",
        "",
        "memcpy* memmove* memset* mempcpy* bcopy bzero intel_fast_mem* intel_avx_rep_mem* gfortran_internal_pack \
         gfortran_internal_unpack",
    ).with(Symptom::Churn),
    kind("maths", "libm. libm- libmvec libimf libsvml libamdlibm libquadmath", ""),
    kind("sorting", "", "std::__introsort_loop* std::__insertion_sort* std::__merge_sort_loop*").in_bulk(),
    WorkKind { covers_callees: false, ..kind("numpy", "_multiarray_umath _umath_linalg", "") },
    WorkKind {
        covers_callees: false,
        ..kind("file_library", "libhdf5 libnetcdf libpnetcdf libadios libcfitsio", "")
    },
];

pub fn named_kind(object: &str, function: &str) -> Option<&'static WorkKind> {
    let (library, function) = (file_name(object), function.trim_matches('_'));
    let by_function =
        |kind: &&WorkKind| kind.functions.split_ascii_whitespace().any(|pattern| fits(pattern, function));
    let by_library =
        |kind: &&WorkKind| kind.libraries.split_ascii_whitespace().any(|start| library.starts_with(start));
    KINDS.iter().find(by_function).or_else(|| KINDS.iter().find(by_library))
}

pub fn kind_in_python(function: &str) -> Option<&'static WorkKind> {
    TEXT_IN_PYTHON.functions.split(' ').any(|name| name == function).then_some(&TEXT_IN_PYTHON)
}

fn fits(pattern: &str, name: &str) -> bool {
    let (start, is_prefix) = pattern.strip_suffix('*').map_or((pattern, false), |start| (start, true));
    let is_alike =
        |(wanted, letter): (u8, u8)| wanted == letter || wanted == b'?' && b"sdcz ".contains(&letter);
    (name.len() == start.len() || is_prefix && name.len() > start.len())
        && start.bytes().zip(name.bytes()).all(is_alike)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_told_by_its_function_or_its_library() {
        let cases = [
            ("/usr/lib/libfftw3.so.3", "n2bv_6", Some("fft")),
            ("/opt/mkl/libmkl_avx2.so.2", "mkl_dft_avx2_coDFTColBatch", Some("fft")),
            ("/opt/mkl/libmkl_avx2.so.2", "[libmkl_avx2.so.2+0x40]", Some("blas")),
            ("/home/a/solver", "zgemm_", Some("blas")),
            ("/lib/libc.so.6", "__fprintf_chk", Some("formatting")),
            ("/lib/libstdc++.so.6", "operator new[]", Some("allocation")),
            ("/lib/libm.so.6", "exp", Some("maths")),
            ("/lib/libmumps.so", "dmumps_", None),
            ("/lib/libzoltan.so", "partition", None),
            ("/home/a/universe", "inflate", None),
            ("/home/a/solver", "free_energy", None),
            ("/home/a/solver", "xdot", None),
        ];
        for (object, function, kind) in cases {
            assert_eq!(named_kind(object, function).map(|kind| kind.name), kind, "{function}");
        }
    }
}
