//! The kernel.

use super::{Arguments, Guards};
use crate::field;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_id, warp_shuffle_idx};
use crate::tile::{Element, Matrix, Scalar, block};

/// The threads along each side of the block. A *tile* is as many rows and columns, of which each thread holds one element.
const SPAN: u32 = 16;
pub const THREADS: u32 = SPAN * SPAN;
const WARPS: usize = (THREADS / LANES) as usize;

/// What a step gives to all threads. The first three are zero up to its own column.
#[repr(C)]
struct Multipliers<W, const WIDTH: usize> {
    /// Its row of R.
    r: [W; WIDTH],
    /// For the rows of X.
    above: [W; WIDTH],
    /// For the rows below the pivot row.
    below: [W; WIDTH],
    /// Its column, which has yet to be scaled.
    column: [W; WIDTH],
}

#[repr(C)]
pub struct Memory<T: Element, const WIDTH: usize> {
    /// Those of even and of odd steps.
    multipliers: [Multipliers<T::Wide, WIDTH>; 2],
    r: [[T; WIDTH]; WIDTH],
    /// Each step's pivot less its β, and the inverse of that.
    pivots: [[T::Wide; 2]; WIDTH],
    /// Each step's 1/β.
    inverse_betas: [f64; WIDTH],
    /// The norms of the panel's columns, and their inverses.
    norms: [[f64; 2]; WIDTH],
    guards: [[f64; 2]; WARPS],
}

/// A thread's elements. Of the two Hermitian squares, only the tiles on and above the diagonal are used.
struct Squares<T: Element, const WIDTH: usize, const TILES: usize> {
    gram: [[T::Wide; TILES]; TILES],
    /// The head, and X in the place of its finished rows.
    head: [[T::Wide; TILES]; TILES],
    /// Z·Zᴴ, before its rows and columns are multiplied by the norms.
    growth: [[T::Wide; TILES]; TILES],
    is_sound: bool,
    memory: Shared<Memory<T, WIDTH>>,
}

fn row(tile: usize) -> u32 {
    SPAN * tile as u32 + thread_idx_x() / SPAN
}

fn column(tile: usize) -> u32 {
    SPAN * tile as u32 + thread_idx_x() % SPAN
}

/// Visits each tile, as its place down and across.
#[inline(always)]
fn each<const TILES: usize>(mut visit: impl FnMut(usize, usize)) {
    for down in 0..TILES {
        for across in 0..TILES {
            visit(down, across);
        }
    }
}

/// One block for each panel, of at most `WIDTH` = 16·`TILES` columns.
#[doc(alias = "orhr_col")]
pub fn sweep<T: Element, const WIDTH: usize, const TILES: usize>(job: Arguments<T>) {
    let (matrix, steps, wants_r) = (block_idx_x(), job.head.first.rows, job.tau.first.rows == 0);
    let mut squares = Squares::<T, WIDTH, TILES>::load(job.gram.matrix(matrix), job.head.matrix(matrix));
    let coupling = squares.distance_from_identity(&squares.gram, steps, 1);
    let warp = warp_id();
    // Registers cannot be indexed at run time, so the loop is rolled only within a tile.
    for tile in 0..TILES {
        for j in rolled(SPAN * tile as u32..steps.min(SPAN * (tile as u32 + 1))) {
            if warp == j % SPAN / 2 {
                squares.make_multipliers(tile, j, wants_r);
            }
            squares.publish_column(tile, j);
            sync_threads();
            squares.apply_multipliers(tile, j);
        }
    }
    let growth = if squares.is_sound { squares.distance_from_identity(&squares.growth, steps, 0) } else { f64::NAN };
    let memory = squares.memory;
    let [coupling, growth] = block::reduce(field!(memory.guards), [coupling, growth], |[a, b], [c, d]| [a + c, b + d]);
    let holds = Guards { coupling, growth }.hold::<T>();
    if thread_idx_x() == 0 {
        job.refused.matrix(matrix).origin.store(i32::from(!holds));
        job.status.matrix(matrix).origin.store_if(job.status.first.rows > 0, 0);
        job.any.post_if(!holds & (job.any.address() != 0), 1);
    }
    if holds {
        squares.store(&job, matrix);
    }
}

