//! Tells whether a sample lies in an MPI call that should have been counted, and was not.
//!
//! It takes proof: the shim's marker for a call that it only forwarded, or a frame in a function that mprof
//! counts, with no marker around it. And the program must be seen to have made the call.

use mprof_record::Marker;

use super::entries::Entry;
use super::owner::Owner;
use super::place::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Miss {
    /// Its row in the table of functions.
    pub function: u16,
    /// The call may instead come from a callback, within a counted call that the sample is too short to show.
    pub is_doubtful: bool,
}

/// A marker, and the number of the frame that holds it. `None` if unwinding did not get so far.
pub type Found = (Marker, Option<usize>);

/// The call, and the number of the frame that made it. `frames` are innermost first.
pub fn find(frames: &[Place], markers: &[Found], is_truncated: bool) -> Option<(Miss, usize)> {
    let is_mpis = |frame: &Place| matches!(frame.owner, Owner::Mpi | Owner::Shim);
    let caller = frames.iter().rposition(is_mpis)? + 1;
    // A progress thread has no frame of the program's, and a stack that is cut off may show none.
    frames[caller..].iter().find(|frame| matches!(frame.owner, Owner::Program | Owner::Python))?;

    // A marker outside the shim's frames was left by a `longjmp`, unless unwinding has gone astray.
    let is_stray = |holder: Option<usize>| holder.is_some_and(|frame| frames[frame].owner != Owner::Shim);
    let seen = || markers.iter().filter(|(marker, _)| *marker == Marker::Seen);
    if seen().any(|&(_, holder)| !is_stray(holder)) {
        return None;
    }
    let verdict = |frame: usize| match markers.iter().find(|(_, holder)| *holder == Some(frame)) {
        Some(&(Marker::Passed { function, is_nested }, holder)) if !is_stray(holder) => {
            Some((Entry::of_row(function), is_nested && is_truncated))
        }
        _ => frames[frame].entry.map(|entry| (entry, seen().next().is_some())),
    };
    // The outermost function decides, since MPI's functions call each other.
    match (0..caller).rev().take_while(|&frame| is_mpis(&frames[frame])).find_map(verdict)? {
        (Entry::Counted(function), is_doubtful) => Some((Miss { function, is_doubtful }, caller)),
        (Entry::LeftOut, _) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Innermost first: `p`rogram, `l`ibc, `m`pi, a `c`ounted or left-`o`ut function, and the shim with a
    /// marker that says `S`een, `P`assed or `N`ested. `X` is the program with a stale marker, `|` the cut.
    fn judge(stack: &str) -> Option<(bool, usize)> {
        let (mut frames, mut markers) = (Vec::new(), Vec::new());
        let mut is_truncated = false;
        for letter in stack.chars() {
            let holder = (!is_truncated).then_some(frames.len());
            let passed = Marker::Passed { function: 0, is_nested: letter == 'N' };
            markers.extend("SX".contains(letter).then_some((Marker::Seen, holder)));
            markers.extend("PN".contains(letter).then_some((passed, holder)));
            is_truncated |= letter == '|';
            let (owner, entry) = match letter {
                _ if is_truncated => continue,
                'p' | 'X' => (Owner::Program, None),
                'l' => (Owner::System, None),
                'm' => (Owner::Mpi, None),
                'c' => (Owner::Mpi, Some(Entry::Counted(0))),
                'o' => (Owner::Mpi, Some(Entry::LeftOut)),
                _ => (Owner::Shim, None),
            };
            frames.push(Place { owner, entry, ..Place::UNKNOWN });
        }
        find(&frames, &markers, is_truncated).map(|(miss, caller)| (miss.is_doubtful, caller))
    }

    #[test]
    fn a_call_is_missed_only_on_proof() {
        for (stack, caller) in [("lmcppl", 3), ("mcPp|", 3), ("pmcPmpl", 5), ("cNpXl", 2), ("cNmcpl", 4)] {
            assert_eq!(judge(stack), Some((false, caller)), "{stack}");
        }
        for stack in ["cNp|", "cXl"] {
            assert!(judge(stack).is_some_and(|(is_doubtful, _)| is_doubtful), "{stack}");
        }
        let counted = ["mcSpl", "cNmcSpl", "cNpmcSpl", "cNp|S", "mc|", "cNmc|"];
        let on_purpose = ["mopl", "cPmopl", "mpl", "mcPmll", "pl"];
        for stack in counted.into_iter().chain(on_purpose) {
            assert_eq!(judge(stack), None, "{stack}");
        }
    }
}
