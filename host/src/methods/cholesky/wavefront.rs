//! Plans the wavefront of tiles: its workspace, and the order of its tiles.
//!
//! Where the precision allows fewer bits, a rough attempt with cheaper products comes first. The exact kernel follows,
//! and factors only the matrices that the rough one failed on. Each retry with jitter is another such launch.

use super::Retries;
use crate::Element;
use crate::plan::{Bindings, Builder, Operand, with_plain_output};
use kernels_gpu::cholesky::wavefront::{Arguments, EDGE_THREADS, HELPER_WARPS, RetryArguments, Tiling};
use kernels_gpu::cholesky::{SIDE, instances};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Accuracy, Grid};
use kernels_gpu::hw::warp::LANES;

/// The workspace may exceed the input by this much. It leaves room for alignment within 64 MiB.
const SPARE_BYTES: usize = 63 << 20;

/// With fewer tiles than this for each block, the time goes in waiting for one diagonal tile after another, and cheaper
/// products gain nothing.
const BUSY_ROUNDS: usize = 4;

/// Which of a matrix's wavefronts a launch belongs to.
#[derive(Clone, Copy)]
struct Round {
    /// The jitters that have been tried, this round's included.
    tried: u32,
    attempt: u32,
}

pub fn factor<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    l: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
    retries: Option<Retries<T::Component>>,
) {
    let [a, l] = Operand::first_plain([a, l]);
    with_plain_output(plan, l, |plan, l| factor_plainly(plan, [a, l], jitter, status, retries))
}

fn factor_plainly<T: Element>(
    plan: &mut Builder,
    [a, l]: [Operand<T>; 2],
    jitter: f64,
    status: Operand<i32>,
    retries: Option<Retries<T::Component>>,
) {
    let exact = plan.usable(instances::wavefront::<T>()).find(|kernel| kernel.accuracy == Accuracy::Full);
    let is_wide = plan.tuning.cholesky_wide.unwrap_or(2 * a.batch <= plan.device.multiprocessors);
    let wide = plan.usable(instances::wide_wavefront()).find(|_| is_wide);
    let kernel = wide.or(exact).expect("every type has a portable wavefront of full accuracy");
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
        let scales = plan.scratch([matrices, 1, scales_length]);
        // A retry reads the counters of the launch before it while it clears its own, so two sets take turns.
        let words = Arguments::<T>::counters(tiling, matrices as u32) as usize;
        let counters = plan.scratch::<u32>([1, if retries.is_some() { 2 } else { 1 }, words]);
        for first in (0..a.batch).step_by(matrices) {
            let range = first..a.batch.min(first + matrices);
            let [a, l] = [a, l].map(|operand| operand.matrices(range.clone()));
            let status = status.matrices(range.clone());
            let workers = resident_blocks.min(a.batch * tiling.tile_count() as usize);
            let edges = a.batch * plan.device.multiprocessors.div_ceil(a.batch).min(tiling.tiles as usize);
            let arguments = move |at: &Bindings, source, Round { tried, attempt }| Arguments {
                a: at.batch(source),
                l: at.batch(l),
                status: at.batch(status),
                jitter: T::Component::rounded_from(jitter),
                tiling,
                group,
                crowded: crowded.into(),
                packed: at.pointer(packed),
                scales: at.pointer(scales),
                counters: at.pointer(counters.from(tried as usize % 2, 0)),
                attempt,
            };
            let launch = |plan: &mut Builder, kernel, blocks, source, round| {
                plan.launch(kernel, Grid::blocks(blocks), move |at| arguments(at, source, round));
            };

            let mut last = Round { tried: 0, attempt: 0 };
            launch(plan, prepare, (a.batch * scales_length).div_ceil(EDGE_THREADS as usize), a, last);
            if let Some(rough) = rough {
                launch(plan, rough, workers, a, last);
                last.attempt = 1;
            }
            launch(plan, kernel, workers, a, last);
            while let Some(retries) = retries.filter(|retries| last.tried < retries.tries) {
                let retries = Retries { used: retries.used.matrices(range.clone()), ..retries };
                let next = Round { tried: last.tried + 1, attempt: 1 };
                plan.launch(plan.instance(instances::prepare_retry()), Grid::blocks(edges), move |at| RetryArguments {
                    last: arguments(at, a, last),
                    counters: arguments(at, l, next).counters,
                    jitters: retries.bound(at),
                    tried: last.tried,
                });
                launch(plan, kernel, workers, l, next);
                last = next;
            }
            launch(plan, conclude, edges, a, last);
        }
    });
}

/// How many columns of tiles are handed out together. Tiles in one row read the same part of the factor, so grouping
/// them pays once a matrix no longer fits in L2. In a wider group they drift too far apart to share those reads.
fn group_for(tiling: Tiling) -> u32 {
    if tiling.tiles > 96 { 3 } else { 1 }
}
