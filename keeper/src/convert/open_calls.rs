//! The calls on files, and the waits, that threads are in.

use mprof_record::layers::Function;
use mprof_record::{Record, Thread};
use mprof_store::rank::{Doing, Position, RankFile, Slot};
use mprof_store::terms::{Class, Role};

use super::functions::Functions;
use super::time::Time;

/// A consistent copy of a [`mprof_record::OpenCall`].
#[derive(Clone, Copy, Debug)]
pub struct Open {
    pub start: u64,
    pub path: u32,
    pub function: u32,
    pub resource: u32,
    pub region: u32,
    pub lock: u64,
}

impl Open {
    pub fn of(thread: &Thread) -> Option<Self> {
        let call = &thread.open_call;
        let start = Some(call.start.acquire()).filter(|&start| start != 0 && thread.thread_id.get() != 0)?;
        let (path, function, resource) = (call.path.get(), call.function.get(), call.resource.get());
        let open =
            Self { start, path, function, resource, region: thread.region.get(), lock: call.lock.get() };
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        // Some ways of jumping out of a call go unseen, but a later MPI call gives them away.
        let is_past = thread.last_end.get().max(thread.call_start.get()) > start;
        (call.start.get() == start && !is_past).then_some(open)
    }

    pub fn class(&self) -> Class {
        Function::numbered(self.function as usize).map_or(Class::Local, |function| function.class.into())
    }
}

/// Those that may hold up the rank. A thread that never calls MPI may be a helper, which waits for work all its life.
pub fn of_interest(record: Record) -> Vec<(u32, Open)> {
    let open = |(number, thread): (u32, &Thread)| {
        let is_news = |open: &Open| {
            thread.last_end.get() != 0 || !matches!(open.class(), Class::Rendezvous | Class::Sleep)
        };
        Some((number, Open::of(thread).filter(is_news)?))
    };
    record.rows().filter_map(open).collect()
}

pub fn fill(
    calls: &[(u32, Open)],
    time: Time,
    is_timed: bool,
    functions: &mut Functions,
    file: &mut RankFile,
) {
    for &(thread, Open { start, path: site, function, resource, region, .. }) in calls {
        let (function, for_ns) = (functions.row(function), time.ns_since(start));
        let doing = Doing::Calling;
        file.positions.push(Position {
            thread,
            doing,
            for_ns,
            function,
            site,
            resource,
            ..Position::default()
        });
        let unfinished =
            Slot { thread, function, site, resource, region, role: Role::Unfinished, ..Slot::default() };
        file.slots.extend(is_timed.then_some(Slot { total_ns: for_ns, greatest_ns: for_ns, ..unfinished }));
    }
}

/// The file must have its resources and functions, and its last positions must be those of `calls`.
pub fn name_subjects(
    calls: &[(u32, Open)],
    mut name_lock: impl FnMut(u64, &str) -> String,
    file: &mut RankFile,
) {
    for (position, (_, open)) in file.positions.iter_mut().rev().zip(calls.iter().rev()) {
        position.subject = match file.resources.get(open.resource as usize) {
            Some(resource) => resource.name.clone(),
            None if open.lock != 0 => name_lock(open.lock, &file.functions[position.function as usize].name),
            None => String::new(),
        };
    }
}
