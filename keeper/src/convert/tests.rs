//! Conversion of records that are filled by hand. With the monotonic clock, a tick is a nanosecond.

use mprof_record::clock::Clock;
use mprof_record::layers::mpi::FUNCTIONS;
use mprof_record::{Appender, NONE, Priority, Region, Row, SHARED, SlotKey, Thread, Visit, clock};
use mprof_store::rank::Doing;
use mprof_store::terms::Role;

use super::*;

const MS: u64 = 1_000_000;

fn number(name: &str) -> u16 {
    FUNCTIONS.iter().position(|function| function.name == name).unwrap() as u16
}

/// Its wall time began a second ago.
fn running() -> (Record, u64) {
    let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
    let start = clock::monotonic_ns() - 1000 * MS;
    record.header().wall_start.set(start);
    record.header().enter(Phase::Running);
    (record, start)
}

fn push<R: Row>(record: Record, owner: u32, row: R) -> &'static R {
    Appender::new(record, owner).push(row, Priority::Detail).unwrap()
}

fn call(record: Record, thread: u32, name: &str, ticks: u64) {
    let key = SlotKey { function: number(name), ..SlotKey::default() };
    let slot = push(record, thread, Slot { key, ..Slot::default() });
    slot.calls.set(1);
    slot.ticks.set(ticks);
}

fn thread_in(record: Record, owner: u32, name: &str, peers: &[u32]) -> &'static Thread {
    let thread = push(record, owner, Thread::default());
    thread.thread_id.set(1);
    thread.function.set(number(name).into());
    thread.peer_count.set(peers.len() as u32);
    thread.peers.iter().zip(peers).for_each(|(word, &peer)| word.set(peer));
    thread
}

fn converted(record: Record) -> RankFile {
    let mut file = RankFile::default();
    fill(record, State::Died, |_, _| String::new(), &mut file);
    file
}

#[test]
fn mpi_time_is_the_busiest_threads_without_start_and_end() {
    let (record, start) = running();
    for (thread, name, ticks) in
        [(0, "MPI_Init", 900), (0, "MPI_Send", 30), (1, "MPI_Send", 20), (1, "MPI_Recv", 25)]
    {
        call(record, thread, name, ticks);
    }
    record.header().wall_end.set(start + 100);
    record.header().enter(Phase::Finalized);
    let file = converted(record);
    let process = &file.process;
    assert_eq!((process.state, process.wall_ns, process.mpi_ns), (State::Finalized, 100, 45));
    assert_eq!((process.busiest_thread, file.functions.len()), (1, 3));
}

#[test]
fn an_unfinished_call_adds_time_and_blames_its_peers_but_is_no_call() {
    let (record, start) = running();
    thread_in(record, 0, "MPI_Recv", &[5]).call_start.set(start + 400 * MS);
    thread_in(record, 1, "MPI_Waitall", &[5, 2, 5]).call_start.set(start + 700 * MS);
    let file = converted(record);
    let [receiving, waiting] = [400, 700].map(|began| file.process.wall_ns - began * MS);
    let slots: Vec<_> = file.slots.iter().map(|slot| (slot.role, slot.volume.calls, slot.total_ns)).collect();
    assert_eq!(slots, [(Role::Unfinished, 0, receiving), (Role::Unfinished, 0, waiting)]);
    let peers: Vec<_> =
        file.peers.iter().map(|peer| (peer.rank, peer.blocked_ns, peer.jointly_blocked_ns)).collect();
    assert_eq!(peers, [(2, 0, waiting), (5, receiving, waiting)]);
    assert_eq!((file.process.state, file.process.mpi_ns, file.awaited.len()), (State::Died, receiving, 3));
}

#[test]
fn one_failed_poll_long_ago_is_not_polling_and_abort_is_not_death() {
    let (record, start) = running();
    let poller = thread_in(record, 0, "MPI_Test", &[1]);
    poller.polling_since.set(start);
    poller.last_end.set(start + 1);
    let busy_poller = thread_in(record, 1, "MPI_Test", &[1]);
    busy_poller.polling_since.set(start);
    busy_poller.call_start.set(start + 999 * MS);
    thread_in(record, 2, "MPI_Abort", &[]).call_start.set(start);
    let file = converted(record);
    let doings: Vec<_> = file.positions.iter().map(|position| position.doing).collect();
    assert_eq!(doings, [Doing::Computing, Doing::Polling, Doing::Calling]);
    assert_eq!(file.process.state, State::Aborted);
}

#[test]
fn an_open_pause_stops_the_wall_time_and_an_open_region() {
    let (record, start) = running();
    record.header().paused_ticks.set(100 * MS);
    record.header().paused_since.set(start + 600 * MS);
    push(record, SHARED, Region { parent: NONE, ..Region::default() });
    let visit = push(record, 0, Visit::default());
    visit.calls.set(2);
    visit.ticks.set(50 * MS);
    visit.open_since.set(1 + 300 * MS);
    let file = converted(record);
    assert_eq!((file.process.wall_ns, file.regions[0].total_ns), (500 * MS, 250 * MS));
    assert!(file.process.paused_ns >= 500 * MS);
}
