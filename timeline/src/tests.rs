//! Made-up jobs on nodes whose clocks are off by known amounts.

use std::path::Path;

use mprof_store::rank::{self, Function, Resource};
use mprof_store::terms::{ANY_PEER, Class, NO_PEER, NONE, OTHER};
use mprof_store::trace::{
    Appender, ClockReading, Definitions, Encoder, Event, Frames, Identity, Progress, kind,
};

use crate::matching::Pairing;
use crate::traces::Traces;
use crate::{measure, replay};

const FUNCTIONS: [(&str, Class); 9] = [
    ("MPI_Send", Class::Send),
    ("MPI_Recv", Class::Receive),
    ("MPI_Barrier", Class::Barrier),
    ("MPI_Irecv", Class::Begin),
    ("MPI_Wait", Class::Wait),
    ("MPI_Pcontrol", Class::Local),
    ("MPI_Start", Class::Begin),
    ("MPI_Startall", Class::Begin),
    ("MPI_Cancel", Class::Local),
];
const SECOND: u64 = 1_000_000_000;
const LATENCY_NS: u64 = 2_000;

fn event(kind: u8, start: u64, end: u64, peer: i32, request: u64) -> Event {
    let kinds = [kind::SEND, kind::RECEIVE, kind::COLLECTIVE, kind::POST, kind::RECEIVE_DONE, kind::PLAIN];
    let function = kinds.iter().position(|&known| known == kind).unwrap_or(0) as u16;
    Event { kind, function, path: function.into(), start, end, peer, request, count: 1, ..Event::default() }
}

/// Writes a trace for each list of events, as a node whose clock shows `shown(rank, true time)` would.
fn write(folder: &Path, ranks: &[Vec<Event>], length: u64, shown: impl Fn(usize, u64) -> f64) {
    for (rank, events) in ranks.iter().enumerate() {
        let ticks = |time| (1e13 + shown(rank, time)) as u64;
        let reading =
            |time| ClockReading { ticks: ticks(time), monotonic_ns: ticks(time), unix_ns: ticks(time) };
        let (rank, world_size) = (rank as u32, ranks.len() as u32);
        let (host, first_reading) = (format!("node{rank}"), reading(0));
        let mut frames =
            Frames::new(&Identity { rank, world_size, host, first_reading, ..Identity::default() });
        let mut encoder = Encoder::default();
        for block in events.chunks(500) {
            block.iter().for_each(|event| {
                encoder.push(&Event { start: ticks(event.start), end: ticks(event.end), ..*event })
            });
            frames.events(0, &mut encoder);
        }
        frames.definitions(Definitions {
            functions: (0..).zip(FUNCTIONS.map(|(name, class)| Function::of_mpi(name, class))).collect(),
            paths: (0..20).map(|path| (path, rank::Path { site: path / 10, callers: NONE })).collect(),
            channels: vec![(0, Resource { rank, size: world_size, ..Resource::default() })],
            ..Definitions::default()
        });
        let (start, end) = (ticks(0), ticks(length));
        frames.progress(&Progress {
            reading: reading(length),
            wall_start: start,
            wall_end: end,
            traced_from: start,
            traced_to: end,
            finalized: true,
            overflowed: events.iter().filter(|event| event.kind == kind::GAP).count() as u64,
            ..Progress::default()
        });
        Appender::default().append(&folder.join(format!("traces/{rank}.trace")), frames.take()).unwrap();
    }
}

/// Neighbours in a ring trade a message each way in every round, after a latency that varies.
fn ring(ranks: usize, rounds: u64, length: u64) -> Vec<Vec<Event>> {
    let (mut events, mut random) = (vec![Vec::new(); ranks], 7u64);
    for round in 0..rounds {
        let mut time = round * (length / rounds);
        for rank in 0..ranks {
            for (from, to) in [(rank, (rank + 1) % ranks), ((rank + 1) % ranks, rank)] {
                random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let arrival = time + 10_000 + LATENCY_NS + (random >> 33) % 3_000;
                events[from].push(event(kind::SEND, time + 10_000, time + 10_100, to as i32, 0));
                events[to].push(event(kind::RECEIVE, time, arrival, from as i32, 0));
                time = arrival + 1_000;
            }
        }
    }
    events
}

