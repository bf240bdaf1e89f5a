//! What is known of a matrix's weights and ridge before they are applied. The `cpu` device follows the same rules.

use crate::scaling::{exponent, shifted};
use crate::tile::{Element, Scalar};

/// Weights are *stiff* if the positive ones span more powers of two than this. Below that, their roots are within a
/// factor of 32, which bounds what QR of the stacked system can lose.
const WIDEST_SPREAD: i32 = 9;

/// A ridge may exceed the weights by so many powers of two before it sets the scale. Its root then still fits an f32.
const RIDGE_HEADROOM: i32 = 200;

/// Added to an exponent, so that a word of 0 is below every one.
const BIAS: i32 = 1 << 12;

/// The exponent of the heaviest weight, the negated one of the lightest that is positive, that of the largest ridge, and
/// whether any is invalid. Two surveys merge by the maximum of each word, in any order.
#[derive(Clone, Copy)]
pub struct Survey(pub [u32; 4]);

impl Survey {
    pub const EMPTY: Survey = Survey([0; 4]);

    #[inline(always)]
    pub fn of_weight(weight: f64) -> Survey {
        let Survey([.., word, invalid]) = Survey::of_ridge(weight);
        Survey([word, if word > 0 { 2 * BIAS as u32 - word } else { 0 }, 0, invalid])
    }

    #[inline(always)]
    pub fn of_ridge(ridge: f64) -> Survey {
        // Rounded up, so that no scaled root exceeds 1, and a weight of 1 is not scaled.
        let ceiling = exponent(ridge * (1.0 - f64::EPSILON), 1);
        let is_valid = (ridge >= 0.0) & ridge.finite();
        Survey([0, 0, if ridge > 0.0 { (ceiling + BIAS) as u32 } else { 0 }, (!is_valid).into()])
    }

    #[inline(always)]
    pub fn merged(self, other: Survey) -> Survey {
        let [Survey(a), Survey(b)] = [self, other];
        Survey([a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2]), a[3].max(b[3])])
    }

    /// The survey of a matrix with the same ridge and one row, which has this `weight`.
    #[inline(always)]
    pub fn of_row(self, weight: f64) -> Survey {
        Survey([0, 0, self.0[2], self.0[3]]).merged(Survey::of_weight(weight))
    }

    /// Whether no weight or ridge is negative or not finite.
    #[inline(always)]
    pub fn is_valid(self) -> bool {
        self.0[3] == 0
    }

    #[inline(always)]
    pub fn is_stiff(self) -> bool {
        let [heaviest, lightest] = self.extremes();
        self.is_valid() & (heaviest - lightest > WIDEST_SPREAD)
    }

    /// The shift of every root, which changes no solution. Stiff roots lie around 1, and others just below it.
    #[inline(always)]
    pub fn shift(self) -> i32 {
        let [heaviest, lightest] = self.extremes();
        let top = heaviest.max(self.0[2] as i32 - BIAS - RIDGE_HEADROOM);
        -if self.is_stiff() { (heaviest + lightest) >> 2 } else { (top + 1) >> 1 }
    }

    /// The factor of a row with this weight or ridge.
    #[inline(always)]
    pub fn root(self, weight: f64) -> f64 {
        shifted(weight.square_root(), self.shift())
    }

    #[inline(always)]
    fn extremes(self) -> [i32; 2] {
        if self.0[0] == 0 { [0, 0] } else { [self.0[0] as i32 - BIAS, BIAS - self.0[1] as i32] }
    }
}
