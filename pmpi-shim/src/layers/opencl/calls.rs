//! What is done around each call of OpenCL, as its [`Rule`] says.

use mprof_probe::devices::{Direction, Work};
use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::thunks::{self, Call};
use mprof_probe::{overhead, runtime, wall};
use mprof_record::OTHER;
use mprof_record::layers::{Class, Function};

use super::api::{self, Api, SUCCESS};
use super::objects::{self, Kind};
use super::{commands, errors, queues};

type Words = [usize; 14];

/// Numbers are the positions of arguments.
#[derive(Clone, Copy)]
pub struct Rule {
    pub function: Function,
    /// Where it writes its error, if it does not return it.
    pub error: Option<usize>,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub enum Effect {
    None,
    /// It is too quick to time, and counts only if it fails.
    Quick,
    Waits,
    Makes(Kind),
    MakesQueue {
        takes_list: bool,
    },
    /// `clCreateKernelsInProgram`
    MakesKernels,
    Retains(Kind),
    Releases(Kind),
    Enqueues {
        event: usize,
        command: Command,
    },
}

#[derive(Clone, Copy)]
pub enum Command {
    Other,
    Kernel,
    Copy(Direction, Size),
}

#[derive(Clone, Copy)]
pub enum Size {
    Bytes(usize),
    /// Three lengths, in bytes.
    Region(usize),
    Pixels {
        image: usize,
        region: usize,
    },
}

/// # Safety
/// The call must be the program's own, of the function that the rule describes.
#[inline(never)]
pub unsafe fn handle(call: Call, rule: &'static Rule) -> usize {
    let mut words: Words = call.words();
    let is_timed = !matches!(rule.effect, Effect::Quick | Effect::Retains(_) | Effect::Releases(Kind::Event));
    let is_counted = wall::is_running() && mprof_probe::gate::is_open();
    // The library writes these in place of what the program did not ask for.
    let (mut own_error, mut own_event, mut own_count) = (SUCCESS, 0usize, 0u32);
    let mut lend = |position: usize, own: usize| {
        if words[position] == 0 {
            words[position] = own;
        }
    };
    rule.error.into_iter().for_each(|position| lend(position, (&raw mut own_error).expose_provenance()));
    match rule.effect {
        Effect::Enqueues { event, command: Command::Kernel | Command::Copy(..) } if is_counted => {
            lend(event, (&raw mut own_event).expose_provenance())
        }
        Effect::MakesKernels => lend(3, (&raw mut own_count).expose_provenance()),
        _ => {}
    }
    let span = is_timed.then(|| span::enter(&rule.function, call.origin, Subject::NONE)).flatten();
    let queued_at = span.as_ref().map_or(0, |span| span.start());
    // SAFETY: the caller's promise. The words differ from the program's only by places that outlast the call.
    let (result, error) = unsafe {
        let result = forward(call, rule.effect, words);
        (result, rule.error.map_or(result as i32, |position| *(words[position] as *const i32)))
    };
    if error != SUCCESS {
        let resource = || overhead::cold(|| errors::resource(&rule.function, error)).unwrap_or(OTHER);
        match span {
            Some(span) => span.on(resource()).leave(Outcome::default()),
            None if is_counted => {
                _ = span::count(&rule.function, call.origin, resource(), Outcome::default())
            }
            None => {}
        }
        return result;
    }
    // SAFETY: the call has succeeded with these words.
    let outcome = unsafe {
        count_objects(call, rule.effect, &words);
        let follow = || follow(call, rule.effect, &words, queued_at);
        (is_counted && rule.function.class == Class::DeviceWait)
            .then(|| runtime::contained(follow)?)
            .flatten()
    };
    span.into_iter().for_each(|span| span.leave(outcome.unwrap_or_default()));
    result
}

unsafe fn forward(call: Call, effect: Effect, words: Words) -> usize {
    let [context, device, properties, error, ..] = words;
    // SAFETY: the promise made to `handle`.
    unsafe {
        match effect {
            Effect::MakesQueue { takes_list: true } => {
                queues::create_with_list(call, [context, device, properties, error])
            }
            Effect::MakesQueue { .. } => {
                queues::create_with_flags(call, [context, device, properties, error])
            }
            _ => thunks::call_with_most(call.real(), words),
        }
    }
}

unsafe fn count_objects(call: Call, effect: Effect, words: &Words) {
    match effect {
        Effect::Makes(kind) | Effect::Retains(kind) => objects::take(kind, 1),
        Effect::MakesQueue { .. } => objects::take(Kind::Queue, 1),
        Effect::MakesKernels if words[2] != 0 => {
            // SAFETY: the library has written how many it made.
            objects::take(Kind::Kernel, unsafe { *(words[3] as *const u32) }.into())
        }
        Effect::Enqueues { event, .. } if call.word(event) != 0 => objects::take(Kind::Event, 1),
        Effect::Releases(kind) => objects::release(kind),
        _ => {}
    }
}

/// Keeps the event of a kernel or a copy, and gives the bytes that the call has asked for.
#[inline(never)]
unsafe fn follow(call: Call, effect: Effect, words: &Words, queued_at: u64) -> Option<Outcome> {
    let Effect::Enqueues { event: position, command: command @ (Command::Kernel | Command::Copy(..)) } =
        effect
    else {
        commands::count_finished(matches!(effect, Effect::Waits));
        return None;
    };
    let api = Api::beside(call.real())?;
    // SAFETY: the library has just written the event there, and has read the command's sizes.
    let (event, work) = unsafe { (*(words[position] as *const usize), work_of(&api, command, words)) };
    if call.word(position) != 0 {
        api.retain(event)?;
    }
    match work {
        Some((work, _)) => commands::add(&api, event, work, queued_at),
        None => api.release(event),
    }
    // Most copies to the host block.
    commands::count_finished(matches!(command, Command::Copy(Direction::ToHost, _)));
    work.map(|(_, outcome)| outcome)
}

unsafe fn work_of(api: &Api, command: Command, words: &Words) -> Option<(Work, Outcome)> {
    let device = commands::device_of(api, words[0])?;
    let Command::Copy(direction, size) = command else {
        return Some((device.kernel(&api.text(api::KERNEL_NAME, words[1])?), Outcome::default()));
    };
    let volume = |position: usize| {
        // SAFETY: the library has just read these three.
        unsafe { *(words[position] as *const [usize; 3]) }.into_iter().fold(1, usize::wrapping_mul)
    };
    let bytes = match size {
        Size::Bytes(position) => words[position],
        Size::Region(position) => volume(position),
        Size::Pixels { image, region } => {
            volume(region).wrapping_mul(api.number(api::PIXEL_BYTES, words[image])?)
        }
    } as u64;
    let (sent, received) = if direction == Direction::ToHost { (0, bytes) } else { (bytes, 0) };
    Some((device.copy(direction, bytes), Outcome { sent, received }))
}
