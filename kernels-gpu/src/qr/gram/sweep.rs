//! The kernel.

use super::{Arguments, Guards};
use crate::field;
use crate::householder::Norm;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::LANES;
use crate::tile::{Element, Matrix, Scalar, block};

#[repr(C)]
pub struct Memory<T: Element, const WIDTH: usize, const WARPS: usize> {
    /// Each step's row of G, which is its row of R times β.
    rows: [[T::Wide; WIDTH]; WIDTH],
    /// For even and for odd steps, the head's pivot row and its column.
    pivots: [[[T::Wide; WIDTH]; 2]; 2],
    /// Each step's pivot less its β, and the inverse of that.
    divisors: [[T::Wide; 2]; WIDTH],
    /// Each step's β, and its inverse.
    betas: [[f64; 2]; WIDTH],
    /// The norms of the panel's columns, and their inverses.
    norms: [[f64; 2]; WIDTH],
    guards: [[f64; 2]; WARPS],
}

/// A thread's elements. Of the two Hermitian squares, only the tiles on and above the diagonal are used.
struct Squares<T: Element, const WIDTH: usize, const TILES: usize, const WARPS: usize> {
    gram: [[T::Wide; TILES]; TILES],
    /// The head, and X in the place of its finished rows.
    head: [[T::Wide; TILES]; TILES],
    /// Z·Zᴴ, before its rows and columns are multiplied by the norms. In single precision, only its diagonal counts.
    growth: [[T::Wide; TILES]; TILES],
    is_sound: bool,
    has_sides: bool,
    memory: Shared<Memory<T, WIDTH, WARPS>>,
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

/// One block for each panel, of at most `WIDTH` columns, which are `TILES` tiles.
#[doc(alias = "orhr_col")]
pub fn sweep<T: Element, const WIDTH: usize, const TILES: usize, const WARPS: usize>(job: Arguments<T>) {
    const { assert!((WIDTH / TILES).pow(2) == WARPS * LANES as usize) };
    let span = (WIDTH / TILES) as u32;
    let (matrix, steps, wants_r) = (block_idx_x(), job.head.first.rows, job.tau.first.rows == 0);
    let mut squares = Squares::<T, WIDTH, TILES, WARPS>::load(job.gram.matrix(matrix), job.head.matrix(matrix));
    let coupling = squares.distance_from_identity(&squares.gram, steps, 1);
    // Registers cannot be indexed at run time, so the loop is rolled only within a tile.
    for tile in 0..TILES {
        for j in rolled(span * tile as u32..steps.min(span * (tile as u32 + 1))) {
            squares.share(tile, j);
            sync_threads();
            squares.step(tile, j, wants_r);
        }
    }
    let growth = if squares.is_sound { squares.growth(steps) } else { f64::NAN };
    let memory = squares.memory;
    let [coupling, growth] = block::reduce(field!(memory.guards), [coupling, growth], |[a, b], [c, d]| [a + c, b + d]);
    let holds = Guards { coupling, growth }.hold::<T>();
    if thread_idx_x() == 0 {
        job.verdict.record(matrix, !holds);
        job.status.matrix(matrix).origin.store_if(job.status.first.rows > 0, 0);
    }
    if holds {
        squares.store(&job, matrix);
    }
}

impl<T: Element, const WIDTH: usize, const TILES: usize, const WARPS: usize> Squares<T, WIDTH, TILES, WARPS> {
    /// The threads along each side of the block. A *tile* is as many rows and columns, of which each thread holds one element.
    const SPAN: u32 = (WIDTH / TILES) as u32;

    fn row(tile: usize) -> u32 {
        Self::SPAN * tile as u32 + thread_idx_x() / Self::SPAN
    }

    fn column(tile: usize) -> u32 {
        Self::SPAN * tile as u32 + thread_idx_x() % Self::SPAN
    }

    #[inline(always)]
    fn load(gram: Matrix<T::Wide>, head: Matrix<T>) -> Self {
        let (zeros, memory) = ([[T::Wide::ZERO; TILES]; TILES], dynamic_shared_mem::<Memory<T, WIDTH, WARPS>>());
        let has_sides = head.columns > head.rows;
        let mut this = Squares { gram: zeros, head: zeros, growth: zeros, is_sound: true, has_sides, memory };
        each::<TILES>(|down, across| {
            let (i, k) = (Self::row(down), Self::column(across));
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
            let (i, k) = (Self::row(down), Self::column(across));
            if down <= across {
                let identity = if i == k { T::Wide::ONE } else { T::Wide::ZERO };
                let term = (square[down][across].times_real(factor(i) * factor(k)) - identity).absolute_square();
                sum += if i.max(k) < steps { term * if down < across { 2.0 } else { 1.0 } } else { 0.0 };
            }
        });
        sum
    }

    /// This thread's share of [`Guards::growth`].
    #[inline(always)]
    fn growth(&self, steps: u32) -> f64 {
        if T::TAG.is_double() {
            return self.distance_from_identity(&self.growth, steps, 0);
        }
        let memory = self.memory;
        let term = |tile: usize| {
            let norm = field!(memory.norms).at(Self::row(tile)).at(0).load();
            let is_own = (Self::row(tile) == Self::column(tile)) & (Self::row(tile) < steps);
            if is_own { self.growth[tile][tile].real_part() * norm * norm } else { 0.0 }
        };
        (0..TILES).fold(0.0, |sum, tile| sum + term(tile))
    }

