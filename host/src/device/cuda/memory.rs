//! Memory on a GPU, and copies between it and the host.

use super::driver::{self, Code};
use super::{Gpu, Stream};
use crate::{Error, Result};
use cust::memory::DeviceBuffer;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

/// Bytes on a GPU. The driver aligns them to 256.
pub struct Allocation {
    gpu: &'static Gpu,
    /// `None` only while it is dropped.
    buffer: Option<DeviceBuffer<u8>>,
}

impl Allocation {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let _context = gpu.enter()?;
        // SAFETY: any bits are valid bytes, and the host sees them only through copies.
        match unsafe { DeviceBuffer::uninitialized(bytes) } {
            Ok(buffer) => Ok(Allocation { gpu, buffer: Some(buffer) }),
            Err(_) => Err(match Code::given_to_cust() {
                Code::OUT_OF_MEMORY => Error::OutOfMemory { needed: bytes, free: gpu.free_memory()? },
                code => code.error("allocate memory on the GPU"),
            }),
        }
    }

    pub fn address(&self) -> u64 {
        self.buffer.as_ref().map_or(0, |buffer| buffer.as_device_ptr().as_raw())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        self.buffer = None;
    }
}

/// The tables of the plans that one GPU has prepared. Like kernels they are never freed, since a caller's graph may
/// outlive its plan. Plans with equal tables share them.
#[derive(Default)]
pub struct Tables(Mutex<HashMap<Vec<u128>, Allocation>>);

impl Gpu {
    /// The address of a copy of `tables`.
    pub(super) fn keep(&'static self, tables: &[u128]) -> Result<u64> {
        if tables.is_empty() {
            return Ok(0);
        }
        let mut kept = self.tables.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !kept.contains_key(tables) {
            let copy = Allocation::new(self, size_of_val(tables))?;
            // SAFETY: the allocation has that size.
            unsafe { Stream::new(self)?.upload(bytemuck::cast_slice(tables), copy.address()) }?;
            kept.insert(tables.to_vec(), copy);
        }
        Ok(kept[tables].address())
    }
}

impl Stream {
    /// Copies `bytes` to `address` after the stream's earlier work, and waits.
    ///
    /// # Safety
    /// That many bytes at `address` lie in one allocation.
    pub unsafe fn upload(&self, bytes: &[u8], address: u64) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller's promise, and `bytes` stays borrowed through the wait.
        unsafe { driver::cuMemcpyHtoDAsync_v2(address, bytes.as_ptr(), bytes.len(), self.handle()) }
            .check("copy to the GPU")?;
        self.wait()
    }

    /// Fills `bytes` from `address` after the stream's earlier work, and waits.
    ///
    /// # Safety
    /// That many bytes at `address` lie in one allocation.
    pub unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let _context = self.gpu.enter()?;
        // Waiting first keeps this thread out of the driver's staging buffers while another has use for them.
        self.wait()?;
        // SAFETY: the caller's promise, and `bytes` stays borrowed through the wait.
        unsafe { driver::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr(), address, bytes.len(), self.handle()) }
            .check("copy from the GPU")?;
        self.wait()
    }

    /// Sets `count` bytes at `address` to `value`, without waiting.
    ///
    /// # Safety
    /// Those bytes lie in one allocation.
    pub unsafe fn fill(&self, address: u64, value: u8, count: usize) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller's promise.
        unsafe { driver::cuMemsetD8Async(address, value, count, self.handle()) }.check("fill memory on the GPU")
    }
}
