//! The instances.

#[cfg(not(target_arch = "nvptx64"))]
pub fn declared() -> Vec<&'static crate::entry::KernelInfo> {
    Vec::new()
}
