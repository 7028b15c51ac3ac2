//! The layer of `--wrap`: the patterns that name its functions, and the functions that it must leave alone.

use super::Class::{self, *};

pub const FAMILIES: &[(&str, Class)] = &[("library", Local), ("device runtime", DeviceWait)];

pub const MOST_PATTERNS: usize = 64;

const REFUSALS: [(&str, &str); 5] = [
    ("*setjmp vfork __vfork clone __clone getcontext", "it may return twice"),
    (
        "*longjmp __longjmp_chk setcontext swapcontext makecontext _Unwind_* __cxa_* __*_personality_* __morestack*",
        "it changes or unwinds the stack",
    ),
    (
        "dlopen dlmopen dlsym dlvsym dl_iterate_phdr _dl_* backtrace *mcount __fentry__ __libc_start_main",
        "it depends on who calls it",
    ),
    ("__tls_get_addr __errno_location __stack_chk_fail", "compilers call it behind the program's back"),
    ("MPI_* PMPI_* MPIX_* mpi_* pmpi_* mprof_*", "it is counted anyway"),
];

/// Why the function of this name is never wrapped.
pub fn refusal(name: &[u8]) -> Option<&'static str> {
    let is_among = |patterns: &str| patterns.split(' ').any(|pattern| matches(pattern.as_bytes(), name));
    REFUSALS.iter().find(|(patterns, _)| is_among(patterns)).map(|&(_, why)| why)
}

/// As in a shell: `*`, `?`, `[a-z]` and `[!a-z]`. It needs no memory, and time in proportion to both lengths.
pub fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // Where to try again, with one letter more for the last star.
    let mut after_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name) {
            ([], []) => return true,
            ([b'*', rest @ ..], _) => (pattern, after_star) = (rest, Some((rest, name))),
            _ => match (name.first().and_then(|&letter| after_letter(pattern, letter)), after_star) {
                (Some(rest), _) => (pattern, name) = (rest, &name[1..]),
                (None, Some((rest, [_, later @ ..]))) => {
                    (pattern, name, after_star) = (rest, later, Some((rest, later)))
                }
                (None, _) => return false,
            },
        }
    }
}

/// The rest of the pattern, if its first element admits the letter.
fn after_letter(pattern: &[u8], letter: u8) -> Option<&[u8]> {
    let (&first, rest) = pattern.split_first()?;
    if first != b'[' {
        return (first == b'?' || first == letter).then_some(rest);
    }
    let (set, rest) = rest.split_at(rest.iter().position(|&byte| byte == b']')?);
    let is_in_range = set.windows(3).any(|range| range[1] == b'-' && (range[0]..=range[2]).contains(&letter));
    ((is_in_range || set.contains(&letter)) != matches!(set.first(), Some(b'!' | b'^'))).then_some(&rest[1..])
}

/// In a form that no launcher's shell expands or splits.
pub fn encode(patterns: &[String]) -> String {
    patterns.join(",").bytes().map(|byte| format!("{byte:02x}")).collect()
}

pub fn decode(text: &str) -> Vec<Vec<u8>> {
    let bytes =
        text.as_bytes().chunks(2).filter_map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    let bytes = Vec::from_iter(bytes);
    bytes.split(|&byte| byte == b',').filter(|pattern| !pattern.is_empty()).map(Vec::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_a_shell() {
        for (pattern, matching, others) in [
            ("dgemm_", "dgemm_", "dgemm xdgemm_ dgemm_64"),
            ("H5D*", "H5D H5Dwrite", "H5Fopen xH5D"),
            ("*gemm*_", "dgemm_ gemm_gemm3m_", "dgemm_64"),
            ("?axpy_", "saxpy_", "axpy_ csaxpy_"),
            ("[sd]dot[0-9]", "sdot0 ddot9", "cdot1 ddotx"),
            ("[!sd]*", "zgemm", "sgemm dgemm"),
        ] {
            assert!(
                matching.split(' ').all(|name| matches(pattern.as_bytes(), name.as_bytes())),
                "{pattern}"
            );
            assert!(!others.split(' ').any(|name| matches(pattern.as_bytes(), name.as_bytes())), "{pattern}");
        }
    }

    #[test]
    fn patterns_survive_the_journey() {
        assert_eq!(decode(&encode(&["H5D*".into(), "[sd]?x".into()])), [&b"H5D*"[..], b"[sd]?x"]);
    }
}
