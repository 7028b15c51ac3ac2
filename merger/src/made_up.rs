//! Rank files with chosen figures, for tests.

use mprof_store::profile::Profile;
use mprof_store::rank::{
    self, Caller, Function, Path, Peer, Process, RankFile, Resource, Site, Slot, Stretch,
};
use mprof_store::run::RunDirectory;
use mprof_store::terms::{Class, NONE, State, Volume};
use tempfile::TempDir;

use crate::{Request, survey};

pub const MS: u64 = 1_000_000;

/// An MPI function, called from one place.
pub type Call<'a> = (&'a str, Class);
pub const ALLREDUCE: Call = ("MPI_Allreduce", Class::AllToAll);
pub const BARRIER: Call = ("MPI_Barrier", Class::Barrier);
pub const RECV: Call = ("MPI_Recv", Class::Receive);
pub const SEND: Call = ("MPI_Send", Class::Send);
pub const SENDRECV: Call = ("MPI_Sendrecv", Class::SendReceive);

/// Has finalized, and belongs to one communicator of all ranks.
pub fn rank(rank: u32, world_size: u32) -> RankFile {
    let process = Process {
        run_id: "run".into(),
        host: "node".into(),
        pid: rank,
        state: State::Finalized,
        ..Process::default()
    };
    let resources = vec![Resource { rank, size: world_size, site: NONE, ..Resource::default() }];
    RankFile { rank, world_size, process, resources, ..RankFile::default() }
}

pub trait MadeUp {
    /// The row of both the function and its site.
    fn site(&mut self, call: Call) -> u32;
    /// Calls that each send `bytes` and last for one of `times_ns`.
    fn calls(&mut self, call: Call, bytes: u64, times_ns: &[u64]) -> &mut Slot;
    /// Passes from a call to the next of its kind.
    fn computes(&mut self, call: Call, times_ns: &[u64]);
    fn sends_to(&mut self, peer: u32, messages: u64);
    /// A new path through functions of a script, innermost first. Each calls the next from its line 1.
    fn path(&mut self, call: Call, frames: &[&str]) -> u32;
    fn calls_on(&mut self, path: u32, bytes: u64, times_ns: &[u64]) -> &mut Slot;
    fn computes_between(&mut self, paths: [u32; 2], times_ns: &[u64]);
}

impl MadeUp for RankFile {
    fn site(&mut self, (name, class): Call) -> u32 {
        let known = self.functions.iter().position(|function| function.name == name);
        known.unwrap_or_else(|| {
            self.sites.push(Site { function: self.functions.len() as u32, object: NONE, ..Site::default() });
            self.functions.push(Function::of_mpi(name, class));
            self.functions.len() - 1
        }) as u32
    }

    fn calls(&mut self, call: Call, bytes: u64, times_ns: &[u64]) -> &mut Slot {
        let (site, calls, total_ns) = (self.site(call), times_ns.len() as u64, times_ns.iter().sum());
        if self.functions[site as usize].is_mpi_time() {
            self.process.wall_ns += total_ns;
            self.process.mpi_ns += total_ns;
        }
        self.slots.push(Slot {
            function: site,
            site,
            region: NONE,
            size_class: (u64::BITS - bytes.leading_zeros()) as u8,
            volume: Volume::new(calls, bytes * calls, 0),
            total_ns,
            least_ns: *times_ns.iter().min().unwrap(),
            greatest_ns: *times_ns.iter().max().unwrap(),
            ..Slot::default()
        });
        self.slots.last_mut().unwrap()
    }

    fn computes(&mut self, call: Call, times_ns: &[u64]) {
        let (site, total_ns) = (self.site(call), times_ns.iter().sum());
        self.process.wall_ns += total_ns;
        self.stretches.push(Stretch {
            thread: 0,
            after: site,
            before: site,
            after_path: None,
            before_path: None,
            count: times_ns.len() as u64,
            total_ns,
            squared_ns: times_ns.iter().map(|&time| (time as f64).powi(2)).sum(),
            greatest_ns: *times_ns.iter().max().unwrap(),
        });
    }

    fn path(&mut self, call: Call, frames: &[&str]) -> u32 {
        let site = self.site(call);
        let script_file = || "job.py".to_owned();
        let row = &mut self.sites[site as usize];
        (row.script_function, row.script_file, row.script_line) = (frames[0].into(), script_file(), 1);
        let callers = frames[1..].iter().rev().fold(NONE, |parent, &function| {
            let (script_function, script_file) = (function.into(), script_file());
            self.callers.push(Caller {
                parent,
                object: NONE,
                offset: 0,
                script_function,
                script_file,
                script_line: 1,
            });
            self.callers.len() as u32 - 1
        });
        self.paths.push(Path { site, callers });
        self.paths.len() as u32 - 1
    }

    fn calls_on(&mut self, path: u32, bytes: u64, times_ns: &[u64]) -> &mut Slot {
        let Function { name, class, .. } = self.functions[self.paths[path as usize].site as usize].clone();
        let slot = self.calls((&name, class), bytes, times_ns);
        slot.path = Some(path);
        slot
    }

    fn computes_between(&mut self, [after, before]: [u32; 2], times_ns: &[u64]) {
        let Function { name, class, .. } = self.functions[self.paths[after as usize].site as usize].clone();
        self.computes((&name, class), times_ns);
        let stretch = self.stretches.last_mut().unwrap();
        stretch.before = self.paths[before as usize].site;
        (stretch.after_path, stretch.before_path) = (Some(after), Some(before));
    }

    fn sends_to(&mut self, peer: u32, messages: u64) {
        self.peers.push(Peer { rank: peer, messages, bytes: 8 * messages, ..Peer::default() });
    }
}

pub fn ranks(size: u32, fill: impl Fn(&mut RankFile)) -> Vec<RankFile> {
    let mut files: Vec<_> = (0..size).map(|number| rank(number, size)).collect();
    files.iter_mut().for_each(fill);
    files
}

pub fn write(files: &[RankFile]) -> (TempDir, Request<'static>) {
    let directory = tempfile::tempdir().unwrap();
    for (number, file) in files.iter().enumerate() {
        rank::write(&RunDirectory::new(directory.path()).ranks().join(format!("{number}.h5")), file).unwrap();
    }
    let request = Request { directories: vec![directory.path().into()], ..Request::default() };
    (directory, request)
}

pub fn merged(files: &[RankFile]) -> Profile {
    survey(&write(files).1).unwrap()
}
