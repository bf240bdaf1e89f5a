//! Factors a batch in place, in memory that cudarc owns and on its stream. candle and burn stand on cudarc.
//!
//!     cargo run -p host --release --example cudarc_memory

use cudarc::driver::{CudaContext, DevicePtrMut};
use trifactor::{Device, Layout, Operation, Options};

const BATCH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = match Device::cuda(0) {
        Ok(device) => device,
        Err(reason) => {
            println!("not run: {reason}");
            return Ok(());
        }
    };
    // Like trifactor, `CudaContext::new` works in the GPU's primary context.
    let stream = CudaContext::new(0)?.new_stream()?;
    let layout = Layout::row_major([BATCH, 2, 2]);
    let plan = Options::new().device(device).plan_in_place::<f32>(Operation::Cholesky, &[layout])?;

    let mut matrices = stream.clone_htod(&[4.0_f32, 2.0, 2.0, 5.0].repeat(BATCH))?;
    let mut statuses = stream.alloc_zeros::<i32>(BATCH)?;
    // The spare bytes let the workspace be aligned as a plan needs, wherever the pool puts it.
    let mut workspace = stream.alloc_zeros::<u8>(plan.workspace_bytes() + 256)?;
    {
        // As each guard drops, it tells cudarc that the stream has used that buffer.
        let (a, _guard) = matrices.device_ptr_mut(&stream);
        let (status, _guard) = statuses.device_ptr_mut(&stream);
        let (workspace, _guard) = workspace.device_ptr_mut(&stream);
        let workspace = workspace.next_multiple_of(256);
        // SAFETY: the buffers have the plan's sizes, and cudarc frees them in the order of the stream.
        unsafe { plan.run(&[a as _], &[a as _], status as _, workspace as _, stream.cu_stream().cast()) }?;
    }

    let (factors, statuses) = (stream.clone_dtoh(&matrices)?, stream.clone_dtoh(&statuses)?);
    stream.synchronize()?;
    assert_eq!(statuses, [0; BATCH]);
    assert!(factors.iter().zip([2.0, 0.0, 1.0, 2.0].repeat(BATCH)).all(|(x, y)| (x - y).abs() < 1e-6));
    println!("factored {BATCH} matrices on {}", device.name());
    Ok(())
}
