//! File reads and writes. A read may meet the end of the file, so its bytes come from its status.

use std::ffi::c_int;

use mprof_record::layers::mpi::Mode;
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::role;
use mprof_record::trace::kind;

use super::Rule;
use super::completion::credit;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::requests::{Pending, SPLIT_READS, Work};
use crate::layers::mpi::tally::Outcome;

pub struct FileAccess;

impl Rule for FileAccess {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let (arguments, reads) = (call.arguments, call.arguments.has(RecvType));
        if reads {
            call.want_status();
        }
        let result = call.forward();
        if result != SUCCESS {
            return call.finish_plain(result);
        }
        let (sent, asked) = (call.bytes(SendCount, SendType), call.bytes(RecvCount, RecvType));
        let received = arguments.status().filter(|_| reads).map_or(0, |status| status.bytes.min(asked));
        let is_split_read = reads && arguments.row.mode == Mode::Split;
        let request = if is_split_read { call.tally.recorder.own.next_serial() } else { call.new_serial() };
        let outcome =
            Outcome { sent, received, weight: asked, request, ..Outcome::on(call.channel(), role::PLAIN) };
        let slot = call.tally.finish(outcome);

        let work = if reads { Work::FileRead } else { Work::Other };
        let pending = Pending { slot, sent, received: asked, ..Pending::new(work, call.channel()) };
        match arguments.handle(File) {
            Some(file) if is_split_read => SPLIT_READS.put::<A>(file, request, pending),
            _ => call.remember(request, pending),
        }
        result
    }
}

pub struct FileEnd;

impl Rule for FileEnd {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let entry = SPLIT_READS.find::<A>(call.arguments.handle(File).unwrap_or(0));
        let (request, pending) = (entry.serial(), entry.pending());
        if request != 0 {
            call.want_status();
            entry.finish(request, false);
        }
        let result = call.forward();
        if let Some(status) = (request != 0 && result == SUCCESS).then(|| call.arguments.status()).flatten() {
            let received = status.bytes.min(pending.received);
            credit(&mut call.tally, request, &pending, received);
            let part = Outcome::on(pending.channel, role::PLAIN);
            call.tally.trace_part(Outcome { kind: kind::FILE_DONE, received, request, ..part });
        }
        call.finish_plain(result)
    }
}
