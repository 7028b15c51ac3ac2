//! What is known of one frame at an address.

use crate::own_frame::file_name;

/// A function and a line in it. What is unknown is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl Frame {
    /// A function of a stripped object, which its unwind entry tells from the others.
    pub fn unnamed(object: &str, start: u64) -> Self {
        Self { function: format!("[{}+{start:#x}]", file_name(object)), ..Self::default() }
    }

    /// The more that it says, the greater.
    pub fn detail(&self) -> impl Ord + use<> {
        let has_function = !self.function.is_empty();
        (self.line != 0, has_function && !self.function.starts_with('['), has_function)
    }
}
