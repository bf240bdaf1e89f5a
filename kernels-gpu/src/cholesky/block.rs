//! Elimination within one warp's 16 × 16 block, two columns at a time.
//!
//! The block stays in the layout of the tensor cores' sums, where one lane of each four holds both columns of a pair.
//! Columns are eliminated unscaled, as in `L·D·Lᵀ`, so the square roots are off the chain of pivots. The blocks below
//! the diagonal repeat the same eliminations. That is substitution: no inverse is formed, and no condition number
//! enters the residual. Multipliers include their minus sign, so an elimination adds.

use super::packed::Outlet;
use crate::hw::shared::Shared;
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::fragment::{lane_place, load_four};
use crate::tile::{Element, Scalar};
use core::marker::PhantomData;

/// The rows and columns of a block.
pub const SIDE: u32 = 16;

/// Lane `4·g + t` holds the element `(g + 8·r, 8·half + 2·t + e)` as `[half][r][e]`.
#[derive(Clone, Copy)]
pub struct Block<T>(pub [[[T; 2]; 2]; 2]);

/// The multipliers and inverse roots that a diagonal block leaves for the blocks below it: 56 entries of four values.
/// They take the diagonal block's own place in a [`Slab`](super::packed::Slab), and so lie in two planes.
pub struct Pivots<T, const BLOCKS: usize>(PhantomData<T>);

impl<T, const BLOCKS: usize> Pivots<T, BLOCKS> {
    /// The first entry in the block's second plane. A plane has room for 32.
    const SECOND: u32 = 32 * BLOCKS as u32;

    /// The entry with the multiples of `pair` that lane `t` takes from its two columns in `half`.
    fn multipliers(pair: u32, half: u32, t: u32) -> u32 {
        4 * pair + Self::SECOND * (half - pair / 4) + t
    }

    /// The entry with the multiplier within `pair`, then the inverse roots of its two pivots.
    fn of_pair(pair: u32) -> u32 {
        Self::SECOND + 16 + pair
    }

    /// The entry and the place in it where the multiplier within `pair` is written first.
    fn first_multiplier(pair: u32) -> (u32, u32) {
        let (half, owner) = (pair / 4, pair % 4);
        if reaches(pair, half) { (Self::multipliers(pair, half, owner), 2) } else { (Self::of_pair(pair), 0) }
    }
}

/// The blocks below start to substitute once this many pairs are eliminated, which keeps them busy for about as long as
/// the diagonal block needs for the rest.
const EARLY_PAIRS: u32 = 5;

/// Whether `pair` comes before some column of `half`.
fn reaches(pair: u32, half: u32) -> bool {
    pair < 4 * half + 3
}

/// A row's two values of a pair, after the first column has been taken from the second.
fn reduced<T: Element>([first, second]: [T; 2], multiplier: T) -> [T; 2] {
    [first, first.fma(multiplier, second)]
}

/// `1 / √pivot`, refined since every element of the column carries its error. NaN unless the pivot is positive and finite.
pub fn inverse_root<T: Scalar>(pivot: T) -> T {
    let root = pivot.quick_inverse_root();
    (-pivot * root).fma(root, T::ONE).fma(root * T::from_f64(0.5), root)
}

impl<T: Element> Block<T> {
    pub const ZERO: Self = Block([[[T::ZERO; 2]; 2]; 2]);

    /// The values of `pair` in the row `g + 8·r`.
    fn pair_in_row(&self, pair: u32, g: u32, r: u32) -> [T; 2] {
        warp_shuffle_idx(self.0[pair as usize / 4][r as usize], 4 * g + pair % 4)
    }

    /// Takes multiples of `pair`, whose values in this lane's row `r` are `row`, from the later columns of `half`.
    fn eliminate(&mut self, pair: u32, half: u32, r: u32, row: [T; 2], multipliers: [T; 4]) {
        let later = 4 * half + lane_place().1 > pair;
        for (e, value) in self.0[half as usize][r as usize].iter_mut().enumerate() {
            let updated = row[1].fma(multipliers[2 * e + 1], row[0].fma(multipliers[2 * e], *value));
            *value = if later { updated } else { *value };
        }
    }

    /// Turns this lane's pair in `half` into columns of L, given its entry.
    fn finish(&mut self, half: u32, [multiplier, first_root, second_root, _]: [T; 4]) {
        for row in &mut self.0[half as usize] {
            let [first, second] = reduced(*row, multiplier);
            *row = [first.times_real(first_root.real_part()), second.times_real(second_root.real_part())];
        }
    }

