//! A ring that is filled faster than it is drained.

use mprof_record::clock::Clock;
use mprof_record::{Appender, Priority};
use mprof_store::trace::{self, Event, TraceFile, kind};

use super::*;

#[test]
fn an_overflow_leaves_a_counted_gap_where_it_happened() {
    let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
    let thread = Appender::new(record, 0).push(Thread::default(), Priority::Essential).unwrap();
    let block = record.allocate(Ring::bytes_for(128)).unwrap();
    thread.ring.publish(block.0);
    let mut ring = Ring::open(record, block).unwrap();
    let file = RankFile { world_size: 1, ..RankFile::default() };
    let mut tracer = Tracer::start(record, TraceSettings { limit_bytes: u64::MAX, window: None }, &file);
    for batch in [0..200, 200..210] {
        batch.for_each(|start| ring.push(Event { start, end: start, count: 1, ..Event::default() }));
        tracer.drain();
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("one.trace");
    trace::Appender::default().append(&path, tracer.snapshot(&file)).unwrap();
    let stored = TraceFile::open(&path).unwrap();
    let events: Vec<_> = stored.blocks.iter().flat_map(|place| stored.read_block(place).unwrap()).collect();
    assert_eq!((events.len(), stored.progress.overflowed), (128 + 1 + 10, 72));
    assert_eq!(events[128], Event { start: 127, end: 200, count: 72, kind: kind::GAP, ..Event::default() });
}
