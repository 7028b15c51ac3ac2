//! `enter` and `leave`, as a layer calls them. This needs a process of its own, since a process has one record.

use mprof_probe::{Outcome, enter, pauses, runtime};
use mprof_record::layers::Layer;
use mprof_record::{NONE, Phase, Slot, handover};

#[inline(never)]
fn write(bytes: u64, within: impl FnOnce()) {
    let span = enter(Layer::Mpi.function(3), NONE);
    within();
    span.into_iter().for_each(|span| span.leave(Outcome { sent: bytes, received: 0 }));
}

#[test]
fn only_outermost_calls_within_the_wall_time_count() {
    // SAFETY: this is the process's only test, so no other thread reads the environment.
    unsafe { std::env::set_var(handover::KEEPER_VARIABLE, "/no/keeper") };
    let record = runtime::create_record().unwrap();
    // mprof silences panics in a rank.
    drop(std::panic::take_hook());
    let header = record.header();

    write(1 << 10, || {});
    header.wall_start.set(header.clock().now());
    header.enter(Phase::Running);
    (0..5).for_each(|_| write(1, || write(1 << 11, || {})));
    pauses::set_paused(header, true);
    write(1 << 12, || {});
    pauses::set_paused(header, false);
    drop(enter(Layer::Mpi.function(3), NONE));
    write(100, || {});

    let slots = record.rows::<Slot>().map(|(_, slot)| slot).filter(|slot| slot.calls.get() > 0);
    let found: Vec<_> =
        slots.map(|slot| (slot.key.function, slot.calls.get(), slot.bytes_sent.get())).collect();
    assert_eq!(found, [(3, 5, 5), (3, 1, 100)]);
}
