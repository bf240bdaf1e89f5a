//! Householder QR, and products with its Q, in one launch for any element on any GPU.
//!
//! A block, or a [cluster](crate::handoff::cluster) of them, holds a *strip* of one or two panels, each of 16 whole columns, in registers. It
//! applies the reflectors of every panel to its left, as soon as each is published. Then it factors its own panels, and
//! publishes their [V and T](reflectors). So a matrix is read and written once, and only reflectors travel.
//!
//! ```text
//! strip 0   load  factor 0
//! strip 1   load           apply 0  factor 1
//! strip 2   load           apply 0           apply 1  factor 2
//! Q's 2                                                        apply 2  apply 1  apply 0
//! ```
//!
//! Right-hand sides are further columns, which have no panels to factor. So are those of a C that is multiplied by a
//! given Q, whose reflectors an earlier launch publishes. Q itself is made of strips of the identity.

mod gram;
pub mod instances;
mod panel;
pub mod reflectors;
mod strip;
mod sweep;
pub mod team;
mod tile;
mod update;

use crate::handoff::{Progress, Tickets};
use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::passes::Shifts;
use crate::tile::product::{DoubleHopper, Product};
use crate::tile::{Batch, Element, Matrix, divide};
use core::hint::select_unpredictable;
use reflectors::{Feed, Record};
use strip::Strip;
use team::{Layout, Team};
pub use tile::SIDE;
use tile::Square;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// The columns to factor, and then others that only meet the reflectors. Either may have none.
    pub inputs: [Batch<T>; 2],
    /// Those of each input. The first is H, or else as many rows of R as it has.
    pub results: [Batch<T>; 2],
    /// If they exist, they receive the inputs' exponents, and the results keep those shifts.
    pub shifts: [Shifts; 2],
    /// If it has rows, the first result is H.
    pub tau: Batch<T>,
    /// Receives the first columns of Q. If it has any, the second input has none.
    pub q: Batch<T>,
    /// It starts at zero, and may have no rows.
    pub status: Batch<i32>,
    /// The records of each matrix, as one row.
    pub records: Batch<Record<T>>,
    /// Zeros: the tickets, and then the progress of each matrix for each block of a team. It is null if no block waits for another.
    pub words: Global<u32>,
    /// The rows of the matrices, and their panels.
    pub rows: u32,
    pub panels: u32,
    /// A whole panel with so many rows from its diagonal down tries its Gram matrix.
    pub least_gram_rows: u32,
    /// Whether the inputs are multiplied by Q, and not by Qᴴ.
    pub is_backward: bool,
    /// The warps of a block, and the blocks of a cluster.
    pub warps: u32,
    pub blocks: u32,
}

/// One block for each strip. A warp holds `BANDS` bands of `PANELS` panels. `D` multiplies in f64.
#[doc(alias = "geqrt")]
pub fn by_blocks<P: Product, D: Product<Scalar = f64>, const PANELS: usize, const BANDS: usize>(
    job: Arguments<P::Scalar>,
) {
    factor::<P, D, PANELS, BANDS>(job, 1)
}

/// One cluster for each strip.
pub fn by_clusters<P: Product, const PANELS: usize, const BANDS: usize>(job: Arguments<P::Scalar>) {
    // The bound removes the code for a lone block.
    factor::<P, DoubleHopper, PANELS, BANDS>(job, job.blocks.max(2))
}

