//! The layer of OpenSHMEM. Its calls are communication, and count as [guests](guest) of MPI's layer.

mod operation;

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mprof_probe::index::digest_bytes;
use mprof_probe::loader::{Import, List, Name};
use mprof_probe::names::Named;
use mprof_probe::thunks::{self, Call, Wrapper};
use mprof_probe::{handler, resources};
use mprof_record::layers::{Class, Layer};
use mprof_record::{NO_PEER, NONE, Resource, resource_kind};

use super::imports::{Definition, Details, Pattern, or_lost};
use super::mpi::guest::{self, Intent};
use operation::{Flow, Operation, Shape};

const OWN_RANK: Name = Name::new(c"shmem_my_pe");
const RANK_COUNT: Name = Name::new(c"shmem_n_pes");
const WORLD_NAME: &[u8] = b"SHMEM_TEAM_WORLD";
/// Enough for a `long double` and a few words.
const MOST_STACK_BYTES: usize = 64;

pub static PATTERN: Pattern = Pattern { layer: Layer::Shmem, fits, wrap };

static WORLD: OnceLock<World> = OnceLock::new();
/// A program that has begun with `start_pes` need not end the library itself.
static ENDS_AT_EXIT: AtomicBool = AtomicBool::new(false);
/// The program can make contexts whose peers are numbered within a team.
static HAS_TEAM_CONTEXTS: AtomicBool = AtomicBool::new(false);

struct World {
    rank: c_int,
    size: c_int,
    resource: u32,
}

struct Wrapped {
    named: Named,
    operation: Operation,
    /// The library's functions that give the rank, and the number of ranks.
    queries: [usize; 2],
}

pub fn has_library(list: &List) -> bool {
    list.find_map(|object| object.symbols()?.definition(RANK_COUNT)).is_some()
}

fn fits(import: &Import) -> bool {
    if import.first_letter() != b's' {
        return false;
    }
    HAS_TEAM_CONTEXTS.fetch_or(import.name() == c"shmem_team_create_ctx", Relaxed);
    import.name().to_str().ok().and_then(Operation::of).is_some()
}

fn wrap(name: Name, definition: &Definition) -> Option<usize> {
    static DETAILS: Details<Wrapped> = Details::new();
    let operation = Operation::of(name.text.to_str().ok()?)?;
    let queries = [definition.symbols.address_of(OWN_RANK)?, definition.symbols.address_of(RANK_COUNT)?];
    let named = || Named::new(Layer::Shmem.function_of_class(operation.class), name.text.to_bytes());
    let wrapped = DETAILS.of(name, definition, || Wrapped { named: named(), operation, queries });
    let (handler, detail) = (handler!(count), std::ptr::from_ref(wrapped).expose_provenance());
    or_lost(match operation.may_pass_floats {
        true => thunks::wrap_any(definition.address, handler, detail),
        false => thunks::wrap(definition.address, Wrapper { handler, is_variadic: false, detail }),
    })
}

unsafe fn count(call: Call) -> usize {
    // SAFETY: that is the detail that `wrap` has given the wrapper, and it is never freed.
    let wrapped @ Wrapped { named, operation, .. } = unsafe { &*(call.detail() as *const Wrapped) };
    // SAFETY: this is the program's call, through the kind of wrapper that `wrap` has chosen.
    let forward = &mut || unsafe {
        match operation.may_pass_floats {
            true => call.forward_any(MOST_STACK_BYTES),
            false => thunks::call_with_many(call.real(), call.words()),
        }
    };
    let function = || named.function();
    match (operation.class, WORLD.get()) {
        (Class::Start, _) => {
            guest::start(function, call.origin, forward, |result| learn_world(wrapped, result))
        }
        (Class::End, _) => guest::end(function, call.origin, forward),
        (_, None) => forward(),
        (_, Some(world)) => {
            let has_failed = |result| operation::has_failed(&named.name, result);
            guest::count(function, call.origin, intent(call, operation, world), forward, has_failed)
        }
    }
}

fn learn_world(Wrapped { named, queries, .. }: &Wrapped, result: usize) -> Option<(u32, u32)> {
    if named.name.ends_with(b"_thread") && result as c_int != 0 {
        return None;
    }
    // SAFETY: both take no arguments, and the library has started.
    let [rank, size] = queries.map(|query| unsafe { thunks::call(query, [0; 6]) } as c_int);
    let place = (u32::try_from(rank).ok()?, u32::try_from(size).ok()?);
    ENDS_AT_EXIT.store(&*named.name == b"start_pes", Relaxed);
    WORLD.get_or_init(|| {
        let (id, kind) = (digest_bytes(WORLD_NAME), resource_kind::COMMUNICATOR);
        let row =
            Resource { id, group: id, kind, rank: place.0, size: place.1, path: NONE, ..Resource::default() };
        World {
            rank,
            size,
            resource: resources::add(Layer::Shmem, WORLD_NAME, row).map_or(NONE, |(number, _)| number),
        }
    });
    Some(place)
}

fn intent(call: Call, operation: &Operation, world: &World) -> Intent {
    let word = |position: usize| call.word(position + usize::from(operation.has_context));
    let integer = |position: usize| word(position) as c_int;
    let plain = Intent { resource: NONE, peer: NO_PEER, sent: 0, received: 0, is_root: false };
    match operation.shape {
        Shape::Plain => plain,
        Shape::OfAll => Intent { resource: world.resource, ..plain },
        Shape::Remote { count, peer, sends, receives } => {
            let bytes = operation.element_bytes.wrapping_mul(count.map_or(1, word) as u64);
            let is_of_world = !(operation.has_context && HAS_TEAM_CONTEXTS.load(Relaxed));
            let peer = Some(integer(peer))
                .filter(|peer| is_of_world && (0..world.size).contains(peer))
                .unwrap_or(NO_PEER);
            Intent {
                resource: world.resource,
                peer,
                sent: bytes * u64::from(sends),
                received: bytes * u64::from(receives),
                ..plain
            }
        }
        Shape::Collective { count, set, flow } => {
            // Only reductions have an `int` for their count.
            let count = count.map_or(0, |at| {
                if flow == Flow::Reduce { integer(at).max(0) as u64 } else { word(at) as u64 }
            });
            let (own, size) = (operation.element_bytes.wrapping_mul(count), integer(set + 2));
            let all = own.wrapping_mul(size as u64);
            let root = || integer(set).wrapping_add(integer(set - 1).wrapping_shl(integer(set + 1) as u32));
            let is_root = flow == Flow::Broadcast && root() == world.rank;
            let (sent, received) = match flow {
                Flow::Broadcast if !is_root => (0, own),
                Flow::None | Flow::Broadcast | Flow::Collect => (own, 0),
                Flow::Reduce => (own, own),
                Flow::EvenCollect => (own, all),
                Flow::AllToAll => (all, all),
            };
            Intent {
                resource: if size == world.size { world.resource } else { NONE },
                sent,
                received,
                is_root,
                ..plain
            }
        }
    }
}

pub fn at_exit() {
    if ENDS_AT_EXIT.load(Relaxed) {
        guest::end_unseen();
    }
}
