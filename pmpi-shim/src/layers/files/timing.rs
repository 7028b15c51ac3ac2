//! Counts a call on a file under the function and the layer that its kind of file calls for.

use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::stack::Origin;
use mprof_record::layers::{Class, Function, Layer, files};

use super::names::{Kind, Named};

static ON_PIPES: [Function; files::ON_PIPES] = {
    let mut functions = [Layer::Threads.function(0); files::ON_PIPES];
    let mut position = 0;
    while position < functions.len() {
        functions[position] = Layer::Threads.function(position);
        position += 1;
    }
    functions
};

#[inline(always)]
fn outcome(function: &Function, bytes: usize) -> Outcome {
    let bytes = bytes as u64;
    if function.class == Class::FileRead {
        Outcome { sent: 0, received: bytes }
    } else {
        Outcome { sent: bytes, received: 0 }
    }
}

/// Runs `forward`, of whose result `moved` gives the bytes.
#[inline(always)]
pub fn timed(
    function: &'static Function,
    origin: Origin,
    named: Option<Named>,
    forward: impl FnOnce() -> usize,
    moved: impl FnOnce(usize) -> usize,
) -> usize {
    let span = named.and_then(|Named { kind, resource }| {
        let counted = match kind {
            Kind::Ignored => None,
            Kind::File | Kind::System => Some(function),
            Kind::Pipe => ON_PIPES.get(function.position()),
        };
        span::enter(counted?, origin, Subject { resource, lock: 0, wants_callers: kind != Kind::System })
    });
    let result = forward();
    if let Some(span) = span {
        span.leave(outcome(function, moved(result)));
    }
    result
}

/// As [`timed`], for a read or a write on a [`Kind::File`]. All that depends on the layer compiles away.
#[inline(always)]
pub fn timed_on_file(
    function: Function,
    origin: Origin,
    resource: u32,
    forward: impl FnOnce() -> usize,
) -> usize {
    let function = Function { layer: Layer::Files, ..function };
    let subject = Subject { resource, ..Subject::NONE };
    span::around(&function, origin, subject, forward, |result| outcome(&function, count_of(result)))
}

/// For a call that does not wait. On a pipe it is then of no interest.
#[inline(always)]
pub fn untimed(function: &'static Function, origin: Origin, named: Option<Named>, bytes: usize) {
    if let Some(Named { kind: Kind::File | Kind::System, resource }) = named {
        span::count(function, origin, resource, outcome(function, bytes));
    }
}

/// Only for a call that is like the last one from its site.
#[inline(always)]
pub fn untimed_again(
    function: &Function,
    origin: Origin,
    named: Named,
    is_read: bool,
    bytes: usize,
) -> Option<()> {
    let [sent, received] = if is_read { [0, bytes as u64] } else { [bytes as u64, 0] };
    // Past the limit on names, pipes and files share the row for all others.
    (named.kind != Kind::Pipe).then_some(())?;
    span::count_again(function, origin, named.resource, Outcome { sent, received })
}

/// For a result that is a count, or -1.
#[inline(always)]
pub fn count_of(result: usize) -> usize {
    (result as isize).max(0) as usize
}
