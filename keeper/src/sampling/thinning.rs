//! Makes room in a tree of stacks, as if its rare stacks had been sampled less often.
//!
//! Light stacks pass their samples on to their neighbours in the tree. So every stack that stays is whole, and
//! each function's total is off by less than one `least` for each place from which it is called.

use std::collections::BTreeMap;

use mprof_store::rank::{Activity, Frame};

/// By the number of a stack's innermost frame.
pub type Periods = BTreeMap<(u32, Activity), u64>;

/// Afterwards, a stack has at least `least` periods, except one for each activity.
pub fn gather(frames: &[Frame], periods: &mut Periods, least: u64) {
    let positions = depth_first_positions(frames);
    let mut light: Vec<_> = periods.clone().into_iter().filter(|&(_, count)| count < least).collect();
    periods.retain(|_, count| *count >= least);
    light.sort_unstable_by_key(|&((frame, activity), _)| (activity, positions[frame as usize]));
    for stacks in light.chunk_by(|(one, _), (next, _)| one.1 == next.1) {
        // Each gets the marks that fall into it, when all are laid end to end and marked at even distances.
        let total: u64 = stacks.iter().map(|&(_, count)| count).sum();
        let (mut end, mut given) = (0, 0);
        for &(stack, count) in stacks {
            end += count;
            let due = ((end + least / 2) / least * least).min(total);
            let due = if end == total { total } else { due };
            if due > given {
                periods.insert(stack, due - given);
                given = due;
            }
        }
    }
}

/// Siblings are in the order of their addresses, so those in one function are neighbours.
fn depth_first_positions(frames: &[Frame]) -> Vec<u32> {
    let mut sizes = vec![1; frames.len()];
    for (at, frame) in frames.iter().enumerate().rev() {
        let size = sizes[at];
        sizes.get_mut(frame.parent as usize).into_iter().for_each(|parent| *parent += size);
    }
    let mut order: Vec<usize> = (0..frames.len()).collect();
    // `NONE` wraps to the front, and a parent's number is below its children's.
    order.sort_unstable_by_key(|&at| {
        (frames[at].parent.wrapping_add(1), frames[at].script_line, frames[at].object, frames[at].offset)
    });
    let mut positions = vec![0; frames.len()];
    for siblings in order.chunk_by(|&one, &next| frames[one].parent == frames[next].parent) {
        let mut next = positions.get(frames[siblings[0]].parent as usize).map_or(0, |parent| parent + 1);
        for &at in siblings {
            positions[at] = next;
            next += sizes[at];
        }
    }
    positions
}
