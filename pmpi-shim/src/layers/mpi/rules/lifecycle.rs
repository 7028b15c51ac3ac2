//! Starting and ending MPI, which bound the rank's wall time, and `MPI_Pcontrol`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use mprof_probe::{keeper, pauses, runtime, wall};
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::trace::Event;
use mprof_record::{Header, NO_PEER, NONE, Phase, role};

use super::Rule;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::arguments::Arguments;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::channels::{self, Birth, Channel, Kind};
use crate::layers::mpi::members::{self, World};
use crate::layers::mpi::recorder::Recorder;
use crate::layers::mpi::requests::IS_CONCURRENT;
use crate::layers::mpi::tally::Outcome;
use crate::layers::mpi::wall_time::{self, MPI_USERS, announce_end, end_wall_time, stop_wall_clock};
use crate::layers::mpi::{detection, gate, library, polling};

/// Whether we have seen a call of `MPI_Finalize`.
static WORLD_HAS_ENDED: AtomicBool = AtomicBool::new(false);

static KNOWS_WORLD: AtomicBool = AtomicBool::new(false);

pub struct Initialize;

impl Rule for Initialize {
    const MARKS_LIFECYCLE: bool = true;

    fn prepare<A: Abi>(_: Arguments<A>) {
        wall_time::prepare();
    }

    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let result = call.forward();
        if result != SUCCESS {
            return call.finish_plain(result);
        }
        let (header, session) = (call.tally.recorder.record.header(), call.arguments.handle_at(Session, 0));
        let is_first = MPI_USERS.fetch_add(1, Ordering::Relaxed) == 0;
        KNOWS_WORLD.store(true, Ordering::Relaxed);
        if runtime::contained(|| learn_world::<A>(header, session, is_first)).flatten().is_none() {
            runtime::warn(format_args!(
                "cannot learn the ranks of this MPI library, so the job runs unprofiled"
            ));
            runtime::stop();
            return result;
        }
        wall_time::begin(&mut call.tally);
        result
    }
}

/// OpenSHMEM may have started MPI, which the program then uses with no `MPI_Init`.
#[inline(always)]
pub fn notice_start_by_guest<A: Abi>() {
    #[cold]
    fn look<A: Abi>() {
        if library::get().is_initialized() && !KNOWS_WORLD.swap(true, Ordering::Relaxed) {
            runtime::contained(|| learn_world::<A>(runtime::header()?, None, true));
            runtime::outdate_calls();
        }
    }
    if wall_time::has_guest() && !KNOWS_WORLD.load(Ordering::Relaxed) {
        look::<A>();
    }
}

fn learn_world<A: Abi>(header: &Header, session: Option<usize>, is_first: bool) -> Option<()> {
    let library = library::get();
    // A stub may have taken `MPI_Init` from a real library that is loaded too.
    if session.is_none() && !library.is_initialized() {
        return None;
    }
    if session.is_none() && !library.has_handles_of::<A>() {
        detection::warn_of_unknown_kind();
        return None;
    }
    if is_first {
        let world = match session {
            Some(session) => library.world_of_session(session)?,
            None => library.group_of_communicator(library.predefined.comm_world)?,
        };
        header.rank.set(world.own_rank()? as u32);
        header.world_size.set(world.size()? as u32);
        header.library.replace(runtime::store_text(&library.version));
        polling::set_tick_length(header.clock().reading().nanoseconds_per_tick_since(header.origin()));
        members::set_world(World::Held(world));
    }
    if session.is_some() || library.thread_level() == Some(A::THREAD_MULTIPLE) {
        IS_CONCURRENT.store(true, Ordering::Relaxed);
        runtime::outdate_calls();
    }
    if session.is_none() {
        header.spawned.set(library.parent().is_some().into());
        let predefined = library.predefined;
        let parent = library.parent().map(|parent| (parent, "MPI_COMM_PARENT"));
        let always = [(predefined.comm_world, "MPI_COMM_WORLD"), (predefined.comm_self, "MPI_COMM_SELF")];
        for (handle, name) in always.into_iter().chain(parent) {
            channels::add((Kind::Communicator, handle), &Birth { name: name.as_bytes(), ..Birth::UNSEEN })?;
        }
    }
    Some(())
}

pub struct Finalize;

