//! Unwinds one sample, and decides whether it was work, MPI or idling.

use framehop::{FrameAddress, UnwindRegsNative};
use mprof_record::IN_MPI_MARKER;
use mprof_record::samples::Registers;
use mprof_store::rank::Activity;

use super::Taken;
use super::code::{Code, Owner, Place};

const MOST_FRAMES: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub struct Stack {
    /// Innermost first. For MPI and idling it begins with the frame that called the library.
    pub frames: Vec<Place>,
    /// Its outer frames are missing.
    pub is_truncated: bool,
    pub activity: Activity,
}

pub fn read(code: &mut Code, sample: &Taken<'_>) -> Stack {
    let base = sample.registers.stack;
    let mut word_at = |address: u64| {
        let bytes = sample.stack.get(usize::try_from(address.checked_sub(base).ok_or(())?).map_err(drop)?..);
        bytes.and_then(<[u8]>::first_chunk).map(|word| u64::from_ne_bytes(*word)).ok_or(())
    };
    let marker = marker_address(base, sample.stack);
    let mut registers = native(sample.registers);
    let mut address = FrameAddress::InstructionPointer(sample.registers.instruction);
    let (mut frames, mut within_marker) = (Vec::new(), 0);
    let is_truncated = loop {
        let Some(place) = code.place(address.address_for_lookup()).filter(|_| frames.len() < MOST_FRAMES)
        else {
            break true;
        };
        frames.push(place);
        within_marker += usize::from(marker.is_some_and(|marker| registers.sp() <= marker));
        match code
            .unwind(address, &mut registers, &mut word_at)
            .map(|to| to.and_then(FrameAddress::from_return_address))
        {
            Ok(Some(caller)) => address = caller,
            outermost => break outermost.is_err(),
        }
    };
    if frames.is_empty() {
        frames.push(Place::UNKNOWN);
        within_marker = usize::from(marker.is_some());
    }
    let (activity, hidden) = classify(&frames, within_marker);
    frames.drain(..hidden);
    Stack { frames, is_truncated, activity }
}

fn marker_address(base: u64, stack: &[u8]) -> Option<u64> {
    let first = base.checked_next_multiple_of(8)?;
    let (words, _) = stack.get((first - base) as usize..)?.as_chunks();
    let mut address = first;
    for word in words {
        if u64::from_ne_bytes(*word) == address ^ IN_MPI_MARKER {
            return Some(address);
        }
        address += 8;
    }
    None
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
        stack[20..28].copy_from_slice(&(0x1018 ^ IN_MPI_MARKER).to_ne_bytes());
        assert_eq!(marker_address(0x1004, &stack), Some(0x1018));
        assert_eq!(marker_address(0x100c, &stack), None);
    }
}
