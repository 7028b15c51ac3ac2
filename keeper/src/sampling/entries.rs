//! Where the functions of the standard lie in an MPI library.

use std::collections::BTreeMap;

use mprof_record::layers::mpi::FUNCTIONS;
use rustc_hash::FxHashMap;

use super::image::Image;

/// Whatever its name, a file that defines one of these is an MPI library or its Fortran binding.
const TELLING_SYMBOLS: [&str; 3] = ["PMPI_Init", "pmpi_init_", "pmpi_init_f08_"];

/// A function through which a program enters MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// With its row in [`FUNCTIONS`].
    Counted(u16),
    /// mprof leaves it out on purpose, like `MPI_Pack`.
    LeftOut,
}

impl Entry {
    pub fn of_row(row: u16) -> Self {
        let is_counted = FUNCTIONS.get(usize::from(row)).is_some_and(|function| function.counted);
        if is_counted { Self::Counted(row) } else { Self::LeftOut }
    }
}

/// By their start, each with its end.
#[derive(Default)]
pub struct Entries(BTreeMap<u64, (u64, Entry)>);

impl Entries {
    /// `None` for a file that is no MPI library.
    pub fn of(image: &Image) -> Option<Self> {
        TELLING_SYMBOLS.iter().find(|name| image.defines(name))?;
        let rows: FxHashMap<&str, u16> = FUNCTIONS.iter().map(|function| function.name).zip(0..).collect();
        let mut entries = Self::default();
        for (name, code) in image.exported_functions().filter(|(name, _)| is_c_function(name)) {
            let name = name.strip_suffix("_c").unwrap_or(name);
            let entry = rows.get(&name[1..]).map_or(Entry::LeftOut, |&row| Entry::of_row(row));
            // A function that only jumps on, as MPICH's `MPI_Waitany` does, is on no stack.
            for code in image.function_behind(&code).into_iter().chain([code]) {
                let known = entries.0.entry(code.start).or_insert((code.end, entry));
                // Code that two functions share must raise no false alarm.
                if entry == Entry::LeftOut {
                    known.1 = entry;
                }
            }
        }
        Some(entries)
    }

    pub fn at(&self, offset: u64) -> Option<Entry> {
        let (_, &(end, entry)) = self.0.range(..=offset).next_back()?;
        (offset < end).then_some(entry)
    }
}

/// Fortran bindings have names like `PMPI_SEND` and `PMPI_Send_f`. They prove nothing, since the C function
/// that they call may still be counted.
fn is_c_function(name: &str) -> bool {
    let is_fortran = name.ends_with("_f") || name.ends_with("_f08") || !name.contains(char::is_lowercase);
    name.starts_with("PMPI_") && !is_fortran
}
