//! How much of the host's memory is free, and allocation that heeds it.

use crate::{Error, Result};
use sysinfo::System;

/// The bytes that can be allocated without swapping, or passing a limit of the container or the process.
pub fn available() -> usize {
    if !sysinfo::IS_SUPPORTED_SYSTEM {
        return isize::MAX as usize;
    }
    let mut system = System::new();
    system.refresh_memory();
    // A container's own figure for free memory counts the file cache as used, though the kernel gives that back.
    let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(allowed).min(left_under_limits().unwrap_or(usize::MAX) as u64) as usize
}

/// What `ulimit -v` and `ulimit -d` leave for arrays, if either is set. This allocates nothing.
#[cfg(target_os = "linux")]
pub fn left_under_limits() -> Option<usize> {
    use std::io::Read;
    /// For a thread's stack and for small allocations, whose failure would be no mere error.
    const RESERVE: usize = 4 << 20;
    // Each limit, with the field of `statm` that counts the pages held against it.
    let left = |(resource, field)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the call only fills `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        if limit.rlim_cur == libc::RLIM_INFINITY {
            return None;
        }
        let mut text = [0; 256];
        let length = std::fs::File::open("/proc/self/statm").ok()?.read(&mut text).ok()?;
        let pages: usize = str::from_utf8(&text[..length]).ok()?.split(' ').nth(field)?.parse().ok()?;
        // SAFETY: the call has no conditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        Some((limit.rlim_cur as usize).saturating_sub(pages * page_bytes + RESERVE))
    };
    [(libc::RLIMIT_AS, 0), (libc::RLIMIT_DATA, 5)].into_iter().filter_map(left).min()
}

#[cfg(not(target_os = "linux"))]
pub fn left_under_limits() -> Option<usize> {
    None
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
    /// Asking whether the process has limits takes two system calls.
    const LEAST_WORTH_ASKING_LIMITS: usize = 1 << 20;
    let free = match needed {
        ..LEAST_WORTH_ASKING_LIMITS => usize::MAX,
        LEAST_WORTH_ASKING_LIMITS..LEAST_WORTH_ASKING => left_under_limits().unwrap_or(usize::MAX),
        _ => available(),
    };
    if needed <= free { Ok(()) } else { Err(Error::OutOfMemory { needed, free }) }
}
