//! Turns linker names back into those of the source, without parameter lists.

use addr2line::gimli::{self, DwLang};
use cpp_demangle::DemangleOptions;

/// What compilers append to the copies and pieces that they make of a function.
const CLONE_SUFFIXES: [&str; 8] =
    [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias", ".__uniq."];

/// What the C library appends to the variants of a function for different processors.
const VARIANTS: [&str; 12] = [
    "_sse", "_ssse", "_avx", "_evex", "_erms", "_fma", "_generic", "_simd", "_asimd", "_sve", "_mops",
    "_a64fx",
];

/// `memcpy` for `__memcpy_avx512_unaligned_erms`.
pub fn without_variant(symbol: &str) -> &str {
    let plain = symbol.strip_prefix("__").and_then(|name| {
        let end = VARIANTS.iter().filter_map(|variant| name.find(variant)).min()?;
        Some(name[..end].trim_start_matches("ieee754_"))
    });
    plain.unwrap_or(symbol)
}

pub fn is_fortran(language: DwLang) -> bool {
    language.static_string().is_some_and(|name| name.contains("Fortran"))
}

/// Only a function known to be Fortran loses its final underscore, which is legal in C too.
pub fn demangle(symbol: &str, known_fortran: bool) -> String {
    let unversioned = symbol.split('@').next().unwrap_or(symbol);
    if let Some(name) = addr2line::demangle(unversioned, gimli::DW_LANG_Rust).filter(|_| is_rust(unversioned))
    {
        return name;
    }
    let end = CLONE_SUFFIXES.iter().filter_map(|suffix| unversioned.find(suffix)).min();
    let whole = &unversioned[..end.unwrap_or(unversioned.len())];
    // What is left after a dot names an OpenMP region, or numbers an internal Fortran procedure.
    let (name, piece) = whole.split_at(whole.find('.').unwrap_or(whole.len()));
    let is_numbering = piece.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    let name = cpp(name).or_else(|| fortran(name, known_fortran)).unwrap_or_else(|| name.to_owned());
    if is_numbering { name } else { name + piece }
}

/// Rust's older scheme is a subset of C++'s, told apart by its final hash.
fn is_rust(symbol: &str) -> bool {
    let is_hash = |rest: &str| rest.as_bytes().get(16) == Some(&b'E');
    symbol.starts_with("_R") || symbol.match_indices("17h").any(|(at, _)| is_hash(&symbol[at + 3..]))
}

fn cpp(symbol: &str) -> Option<String> {
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

fn fortran(symbol: &str, known_fortran: bool) -> Option<String> {
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return Some(format!("{module}::{name}"));
    }
    // Flang writes names in lower case, with a capital before each scope.
    if let Some(scopes) = symbol.strip_prefix("_Q").filter(|rest| rest.starts_with(['M', 'F', 'P', 'Q'])) {
        let scopes =
            scopes.split(|letter: char| letter.is_ascii_uppercase()).filter(|scope| !scope.is_empty());
        return Some(scopes.collect::<Vec<_>>().join("::"));
    }
    let name = symbol.strip_suffix('_').filter(|_| known_fortran && symbol != "MAIN__")?;
    Some(name.replacen("_mp_", "::", 1))
}

#[cfg(test)]
mod tests {
    use super::{demangle, without_variant};

    #[test]
    fn variants_for_processors_share_one_name() {
        let symbols =
            ["__memcpy_avx512_unaligned_erms", "__memset_a64fx", "__ieee754_exp_fma", "sum_avx", "__poll"];
        assert_eq!(symbols.map(without_variant), ["memcpy", "memset", "exp", "sum_avx", "__poll"]);
    }

    #[test]
    fn each_language_gets_its_source_names_back() {
        for (symbol, known_fortran, name) in [
            ("_ZN9LAMMPS_NS9PairLJCut7computeEii", false, "LAMMPS_NS::PairLJCut::compute"),
            ("_ZN4Grid4stepEv.cold", false, "Grid::step"),
            ("_ZN4Grid4stepEv._omp_fn.0", false, "Grid::step._omp_fn.0"),
            ("_Z3sumIdET_S0_", false, "sum<double>"),
            ("_ZN6solver4halo8exchange17h0123456789abcdefE", false, "solver::halo::exchange"),
            ("_RNvCs1234_6solver4main", false, "solver::main"),
            ("__halo_MOD_exchange", false, "halo::exchange"),
            ("_QMhaloPexchange", false, "halo::exchange"),
            ("halo_mp_exchange_", true, "halo::exchange"),
            ("relax_", true, "relax"),
            ("inner.3", true, "inner"),
            ("relax_", false, "relax_"),
            ("relax.constprop.0.isra.0", false, "relax"),
            ("memcpy@@GLIBC_2.14", false, "memcpy"),
            ("f", false, "f"),
        ] {
            assert_eq!(demangle(symbol, known_fortran), name);
        }
    }
}
