//! How much of the host's memory is free, and allocation that heeds it.

use crate::{Error, Result};
use sysinfo::System;

/// The bytes that can be allocated without swapping or passing a container's limit.
pub fn available() -> usize {
    if !sysinfo::IS_SUPPORTED_SYSTEM {
        return isize::MAX as usize;
    }
    let mut system = System::new();
    system.refresh_memory();
    // A container's own figure for free memory counts the file cache as used, though the kernel gives that back.
    let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(allowed) as usize
}

/// `count` copies of `value`, or an error where `vec!` would abort the process.
pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let needed = count.saturating_mul(size_of::<T>());
    require_host_memory(needed)?;
    values.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { needed, free: available() })?;
    values.resize(count, value);
    Ok(values)
}

/// Refuses work that would have the process killed: the system grants more memory than it can back.
pub fn require_host_memory(needed: usize) -> Result<()> {
    /// Asking reads several files, which would slow small calls.
    const LEAST_WORTH_ASKING: usize = 64 << 20;
    let free = if needed < LEAST_WORTH_ASKING { usize::MAX } else { available() };
    if needed <= free { Ok(()) } else { Err(Error::OutOfMemory { needed, free }) }
}
