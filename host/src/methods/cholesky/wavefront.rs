//! Plans the wavefront of tiles: its workspace, and the order of its tasks.
//!
//! `cholesky.group` and `cholesky.crowded` set the arguments of those names, `cholesky.matrices` the most matrices of one
//! launch, and `cholesky.rough` whether the plan makes a rough attempt, where the precision allows one.

use crate::plan::{Builder, Operand};
use crate::{Precision, Real, Result};
use kernels_gpu::cholesky::SIDE;
use kernels_gpu::cholesky::wavefront::{Arguments, EDGE_THREADS, HELPER_WARPS, Tiling};
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::hw::warp::LANES;
use std::any::Any;
use std::num::{NonZeroU32, NonZeroUsize};

/// The workspace may exceed the input by this much. It leaves room for alignment within 64 MiB.
const SPARE_BYTES: usize = 63 << 20;

/// With fewer tasks than this for each block, the chain of pivots decides the time, and cheaper products gain nothing.
const BUSY_ROUNDS: usize = 4;

pub fn factor<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    l: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) -> Result<()> {
    let kernel: &Kernel<Arguments<T>> = plan.instance(&[
        &entry::cholesky_wavefront_f32_hopper,
        &entry::cholesky_wavefront_f64_hopper,
        &entry::cholesky_wavefront_f32,
        &entry::cholesky_wavefront_f64,
    ]);
    let prepare = plan.instance(&[&entry::cholesky_prepare_f32, &entry::cholesky_prepare_f64]);
    let conclude = plan.instance(&[&entry::cholesky_conclude_f32, &entry::cholesky_conclude_f64]);
    let bands = kernel.info.threads / LANES - HELPER_WARPS;
    let tiling = Tiling::new(a.rows as u32, bands);
    let resident_blocks = plan.limits.multiprocessors * kernel.info.blocks_per_multiprocessor as usize;

    // A matrix just over one tile packs into more than its own size, so a large batch of them goes in parts.
    let packed_length = tiling.slabs_above(tiling.tiles) as usize * (bands * SIDE * SIDE) as usize;
    let scales_length = tiling.padded_order() as usize;
    let bytes_each = (packed_length + 2 * scales_length) * size_of::<T>(); // There are fewer counters than scales.
    let fitting = (a.batch * a.rows * a.rows * size_of::<T>() + SPARE_BYTES) / bytes_each;
    let most_matrices = plan.tuning.get("cholesky.matrices")?.map_or(fitting.max(1), NonZeroUsize::get);
    let matrices = a.batch.div_ceil(a.batch.div_ceil(most_matrices));

    let group = plan.tuning.get("cholesky.group")?.map_or(group_for(tiling), NonZeroU32::get);

    let crowded = plan.tuning.get("cholesky.crowded")?.unwrap_or(matrices >= resident_blocks);
    let is_busy = a.batch * tiling.tasks() as usize >= BUSY_ROUNDS * resident_blocks;
    // In place, a failed attempt would leave nothing to try again with.
    let rough = if plan.tuning.get("cholesky.rough")?.unwrap_or(is_busy) && a.buffer != l.buffer {
        rough_kernel(plan)
    } else {
        None
    };

    plan.scoped(|plan| {
        let packed = plan.scratch::<T>([matrices, 1, packed_length]);
        let scales = plan.scratch::<T>([matrices, 1, scales_length]);
        let counters = plan.scratch::<u32>([1, 1, Arguments::<T>::counters(tiling, matrices as u32) as usize]);
        for first in (0..a.batch).step_by(matrices) {
            let range = first..a.batch.min(first + matrices);
            let (a, l, status) = (a.matrices(range.clone()), l.matrices(range.clone()), status.matrices(range));
            let (workers, last_attempt) =
                (resident_blocks.min(a.batch * tiling.tasks() as usize), rough.is_some().into());
            let parts = plan.limits.multiprocessors.div_ceil(a.batch).min(tiling.tiles as usize);
            let launches = [
                Some((prepare, (a.batch * scales_length).div_ceil(EDGE_THREADS as usize), 0)),
                rough.map(|rough| (rough, workers, 0)),
                Some((kernel, workers, last_attempt)),
                Some((conclude, a.batch * parts, last_attempt)),
            ];
            for (kernel, blocks, attempt) in launches.into_iter().flatten() {
                plan.launch(kernel, Grid::blocks(blocks), move |at| Arguments {
                    a: at.batch(a),
                    l: at.batch(l),
                    status: at.batch(status),
                    jitter: T::from_f64(jitter),
                    tiling,
                    group,
                    crowded: crowded.into(),
                    packed: at.pointer(packed),
                    scales: at.pointer(scales),
                    counters: at.pointer(counters),
                    attempt,
                });
            }
        }
    });
    Ok(())
}

/// The kernel with the fewer bits that the precision allows.
fn rough_kernel<T: Real>(plan: &Builder) -> Option<&'static Kernel<Arguments<T>>> {
    let instances: &[&'static dyn Any] = match plan.precision {
        Precision::Full => &[],
        Precision::SplitBf16 => &[&entry::cholesky_wavefront_bf16_hopper],
        Precision::Tf32 => &[&entry::cholesky_wavefront_unsplit_hopper, &entry::cholesky_wavefront_unsplit],
    };
    plan.usable(instances).next()
}

/// Groups of columns pay once the slabs of one matrix no longer fit in L2. In a wider group, the tiles of a row
/// drift too far apart to share their slabs.
fn group_for(tiling: Tiling) -> u32 {
    if tiling.tiles > 96 { 3 } else { 1 }
}
