//! The primitives on a CPU, so that tests run the real kernels with no GPU.
//!
//! Each GPU thread is a coroutine. Blocks start, and warps take turns, in a seeded random order. The emulator is
//! stricter than the hardware. It poisons fresh shared memory, checks bounds and alignment, reports races on shared and
//! global memory, completes asynchronous work only at its wait, and reports a divergent barrier or a deadlock instead
//! of hanging.

pub mod asynchronous;
mod global_races;
mod machine;
pub mod math;
pub mod memory;
pub mod mma;
mod races;
pub mod scheduler;
pub mod sync;
pub mod wgmma;
