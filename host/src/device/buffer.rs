//! Memory on any device.

use super::{Device, Stream, cuda};
use crate::plan::WORKSPACE_ALIGNMENT;
use crate::{Error, Result};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;

/// An array in a device's memory, for callers that have no allocator of their own.
///
/// It is aligned for `T`, and to at least 256 bytes, so a `DeviceBuffer<u8>` can be a plan's workspace. Off the GPU it is
/// host memory. See [`Plan`](crate::Plan) for an example.
pub struct DeviceBuffer<T> {
    device: Device,
    address: u64,
    len: usize,
    _owner: Owner,
    /// The elements change behind a shared reference, so threads may not share one.
    element: PhantomData<std::cell::Cell<T>>,
}

#[expect(dead_code, reason = "the fields free the memory when they drop")]
enum Owner {
    Cuda(cuda::Allocation),
    Host(Vec<Line>),
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Line([u8; WORKSPACE_ALIGNMENT]);

impl<T: Pod> DeviceBuffer<T> {
    /// Room for `len` elements, whose first values are arbitrary.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] if the device has too little free.
    pub fn new(device: Device, len: usize) -> Result<Self> {
        // Both allocators align to a line. A type that needs more starts up to this much further on.
        let slack = align_of::<T>().saturating_sub(align_of::<Line>());
        let bytes = len.saturating_mul(size_of::<T>()).saturating_add(slack);
        let (address, owner) = if let Some(gpu) = device.gpu() {
            let allocation = cuda::Allocation::new(gpu, bytes)?;
            (allocation.address(), Owner::Cuda(allocation))
        } else {
            // These bits are a NaN, so an output that a kernel forgets to write cannot pass for a result.
            let mut lines = crate::memory::filled(Line([0xff; _]), bytes.div_ceil(size_of::<Line>()))?;
            (lines.as_mut_ptr() as u64, Owner::Host(lines))
        };
        let address = address.next_multiple_of(align_of::<T>() as u64);
        Ok(DeviceBuffer { device, address, len, _owner: owner, element: PhantomData })
    }

    /// A copy of `values` on the stream's device.
    pub fn from_slice(stream: &Stream, values: &[T]) -> Result<Self> {
        let buffer = Self::new(stream.device(), values.len())?;
        buffer.write(stream, 0, values)?;
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first element's address on the device.
    pub fn as_ptr(&self) -> *const T {
        self.address as *const T
    }

    /// The first element's address on the device, for a plan to write to.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.address as *mut T
    }

    /// Copies `values` to the elements from `start` on, after the stream's earlier work, and waits.
    pub fn write(&self, stream: &Stream, start: usize, values: &[T]) -> Result<()> {
        let to = self.locate(stream, start, values.len())?;
        match &stream.cuda {
            _ if values.is_empty() => {}
            // SAFETY: `locate` has checked the range, and no reference points into the buffer.
            Some(stream) => unsafe { stream.upload(bytemuck::cast_slice(values), to as u64) }?,
            None => unsafe { to.copy_from_nonoverlapping(values.as_ptr(), values.len()) },
        }
        Ok(())
    }

    /// Waits for the stream's work, and fills `values` from the elements from `start` on.
    pub fn read(&self, stream: &Stream, start: usize, values: &mut [T]) -> Result<()> {
        let from = self.locate(stream, start, values.len())?;
        match &stream.cuda {
            _ if values.is_empty() => stream.wait()?,
            // SAFETY: `locate` has checked the range, and no reference points into the buffer.
            Some(stream) => unsafe { stream.download(from as u64, bytemuck::cast_slice_mut(values)) }?,
            None => unsafe { from.copy_to_nonoverlapping(values.as_mut_ptr(), values.len()) },
        }
        Ok(())
    }

    /// Waits for the stream's work, and copies every element to the host.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let mut values = crate::memory::filled(T::zeroed(), self.len)?;
        self.read(stream, 0, &mut values)?;
        Ok(values)
    }

    /// Sets every byte to `value`, after the stream's earlier work and without waiting.
    #[doc(hidden)]
    pub fn fill_bytes(&self, stream: &Stream, value: u8) -> Result<()> {
        let first = self.locate(stream, 0, self.len)?;
        match &stream.cuda {
            _ if self.is_empty() => {}
            // SAFETY: the range is the whole buffer, and any bits are a valid `T`.
            Some(stream) => unsafe { stream.fill(self.address, value, self.len * size_of::<T>()) }?,
            None => unsafe { first.write_bytes(value, self.len) },
        }
        Ok(())
    }

    /// The address of element `start`, if `count` elements lie there and `stream` can reach them.
    fn locate(&self, stream: &Stream, start: usize, count: usize) -> Result<*mut T> {
        if stream.device() != self.device {
            return Err(Error::Invalid(format!("the buffer is on {}, the stream on {}", self.device, stream.device())));
        }
        if start > self.len || count > self.len - start {
            return Err(Error::Invalid(format!("a buffer of {} has no {count} elements from {start} on", self.len)));
        }
        Ok(self.as_mut_ptr().wrapping_add(start))
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "DeviceBuffer({} elements on {})", self.len, self.device)
    }
}
