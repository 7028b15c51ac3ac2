//! `tests/mpi_calls/programs/languages/same.c` in Rust.

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

fn converse(comm: &SimpleCommunicator) {
    let (mut integers, mut gathered) = ([0_i32; 200], [0_i32; 200]);
    let (out, mut into) = ([0_f64; 50], [0_f64; 100]);
    let (root, other) = (comm.process_at_rank(0), comm.process_at_rank(1 - comm.rank()));
    for _ in 0..10 {
        if comm.rank() == 0 {
            other.send(&integers[..100]);
        } else {
            other.receive_into(&mut integers[..]);
        }
    }
    for _ in 0..5 {
        mpi::request::scope(|scope| {
            let receive = comm.any_process().immediate_receive_into(scope, &mut into[..]);
            let send = other.immediate_send(scope, &out[..]);
            receive.wait_without_status();
            send.wait_without_status();
        });
    }
    send_receive_into(&out[..3], &other, &mut into[..], &other);

    root.broadcast_into(&mut integers[..7]);
    comm.all_reduce_into(&[f64::from(comm.rank() + 1); 4][..], &mut into[..4], SystemOperation::sum());
    assert_eq!(into[3], 3.0);
    if comm.rank() == 0 {
        root.gather_into_root(&integers[..2], &mut gathered[..4]);
    } else {
        root.gather_into(&integers[..2]);
    }
    comm.all_to_all_into(&integers[..6], &mut gathered[..6]);
    comm.barrier();
}

fn main() {
    let universe = mpi::initialize().unwrap();
    converse(&universe.world().duplicate());
}