/// The pairing after alignment, and the most by which any node then disagrees with node 0.
fn align(ranks: &[Vec<Event>], length: u64, shown: impl Fn(usize, u64) -> f64) -> (Pairing, u64) {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), ranks, length, &shown);
    let mut traces = Traces::open(&[folder.path().into()], None).unwrap().unwrap();
    let pairing = replay::aligned(&mut traces, None).unwrap().pairing;
    let aligned = |rank: usize, time| traces.time(&traces.ranks[rank], (1e13 + shown(rank, time)) as u64);
    let moments = (0..ranks.len()).flat_map(|rank| (0..100).map(move |step| (rank, step * length / 100)));
    (pairing, moments.map(|(rank, time)| aligned(rank, time).abs_diff(aligned(0, time))).max().unwrap())
}

/// Up to 4 s ahead or behind, and up to 200 parts in a million fast or slow.
fn offset_and_drift(rank: usize, time: u64) -> f64 {
    let (offset, drift) = [(0.0, 0.0), (4e9, 2e-4), (-3e6, -5e-5), (25e3, 1e-6), (-2e9, 0.0)][rank % 5];
    offset + time as f64 * (1.0 + drift)
}

#[test]
fn a_planted_offset_and_drift_are_found_within_the_latency() {
    let (pairing, error) = align(&ring(5, 1000, 100 * SECOND), 100 * SECOND, offset_and_drift);
    assert_eq!(pairing, Pairing::default());
    assert!(error < LATENCY_NS / 2, "{error} ns");
}

#[test]
fn a_drift_that_wanders_leaves_no_message_before_its_send() {
    let wander = |rank, time| offset_and_drift(rank, time) + 1e5 * (time as f64 / 3e10 * rank as f64).sin();
    let (pairing, error) = align(&ring(4, 2000, 100 * SECOND), 100 * SECOND, wander);
    assert_eq!(pairing, Pairing::default());
    assert!(error < 5 * LATENCY_NS, "{error} ns");
}

#[test]
fn collectives_alone_align_clocks() {
    let barrier = |rank: u64, round: u64| {
        let last_in = round * SECOND / 10 + 50_000;
        event(kind::COLLECTIVE, last_in - (rank + round) % 3 * 20_000, last_in + LATENCY_NS, NO_PEER, 0)
    };
    let ranks: Vec<Vec<_>> =
        (0..3).map(|rank| (0..100).map(|round| barrier(rank, round)).collect()).collect();
    let (pairing, error) = align(&ranks, 10 * SECOND, offset_and_drift);
    assert_eq!(pairing, Pairing::default());
    assert!(error < LATENCY_NS, "{error} ns");
}

#[test]
fn clocks_that_break_no_order_are_left_alone() {
    let (_, error) = align(&ring(2, 10, SECOND), SECOND, |rank, time| (time + 700 * rank as u64) as f64);
    assert_eq!(error, 700);
}

fn measured(ranks: &[Vec<Event>]) -> mprof_store::trace::Measured {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), ranks, 4096 * 1000, |_, time| time as f64);
    measure(&[folder.path().into()], None).unwrap()
}

#[test]
fn receives_get_messages_in_the_order_of_their_posting() {
    let sender = vec![event(kind::SEND, 100, 110, 1, 0), event(kind::SEND, 5_000, 5_010, 1, 0)];
    let receiver = vec![
        event(kind::POST, 10, 20, ANY_PEER, 1),
        event(kind::POST, 30, 40, 0, 2),
        event(kind::RECEIVE_DONE, 1_000, 5_100, 0, 2),
        event(kind::RECEIVE_DONE, 5_200, 5_300, 0, 1),
    ];
    let waits = measured(&[sender, receiver]).waits.unwrap();
    let rows =
        |rank| waits[&(String::new(), rank)].iter().map(|row| (row.function.as_str(), row.late_sender_ns));
    assert_eq!((rows(0).count(), rows(1).collect::<Vec<_>>()), (0, vec![("MPI_Wait", 4_000)]));
}

