//! Changes to files that are taken back unless their command succeeds.
//!
//! Every log lives under one lock, so a thread that must end the process finds each change either not made or recorded.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

type Logs = BTreeMap<usize, Vec<Change>>;

static LOGS: Mutex<Logs> = Mutex::new(BTreeMap::new());

pub enum Change {
    /// There was no such file.
    Created(PathBuf),
    /// What was at `path` is now at `earlier`.
    Replaced { path: PathBuf, earlier: PathBuf },
}

impl Change {
    /// Goes as far as the file system allows: the error to report is the one that led here.
    fn undo(&self) {
        let _ = match self {
            Change::Created(path) => fs::remove_file(path),
            // Renaming one link of a file onto another leaves both.
            Change::Replaced { path, earlier } => fs::rename(earlier, path).and_then(|()| fs::remove_file(earlier)),
        };
    }
}

/// The changes of one command. Dropping this undoes them.
pub struct UndoLog(usize);

impl Default for UndoLog {
    fn default() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        UndoLog(NEXT.fetch_add(1, Relaxed))
    }
}

impl UndoLog {
    /// Runs `change`, which lists what it does. The process cannot be interrupted meanwhile, so it must not block.
    pub fn record<T>(&self, change: impl FnOnce(&mut Vec<Change>) -> T) -> T {
        change(lock().entry(self.0).or_default())
    }

    /// Makes the changes final.
    pub fn keep(self) {
        self.record(|changes| {
            for change in changes.drain(..) {
                if let Change::Replaced { earlier, .. } = change {
                    let _ = fs::remove_file(earlier);
                }
            }
        });
    }
}

impl Drop for UndoLog {
    fn drop(&mut self) {
        let mut logs = lock();
        logs.remove(&self.0).iter().flatten().rev().for_each(Change::undo);
    }
}

fn lock() -> MutexGuard<'static, Logs> {
    LOGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Undoes every change and allows no other, for a process that is about to end.
pub fn undo_all() {
    undo_and_hold(lock());
}

/// [`undo_all`], for a thread that may itself be in the middle of a change, and then does nothing.
pub fn try_undo_all() {
    match LOGS.try_lock() {
        Ok(logs) => undo_and_hold(logs),
        Err(TryLockError::Poisoned(logs)) => undo_and_hold(logs.into_inner()),
        Err(TryLockError::WouldBlock) => {}
    }
}

fn undo_and_hold(logs: MutexGuard<Logs>) {
    logs.values().flatten().rev().for_each(Change::undo);
    std::mem::forget(logs);
}
