//! `enter` and `leave`, as a layer calls them. This needs a process of its own, since a process has one record.

use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::thunks::{self, Call, Wrapper};
use mprof_probe::{handler, pauses, runtime, wall};
use mprof_record::layers::{Function, Layer};
use mprof_record::{Slot, handover};

static BLOCKING: Function = Layer::Mpi.function(3);
static ENCLOSING: Function = Layer::Files.function_named("write");

/// Its arguments are the function, its bytes, and the bytes of a call within it.
unsafe fn counted(call: Call) -> usize {
    // SAFETY: `make` passes a static.
    let function = unsafe { &*(call.word(0) as *const Function) };
    let within = || {
        Some(call.word(2))
            .filter(|&bytes| bytes != 0)
            .inspect(|&bytes| make(&ENCLOSING, bytes, 0))
            .unwrap_or(0)
    };
    span::around(function, call.origin, Subject::NONE, within, |_| Outcome {
        sent: call.word(1) as u64,
        received: 0,
    })
}

fn make(function: &'static Function, bytes: usize, within: usize) {
    let thunk =
        thunks::wrap(1, Wrapper { handler: handler!(counted), is_variadic: false, detail: 0 }).unwrap();
    // SAFETY: the handler takes these words.
    unsafe { thunks::call(thunk, [std::ptr::from_ref(function).addr(), bytes, within, 0, 0, 0]) };
}

#[test]
fn calls_count_within_the_wall_time_unless_one_around_them_blocks() {
    // SAFETY: this is the process's only test, so no other thread reads the environment.
    unsafe { std::env::set_var(handover::KEEPER_VARIABLE, "/no/keeper") };
    let record = runtime::create_record().unwrap();
    // mprof silences panics in a rank.
    drop(std::panic::take_hook());
    make(&BLOCKING, 1 << 10, 0);
    wall::set_running(true);
    (0..5).for_each(|_| make(&BLOCKING, 1, 1 << 11));
    pauses::set_paused(record.header(), true);
    make(&BLOCKING, 1 << 12, 0);
    pauses::set_paused(record.header(), false);
    make(&ENCLOSING, 100, 7);
    let found =
        record.rows::<Slot>().map(|(_, slot)| (slot.key.function, slot.calls.get(), slot.bytes_sent.get()));
    let expected = [(BLOCKING.number, 5, 5), (ENCLOSING.number, 1, 7), (ENCLOSING.number, 1, 100)];
    assert_eq!(Vec::from_iter(found), expected);
}