impl<T: Element, const WIDTH: usize, const TILES: usize> Squares<T, WIDTH, TILES> {
    #[inline(always)]
    fn load(gram: Matrix<T::Wide>, head: Matrix<T>) -> Self {
        let (zeros, memory) = ([[T::Wide::ZERO; TILES]; TILES], dynamic_shared_mem::<Memory<T, WIDTH>>());
        let mut this = Squares { gram: zeros, head: zeros, growth: zeros, is_sound: true, memory };
        each::<TILES>(|down, across| {
            let (i, k) = (row(down), column(across));
            this.head[down][across] = head.load_or_zero(i, k).converted();
            if down <= across {
                this.gram[down][across] = gram.load_or_zero(i.max(k), i.min(k)).conjugate_if(i < k);
            }
        });
        let own = gram.load_or_zero(thread_idx_x(), thread_idx_x()).real_part();
        this.is_sound = (thread_idx_x() >= gram.rows) | Guards::is_in_range::<T>(own);
        let inverse = own.rough_inverse_root();
        let place = field!(memory.norms).at(thread_idx_x() % WIDTH as u32);
        place.store_if(thread_idx_x() < WIDTH as u32, [own * inverse, inverse]);
        sync_threads();
        this
    }

    /// This thread's share of ‖D·S·D − I‖_F² over the first `steps` rows and columns of a Hermitian S. D is the diagonal of
    /// the norms, or with `inverted` = 1 that of their inverses.
    #[inline(always)]
    fn distance_from_identity(&self, square: &[[T::Wide; TILES]; TILES], steps: u32, inverted: u32) -> f64 {
        let (memory, mut sum) = (self.memory, 0.0);
        let factor = |index| field!(memory.norms).at(index).at(inverted).load();
        each::<TILES>(|down, across| {
            let (i, k) = (row(down), column(across));
            if down <= across {
                let identity = if i == k { T::Wide::ONE } else { T::Wide::ZERO };
                let term = (square[down][across].times_real(factor(i) * factor(k)) - identity).absolute_square();
                sum += if i.max(k) < steps { term * if down < across { 2.0 } else { 1.0 } } else { 0.0 };
            }
        });
        sum
    }

    /// For the warp that holds the pivot row `j`, which lies in `tile`. Its other half stores nothing.
    #[inline(always)]
    fn make_multipliers(&mut self, tile: usize, j: u32, wants_r: bool) {
        let (memory, is_mine, diagonal) = (self.memory, row(tile) == j, lane_id() / SPAN * SPAN + j % SPAN);
        let squares = warp_shuffle_idx(self.gram[tile][tile].real_part(), diagonal);
        let alpha = warp_shuffle_idx(self.head[tile][tile], diagonal);
        self.is_sound &= !is_mine | Guards::has_tail(alpha, squares);

        // The estimate is good to 20 bits, and one step of third order finishes it.
        let rough = squares.rough_inverse_root();
        let root = squares * rough;
        let error = root.fma(-rough, 1.0);
        let correction = error * error.fma(0.375, 0.5);
        let [beta, inverse_beta] = [root, rough].map(|it| -it.fma(correction, it).with_sign_of(alpha.real_part()));
        let pivot = alpha - T::Wide::of_real(beta);
        let inverse_pivot = match T::IS_COMPLEX {
            true => pivot.conjugate().times_real(pivot.absolute_square().quick_reciprocal()),
            false => T::Wide::of_real(pivot.real_part().quick_reciprocal()),
        };

        let multipliers = field!(memory.multipliers).at(j % 2);
        for across in 0..TILES {
            let k = column(across);
            if across >= tile {
                let later = |value| if k > j { value } else { T::Wide::ZERO };
                let r = later(self.gram[tile][across].times_real(inverse_beta));
                let below = later((self.head[tile][across] - r) * inverse_pivot);
                field!(multipliers.r).at(k).store_if(is_mine, r);
                field!(multipliers.below).at(k).store_if(is_mine, below);
                field!(multipliers.above)
                    .at(k)
                    .store_if(is_mine, if wants_r { r.times_real(inverse_beta) } else { below });
                let r = if k == j { T::Wide::of_real(beta) } else { r };
                field!(memory.r).at(j).at(k).store_if(is_mine, r.converted());
            }
        }
        let leads = is_mine & (column(tile) == j);
        field!(memory.pivots).at(j).store_if(leads, [pivot, inverse_pivot]);
        field!(memory.inverse_betas).at(j).store_if(leads, inverse_beta);
    }

