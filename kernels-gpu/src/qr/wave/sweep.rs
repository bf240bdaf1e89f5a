//! Householder QR of a panel, from only its Gram matrix G = CᵀC and its top 64 rows Y.
//!
//! Step `j` needs the norm of column `j` and its products with the later ones. Those are column `j` of G, once the
//! earlier rows of R have been taken from it, as in Cholesky. So a step is just two rank-one updates of 64 × 64.
//!
//! Finished rows and columns are reused. Row `j` of Y goes on as a row of the identity below C, and so records the column
//! operations that would turn the rest of C into V. Column `j` goes on as `τⱼ·vⱼ`, with its products in row `j` of G,
//! and gives T as in [`panel`](super::panel).
//!
//! Each thread holds 4 × 4 elements of both. What the threads exchange in a step is kept, and determines all results.

use super::layout::{SweepStep, SweepSteps, WIDTH};
use crate::field;
use crate::householder::QuickReflector;
use crate::hw::math::select;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, sync_threads};
use crate::hw::warp::{lane_id, warp_any};
use crate::tile::Element;

/// A column with a smaller squared norm than this left is too near those before it, and ends the sweep.
const LEAST_PIVOT: f32 = 1.0 / 16.0;

/// Column by column.
pub type Patch = [[f32; 4]; 4];

/// Which rows and columns a thread holds, counted in fours. Neighbouring lanes share their loads of either.
#[derive(Clone, Copy)]
pub struct Seat {
    pub down: u32,
    pub across: u32,
}

impl Seat {
    pub fn new(warp: u32) -> Self {
        Seat { down: 2 * warp + lane_id() % 2, across: lane_id() / 2 }
    }
}

/// The reflector of a step that has been taken.
pub fn pivot_of(step: Shared<SweepStep>) -> QuickReflector<f32> {
    let [alpha, squared, inverse_beta, scale] = field!(step.pivot).load();
    QuickReflector { alpha, squared, inverse_beta, scale }
}

/// Fills `steps`, or returns false. The columns have unit norms, and `gram` is G − I, whose diagonal rounds less.
///
/// Its own roundings count as errors of G, and a regular matrix can make them all lean one way. So if `is_careful`, it
/// refines the pivots, and sums the downdates apart from G, beside whose entries many small ones would be lost.
pub fn run(steps: Shared<SweepSteps>, seat: Seat, gram: Patch, mut top: Patch, is_careful: bool) -> bool {
    let (mut initial, mut gram) = (gram, if is_careful { [[0.0; 4]; 4] } else { gram });
    let mut four = 0;
    while four < WIDTH / 4 {
        let (has_row, has_column) = (seat.down == four, seat.across == four);
        let mut is_sound = true;
        for k in 0..4 {
            let step = steps.at(4 * four + k as u32);
            let [products, row, column] = [field!(step.products), field!(step.row), field!(step.column)];
            let [products, row, column] = [products, row, column].map(Shared::cast::<[f32; 4]>);
            let whole = core::array::from_fn(|r| if is_careful { initial[k][r] + gram[k][r] } else { gram[k][r] });
            products.offset(seat.down).store_if(has_column, whole);
            column.offset(seat.down).store_if(has_column, top[k]);
            row.offset(seat.across).store_if(has_row, [top[0][k], top[1][k], top[2][k], top[3][k]]);
            // The thread on the diagonal computes the pivot now, while the rest of the last update hides the latency.
            let quick = QuickReflector::new(top[k][k], 1.0 + gram[k][k]);
            let QuickReflector { alpha, squared, inverse_beta, scale } =
                if is_careful { quick.refined() } else { quick };
            field!(step.pivot).store_if(has_row & has_column, [alpha, squared, inverse_beta, scale]);
            for c in 0..4 {
                gram[c][k] = select(has_row, -top[c][k], gram[c][k]);
                top[c][k] = select(has_row, 0.0, top[c][k]);
                if is_careful {
                    initial[c][k] = select(has_row, 0.0, initial[c][k]);
                }
            }
            sync_threads();

            let QuickReflector { alpha, squared, inverse_beta, scale } = pivot_of(step);
            is_sound &= squared >= LEAST_PIVOT;
            let (products_across, row) = (products.offset(seat.across).load(), row.offset(seat.across).load());
            let (mut products_down, mut column) = (products.offset(seat.down).load(), column.offset(seat.down).load());
            products_down[k] = select(has_row, -alpha, products_down[k]);
            column[k] = select(has_row, 1.0, column[k]);
            for c in 0..4 {
                let downdate = products_across[c] * -(inverse_beta * inverse_beta);
                let weight = products_across[c].fma(inverse_beta, -row[c]) * scale;
                let weight = if c == k { select(has_column, -1.0 - inverse_beta, weight) } else { weight };
                for r in 0..4 {
                    gram[c][r] = products_down[r].fma(downdate, gram[c][r]);
                    top[c][r] = column[r].fma(weight, top[c][r]);
                }
            }
        }
        // All threads agree. The vote tells ptxas so.
        four = compiler_barrier(if warp_any(!is_sound) { u32::MAX } else { four + 1 });
    }
    four == WIDTH / 4
}
