//! Plans the wavefront of tiles: its workspace, and the order of its tiles.
//!
//! Where the precision allows fewer bits, a rough attempt with cheaper products comes first. The exact kernel follows,
//! and factors only the matrices that the rough one failed on.

use crate::Real;
use crate::plan::{Builder, Operand};
use kernels_gpu::cholesky::wavefront::{Arguments, EDGE_THREADS, HELPER_WARPS, Tiling};
use kernels_gpu::cholesky::{SIDE, instances};
use kernels_gpu::entry::{Accuracy, Grid};
use kernels_gpu::hw::warp::LANES;

/// The workspace may exceed the input by this much. It leaves room for alignment within 64 MiB.
const SPARE_BYTES: usize = 63 << 20;

/// With fewer tiles than this for each block, the time goes in waiting for one diagonal tile after another, and cheaper
/// products gain nothing.
const BUSY_ROUNDS: usize = 4;

pub fn factor<T: Real>(plan: &mut Builder, a: Operand<T>, l: Operand<T>, jitter: f64, status: Operand<i32>) {
    let exact = plan.usable(instances::wavefront::<T>()).find(|kernel| kernel.accuracy == Accuracy::Full);
    let kernel = exact.expect("every type has a portable wavefront of full accuracy");
    let (prepare, conclude) = (plan.instance(instances::prepare()), plan.instance(instances::conclude()));
    let bands = kernel.info.threads / LANES - HELPER_WARPS;
    let tiling = Tiling::new(a.rows as u32, bands);
    let resident_blocks = plan.device.multiprocessors * kernel.info.blocks_per_multiprocessor as usize;

    // The workspace holds a copy of each factor, padded to whole tiles. For a matrix just over one tile that is more than
    // its own size, so a large batch goes in parts.
    let packed_length = tiling.slabs_above(tiling.tiles) as usize * (bands * SIDE * SIDE) as usize;
    let scales_length = tiling.padded_order() as usize;
    let bytes_each = (packed_length + 2 * scales_length) * size_of::<T>(); // There are fewer counters than scales.
    let fitting = (a.batch * a.rows * a.rows * size_of::<T>() + SPARE_BYTES) / bytes_each;
    let most_matrices = plan.tuning.cholesky_matrices.unwrap_or(fitting.max(1));
    let matrices = a.batch.div_ceil(a.batch.div_ceil(most_matrices));

    let group = plan.tuning.cholesky_group.unwrap_or(group_for(tiling));

    let crowded = plan.tuning.cholesky_crowded.unwrap_or(matrices >= resident_blocks);
    let is_busy = a.batch * tiling.tile_count() as usize >= BUSY_ROUNDS * resident_blocks;
    // In place, a failed attempt would leave nothing to try again with.
    let may_be_rough = plan.tuning.cholesky_rough.unwrap_or(is_busy) && a.buffer != l.buffer;
    let fastest = plan.instance(instances::wavefront());
    let rough = (may_be_rough && fastest.accuracy < Accuracy::Full).then_some(fastest);

    plan.scoped(|plan| {
        let packed = plan.scratch::<T>([matrices, 1, packed_length]);
        let scales = plan.scratch::<T>([matrices, 1, scales_length]);
        let counters = plan.scratch::<u32>([1, 1, Arguments::<T>::counters(tiling, matrices as u32) as usize]);
        for first in (0..a.batch).step_by(matrices) {
            let range = first..a.batch.min(first + matrices);
            let (a, l, status) = (a.matrices(range.clone()), l.matrices(range.clone()), status.matrices(range));
            let (workers, last_attempt) =
                (resident_blocks.min(a.batch * tiling.tile_count() as usize), rough.is_some().into());
            let parts = plan.device.multiprocessors.div_ceil(a.batch).min(tiling.tiles as usize);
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
}

/// How many columns of tiles are handed out together. Tiles in one row read the same part of the factor, so grouping
/// them pays once a matrix no longer fits in L2. In a wider group they drift too far apart to share those reads.
fn group_for(tiling: Tiling) -> u32 {
    if tiling.tiles > 96 { 3 } else { 1 }
}
