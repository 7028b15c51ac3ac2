//! Decides whether a sample was work, MPI, idling or a wait for a device, and which of its frames are shown.

use mprof_record::Marker;
use mprof_store::rank::Activity;
use mprof_store::terms::NONE;

use super::missed::{self, Found, Miss};
use super::owner::Owner;
use super::place::Place;
use super::taken::Taken;
use super::unwinder::Unwound;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stack {
    /// Innermost first. For all but work it begins with the frame that called the library.
    pub frames: Vec<Place>,
    /// Its outer frames are missing.
    pub is_truncated: bool,
    pub activity: Activity,
    pub miss: Option<Miss>,
    /// So many native frames, within the library, come before `frames`.
    pub hidden: usize,
    /// It lies in the C library or in a device's runtime, within a call that the shim times.
    pub is_in_other_call: bool,
}

impl Stack {
    pub fn of(sample: &Taken<'_>, native: &Unwound) -> Self {
        let mut frames: Vec<Place> = native.frames.iter().map(|frame| frame.place).collect();
        if frames.is_empty() {
            frames.push(Place::UNKNOWN);
        }
        join_shim_frames(&mut frames);
        // Only the sample itself can show that no marker lies around a call.
        let sampled = &native.frames[..native.sampled_frames];
        let holder = |address| sampled.iter().position(|frame| frame.stack_pointer > address)?.checked_sub(1);
        let markers: Vec<Found> =
            markers(sample.registers.stack, sample.stack).map(|(at, marker)| (marker, holder(at))).collect();
        let sampled = &frames[..sampled.len().max(1)];
        let miss = missed::find(sampled, &markers, native.needs_rank || !native.is_whole);
        let (activity, hidden) = match miss {
            Some((_, caller)) => (Activity::Mpi, caller),
            None => classify(&frames, within_marker(sampled, &markers)),
        };
        let wrapped =
            frames.windows(2).find(|pair| pair[0].owner != Owner::Wrapper && pair[1].owner == Owner::Wrapper);
        let is_in_other_call = wrapped
            .is_some_and(|pair| matches!(pair[0].owner, Owner::System | Owner::SystemWait | Owner::Device));
        frames.drain(..hidden);
        Self {
            frames,
            is_truncated: !native.is_whole,
            activity,
            miss: miss.map(|(miss, _)| miss),
            hidden,
            is_in_other_call,
        }
    }

    /// Puts in Python's frames, and takes out our own. Each is the number of a native frame, and that of a line
    /// which it runs.
    pub fn finish(&mut self, script_frames: &[(usize, u32)]) {
        let mut script_frames =
            script_frames.iter().skip_while(|(holder, _)| *holder < self.hidden).peekable();
        let mut shown = Vec::with_capacity(self.frames.len());
        for (number, &frame) in (self.hidden..).zip(&self.frames) {
            while let Some(&(_, line)) = script_frames.next_if(|(holder, _)| *holder <= number) {
                shown.push(Place { script_line: Some(line), ..Place::UNKNOWN });
            }
            shown.extend((frame.owner != Owner::Wrapper).then_some(frame));
        }
        self.frames = shown;
    }
}

/// Frames of the shim are within an MPI call if they lead out to MPI's own one. At the cut of a stack, the marker decides.
fn join_shim_frames(frames: &mut [Place]) {
    let mut is_in_mpi = false;
    for frame in frames.iter_mut().rev() {
        is_in_mpi = frame.owner == Owner::Shim || is_in_mpi && frame.owner == Owner::Wrapper;
        if is_in_mpi {
            frame.owner = Owner::Shim;
        }
    }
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
        Some(frame)
            if matches!(frames[frame].owner, Owner::Program | Owner::Python)
                && frames[..=frame].iter().all(is_own) =>
        {
            None
        }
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
    let in_system = run_from(0, &[Owner::System, Owner::SystemWait]);
    if owners().nth(in_system) == Some(Owner::Device) {
        return (Activity::Device, run_from(in_system, &[Owner::Device, Owner::Wrapper]));
    }
    let waiting = run_from(0, &[Owner::SystemWait]);
    match run_from(waiting, &[Owner::OpenMp]) {
        spinning if spinning > waiting => {
            (Activity::Idle, run_from(spinning, &[Owner::OpenMp, Owner::Wrapper]))
        }
        _ => (Activity::Work, 0),
    }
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
            (&[OpenMp, Wrapper, Wrapper, Program], 0, (Activity::Idle, 3)),
            (&[Program, Wrapper, OpenMp, Wrapper, Program], 0, (Activity::Work, 0)),
            (&[System, OpenMp, System], 0, (Activity::Work, 0)),
            (&[SystemWait, Device, Device, Program], 0, (Activity::Device, 3)),
            (&[Program, Device, System], 0, (Activity::Work, 0)),
            (&[Device, Mpi, Shim, Program], 3, (Activity::Mpi, 3)),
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
