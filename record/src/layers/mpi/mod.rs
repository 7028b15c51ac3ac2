//! The MPI functions that mprof intercepts. One row adds a function: the shim's build makes its C,
//! large-count and Fortran entry points from it.

mod collectives;
mod files;
mod kinds;
mod management;
mod one_sided;
mod point_to_point;
mod row;

pub use kinds::{Completion, Kinship, Mode, Parameter, Rule, Shape};
pub use row::Function;

pub use super::class::Class;

const CHAPTERS: [&[Function]; 5] =
    [point_to_point::ROWS, collectives::ROWS, management::ROWS, one_sided::ROWS, files::ROWS];

const fn rows_before(chapter: usize) -> usize {
    if chapter == 0 { 0 } else { rows_before(chapter - 1) + CHAPTERS[chapter - 1].len() }
}

pub static FUNCTIONS: &[Function] = &{
    let mut all = [CHAPTERS[0][0]; rows_before(CHAPTERS.len())];
    let (mut chapter, mut index) = (0, 0);
    while index < all.len() {
        if index == rows_before(chapter + 1) {
            chapter += 1;
        }
        all[index] = CHAPTERS[chapter][index - rows_before(chapter)];
        index += 1;
    }
    all
};

/// What every layer says of its functions.
pub(super) const NAMES_AND_CLASSES: &[(&str, Class)] = &{
    let mut all = [("", Class::Local); FUNCTIONS.len()];
    let mut index = 0;
    while index < all.len() {
        all[index] = (FUNCTIONS[index].name, FUNCTIONS[index].class);
        index += 1;
    }
    all
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_function_has_two_rows() {
        let names: std::collections::BTreeSet<_> = FUNCTIONS.iter().map(|function| function.name).collect();
        assert_eq!(names.len(), FUNCTIONS.len());
    }

    #[test]
    fn derived_forms_have_the_standards_signatures() {
        for (name, arity) in [("MPI_Irecv", 7), ("MPI_Bcast_init", 7), ("MPI_Rget_accumulate", 13)] {
            let function = FUNCTIONS.iter().find(|function| function.name == name).unwrap();
            assert_eq!(function.position(Parameter::NewRequest), Some(arity - 1), "{name}");
            assert!(!function.has(Parameter::Status), "{name}");
        }
    }
}