    /// Puts a row of the identity in the place of the pivot row `j`, and then stores the column `j`.
    #[inline(always)]
    fn publish_column(&mut self, tile: usize, j: u32) {
        let memory = self.memory;
        let multipliers = field!(memory.multipliers).at(j % 2);
        for other in 0..TILES {
            if other >= tile && row(tile) == j && column(other) >= j {
                self.head[tile][other] = if column(other) == j { T::Wide::ONE } else { T::Wide::ZERO };
            }
        }
        for down in 0..TILES {
            field!(multipliers.column).at(row(down)).store_if(column(tile) == j, self.head[down][tile]);
        }
    }

    #[inline(always)]
    fn apply_multipliers(&mut self, tile: usize, j: u32) {
        let memory = self.memory;
        let multipliers = field!(memory.multipliers).at(j % 2);
        let (r, pivots) = (field!(multipliers.r), field!(multipliers.column));
        let inverse_beta = field!(memory.inverse_betas).at(j).load();
        // Z's column j is the unscaled one of X, over β.
        let of_z = |index: u32, value: T::Wide| value.times_real(if index <= j { inverse_beta } else { 0.0 });
        let (mut of_rows, mut of_columns) = ([[T::Wide::ZERO; 2]; TILES], [[T::Wide::ZERO; 4]; TILES]);
        for other in 0..TILES {
            let (i, k) = (row(other), column(other));
            of_rows[other][0] = pivots.at(i).load();
            if other >= tile {
                of_rows[other][1] = r.at(i).load();
                of_columns[other][0] = field!(multipliers.above).at(k).load();
                of_columns[other][1] = field!(multipliers.below).at(k).load();
                of_columns[other][2] = r.at(k).load();
            }
            if other <= tile {
                of_columns[other][3] = of_z(k, pivots.at(k).load());
            }
        }
        each::<TILES>(|down, across| {
            let ([own, r_of_row], [above, below, r, z]) = (of_rows[down], of_columns[across]);
            if across >= tile {
                let is_above = down < tile || (down == tile && row(down) <= j);
                self.head[down][across] = (-own).fma(if is_above { above } else { below }, self.head[down][across]);
            }
            if tile <= down && down <= across {
                self.gram[down][across] = (-r_of_row.conjugate()).fma(r, self.gram[down][across]);
            }
            if down <= across && across <= tile {
                self.growth[down][across] = of_z(row(down), own).fma(z.conjugate(), self.growth[down][across]);
            }
        });
    }

    #[inline(always)]
    fn store(&self, job: &Arguments<T>, matrix: u32) {
        let (memory, steps, wants_r) = (self.memory, job.head.first.rows, job.tau.first.rows == 0);
        let (top, x) = (job.top.matrix(matrix), job.gram.matrix(matrix).transposed());
        let inverse_beta = |j: u32| field!(memory.inverse_betas).at(j.min(steps - 1)).load();
        let sign = |j: u32| if job.positive { 1.0.with_sign_of(inverse_beta(j)) } else { 1.0 };
        each::<TILES>(|down, across| {
            let (i, k, own) = (row(down), column(across), self.head[down][across]);
            let inverse_pivot = field!(memory.pivots).at(k.min(steps - 1)).at(1).load();
            let scale = if wants_r { T::Wide::of_real(inverse_beta(k) * sign(k)) } else { inverse_pivot };
            let scaled = if k < steps { own * scale } else { own };
            let identity = if i == k { T::Wide::ONE } else { T::Wide::ZERO };
            x.store_inside(i, k, if (i <= k) & (i < steps) { scaled } else { identity });

            let below = if wants_r { T::ZERO } else { scaled.converted() };
            let r = if (i <= k) & (i < steps) { field!(memory.r).at(i).at(k).load() } else { T::ZERO };
            let r = r.fma_real(T::Real::from_f64(sign(i)), T::ZERO);
            top.top(steps).store_inside(i, k, if i <= k { r } else { below });
            if down == across && i == k {
                let squares = self.gram[down][across].real_part();
                let norm = if (k >= steps) & (squares > 0.0) { squares.square_root() } else { 0.0 };
                top.store_inside(steps, k, T::from_f64(norm));
            }
        });
        let j = thread_idx_x().min(steps - 1);
        let tau = field!(memory.pivots).at(j).at(0).load().times_real(-inverse_beta(j));
        job.tau.matrix(matrix).store_inside(thread_idx_x(), 0, tau.converted());
    }
}
