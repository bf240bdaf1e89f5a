//! The primitives as PTX instructions.
//!
//! Whatever a whole warp must execute together comes from LLVM's intrinsics, which it knows to be convergent. It would
//! copy an `asm!` block into both arms of a divergent branch.
//!
//! Each `unsafe` block here is one instruction whose contract the calling module of `hw` states.
#![allow(named_asm_labels, reason = "braces give each label a scope of its own")]

pub mod asynchronous;
pub mod math;
pub mod memory;
pub mod mma;
pub mod sync;
pub mod wgmma;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