    /// Stores the rows and the column `j`, which lie in `tile`. A row of the identity takes the place of the pivot row.
    #[inline(always)]
    fn share(&mut self, tile: usize, j: u32) {
        let (memory, has_row) = (self.memory, Self::row(tile) == j);
        let pivots = field!(memory.pivots).at(j % 2);
        for across in 0..TILES {
            let k = Self::column(across);
            if across >= tile {
                field!(memory.rows).at(j).at(k).store_if(has_row, self.gram[tile][across]);
                pivots.at(0).at(k).store_if(has_row, self.head[tile][across]);
                let identity = if across == tile && k == j { T::Wide::ONE } else { T::Wide::ZERO };
                if has_row && (across > tile || k >= j) {
                    self.head[tile][across] = identity;
                }
            }
        }
        for down in 0..TILES {
            pivots.at(1).at(Self::row(down)).store_if(Self::column(tile) == j, self.head[down][tile]);
        }
    }

    /// A finished column of the head is left as it is, and scaled at the end.
    #[inline(always)]
    fn step(&mut self, tile: usize, j: u32, wants_r: bool) {
        let (memory, zero) = (self.memory, T::Wide::ZERO);
        let (of_gram, pivots) = (field!(memory.rows).at(j), field!(memory.pivots).at(j % 2));
        let (squares, alpha) = (of_gram.at(j).load().real_part(), pivots.at(0).at(j).load());
        self.is_sound &= Guards::has_tail::<T>(alpha, squares, self.has_sides);

        let Norm { norm, inverse, .. } = Norm::of(squares);
        let [beta, inverse_beta] = [norm, inverse].map(|it| it.with_sign_of(-alpha.real_part()));
        let (divisor, inverse_squares) = (alpha - T::Wide::of_real(beta), inverse_beta * inverse_beta);
        let inverse = match T::IS_COMPLEX {
            true => divisor.conjugate().times_real(divisor.absolute_square().quick_reciprocal()),
            false => T::Wide::of_real(divisor.real_part().quick_reciprocal()),
        };
        field!(memory.divisors).at(j).store_if(thread_idx_x() == 0, [divisor, inverse]);
        field!(memory.betas).at(j).store_if(thread_idx_x() == 0, [beta, inverse_beta]);

        // Only within the pivot's own tile do the threads differ in which side of it they lie on.
        let is_later = |other: usize, index: u32| other > tile || (other == tile && index > j);
        let (mut of_rows, mut of_columns) = ([[zero; 2]; TILES], [[zero; 3]; TILES]);
        for other in 0..TILES {
            let (i, k) = (Self::row(other), Self::column(other));
            of_rows[other][0] = pivots.at(1).at(i).load();
            if other >= tile {
                let later = |index, value| if is_later(other, index) { value } else { zero };
                let (g, p) = (later(k, of_gram.at(k).load()), later(k, pivots.at(0).at(k).load()));
                of_rows[other][1] = later(i, of_gram.at(i).load());
                of_columns[other][0] = g.times_real(inverse_squares);
                of_columns[other][1] = g.fma_real(-inverse_beta, p) * inverse;
            }
            if other <= tile {
                // Z's column j is the unscaled one of X, over β.
                let z = pivots.at(1).at(k).load();
                of_columns[other][2] =
                    if is_later(other, k) { zero } else { z.conjugate().times_real(inverse_squares) };
            }
        }
        each::<TILES>(|down, across| {
            let ([own, g], [of_gram, of_head, z]) = (of_rows[down], of_columns[across]);
            let is_below = is_later(down, Self::row(down));
            if across >= tile {
                let multiplier = if wants_r && !is_below { of_gram } else { of_head };
                self.head[down][across] = (-own).fma(multiplier, self.head[down][across]);
            }
            if tile <= down && down <= across {
                self.gram[down][across] = (-g.conjugate()).fma(of_gram, self.gram[down][across]);
            }
            if across <= tile && (down == across || (down < across && T::TAG.is_double())) {
                self.growth[down][across] = if is_below { zero } else { own }.fma(z, self.growth[down][across]);
            }
        });
    }

    #[inline(always)]
    fn store(&self, job: &Arguments<T>, matrix: u32) {
        let (memory, steps, wants_r) = (self.memory, job.head.first.rows, job.tau.first.rows == 0);
        let (top, x) = (job.top.matrix(matrix), job.gram.matrix(matrix).transposed());
        let inverse_beta = |j: u32| field!(memory.betas).at(j.min(steps - 1)).at(1).load();
        let sign = |j: u32| if job.positive { 1.0.with_sign_of(inverse_beta(j)) } else { 1.0 };
        each::<TILES>(|down, across| {
            let (i, k, own) = (Self::row(down), Self::column(across), self.head[down][across]);
            let inverse_pivot = field!(memory.divisors).at(k.min(steps - 1)).at(1).load();
            let scale = if wants_r { T::Wide::of_real(inverse_beta(k) * sign(k)) } else { inverse_pivot };
            let scaled = if k < steps { own * scale } else { own };
            let identity = if i == k { T::Wide::ONE } else { T::Wide::ZERO };
            x.store_inside(i, k, if (i <= k) & (i < steps) { scaled } else { identity });

            let below = if wants_r { T::ZERO } else { scaled.converted() };
            let (last, own_sign) = (i.min(steps - 1), sign(i));
            let beta = T::Wide::of_real(field!(memory.betas).at(last).at(0).load() * own_sign);
            let later = field!(memory.rows).at(last).at(k.max(last)).load().times_real(inverse_beta(i) * own_sign);
            let r = if i == k { beta } else { later }.converted();
            top.store_inside(i, k, if i <= k { r } else { below });
        });
        let j = thread_idx_x().min(steps - 1);
        let tau = field!(memory.divisors).at(j).at(0).load().times_real(-inverse_beta(j));
        job.tau.matrix(matrix).store_inside(thread_idx_x(), 0, tau.converted());
    }
}
