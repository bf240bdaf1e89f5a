//! A queue of work on any device.

use super::{Device, cuda};
use crate::{Error, Result};
use std::ffi::c_void;
use std::fmt;
use std::time::Instant;

/// A CUDA stream, for callers that have none of their own.
///
/// It does not synchronise with CUDA's default stream. On the other devices work is done at once, and a stream holds
/// nothing. See [`Plan`](crate::Plan) for an example.
pub struct Stream {
    device: Device,
    pub(super) cuda: Option<cuda::Stream>,
}

impl Stream {
    /// A new stream on `device`.
    pub fn new(device: Device) -> Result<Stream> {
        Ok(Stream { device, cuda: device.gpu().map(cuda::Stream::new).transpose()? })
    }

    /// The device that the stream belongs to.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The `CUstream`, which is also a `cudaStream_t`. It is null off the GPU.
    pub fn as_raw(&self) -> *mut c_void {
        self.cuda.as_ref().map_or(std::ptr::null_mut(), cuda::Stream::handle)
    }

    /// Waits until everything on the stream has finished.
    pub fn wait(&self) -> Result<()> {
        self.cuda.as_ref().map_or(Ok(()), cuda::Stream::wait)
    }

    /// The microseconds that the device takes over what `work` puts on this stream.
    #[doc(hidden)]
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        if let Some(stream) = &self.cuda {
            return stream.time(work);
        }
        let start = Instant::now();
        work()?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    }

    /// Records what `work` puts on this stream as a CUDA graph.
    #[doc(hidden)]
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<cuda::Graph> {
        self.cuda.as_ref().ok_or_else(|| Error::Unavailable("only a GPU can capture a graph".into()))?.capture(work)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Stream({})", self.device)
    }
}
