//! Compresses one thread's events by writing only how each differs from the last one of its site.
//!
//! That is far quicker than a general compressor, which matters: the keeper must outrun its rank.
//! An event is a byte that names the earlier event, a byte of flags, and a varint for each difference.

use super::Event;

const MODELS: usize = 256;

const NEW_CALL: u8 = 1;
const NEW_PEER: u8 = 2;
const NEW_TAG: u8 = 4;
const NEW_SENT: u8 = 8;
const NEW_RECEIVED: u8 = 16;
const NEW_COUNT: u8 = 32;
const HAS_REQUEST: u8 = 64;
const NEW_TIMES: u8 = 128;

/// What both sides know. It starts afresh in each block, so that blocks can be read alone.
#[derive(Debug)]
struct History {
    models: Box<[Event; MODELS]>,
    start: u64,
    end: u64,
    /// Rotated, so that a thread's requests are consecutive numbers.
    request: u64,
}

impl Default for History {
    fn default() -> Self {
        Self { models: Box::new([Event::default(); MODELS]), start: 0, end: 0, request: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Encoder {
    history: History,
    bytes: Vec<u8>,
}

impl Encoder {
    pub fn push(&mut self, event: &Event) {
        let Self { history, bytes } = self;
        let number = (event.path.wrapping_add(u32::from(event.kind) * 83)) as u8;
        let model = &mut history.models[usize::from(number)];
        let call = |event: &Event| (event.path, event.function, event.kind, event.resource);
        let flag = |flag: u8, is_set: bool| if is_set { flag } else { 0 };
        let flags = flag(NEW_CALL, call(event) != call(model))
            | flag(NEW_PEER, event.peer != model.peer)
            | flag(NEW_TAG, event.tag != model.tag)
            | flag(NEW_SENT, event.sent != model.sent)
            | flag(NEW_RECEIVED, event.received != model.received)
            | flag(NEW_COUNT, event.count != model.count)
            | flag(HAS_REQUEST, event.request != 0)
            | flag(NEW_TIMES, (event.start, event.end) != (history.start, history.end));
        bytes.extend_from_slice(&[number, flags]);

        let mut put = |flag: u8, new: u64, old: u64| {
            if flags & flag != 0 {
                put_difference(bytes, new.wrapping_sub(old) as i64);
            }
        };
        // As signed numbers, "none" and "other" are as short as the first rows.
        put(NEW_CALL, event.path as i32 as u64, model.path as i32 as u64);
        put(NEW_CALL, event.function.into(), model.function.into());
        put(NEW_CALL, event.kind.into(), model.kind.into());
        put(NEW_CALL, event.resource as i32 as u64, model.resource as i32 as u64);
        put(NEW_PEER, event.peer as u64, model.peer as u64);
        put(NEW_TAG, event.tag as u64, model.tag as u64);
        put(NEW_SENT, event.sent, model.sent);
        put(NEW_RECEIVED, event.received, model.received);
        put(NEW_COUNT, event.count.into(), model.count.into());
        put(HAS_REQUEST, event.request.rotate_right(16), history.request);
        put(NEW_TIMES, event.start, history.end);
        put(NEW_TIMES, event.end, event.start);

        *model = *event;
        (history.start, history.end) = (event.start, event.end);
        if event.request != 0 {
            history.request = event.request.rotate_right(16);
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Begins a new block.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.history = History::default();
    }
}

#[inline]
fn put_difference(bytes: &mut Vec<u8>, difference: i64) {
    let mut rest = (difference << 1 ^ difference >> 63) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

/// Yields the events of one block. Any bytes are safe to decode.
#[derive(Debug)]
pub struct Decoder {
    history: History,
    bytes: std::vec::IntoIter<u8>,
}

impl Decoder {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { history: History::default(), bytes: bytes.into_iter() }
    }
}

impl Iterator for Decoder {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let Self { history, bytes } = self;
        let (number, flags) = (bytes.next()?, bytes.next()?);
        let event = &mut history.models[usize::from(number)];
        let mut get = |flag: u8, old: u64| {
            if flags & flag == 0 { Some(old) } else { Some(old.wrapping_add(take_difference(bytes)?)) }
        };
        event.path = get(NEW_CALL, event.path.into())? as u32;
        event.function = get(NEW_CALL, event.function.into())? as u16;
        event.kind = get(NEW_CALL, event.kind.into())? as u8;
        event.resource = get(NEW_CALL, event.resource.into())? as u32;
        event.peer = get(NEW_PEER, event.peer as u64)? as i32;
        event.tag = get(NEW_TAG, event.tag as u64)? as i32;
        event.sent = get(NEW_SENT, event.sent)?;
        event.received = get(NEW_RECEIVED, event.received)?;
        event.count = get(NEW_COUNT, event.count.into())? as u32;
        history.request = get(HAS_REQUEST, history.request)?;
        event.request = if flags & HAS_REQUEST == 0 { 0 } else { history.request.rotate_left(16) };
        if flags & NEW_TIMES != 0 {
            history.start = get(NEW_TIMES, history.end)?;
            history.end = get(NEW_TIMES, history.start)?;
        }
        (event.start, event.end) = (history.start, history.end);
        Some(*event)
    }
}

#[inline]
fn take_difference(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut folded = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = bytes.next()?;
        folded |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(folded >> 1 ^ (folded & 1).wrapping_neg());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn event() -> impl Strategy<Value = Event> {
        // Mostly small values, so that events often agree with their models.
        let field = prop_oneof![4 => 0u64..2, 1 => any::<u64>(), 1 => Just(u64::MAX)];
        proptest::array::uniform12(field).prop_map(|field| Event {
            start: field[0],
            end: field[1],
            sent: field[2],
            received: field[3],
            request: field[4],
            path: field[5] as u32,
            resource: field[6] as u32,
            peer: field[7] as i32,
            tag: field[8] as i32,
            count: field[9] as u32,
            function: field[10] as u16,
            kind: field[11] as u8,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_events_come_back_unchanged(events in proptest::collection::vec(event(), 0..60)) {
            let mut encoder = Encoder::default();
            events.iter().for_each(|event| encoder.push(event));
            prop_assert_eq!(Decoder::new(encoder.bytes().to_vec()).collect::<Vec<_>>(), events);
        }

        #[test]
        fn any_bytes_decode_to_no_more_events_than_they_could_hold(bytes in any::<Vec<u8>>()) {
            prop_assert!(Decoder::new(bytes.clone()).count() <= bytes.len() / 2);
        }
    }
}
