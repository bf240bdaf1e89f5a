//! The GPU kernels of trifactor.
//!
//! One source has two targets. For `nvptx64` it becomes the PTX that ships with the `host` package; for any other
//! target the same kernels run on an emulator. Only [`hw`] knows which.
#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features, improper_ctypes, dead_code))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, abi_unadjusted, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics)
)]

pub mod audit;
pub mod cholesky;
pub mod copy;
pub mod element;
// Which entries exist, and so which imports they use, depends on the `--cfg` flags of the PTX build.
#[allow(unexpected_cfgs)]
#[cfg_attr(target_arch = "nvptx64", allow(unused_imports))]
pub mod entry;
pub mod handoff;
pub mod householder;
pub mod hw;
pub mod multiply;
pub mod norms;
pub mod poison;
pub mod probe;
pub mod qr;
pub mod solve;
pub mod tile;
