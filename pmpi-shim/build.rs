//! Writes the shim's entry points, and the choice of a handler for each, from the table of functions.

use std::fmt::{Result, Write};
use std::path::PathBuf;

use mprof_record::layers::mpi::{FUNCTIONS, Function, Mode, Parameter, Rule};

struct Symbol {
    name: String,
    function: usize,
    binding: &'static str,
    is_large: bool,
    is_exported: bool,
}

fn symbols_of(index: usize, function: &Function) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    let mut add = |name: String, binding, is_large: bool| {
        let is_exported = !function.is_recent && !is_large;
        symbols.push(Symbol { name, function: index, binding, is_large, is_exported });
    };
    let (name, lower) = (function.name, function.name.to_lowercase());
    add(name.to_owned(), "C", false);
    add(format!("P{name}"), "Profiling", false);
    for ending in ["", "_", "__", "_f08_", "_f08ts_"] {
        add(format!("{lower}{ending}"), "Fortran", false);
    }
    add(name.to_uppercase(), "Fortran", false);
    if function.has_large_form {
        add(format!("{name}_c"), "C", true);
        add(format!("P{name}_c"), "Profiling", true);
        for ending in ["_f08_large_", "_f08ts_large_", "_c_f08_", "_c_f08ts_"] {
            add(format!("{lower}{ending}"), "Fortran", true);
        }
    }
    // The form of `use mpi` that returns the window's memory as a C pointer.
    if function.has(Parameter::NewWin) && function.position(Parameter::Comm) == Some(3) {
        add(format!("{lower}_cptr_"), "Fortran", false);
    }
    // Open MPI 4 has the persistent collectives as an extension.
    if function.mode == Mode::Persistent && matches!(function.rule, Rule::Collective(_)) {
        add(name.replacen("MPI_", "MPIX_", 1), "C", false);
    }
    if matches!(function.rule, Rule::Initialize) {
        let name = format!("{name}_elsewhere");
        symbols.push(Symbol {
            name,
            function: index,
            binding: "Elsewhere",
            is_large: false,
            is_exported: false,
        });
    }
    symbols
}

fn write_symbols(code: &mut String, symbols: &[Symbol]) -> Result {
    writeln!(code, "const SYMBOL_COUNT: usize = {};", symbols.len())?;
    writeln!(code, "pub static SYMBOLS: [Symbol; SYMBOL_COUNT] = [")?;
    for Symbol { name, function, binding, is_large, is_exported } in symbols {
        writeln!(
            code,
            "Symbol {{ name: Name::new(c{name:?}), function: {function}, binding: Binding::{binding}, \
             is_large: {is_large}, is_exported: {is_exported}, thunk: thunks::{name} }},"
        )?;
    }
    writeln!(code, "];\n#[allow(non_snake_case)]\nmod thunks {{")?;
    for (index, Symbol { name, is_exported, .. }) in symbols.iter().enumerate() {
        let export = if *is_exported { "#[unsafe(no_mangle)]" } else { "" };
        writeln!(code, "thunk!({export} {name}, super::ENTRIES, size_of::<[super::Entry; {index}]>());")?;
    }
    writeln!(code, "}}")
}

fn write_handlers(code: &mut String) -> Result {
    writeln!(
        code,
        "fn handler_for<A: Abi>(symbol: &Symbol, traces: bool) -> Handler {{ match symbol.function {{"
    )?;
    for (index, function) in FUNCTIONS.iter().enumerate() {
        let rule: String = format!("{:?}", function.rule).chars().take_while(|&c| c != '(').collect();
        for traces in [false, true].into_iter().filter(|_| function.is_hot) {
            let handler = format!("intercept_hot::<A, rules::{rule}, {index}, {traces}>");
            writeln!(code, "{index} if (symbol.is_large, traces) == (false, {traces}) => {handler},")?;
        }
        writeln!(code, "{index} => intercept::<A, rules::{rule}, ANY_FUNCTION>,")?;
    }
    writeln!(code, "_ => unreachable!() }} }}")
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut symbols: Vec<_> = FUNCTIONS.iter().enumerate().flat_map(|(i, row)| symbols_of(i, row)).collect();
    // The shim finds a symbol by bisection.
    symbols.sort_by(|a, b| a.name.cmp(&b.name));
    let (mut symbols_code, mut handlers_code) = (String::new(), String::new());
    write_symbols(&mut symbols_code, &symbols)?;
    write_handlers(&mut handlers_code)?;
    let directory = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    std::fs::write(directory.join("symbols.rs"), symbols_code)?;
    std::fs::write(directory.join("handlers.rs"), handlers_code)?;
    println!("cargo::rerun-if-changed=build.rs");
    // Other objects come to hold the addresses of our thunks. Our own references to them stay ours.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-Bsymbolic-functions");
    Ok(())
}
