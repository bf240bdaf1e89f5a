//! Streams, events and graphs. cust's streams always block on the default one, and it cannot launch a graph.

use super::Gpu;
use super::driver::{self, Handle};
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

    /// Records what `work` puts on this stream, without running it.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let _context = self.gpu.enter()?;
        let (mut recording, mut executable) = (null_mut(), null_mut());
        // SAFETY: the stream is alive, the capture ends on every path, and the recording is destroyed once.
        unsafe {
            driver::cuStreamBeginCapture_v2(self.handle, driver::CAPTURE_MODE_RELAXED).check("begin a capture")?;
            let worked = work();
            let ended = driver::cuStreamEndCapture(self.handle, &mut recording).check("end a capture");
            let built = worked.and(ended).and_then(|()| {
                driver::cuGraphInstantiateWithFlags(&mut executable, recording, 0).check("instantiate a graph")
            });
            if !recording.is_null() {
                let _ = driver::cuGraphDestroy(recording);
            }
            built.map(|()| Graph { gpu: self.gpu, executable })
        }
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

/// Runs `work`, which touches no caller's stream, free of the bans that a capture puts on the whole process.
pub fn despite_captures<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let mut mode = driver::CAPTURE_MODE_RELAXED;
    // SAFETY: the driver swaps one integer with the thread's mode.
    let mut exchange = || unsafe { driver::cuThreadExchangeStreamCaptureMode(&mut mode) }.check("set the capture mode");
    exchange()?;
    let result = work();
    exchange().and(result)
}

/// A recording of launches, with their addresses.
pub struct Graph {
    gpu: &'static Gpu,
    executable: Handle,
}

// SAFETY: a graph may pass between threads. It is not `Sync`, since only one may use it at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// Puts the recorded work on `stream`.
    ///
    /// # Safety
    /// `stream` is a live stream of the same GPU, and the recorded addresses are still valid.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller's promise.
        unsafe { driver::cuGraphLaunch(self.executable, stream) }.check("launch a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: the graph is destroyed once. The driver frees it when its launches have finished.
        let _ = despite_captures(|| unsafe { driver::cuGraphExecDestroy(self.executable) }.check("free a graph"));
    }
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
