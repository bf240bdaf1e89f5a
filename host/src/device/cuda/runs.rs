//! Remembers the addresses of a plan's runs, and keeps a graph for those that come again while they are in use.
//!
//! Every graph that exists makes the synchronisation of its GPU slower, whoever asks for that. So whenever one is built,
//! those of all plans that have been idle for much longer than ever before are destroyed.

use super::Graph;
use crate::Result;
use crate::plan::Bindings;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// How many sets of addresses a plan remembers. A caller's pool of buffers is seldom larger.
const REMEMBERED_RUNS: usize = 64;

/// A graph is kept for four times its longest pause so far, and a pause counts as at least so many runs.
const LEAST_PAUSE: u64 = 64;

/// Counts the runs of all plans that may have graphs.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// The plans that have graphs.
static OWNERS: Mutex<Vec<Weak<Runs>>> = Mutex::new(Vec::new());

/// The latest first.
#[derive(Default)]
pub struct Runs(Mutex<VecDeque<Run>>);

/// The addresses of an earlier run.
struct Run {
    arguments: Vec<u64>,
    workspace: u64,
    /// Their graph once they have come again, or the reason why there will be none.
    graph: Option<Result<Graph>>,
    /// When they last came, by the [`CLOCK`].
    latest: u64,
    longest_pause: u64,
}

impl Runs {
    /// Gives `launch` the graph of these addresses, which `build` makes if need be. It gives `None` if they are new, or
    /// can have no graph.
    pub fn replay<R>(
        self: &Arc<Self>,
        at: &Bindings,
        build: impl FnOnce() -> Result<Graph>,
        launch: impl FnOnce(&Graph) -> R,
    ) -> Option<R> {
        // The driver allows one thread at a time to touch a graph, so the lock is held through its launch.
        let mut runs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = CLOCK.fetch_add(1, Relaxed);
        let Some(index) = runs.iter().position(|run| run.arguments == at.arguments && run.workspace == at.workspace)
        else {
            let (arguments, workspace) = (at.arguments.to_vec(), at.workspace);
            runs.truncate(REMEMBERED_RUNS - 1);
            runs.push_front(Run { arguments, workspace, graph: None, latest: now, longest_pause: LEAST_PAUSE });
            return None;
        };
        runs.make_contiguous()[..=index].rotate_right(1);
        let run = &mut runs[0];
        (run.longest_pause, run.latest) = (run.longest_pause.max(now - run.latest), now);
        let is_new = run.graph.is_none();
        let launched = run.graph.get_or_insert_with(build).as_ref().ok().map(launch);
        drop(runs);
        if is_new {
            let mut owners = OWNERS.lock().unwrap_or_else(PoisonError::into_inner);
            owners.retain(|owner| owner.upgrade().is_some_and(|it| it.prune(now) && !Arc::ptr_eq(&it, self)));
            owners.push(Arc::downgrade(self));
        }
        launched
    }

    /// Destroys the graphs that are overdue, unless the plan is running, and tells whether it may have any left.
    fn prune(&self, now: u64) -> bool {
        let Ok(mut runs) = self.0.try_lock() else { return true };
        for run in runs.iter_mut().filter(|run| now > run.latest + 4 * run.longest_pause) {
            run.graph.take_if(|graph| graph.is_ok());
        }
        runs.iter().any(|run| matches!(run.graph, Some(Ok(_))))
    }
}
