//! The threads of the `cpu` device.

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{LazyLock, Mutex, PoisonError};
use trifactor::{Error, Result};

/// The process that loaded the module, and so may use rayon's global pool.
static FIRST_PROCESS: LazyLock<u32> = LazyLock::new(std::process::id);

pub fn note_first_process() {
    LazyLock::force(&FIRST_PROCESS);
}

/// The pool that work must be installed in, if any. A forked process, such as a data loader's, inherits no threads.
///
/// Call it with the interpreter held, so that Python does not fork meanwhile.
pub fn own_pool() -> Result<Option<&'static ThreadPool>> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let process = std::process::id();
    if process == *FIRST_PROCESS {
        // Small work then stays on the calling thread.
        return Ok(None);
    }
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, threads)) = pool.filter(|&(owner, _)| owner == process) {
        return Ok(Some(threads));
    }
    let threads = ThreadPoolBuilder::new().build().map_err(|error| Error::Unavailable(error.to_string()))?;
    Ok(Some(pool.insert((process, Box::leak(Box::new(threads)))).1))
}
