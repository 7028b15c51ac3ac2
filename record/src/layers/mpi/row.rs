//! A row of the table of MPI functions, and the forms that derive from one.

use super::kinds::{Mode, PARAMETER_KINDS, Parameter, Rule};
use crate::layers::class::Class;

const ABSENT: u8 = u8::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The C name, such as `MPI_Send`.
    pub name: &'static str,
    pub class: Class,
    pub rule: Rule,
    pub mode: Mode,
    /// False for a call that is only watched: for the handles it changes, or the callbacks it runs.
    pub counted: bool,
    /// It is newer than MPI 3.1, so a library may lack it, and the shim must not export it.
    pub is_recent: bool,
    /// It has a `_c` form, whose counts are 64 bits wide.
    pub has_large_form: bool,
    /// Programs call it so often that it gets code of its own, with this row folded in.
    pub is_hot: bool,
    pub arity: u8,
    pub(super) positions: [u8; PARAMETER_KINDS],
}

impl Function {
    #[inline(always)]
    pub const fn position(&self, parameter: Parameter) -> Option<usize> {
        let position = self.positions[parameter as usize];
        if position == ABSENT { None } else { Some(position as usize) }
    }

    #[inline(always)]
    pub const fn has(&self, parameter: Parameter) -> bool {
        self.position(parameter).is_some()
    }

    const fn then(mut self, parameter: Parameter) -> Self {
        let (first, second) = match parameter {
            Parameter::Count => (Parameter::SendCount, Parameter::RecvCount),
            Parameter::Type => (Parameter::SendType, Parameter::RecvType),
            other => (other, other),
        };
        self.positions[first as usize] = self.arity;
        self.positions[second as usize] = self.arity;
        self.arity += 1;
        self
    }

    pub(super) const fn named(self, name: &'static str) -> Self {
        Self { name, is_hot: false, ..self }
    }

    /// The form that begins the same work: it has no status, and ends with a request.
    const fn begun(self, name: &'static str, mode: Mode) -> Self {
        let mut row = Self { class: Class::Begin, mode, ..self.named(name) };
        if row.has(Parameter::Status) {
            row.positions[Parameter::Status as usize] = ABSENT;
            row.arity -= 1;
        }
        row
    }

    pub(super) const fn nonblocking(self, name: &'static str) -> Self {
        self.begun(name, Mode::Nonblocking).then(Parameter::NewRequest)
    }

    pub(super) const fn persistent(self, name: &'static str) -> Self {
        self.begun(name, Mode::Persistent).then(Parameter::NewRequest)
    }

    /// The persistent forms of MPI 4 take an info before the request.
    pub(super) const fn persistent_with_info(self, name: &'static str) -> Self {
        self.begun(name, Mode::Persistent).then(Parameter::X).then(Parameter::NewRequest).recent()
    }

    pub(super) const fn split(self, name: &'static str) -> Self {
        Self { class: self.class, ..self.begun(name, Mode::Split) }
    }

    pub(super) const fn recent(self) -> Self {
        Self { is_recent: true, ..self }
    }

    pub(super) const fn large(self) -> Self {
        Self { has_large_form: true, ..self }
    }

    pub(super) const fn hot(self) -> Self {
        Self { is_hot: true, ..self }
    }
}

pub(super) const fn row(name: &'static str, class: Class, rule: Rule, parameters: &[Parameter]) -> Function {
    let mut function = Function {
        name,
        class,
        rule,
        mode: Mode::Blocking,
        counted: true,
        is_recent: false,
        has_large_form: false,
        is_hot: false,
        arity: 0,
        positions: [ABSENT; PARAMETER_KINDS],
    };
    while (function.arity as usize) < parameters.len() {
        function = function.then(parameters[function.arity as usize]);
    }
    function
}

pub(super) const fn watched(name: &'static str, rule: Rule, parameters: &[Parameter]) -> Function {
    Function { counted: false, ..row(name, Class::Local, rule, parameters) }
}
