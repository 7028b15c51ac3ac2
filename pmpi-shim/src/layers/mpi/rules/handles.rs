//! Making, naming and freeing communicators, windows, files and datatypes.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::Mutex;

use mprof_probe::{lock, overhead};
use mprof_record::handle_kind;
use mprof_record::layers::mpi as functions;
use mprof_record::layers::mpi::Parameter::*;

use super::Rule;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::arguments::Arguments;
use crate::layers::mpi::call::{Call, SUCCESS, subject};
use crate::layers::mpi::channels::{self, Birth, Kind};
use crate::layers::mpi::recorder::Recorder;
use crate::layers::mpi::requests::{Pending, Work};
use crate::layers::mpi::tally::Outcome;
use crate::layers::mpi::{datatypes, gate, library};

pub struct Make;

impl Rule for Make {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let arguments = call.arguments;
        let functions::Rule::Make(kinship) = arguments.row.rule else { return arguments.forward() };
        let result = call.forward();
        if result != SUCCESS {
            return call.finish_plain(result);
        }
        let made = [(Kind::Communicator, NewComm), (Kind::Window, NewWin), (Kind::File, NewFile)]
            .into_iter()
            .find_map(|(kind, parameter)| Some((kind, arguments.handle_at(parameter, 0)?)))
            .filter(|&made| made != (Kind::Communicator, call.tally.recorder.own.predefined.comm_null));
        let mut channel = call.channel();
        if let Some(made) = made {
            call.tally.row.made[made.0 as usize].add(1);
            let path = call.tally.cached.path();
            let added = overhead::cold(|| {
                let name = arguments.name().unwrap_or_default();
                channels::add(made, &Birth { kinship, parent: arguments.handle(Comm), name, path })
            });
            // The time to open a file is the file's.
            channel = added.flatten().filter(|_| made.0 == Kind::File).unwrap_or(channel);
        }
        call.tally.finish(Outcome::on(channel, mprof_record::role::PLAIN));
        let serial = call.new_serial();
        call.remember(serial, Pending::new(Work::Other, channel));
        result
    }
}

pub struct Free;

/// Forgets the handle first, since another thread may get it as soon as it is freed.
fn free<A: Abi>(arguments: Arguments<A>, forward: impl FnOnce() -> c_int) -> c_int {
    let subject = subject(arguments);
    let known = overhead::cold(|| subject.and_then(channels::remove)).flatten();
    let result = forward();
    if let Some((subject, known)) = subject.zip(known).filter(|_| result != SUCCESS) {
        overhead::cold(|| channels::restore(subject, known));
    }
    result
}

impl Rule for Free {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let subject = subject(call.arguments);
        let result = free(call.arguments, || call.forward());
        if let Some((kind, _)) = subject.filter(|_| result == SUCCESS) {
            call.tally.row.freed[kind as usize].add(1);
        }
        call.finish_plain(result)
    }

    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        // Libraries free their communicators in callbacks, which is no leak.
        let made_here = subject(arguments).filter(|&subject| channels::find(subject).is_some());
        let result = free(arguments, || arguments.forward());
        if let Some((kind, _)) = made_here.filter(|_| result == SUCCESS) {
            gate::count_freed(kind as usize);
        }
        result
    }
}

pub struct Rename;

impl Rule for Rename {
    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        let result = arguments.forward();
        if result == SUCCESS {
            let subject = subject(arguments);
            overhead::cold(|| {
                subject.zip(arguments.name()).map(|(subject, name)| channels::rename(subject, name))
            });
        }
        result
    }
}

/// The datatypes that the application has committed and not freed, up to a limit.
static COMMITTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
const MOST_COMMITTED: usize = 65_536;

pub struct CommitType;

impl Rule for CommitType {
    fn follow<A: Abi>(arguments: Arguments<A>, recorder: &mut Recorder, _: bool) -> c_int {
        let result = arguments.forward();
        if let Some(datatype) = arguments.handle_at(TypePlace, 0).filter(|_| result == SUCCESS) {
            overhead::cold(|| {
                let is_derived = library::get().is_derived(datatype);
                let mut committed = lock(&COMMITTED);
                let is_new = is_derived && committed.len() < MOST_COMMITTED && committed.insert(datatype);
                recorder.row.made[handle_kind::DATATYPE].add(is_new.into());
            });
        }
        result
    }
}

pub struct FreeType;

impl Rule for FreeType {
    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        let datatype = arguments.handle_at(TypePlace, 0).unwrap_or(0);
        if overhead::cold(|| lock(&COMMITTED).remove(&datatype)) == Some(true) {
            gate::count_freed(handle_kind::DATATYPE);
        }
        overhead::cold(|| datatypes::forget(datatype));
        arguments.forward()
    }
}
