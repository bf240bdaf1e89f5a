//! Streams and events. cust's streams always block on the default one.

use super::driver::{self, Handle};
use super::graph::Nodes;
use super::{Gpu, Graph};
use crate::Result;
use std::ptr::null_mut;

/// A stream that never waits for the default one.
pub struct Stream {
    pub(super) gpu: &'static Gpu,
    handle: Handle,
}

// SAFETY: the driver's stream functions may be called from any threads at once.
unsafe impl Send for Stream {}
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let _context = gpu.enter()?;
        let mut handle = null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { driver::cuStreamCreate(&mut handle, driver::STREAM_NON_BLOCKING) }.check("create a stream")?;
        Ok(Stream { gpu, handle })
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn wait(&self) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the stream is alive.
        unsafe { driver::cuStreamSynchronize(self.handle) }.check("finish the work on the GPU")
    }

    /// The microseconds that the GPU takes over what `work` puts on this stream.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let _context = self.gpu.enter()?;
        let (start, end) = (Event::new()?, Event::new()?);
        // SAFETY: the stream is alive, and of the events' context.
        unsafe {
            start.record(self.handle)?;
            work()?;
            end.record(self.handle)?;
        }
        end.microseconds_since(&start)
    }

    /// Records what `work` puts on this stream, without running it, as a caller with graphs of its own does.
    ///
    /// It fails if any thread synchronises the context meanwhile, which is why plans never use it.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let _context = self.gpu.enter()?;
        let mut nodes = Nodes(null_mut());
        // SAFETY: the stream is alive, the capture ends on every path, and the driver writes one handle.
        unsafe {
            driver::cuStreamBeginCapture_v2(self.handle, driver::CAPTURE_MODE_RELAXED).check("begin a capture")?;
            let worked = work();
            worked.and(driver::cuStreamEndCapture(self.handle, &mut nodes.0).check("end a capture"))?;
        }
        nodes.instantiate(self.gpu, false)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: the stream is destroyed once. The driver lets its pending work finish.
        let _ = unsafe { driver::cuStreamDestroy_v2(self.handle) };
    }
}

/// Whether work on `stream` is being recorded into a graph.
///
/// # Safety
/// `stream` is alive.
pub unsafe fn is_capturing(stream: Handle) -> Result<bool> {
    let mut status = 0;
    // SAFETY: the driver writes one integer.
    unsafe { driver::cuStreamIsCapturing(stream, &mut status) }.check("use the stream")?;
    Ok(status != driver::CAPTURE_STATUS_NONE)
}

/// A timestamp in a stream. It lives and dies while one context is current.
pub struct Event(Handle);

impl Event {
    pub fn new() -> Result<Self> {
        let mut event = null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { driver::cuEventCreate(&mut event, 0) }.check("create an event")?;
        Ok(Event(event))
    }

    /// # Safety
    /// `stream` is a live stream of the current context.
    pub unsafe fn record(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { driver::cuEventRecord(self.0, stream) }.check("record an event")
    }

    /// Waits for this event, and measures from `start` to it.
    pub fn microseconds_since(&self, start: &Event) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the driver writes one number.
        unsafe {
            driver::cuEventSynchronize(self.0).check("finish the work on the GPU")?;
            driver::cuEventElapsedTime(&mut milliseconds, start.0, self.0).check("read a timer")?;
        }
        Ok(f64::from(milliseconds) * 1e3)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is destroyed once.
        let _ = unsafe { driver::cuEventDestroy_v2(self.0) };
    }
}
