//! Takes a batch from the host's memory through the device's, in chunks if it is large.
//!
//! Two threads, each with a stream and buffers of its own, take chunks in turn, so that one copies while the other
//! computes.

use super::axes::Axes;
use super::draft::Draft;
use super::{Signature, UntypedPlan};
use crate::plan::Bindings;
use crate::{Device, DeviceBuffer, Error, Result, Stream};
use std::sync::{Mutex, PoisonError};

/// Larger batches are split even if they fit, so that their copies overlap the work. This much fills any GPU.
const MOST_BYTES_IN_A_CHUNK: usize = 1 << 30;

/// A GPU rounds each allocation up, and the compiled kernels need room too.
const GPU_RESERVE_BYTES: usize = 64 << 20;

/// One call on row-major host memory.
pub struct HostCall {
    pub signature: Signature,
    pub axes: Axes,
}

/// The host's side of some consecutive matrices.
struct Chunk<'a> {
    batch: usize,
    inputs: Vec<&'a [u8]>,
    outputs: Vec<&'a mut [u8]>,
}

/// How a batch is split.
pub struct Schedule {
    /// The plan of a whole chunk, and then of the shorter last one, if there is one.
    pub drafts: Vec<Draft>,
    pub chunk_batch: usize,
    /// The bytes of each buffer that a worker needs: inputs, outputs, workspace.
    sizes: Vec<usize>,
    workers: usize,
}

impl HostCall {
    /// The call on arrays of these shapes.
    pub fn new(signature: Signature, shapes: &[&[usize]]) -> Result<HostCall> {
        Ok(HostCall { axes: Axes::new(&signature, shapes)?, signature })
    }

    /// Finds the largest chunks that fit.
    pub fn schedule(&self) -> Result<Schedule> {
        let gpu_free =
            self.signature.options.chosen_device().free_memory()?.map(|free| free.saturating_sub(GPU_RESERVE_BYTES));
        let free = self.signature.options.tuning.memory_bytes.or(gpu_free).unwrap_or(usize::MAX);
        // Nearly every matrix has an output, so a chunk of more matrices than bytes would not fit.
        let mut chunk_batch = self.axes.batch.min(MOST_BYTES_IN_A_CHUNK);
        loop {
            let mut schedule = self.split(chunk_batch)?;
            let needed: usize = schedule.sizes.iter().sum();
            if chunk_batch <= 1 && needed > free {
                return Err(Error::OutOfMemory { needed, free });
            }
            schedule.workers = if chunk_batch < self.axes.batch && needed <= free / 2 { 2 } else { 1 };
            let fits = schedule.workers == 2 || (chunk_batch == self.axes.batch && needed <= free);
            if chunk_batch <= 1 || (fits && needed <= MOST_BYTES_IN_A_CHUNK) {
                return Ok(schedule);
            }
            chunk_batch = chunk_batch.div_ceil(2);
        }
    }

    /// The host's memory that running `schedule` takes, beyond the inputs and outputs.
    pub fn host_bytes(&self, schedule: &Schedule) -> usize {
        let buffers = if self.signature.options.chosen_device().is_gpu() { 0 } else { schedule.sizes.iter().sum() };
        schedule.workers * schedule.drafts[0].cpu_bytes().unwrap_or(buffers)
    }

    fn split(&self, chunk_batch: usize) -> Result<Schedule> {
        let draft = |batch| self.signature.draft(&self.axes.layouts(batch));
        let rest = self.axes.batch.checked_rem(chunk_batch).filter(|&rest| rest > 0);
        let drafts = [chunk_batch].into_iter().chain(rest).map(draft).collect::<Result<Vec<_>>>()?;
        // The shorter chunk may take another method, which needs more workspace.
        let last = &drafts[drafts.len() - 1];
        let sizes = drafts[0].buffers.sizes().zip(last.buffers.sizes()).map(|(one, other)| one.max(other)).collect();
        Ok(Schedule { drafts, chunk_batch, sizes, workers: 1 })
    }

    /// Computes `outputs`. `progress` hears the size of each finished chunk.
    pub fn run(
        &self,
        schedule: Schedule,
        inputs: &[&[u8]],
        mut outputs: Vec<&mut [u8]>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<()> {
        let Schedule { drafts, chunk_batch, sizes, workers } = schedule;
        let total = self.axes.batch;
        let plans = drafts.into_iter().map(Draft::prepare).collect::<Result<Vec<_>>>()?;
        let chunks = (0..total).step_by(chunk_batch.max(1)).map(|first| {
            let batch = chunk_batch.min(total - first);
            let inputs = inputs.iter().enumerate().map(|(index, &bytes)| {
                let each = bytes.len() / total;
                if self.axes.is_shared(index) { bytes } else { &bytes[first * each..][..batch * each] }
            });
            let outputs = outputs.iter_mut().map(|rest| {
                let each = rest.len() / (total - first);
                rest.split_off_mut(..batch * each).expect("the outputs hold every matrix")
            });
            Chunk { batch, inputs: inputs.collect(), outputs: outputs.collect() }
        });

        let chunks = Mutex::new(chunks);
        let next = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            let worker = Worker::new(self.signature.options.chosen_device(), &sizes)?;
            while let Some(mut chunk) = next() {
                worker.run(&plans[usize::from(chunk.batch < chunk_batch)], &mut chunk)?;
                progress(chunk.batch);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let other = (workers > 1).then(|| scope.spawn(work));
            let own = work();
            other.map_or(Ok(()), |other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).and(own)
        })
    }
}

struct Worker {
    stream: Stream,
    /// There are none on the CPU, which works on the chunk where it lies.
    buffers: Vec<DeviceBuffer<u8>>,
}

impl Worker {
    fn new(device: Device, sizes: &[usize]) -> Result<Worker> {
        let sizes = if device == Device::cpu() { &[] } else { sizes };
        let buffers = sizes.iter().map(|&bytes| DeviceBuffer::new(device, bytes)).collect::<Result<_>>()?;
        Ok(Worker { stream: Stream::new(device)?, buffers })
    }

    fn run(&self, plan: &UntypedPlan, chunk: &mut Chunk) -> Result<()> {
        if self.buffers.is_empty() {
            let inputs = chunk.inputs.iter().map(|bytes| bytes.as_ptr() as u64);
            let arguments: Vec<_> =
                inputs.chain(chunk.outputs.iter_mut().map(|bytes| bytes.as_mut_ptr() as u64)).collect();
            // SAFETY: the chunk holds whole matrices of the plan's type and layouts, and the CPU needs no workspace.
            return unsafe { plan.start(&Bindings::new(&arguments, 0), self.stream.as_raw()) };
        }
        let (inputs, outputs) = self.buffers.split_at(chunk.inputs.len());
        for (buffer, bytes) in inputs.iter().zip(&chunk.inputs) {
            buffer.write(&self.stream, 0, bytes)?;
        }
        let addresses: Vec<_> = self.buffers.iter().map(|buffer| buffer.as_mut_ptr() as u64).collect();
        let (&workspace, arguments) = addresses.split_last().expect("the last buffer is the workspace");
        // SAFETY: the buffers are this thread's own, and were sized for the plan. Reading them waits for it.
        unsafe { plan.start(&Bindings::new(arguments, workspace), self.stream.as_raw()) }?;
        outputs.iter().zip(&mut chunk.outputs).try_for_each(|(buffer, bytes)| buffer.read(&self.stream, 0, bytes))
    }
}
