//! Unwinds one sample, and decides whether it was work, MPI or idling.

use framehop::{FrameAddress, UnwindRegsNative};
use mprof_record::Marker;
use mprof_record::samples::Registers;
use mprof_store::rank::Activity;
use mprof_store::terms::NONE;

use super::Taken;
use super::code::{Code, Place};
use super::missed::{self, Found, Miss};
use super::owner::Owner;

const MOST_FRAMES: usize = 128;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stack {
    /// Innermost first. For MPI and idling it begins with the frame that called the library.
    pub frames: Vec<Place>,
    /// Its outer frames are missing.
    pub is_truncated: bool,
    pub activity: Activity,
    pub miss: Option<Miss>,
}

pub fn read(code: &mut Code, sample: &Taken<'_>) -> Stack {
    let base = sample.registers.stack;
    let mut word_at = |address: u64| {
        let bytes = sample.stack.get(usize::try_from(address.checked_sub(base).ok_or(())?).map_err(drop)?..);
        bytes.and_then(<[u8]>::first_chunk).map(|word| u64::from_ne_bytes(*word)).ok_or(())
    };
    let mut registers = native(sample.registers);
    let mut address = FrameAddress::InstructionPointer(sample.registers.instruction);
    // With the stack pointer of each.
    let (mut frames, mut pointers) = (Vec::new(), Vec::new());
    let is_truncated = loop {
        let Some(place) = code.place(address.address_for_lookup()).filter(|_| frames.len() < MOST_FRAMES)
        else {
            break true;
        };
        frames.push(place);
        pointers.push(registers.sp());
        match code
            .unwind(address, &mut registers, &mut word_at)
            .map(|to| to.and_then(FrameAddress::from_return_address))
        {
            _ if code.is_truncated(place.object) => break true,
            Ok(Some(caller)) => address = caller,
            outermost => break outermost.is_err(),
        }
    };
    if frames.is_empty() {
        frames.push(Place::UNKNOWN);
    }
    let holder = |address| pointers.iter().position(|&pointer| pointer > address)?.checked_sub(1);
    let markers: Vec<Found> = markers(base, sample.stack).map(|(at, marker)| (marker, holder(at))).collect();
    let miss = missed::find(&frames, &markers, is_truncated);
    let (activity, hidden) = match miss {
        Some((_, caller)) => (Activity::Mpi, caller),
        None => classify(&frames, within_marker(&frames, &markers)),
    };
    frames.drain(..hidden);
    Stack { frames, is_truncated, activity, miss: miss.map(|(miss, _)| miss) }
}

/// Innermost first, each with its address.
fn markers(base: u64, stack: &[u8]) -> impl Iterator<Item = (u64, Marker)> {
    let skipped = base.wrapping_neg() % 8;
    let (mut words, _) = stack.get(skipped as usize..).unwrap_or_default().as_chunks();
    let mut address = base.wrapping_add(skipped).wrapping_sub(8);
    std::iter::from_fn(move || {
        while let [word, rest @ ..] = words {
            (words, address) = (rest, address.wrapping_add(8));
            if let Some(marker) = Marker::read(u64::from_ne_bytes(*word), address) {
                return Some((address, marker));
            }
        }
        None
    })
}

/// How many frames lie within the innermost marker. One that only the program's own code lies within was
/// left behind by a `longjmp` or an exception.
fn within_marker(frames: &[Place], markers: &[Found]) -> usize {
    let is_own = |frame: &Place| frame.object != NONE && !matches!(frame.owner, Owner::Mpi | Owner::Shim);
    let within = |&(_, holder): &Found| match holder {
        Some(frame) if frames[frame].owner == Owner::Program && frames[..=frame].iter().all(is_own) => None,
        Some(frame) => Some(frame + 1),
        None => Some(frames.len()),
    };
    markers.iter().find_map(within).unwrap_or(0)
}

/// The activity, and how many of the innermost frames belong to the library that it happened in.
fn classify(frames: &[Place], within_marker: usize) -> (Activity, usize) {
    let owners = || frames.iter().map(|frame| frame.owner);
    let run_from = |from: usize, kinds: &[Owner]| {
        from + owners().skip(from).take_while(|owner| kinds.contains(owner)).count()
    };

    let through_shim = owners().rposition(|owner| owner == Owner::Shim).map_or(0, |frame| frame + 1);
    // Without a marker: a stack too deep to reach it, or a progress thread. `MPI_Wtime` is neither.
    let outermost = owners().rposition(|owner| !matches!(owner, Owner::System | Owner::SystemWait));
    let of_library =
        outermost.filter(|&frame| frames[frame].owner == Owner::Mpi).map_or(0, |frame| frame + 1);
    let in_mpi = within_marker.max(through_shim).max(of_library);
    if in_mpi > 0 {
        return (Activity::Mpi, run_from(in_mpi, &[Owner::Shim, Owner::Mpi]));
    }
    let waiting = run_from(0, &[Owner::SystemWait]);
    match run_from(waiting, &[Owner::OpenMp]) {
        spinning if spinning > waiting => (Activity::Idle, spinning),
        _ => (Activity::Work, 0),
    }
}

#[cfg(target_arch = "x86_64")]
fn native(registers: Registers) -> UnwindRegsNative {
    UnwindRegsNative::new(registers.instruction, registers.stack, registers.frame)
}

/// Return addresses may be signed, in the bits above those of an address.
#[cfg(target_arch = "aarch64")]
fn native(registers: Registers) -> UnwindRegsNative {
    let mask = framehop::aarch64::PtrAuthMask::from_max_known_address((1 << 48) - 1);
    UnwindRegsNative::new_with_ptr_auth_mask(mask, registers.link, registers.stack, registers.frame)
}

#[cfg(test)]
mod tests {
    use super::Owner::*;
    use super::*;

    #[test]
    fn spinning_is_never_work_and_work_under_a_runtime_is_never_spinning() {
        for (owners, within_marker, expected) in [
            (&[Program, Mpi, Shim, Mpi, Shim, Program, System][..], 3, (Activity::Mpi, 5)),
            (&[Program, Program], 2, (Activity::Mpi, 2)),
            (&[System, Mpi, Mpi], 0, (Activity::Mpi, 3)),
            (&[Program, Mpi, System, System], 0, (Activity::Mpi, 2)),
            (&[System, Mpi, Program, System], 0, (Activity::Work, 0)),
            (&[SystemWait, OpenMp, OpenMp, Program], 0, (Activity::Idle, 3)),
            (&[System, OpenMp, System], 0, (Activity::Work, 0)),
            (&[SystemWait, Program, OpenMp, System], 0, (Activity::Work, 0)),
        ] {
            let frames: Vec<_> = owners.iter().map(|&owner| Place { owner, ..Place::UNKNOWN }).collect();
            assert_eq!(classify(&frames, within_marker), expected, "{owners:?}");
        }
    }

    #[test]
    fn a_marker_counts_only_at_its_own_address() {
        let mut stack = [0; 64];
        for marker in [Marker::Seen, Marker::Passed { function: 7, is_nested: true }] {
            stack[20..28].copy_from_slice(&marker.word_at(0x1018).to_ne_bytes());
            assert_eq!(Vec::from_iter(markers(0x1004, &stack)), [(0x1018, marker)]);
            assert_eq!(markers(0x100c, &stack).next(), None);
        }
    }
}
