//! A call is not disturbed by what another thread of the process does on the same GPU.

use super::memory::{NAN_BYTES, Placement, Rig};
use super::problem::{Problem, Subject};
use crate::Element;
use crate::unstable;
use anyhow::{Context, Result, ensure};
use std::sync::mpsc::{TryRecvError, channel};
use std::thread;

/// Each round makes a new plan, and runs it often enough to build its graph.
const ROUNDS: usize = 10;

/// The problem gives the same bits while another thread keeps synchronising the context, and that thread succeeds too.
pub fn synchronizing<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    let inputs = problem.inputs(problem.matrices::<T>().view())?;
    let round = || {
        let rig = Rig::new(problem, subject, Placement::Guarded)?;
        rig.run_with(subject, &inputs, NAN_BYTES, |_, start| Ok((0..3).try_for_each(|_| start())?))
    };
    let alone = round()?;
    thread::scope(|scope| {
        let (working, watch) = channel::<()>();
        let neighbour = scope.spawn(move || {
            while watch.try_recv() == Err(TryRecvError::Empty) {
                unstable::synchronize(subject.device).context("the neighbour failed")?;
            }
            Ok(())
        });
        for _ in 0..ROUNDS {
            ensure!(round()?.has_bits_of(&alone), "the bits differ beside a thread that synchronises");
        }
        drop(working);
        neighbour.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