#[test]
fn a_cancelled_send_is_not_taken_for_the_next_one_like_it() {
    let sender = |function| {
        vec![
            event(kind::SEND, 100, 110, 1, 1),
            Event { function, ..event(kind::PLAIN, 200, 210, NO_PEER, 0) },
            Event { function: 4, ..event(kind::SEND_DONE, 300, 310, 1, 1) },
            event(kind::SEND, 5_000, 5_010, 1, 0),
        ]
    };
    let receiver = || vec![event(kind::RECEIVE, 1_000, 5_100, 0, 0)];
    let cancelled = measured(&[sender(8), receiver()]);
    assert_eq!(cancelled.warnings, [""; 0]);
    assert_eq!(cancelled.waits.unwrap()[&(String::new(), 1)][0].late_sender_ns, 4_000);
    // With another call in the place of MPI_Cancel, nobody knows why a send is over.
    assert_eq!(measured(&[sender(4), receiver()]).waits, None);
}

#[test]
fn a_persistent_collective_pairs_however_its_members_start_it() {
    let member = |function, time| {
        let start = Event { function, ..event(kind::COLLECTIVE, time, time + 10, NO_PEER, 1) };
        let done = event(kind::COLLECTIVE_DONE, time + 100, 9_000, NO_PEER, 1);
        vec![start, Event { function: 4, ..done }]
    };
    let waits = measured(&[member(6, 900), member(7, 5_000)]).waits.unwrap();
    let row = &waits[&(String::new(), 0)][0];
    assert_eq!((row.function.as_str(), row.collective_ns), ("MPI_Wait", 4_000));
}

#[test]
fn an_order_that_no_clocks_allow_is_reported_and_not_measured() {
    let crossed = |peer| vec![event(kind::RECEIVE, 0, 10, peer, 0), event(kind::SEND, 9_000, 9_010, peer, 0)];
    let measured = measured(&[crossed(1), crossed(0)]);
    assert_eq!(measured.waits, None);
    assert!(measured.warnings[0].contains("have no arrows"), "{:?}", measured.warnings);
}

#[test]
fn the_overview_tells_compute_transfer_waiting_and_untraced_time_apart() {
    let control = |time, tag| Event { tag, count: 0, ..event(kind::PLAIN, time, time, NO_PEER, 0) };
    let sender = vec![event(kind::SEND, 2_000, 2_500, 1, 0), control(3_000, 0), control(4_000, 1)];
    let receiver = vec![event(kind::RECEIVE, 1_000, 3_000, 0, 0), event(kind::GAP, 3_000, 4_000, 0, 0)];
    let measured = measured(&[sender, receiver]);
    let (grid, cells) = (&measured.overview.grid, &measured.overview.cells);
    assert_eq!((grid.columns, grid.column_s, grid.dropped_events, &measured.waits), (4096, 1e-6, 1, &None));
    let row = |rank: usize| {
        cells[rank * 4096..][..5].iter().map(|cell| [cell.compute, cell.transfer, cell.waiting])
    };
    let (compute, untraced) = ([255, 0, 0], [0; 3]);
    assert_eq!(row(0).collect::<Vec<_>>(), [compute, compute, [127, 128, 0], untraced, compute]);
    assert_eq!(row(1).collect::<Vec<_>>(), [compute, [0, 0, 255], [0, 255, 0], untraced, compute]);
}

#[test]
fn nothing_is_matched_after_a_gap() {
    let sender = vec![event(kind::GAP, 0, 1_000, 0, 0), event(kind::SEND, 2_000, 2_010, 1, 0)];
    let receiver = vec![event(kind::RECEIVE, 0, 3_000, 0, 0), event(kind::RECEIVE, 3_000, 3_010, 0, 0)];
    let overview = measured(&[sender, receiver]).overview;
    assert!(overview.cells.iter().all(|cell| cell.waiting == 0));
}

#[test]
fn waits_are_kept_apart_by_path_and_know_their_site() {
    let paths = [(12, 100), (13, 200), (OTHER, 300)];
    let (mut sender, mut receiver) = (Vec::new(), Vec::new());
    for (start, (path, late)) in (1..).map(|round| round * 10_000).zip(paths) {
        sender.push(event(kind::SEND, start + late, start + late + 10, 1, 0));
        receiver.push(Event { path, ..event(kind::RECEIVE, start, start + 5_000, 0, 0) });
    }
    let waits = measured(&[sender, receiver]).waits.unwrap();
    let rows = waits[&(String::new(), 1)].iter().map(|row| (row.late_sender_ns, (row.site, row.path)));
    let expected = [(100, (1, Some(12))), (200, (1, Some(13))), (300, (OTHER, None))];
    assert_eq!(std::collections::BTreeMap::from_iter(rows), expected.into());
}