    /// The Cholesky factor of this diagonal block, but for arbitrary values above the diagonal.
    ///
    /// It calls `early_pairs_done` when the pivots of those pairs are written.
    #[doc(alias = "potf2")]
    pub fn factor<const BLOCKS: usize>(
        mut self,
        pivots: Outlet<Pivots<T, BLOCKS>>,
        early_pairs_done: impl Fn(),
    ) -> Self {
        let (g, t) = lane_place();
        for half in 0..2 {
            let mut mine = (T::ZERO, T::Real::ZERO, T::Real::ZERO);
            for owner in 0..4 {
                let pair = 4 * half + owner;
                let first =
                    warp_shuffle_idx(self.0[half as usize][half as usize][0].real_part(), 4 * (2 * owner) + owner);
                let below = self.pair_in_row(pair, 2 * owner + 1, half);
                // The second pivot is determinant / first, so its reciprocal can be computed beside the first one.
                let determinant = first * below[1].real_part() - below[0].absolute_square();
                let first_reciprocal = -first.quick_reciprocal();
                let second_reciprocal = first * -determinant.quick_reciprocal();
                let (multiplier, second) =
                    (below[0].conjugate().times_real(first_reciprocal), -determinant * first_reciprocal);
                mine = if t == owner { (multiplier, first, second) } else { mine };

                let mut rows = [[T::ZERO; 2]; 2];
                for r in 0..2 {
                    if r >= half && reaches(pair, r) {
                        rows[r as usize] = reduced(self.pair_in_row(pair, g, r), multiplier);
                    }
                }
                for target in 0..2 {
                    if reaches(pair, target) {
                        // By symmetry, a column's multipliers come from the row of the same index.
                        let [p, q] = reduced(self.pair_in_row(pair, 2 * t, target), multiplier);
                        let [u, v] = reduced(self.pair_in_row(pair, 2 * t + 1, target), multiplier);
                        let multipliers = [
                            (p, first_reciprocal),
                            (q, second_reciprocal),
                            (u, first_reciprocal),
                            (v, second_reciprocal),
                        ]
                        .map(|(value, reciprocal)| value.conjugate().times_real(reciprocal));
                        for r in target..2 {
                            self.eliminate(pair, target, r, rows[r as usize], multipliers);
                        }
                        pivots.cast().put_four(Pivots::<T, BLOCKS>::multipliers(pair, target, t), g == 0, multipliers);
                    }
                }
                if pair + 1 == EARLY_PAIRS {
                    early_pairs_done();
                }
            }
            let entry = [mine.0, T::of_real(inverse_root(mine.1)), T::of_real(inverse_root(mine.2)), T::ZERO];
            pivots.cast().put_four(Pivots::<T, BLOCKS>::of_pair(4 * half + t), g == 0, entry);
            self.finish(half, entry);
            // `finish` got a pair's second pivot by elimination, which rounds differently from the determinant. The
            // diagonal element must come from the same pivot as the root that scaled its column.
            let diagonal = &mut self.0[half as usize][half as usize][1];
            *diagonal = if g == 2 * t + 1 { T::of_real(mine.2 * entry[2].real_part()) } else { *diagonal };
        }
        self
    }

    /// `self·L⁻ᴴ`, for the diagonal block L that left `pivots`.
    ///
    /// It calls `await_rest` before it reads any but those of the early pairs.
    #[doc(alias = "trsm")]
    pub fn substitute<const BLOCKS: usize>(mut self, pivots: Shared<Pivots<T, BLOCKS>>, await_rest: impl Fn()) -> Self {
        let (g, t) = lane_place();
        let entry = |index| pivots.cast::<[T; 4]>().offset(index).cast::<T>();
        for pair in 0..7 {
            if pair == EARLY_PAIRS {
                await_rest();
            }
            let (index, place) = Pivots::<T, BLOCKS>::first_multiplier(pair);
            let multiplier = entry(index).offset(place).load();
            let rows = [0, 1].map(|r| reduced(self.pair_in_row(pair, g, r), multiplier));
            for target in 0..2 {
                if reaches(pair, target) {
                    let multipliers = load_four(entry(Pivots::<T, BLOCKS>::multipliers(pair, target, t)));
                    for r in 0..2 {
                        self.eliminate(pair, target, r, rows[r as usize], multipliers);
                    }
                }
            }
        }
        for half in 0..2 {
            self.finish(half, load_four(entry(Pivots::<T, BLOCKS>::of_pair(4 * half + t))));
        }
        self
    }

    /// This block with zeros above its diagonal, and no imaginary part on it.
    pub fn lower_triangle(mut self) -> Self {
        let (g, t) = lane_place();
        self.0[1][0] = [T::ZERO; 2];
        for half in 0..2 {
            for (e, value) in (0..2).zip(&mut self.0[half][half]) {
                *value = if 2 * t + e <= g { if 2 * t + e == g { value.made_real() } else { *value } } else { T::ZERO };
            }
        }
        self
    }
}
