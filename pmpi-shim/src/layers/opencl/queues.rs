//! Turns on profiling in each new queue, and hides that from a program that did not ask for it.
//!
//! Each function must be given the program's own call of the OpenCL function that it names.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_probe::thunks::{self, Call};
use mprof_probe::{lock, runtime};

use super::api::{Api, EVENT_QUEUE, SUCCESS};

const PROPERTIES: u64 = 0x1093;
const PROPERTY_LIST: u64 = 0x1098;
const PROFILING: u64 = 2;
const ON_DEVICE: u64 = 4;
const NO_PROFILING_INFO: i32 = -7;
const INVALID_VALUE: i32 = -30;

/// The queues whose profiling is ours, each with the list of properties that the program gave. An entry lasts until
/// another queue has its address.
static HIDDEN: Mutex<BTreeMap<usize, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// A forked child must take no lock of ours, and cannot use its parent's queues.
fn with_hidden<T>(work: impl FnOnce(&mut BTreeMap<usize, Vec<u64>>) -> T) -> Option<T> {
    (!runtime::is_forked_rank()).then(|| runtime::contained(|| work(&mut lock(&HIDDEN))))?
}

/// Tries the properties that we would like, and then the program's own.
unsafe fn create(
    call: Call,
    [context, device, asked, error]: [usize; 4],
    ours: Option<(usize, Vec<u64>)>,
) -> usize {
    // SAFETY: the promise that this module asks for. Only the properties differ.
    let create =
        |properties| unsafe { thunks::call(call.real(), [context, device, properties, error, 0, 0]) };
    let profiled =
        ours.filter(|_| runtime::may_record()).map(|(properties, list)| (create(properties), list));
    if let Some((queue, list)) = profiled.filter(|&(queue, _)| queue != 0) {
        with_hidden(|hidden| hidden.insert(queue, list));
        return queue;
    }
    let queue = create(asked);
    with_hidden(|hidden| hidden.remove(&queue));
    queue
}

/// `clCreateCommandQueue`
pub unsafe fn create_with_flags(call: Call, words: [usize; 4]) -> usize {
    let ours = (words[2] as u64 & PROFILING == 0).then(|| (words[2] | PROFILING as usize, Vec::new()));
    // SAFETY: the promise that this module asks for.
    unsafe { create(call, words, ours) }
}

/// `clCreateCommandQueueWithProperties`
pub unsafe fn create_with_list(call: Call, words: [usize; 4]) -> usize {
    let lists = || {
        let given = words[2] as *const u64;
        // SAFETY: the list holds pairs of a name and a value, and ends with the name 0.
        let pairs = (0..).step_by(2).map_while(|at| unsafe {
            (!given.is_null() && *given.add(at) != 0).then(|| [*given.add(at), *given.add(at + 1)])
        });
        let flags = pairs.clone().find(|pair| pair[0] == PROPERTIES).map_or(0, |pair| pair[1]);
        let others = pairs.clone().filter(|pair| pair[0] != PROPERTIES).flatten();
        let ours = Vec::from_iter(others.chain([PROPERTIES, flags | PROFILING, 0]));
        let asked = Vec::from_iter(pairs.flatten().chain((!given.is_null()).then_some(0)));
        (flags & (PROFILING | ON_DEVICE) == 0).then_some((ours, asked))
    };
    let (ours, asked) = runtime::may_record().then(|| runtime::contained(lists)?).flatten().unzip();
    // SAFETY: the promise that this module asks for; our list outlasts the call.
    unsafe { create(call, words, ours.as_ref().map(|list| list.as_ptr().expose_provenance()).zip(asked)) }
}

/// `clGetCommandQueueInfo`
pub unsafe fn describe(call: Call) -> usize {
    let [queue, question, room, answer, length] = call.words();
    let (question, answer, length) = (u64::from(question as u32), answer as *mut u64, length as *mut usize);
    let asked = [PROPERTIES, PROPERTY_LIST]
        .contains(&question)
        .then(|| with_hidden(|hidden| hidden.get(&queue).cloned())?)
        .flatten();
    // SAFETY: the promise that this module asks for. Both pointers are null, or have the room that the program says.
    unsafe {
        let Some(asked) = asked else { return call.forward() };
        if question == PROPERTIES {
            let result = call.forward();
            if result as i32 == SUCCESS && !answer.is_null() {
                answer.write_unaligned(answer.read_unaligned() & !PROFILING);
            }
            return result;
        }
        // A library from before OpenCL 3 refuses the question.
        let result = thunks::call(call.real(), [queue, question as usize, 0, 0, 0, 0]);
        if result as i32 != SUCCESS {
            return result;
        }
        if !answer.is_null() && room < size_of_val(&*asked) {
            return INVALID_VALUE as usize;
        }
        (0..)
            .zip(&asked)
            .filter(|_| !answer.is_null())
            .for_each(|(at, &word)| answer.add(at).write_unaligned(word));
        length.as_mut().into_iter().for_each(|length| *length = size_of_val(&*asked));
        result
    }
}

/// `clGetEventProfilingInfo`
pub unsafe fn tell_times(call: Call) -> usize {
    let has_any = with_hidden(|hidden| !hidden.is_empty()) == Some(true);
    let queue =
        || runtime::contained(|| Api::beside(call.real()))??.number::<usize>(EVENT_QUEUE, call.word(0));
    match has_any.then(queue).flatten().and_then(|queue| with_hidden(|hidden| hidden.contains_key(&queue))) {
        Some(true) => NO_PROFILING_INFO as usize,
        // SAFETY: the promise that this module asks for.
        _ => unsafe { call.forward() },
    }
}
