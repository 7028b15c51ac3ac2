//! Rank files with chosen figures, for tests.

use mprof_store::profile::Profile;
use mprof_store::rank::{self, Channel, Function, Peer, Process, RankFile, Site, Slot, Stretch};
use mprof_store::run::RunDirectory;
use mprof_store::terms::{Class, NONE, State};
use tempfile::TempDir;

use crate::{Request, survey};

pub const MS: u64 = 1_000_000;

/// An MPI function, called from one place.
pub type Call = (&'static str, Class);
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
    let channels = vec![Channel { rank, size: world_size, site: NONE, ..Channel::default() }];
    RankFile { rank, world_size, process, channels, ..RankFile::default() }
}

pub trait MadeUp {
    /// The row of both the function and its site.
    fn site(&mut self, call: Call) -> u32;
    /// Calls that each send `bytes` and last for one of `times_ns`.
    fn calls(&mut self, call: Call, bytes: u64, times_ns: &[u64]) -> &mut Slot;
    /// Passes from a call to the next of its kind.
    fn computes(&mut self, call: Call, times_ns: &[u64]);
    fn sends_to(&mut self, peer: u32, messages: u64);
}

impl MadeUp for RankFile {
    fn site(&mut self, (name, class): Call) -> u32 {
        let known = self.functions.iter().position(|function| function.name == name);
        known.unwrap_or_else(|| {
            self.sites.push(Site { function: self.functions.len() as u32, object: NONE, ..Site::default() });
            self.functions.push(Function { name: name.into(), class, layer: "mpi".into() });
            self.functions.len() - 1
        }) as u32
    }

    fn calls(&mut self, call: Call, bytes: u64, times_ns: &[u64]) -> &mut Slot {
        let (site, calls, total_ns) = (self.site(call), times_ns.len() as u64, times_ns.iter().sum());
        if call.1.is_within_wall_time() {
            self.process.wall_ns += total_ns;
            self.process.mpi_ns += total_ns;
        }
        self.slots.push(Slot {
            function: site,
            site,
            region: NONE,
            size_class: (u64::BITS - bytes.leading_zeros()) as u8,
            calls,
            bytes_sent: bytes * calls,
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