#[inline(always)]
fn factor<P: Product, D: Product<Scalar = f64>, const PANELS: usize, const BANDS: usize>(
    job: Arguments<P::Scalar>,
    blocks: u32,
) {
    const { assert!(size_of::<Square<f64>>() <= PANELS * size_of::<Square<P::Scalar>>(), "a warp's part holds G") };
    let mut team = Team::new(Layout { panels: PANELS as u32, bands: BANDS as u32, warps: job.warps, blocks }, job.rows);
    let ([to_factor, others], width) = (job.inputs.map(|input| input.first.columns), PANELS as u32 * SIDE);
    let (of_inputs, rank) = ((to_factor + others).div_ceil(width), team.cluster.rank);
    let (index, matrix, progress) = if job.words.address() != 0 {
        // Every matrix has a strip begun before any has its next, so those of a large batch seldom wait.
        let (index, matrix) = divide(team.take_ticket(Tickets(job.words)), job.records.count);
        (index, matrix, Some(Progress(job.words.offset(1 + matrix * blocks + rank))))
    } else {
        let (matrix, index) = divide(divide(block_idx_x(), blocks).0, of_inputs + job.q.first.columns.div_ceil(width));
        (index, matrix, None)
    };
    let copy = if to_factor > 0 { [rank, blocks] } else { [0, 1] };
    let mut feed = Feed::new(job.records.matrix(matrix).origin, team.bands, copy, progress);
    let is_of_q = index >= of_inputs;
    let first = (if is_of_q { index - of_inputs } else { index }) * width;

    let mut strip = Strip::<_, PANELS, BANDS>::identity(&team, first);
    if !is_of_q {
        job.load(&mut strip, &mut team, matrix, first);
    }
    let (columns, reflectors) =
        if is_of_q { (job.q.first.columns, 0) } else { (to_factor + others, to_factor.min(job.rows)) };
    let (own, mut applied) = (first / SIDE..columns.div_ceil(SIDE).min(first / SIDE + PANELS as u32), 0);
    for panel in rolled(own.clone()) {
        // Going backwards, the identity's columns are zero in the rows of later panels.
        let needed = if is_of_q {
            own.end
        } else if reflectors > 0 {
            panel
        } else {
            u32::MAX
        }
        .min(job.panels);
        update::apply::<P, _, _>(&mut strip, &mut team, &mut feed, applied..needed, is_of_q | job.is_backward);
        applied = needed;

        let (mut departure, steps) = (strip.departure(&team, panel), reflectors.saturating_sub(panel * SIDE).min(SIDE));
        if steps > 0 {
            let is_applied = [(panel + 1) * SIDE < columns, job.q.first.columns > 0];
            let tries_gram = (steps == SIDE) & (job.rows - panel * SIDE >= job.least_gram_rows);
            let by_gram = if tries_gram {
                gram::factor::<_, D>(&mut team, panel, feed.triangles(panel, is_applied))
            } else {
                None
            };
            let column = by_gram.unwrap_or_else(|| {
                let column = panel::factor::<_, BANDS>(&mut team, panel, steps);
                if (is_applied[0] | is_applied[1]) & (team.warp == 0) {
                    feed.triangles(panel, is_applied).store(team.weights(), steps);
                }
                column
            });
            let (tau, to_reflector) = (own_of(job.tau, matrix), column.to_reflector());
            if is_applied[0] | is_applied[1] {
                feed.store(&team, panel, to_reflector);
                feed.publish(panel);
            }
            column.store_tau(tau.from(panel * SIDE, 0), &team);
            departure.has_reflectors(steps, if tau.rows > 0 { to_reflector } else { [Element::ZERO; 2] });
        }
        let [first, second, q] = [job.results[0], job.results[1], job.q].map(|all| own_of(all, matrix));
        if !departure.store(&team, [select_unpredictable(is_of_q, q, first), second]) {
            job.fail(matrix, OVERFLOW);
        }
    }
}

/// A matrix of `batch`. Behind the barrier, its address is made where it is used, and takes no registers meanwhile.
fn own_of<T: Copy>(batch: Batch<T>, matrix: u32) -> Matrix<T> {
    batch.matrix(compiler_barrier(matrix))
}

impl<T: Element> Arguments<T> {
    /// Fills `strip` with the inputs' columns from `first` on, and scales them.
    fn load<const PANELS: usize, const BANDS: usize>(
        &self,
        strip: &mut Strip<T, PANELS, BANDS>,
        team: &mut Team<T>,
        matrix: u32,
        first: u32,
    ) {
        strip.load(team, self.inputs.map(|input| input.matrix(matrix)), first);
        let shift = |column: u32, exponent, leads| {
            let to_factor = self.inputs[0].first.columns;
            let of_first = self.shifts[0].record(matrix, column, exponent, leads);
            let of_second = self.shifts[1].record(matrix, column.wrapping_sub(to_factor), exponent, leads);
            if column < to_factor { of_first } else { of_second }
        };
        if !strip.equilibrate(team, first, shift) {
            self.fail(matrix, NOT_FINITE);
        }
    }

    fn fail(&self, matrix: u32, status: i32) {
        if self.status.first.rows > 0 {
            // Unsigned, NOT_FINITE is the greater.
            own_of(self.status, matrix).origin.cast().raise_to(status as u32)
        }
    }
}
