//! Sampled call stacks in the folded form that flame-graph viewers read: `main;solve 1250`.

use std::io::Write;

use crate::output::{Error, buffered};
use crate::style::plain;
use crate::view::View;

/// The frames that stand for time inside MPI, in the runtime of a GPU, and spinning in that of OpenMP.
pub(crate) const MPI_FRAME: &str = "[MPI]";
pub(crate) const GPU_FRAME: &str = "[GPU]";
pub(crate) const IDLE_FRAME: &str = "[OpenMP idle]";

/// Weights are microseconds of CPU time, summed over ranks.
pub fn write(view: &View, out: impl Write) -> Result<(), Error> {
    if view.selection.ranks.is_some() {
        return Err(Error::Request("call stacks are kept only for the whole job; drop --rank".to_owned()));
    }
    let stacks = &view.profile.activity.stacks;
    if stacks.is_empty() {
        let message = "this run has no sampled call stacks; run the job for longer, or with --sample timer";
        return Err(Error::Request(message.to_owned()));
    }
    let frames: Vec<_> = stacks.iter().map(|stack| plain(&stack.function).replace(';', ":")).collect();
    buffered(out, |out| {
        for (row, stack) in stacks.iter().enumerate() {
            let caller = |&row: &usize| Some(stacks[row].parent? as usize).filter(|&parent| parent < row);
            for (leaf, time_s) in [
                (None, stack.self_s),
                (Some(MPI_FRAME), stack.mpi_s),
                (Some(IDLE_FRAME), stack.idle_s),
                (Some(GPU_FRAME), stack.gpu_s),
            ] {
                let weight = (time_s * 1e6).round() as u64;
                if weight > 0 {
                    let callers = std::iter::successors(Some(row), caller).map(|row| frames[row].as_str());
                    let mut path: Vec<_> = leaf.into_iter().chain(callers).collect();
                    path.reverse();
                    writeln!(out, "{} {weight}", path.join(";"))?;
                }
            }
        }
        Ok(())
    })
}
