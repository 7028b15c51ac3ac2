//! The functions of the layer of OpenACC, by the names of their directives.

use super::Class::{self, *};

pub const FUNCTIONS: &[(&str, Class)] = &[
    ("acc compute", Local),
    ("acc data", Local),
    ("acc end data", Local),
    ("acc enter data", Local),
    ("acc exit data", Local),
    ("acc enter or exit data", Local),
    ("acc update", Local),
    ("acc wait", Local),
];
