//! Replaces the crate of this name in cust's build, which panics where there is no CUDA toolkit.

/// Emits no link flags, since trifactor opens the driver when it runs.
pub fn include_cuda() {}