impl Rule for Finalize {
    const MARKS_LIFECYCLE: bool = true;

    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let header = call.tally.recorder.record.header();
        let was_paused = header.paused_since.get() != 0;
        WORLD_HAS_ENDED.fetch_or(!call.arguments.has(Session), Ordering::Relaxed);
        let leave = |users: u32| users.checked_sub(1);
        let is_last = MPI_USERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, leave) == Ok(1);
        let ends_wall_time = is_last && !wall_time::has_guest();
        if ends_wall_time {
            stop_wall_clock(header, call.tally.recorder);
            wall::gather_last_figures();
        }
        if is_last {
            let world = if call.arguments.has(Session) { World::Unknown } else { World::AskedEachTime };
            runtime::contained(|| members::set_world(world));
        }
        // Libraries such as HDF5 do their last work in callbacks, whose calls count on their own.
        let (arguments, tally) = (call.arguments, &mut call.tally);
        tally.enter(NONE);
        let (start, result) = (
            tally.start,
            if was_paused {
                arguments.forward()
            } else {
                gate::admit_callbacks(tally.recorder, || arguments.forward())
            },
        );
        tally.start = start.max(tally.row.last_end.get());
        tally.leave(false);
        call.tally.finish(Outcome::on(Channel::NONE, role::PLAIN));
        if is_last {
            members::set_world(World::Unknown);
        }
        if ends_wall_time {
            call.tally.recorder.own.last_path = NONE;
            announce_end(header);
        }
        result
    }

    /// An error handler may end MPI itself, or leave with `longjmp`, so that its call seems never to return.
    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        let is_unseen = !arguments.has(Session) && !WORLD_HAS_ENDED.swap(true, Ordering::Relaxed);
        let is_last =
            is_unseen && MPI_USERS.compare_exchange(1, 0, Ordering::Relaxed, Ordering::Relaxed).is_ok();
        let Some(header) = runtime::header().filter(|_| is_last && !wall_time::has_guest()) else {
            return arguments.forward();
        };
        gate::abandon_call();
        pauses::set_paused(header, false);
        end_wall_time(header);
        wall::gather_last_figures();
        members::set_world(World::Unknown);
        let result = arguments.forward();
        announce_end(header);
        result
    }

    fn pass<A: Abi>(arguments: Arguments<A>) -> c_int {
        let result = arguments.forward();
        runtime::abandoned_header().map(announce_end);
        result
    }
}

pub struct Abort;

fn announce_abort<A: Abi>(header: &Header, arguments: Arguments<A>) {
    if header.phase() == Phase::Running {
        header.abort_code.set(arguments.integer(Code).unwrap_or(0) as u32);
        if header.wall_end.get() == 0 {
            end_wall_time(header);
        }
        header.enter(Phase::Aborted);
        runtime::contained(|| keeper::flush(&header.usage));
    }
}

impl Rule for Abort {
    const MARKS_LIFECYCLE: bool = true;

    /// The call never returns, so it is counted beforehand.
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let header = call.tally.recorder.record.header();
        stop_wall_clock(header, call.tally.recorder);
        (call.tally.start, call.tally.end) = (header.wall_end.get(), header.wall_end.get());
        call.tally.finish(Outcome::on(Channel::NONE, role::PLAIN));
        call.tally.enter(NONE);
        announce_abort(header, call.arguments);
        call.arguments.forward()
    }

    /// Error handlers abort from within another call.
    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        if let Some(header) = runtime::header().or_else(runtime::abandoned_header) {
            announce_abort(header, arguments);
        }
        arguments.forward()
    }

    fn pass<A: Abi>(arguments: Arguments<A>) -> c_int {
        Self::watch(arguments)
    }
}

pub struct Control;

impl Rule for Control {
    fn follow<A: Abi>(arguments: Arguments<A>, recorder: &mut Recorder, is_from_fortran: bool) -> c_int {
        let header = recorder.record.header();
        let is_paused = header.paused_since.get() != 0;
        // Most callers pass no name, and Fortran's binding never does.
        let has_name =
            !is_from_fortran && runtime::settings().is_some_and(|settings| settings.pcontrol_marks_regions);
        runtime::contained(|| match arguments.integer(Code) {
            _ if header.phase() != Phase::Running => {}
            Some(1) if has_name && !is_paused => {
                recorder.thread().begin_region(arguments.name().unwrap_or_default())
            }
            Some(-1) if has_name => recorder.thread().end_region(Some(arguments.name().unwrap_or_default())),
            Some(level @ (0 | 1)) => {
                pauses::set_paused(header, level == 0);
                trace_control(recorder, arguments.function, level);
            }
            _ => {}
        });
        arguments.forward()
    }
}

/// Marks a pause or its end in the timeline.
fn trace_control(recorder: &mut Recorder, function: u16, level: i32) {
    let now = recorder.clock.now();
    if let Some(tracer) = &mut recorder.thread().tracer {
        let blank = Event { path: NONE, resource: NONE, peer: NO_PEER, ..Event::default() };
        tracer.push(&Event { start: now, end: now, tag: level, function, ..blank });
    }
}
