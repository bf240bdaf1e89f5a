//! How much of the host's memory is free.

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
