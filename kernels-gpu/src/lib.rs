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
// Which entries exist, and so which imports they use, depends on the `--cfg` flags of the PTX build.
#![allow(unexpected_cfgs)]
#![cfg_attr(target_arch = "nvptx64", allow(unused_imports))]

pub mod audit;
pub mod cholesky;
pub mod condition;
pub mod convert;
pub mod copy;
pub mod element;
pub mod entry;
pub mod fill;
pub mod handoff;
pub mod householder;
pub mod hw;
pub mod idle;
pub mod multiply;
pub mod norms;
pub mod poison;
pub mod probe;
pub mod qr;
pub mod scaling;
pub mod solve;
pub mod tile;
pub mod uneven;
pub mod verdict;
pub mod weighting;

/// Every kernel. A module that declares instances is named here, so that their PTX is built.
#[cfg(not(target_arch = "nvptx64"))]
pub fn all_kernels() -> Vec<&'static entry::KernelInfo> {
    [
        audit::declared(),
        cholesky::instances::declared(),
        condition::declared(),
        convert::declared(),
        copy::declared(),
        fill::declared(),
        multiply::complex::declared(),
        multiply::instances::declared(),
        multiply::thin::instances::declared(),
        norms::declared(),
        idle::declared(),
        poison::declared(),
        probe::declared(),
        qr::apply::declared(),
        qr::blocked::instances::declared(),
        qr::gram::declared(),
        qr::gram::whole::declared(),
        qr::heavy_rows::declared(),
        qr::lopsided::declared(),
        qr::on_chip::instances::declared(),
        qr::pivoted::instances::declared(),
        qr::strips::instances::declared(),
        qr::wave::instances::declared(),
        scaling::passes::declared(),
        solve::instances::declared(),
        solve::normal::declared(),
        uneven::declared(),
        weighting::instances::declared(),
    ]
    .concat()
}
