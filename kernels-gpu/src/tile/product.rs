//! The ways to multiply on the tensor cores, behind one step: a warp adds 16 × 16 times 16 × 8 to 16 × 8 sums.
//!
//! Lane `4·g + t` brings four values of the rows `g` and `g + 8` of the left factor, and four of the column `g` of the
//! right one. Which four inner indices belong to `t` is the caller's choice, so long as both factors agree: adjacent
//! ones make a vector load, and `2t, 2t + 1, 2t + 8, 2t + 9` make two tiles of sums the next product's left factor.
//! The lane's sums are those of [`hw::mma`](crate::hw::mma).

use super::split::split;
use crate::element::{Complex, ComplexPart, Element};
use crate::hw::math::{Bf16, F16, Half};
use crate::hw::mma::{mma_f64, mma_f64_wide, mma_half, mma_tf32};
use core::marker::PhantomData;

/// A precision of the tensor cores.
pub trait Product: 'static {
    type Scalar: Element;
    type Left: Copy;
    type Right: Copy;
    /// Whether the instructions round toward zero, so that a long sum drifts unless it is gathered in short parts.
    const TRUNCATES: bool = !Self::Scalar::TAG.is_double();
    /// What the sum from [`add_small`](Self::add_small) is to be multiplied by.
    const SMALL_SCALE: f64 = 1.0;
    /// The terms of [`add_leading`](Self::add_leading), and those of [`add_small`](Self::add_small).
    const LEADING_TERMS: usize;
    const SMALL_TERMS: usize = 0;

    fn left(upper: [Self::Scalar; 4], lower: [Self::Scalar; 4]) -> Self::Left;
    fn right(column: [Self::Scalar; 4]) -> Self::Right;
    /// Adds one `term` of the product of the leading parts, which is all of it unless the operands are split.
    fn add_leading(term: usize, sums: [Self::Scalar; 4], left: &Self::Left, right: &Self::Right) -> [Self::Scalar; 4];

    /// Adds one term of the products of each leading part with the other operand's remainder.
    #[inline(always)]
    fn add_small(_: usize, sums: [Self::Scalar; 4], _: &Self::Left, _: &Self::Right) -> [Self::Scalar; 4] {
        sums
    }

    /// Adds `Σ left[step]·right[tile][step]` to each tile of `sums`. The whole warp makes this call together.
    ///
    /// If `apart`, the products are summed from zero, and rounded to nearest into `sums` once. Equal terms, or small ones
    /// after a large one, would otherwise all round one way.
    ///
    /// The tiles take each term in turn, so that an instruction seldom needs the sums of the one just before it, for which
    /// it would have to wait.
    #[inline(always)]
    fn add<const TILES: usize, const STEPS: usize>(
        sums: &mut [[Self::Scalar; 4]; TILES],
        left: &[Self::Left; STEPS],
        right: &[[Self::Right; STEPS]; TILES],
        apart: bool,
    ) {
        let mut parts = if apart { [[Self::Scalar::ZERO; 4]; TILES] } else { *sums };
        // Each instruction truncates the sum so far, which costs nothing while that is still small.
        for step in 0..STEPS {
            for term in 0..Self::SMALL_TERMS {
                for tile in 0..TILES {
                    parts[tile] = Self::add_small(term, parts[tile], &left[step], &right[tile][step]);
                }
            }
        }
        if Self::SMALL_SCALE != 1.0 {
            for part in &mut parts {
                *part = part.map(|sum| sum.times_real(Element::from_f64(Self::SMALL_SCALE)));
            }
        }
        for step in 0..STEPS {
            for term in 0..Self::LEADING_TERMS {
                for tile in 0..TILES {
                    parts[tile] = Self::add_leading(term, parts[tile], &left[step], &right[tile][step]);
                }
            }
        }
        for tile in 0..TILES {
            for i in 0..4 {
                sums[tile][i] = if apart { parts[tile][i] + sums[tile][i] } else { parts[tile][i] };
            }
        }
    }
}

/// The real type of a product's elements.
pub type Real<P> = <<P as Product>::Scalar as Element>::Real;

/// An operand as the sum of a leading part and what rounding it left.
#[derive(Clone, Copy)]
pub struct Parts<T> {
    pub high: T,
    pub low: T,
}

/// Three products of 16-bit halves.
pub struct Split<H>(PhantomData<H>);

/// About 16 bits, over the whole range of f32.
pub type SplitBf16 = Split<Bf16>;

/// As accurate as f32, for operands that the caller has scaled into the range of fp16.
pub type SplitF16 = Split<F16>;

impl<H: Half> Product for Split<H> {
    type Scalar = f32;
    type Left = Parts<[u32; 4]>;
    type Right = Parts<[u32; 2]>;
    const LEADING_TERMS: usize = 1;
    const SMALL_TERMS: usize = 2;

    #[inline(always)]
    fn left(upper: [f32; 4], lower: [f32; 4]) -> Self::Left {
        let (upper, lower) = (Self::right(upper), Self::right(lower));
        Parts { high: interleave(upper.high, lower.high), low: interleave(upper.low, lower.low) }
    }

    #[inline(always)]
    fn right(column: [f32; 4]) -> Self::Right {
        let (first, second) = (split::<H>(column[0], column[1]), split::<H>(column[2], column[3]));
        Parts { high: [first.high, second.high], low: [first.low, second.low] }
    }

    #[inline(always)]
    fn add_small(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        if term == 0 { mma_half::<H>(left.low, right.high, sums) } else { mma_half::<H>(left.high, right.low, sums) }
    }

    #[inline(always)]
    fn add_leading(_: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        mma_half::<H>(left.high, right.high, sums)
    }
}

/// About 11 bits, over the whole range of f32.
pub struct Tf32;

impl Product for Tf32 {
    type Scalar = f32;
    type Left = [[u32; 4]; 2];
    type Right = [[u32; 2]; 2];
    const LEADING_TERMS: usize = 2;

    #[inline(always)]
    fn left(upper: [f32; 4], lower: [f32; 4]) -> Self::Left {
        interleave_halves(Self::right(upper), Self::right(lower))
    }

    #[inline(always)]
    fn right([p, q, r, s]: [f32; 4]) -> Self::Right {
        [[nearest_tf32(p), nearest_tf32(q)], [nearest_tf32(r), nearest_tf32(s)]]
    }

    #[inline(always)]
    fn add_leading(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        mma_tf32(left[term], right[term], sums)
    }
}

/// The bits of `value`, rounded to 11 significant ones. Whatever is not finite stays so.
#[inline(always)]
fn nearest_tf32(value: f32) -> u32 {
    // Half a unit is added in floating point, since adding it to the bits would carry a NaN into the sign.
    let bits = value.to_bits();
    f32::from_bits(bits & 0xff80_0000).fma(1.0 / 2048.0, value).to_bits() & !0x1fff
}

/// As accurate as f32 over its whole range, with no scaling, at half the rate of [`SplitF16`].
pub struct SplitTf32;

impl Product for SplitTf32 {
    type Scalar = f32;
    type Left = Parts<[[u32; 4]; 2]>;
    type Right = Parts<[[u32; 2]; 2]>;
    const LEADING_TERMS: usize = 2;
    const SMALL_TERMS: usize = 4;

    #[inline(always)]
    fn left(upper: [f32; 4], lower: [f32; 4]) -> Self::Left {
        let (upper, lower) = (Self::right(upper), Self::right(lower));
        Parts { high: interleave_halves(upper.high, lower.high), low: interleave_halves(upper.low, lower.low) }
    }

    #[inline(always)]
    fn right(column: [f32; 4]) -> Self::Right {
        let mut parts = Parts { high: [[0; 2]; 2], low: [[0; 2]; 2] };
        for i in 0..4 {
            // The carry may turn a NaN into zero here, but the low part keeps it.
            let high = column[i].to_bits().wrapping_add(0x1000) & !0x1fff;
            parts.high[i / 2][i % 2] = high;
            parts.low[i / 2][i % 2] = (column[i] - f32::from_bits(high)).to_bits();
        }
        parts
    }

    #[inline(always)]
    fn add_small(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        let (left, right) = if term < 2 { (&left.low, &right.high) } else { (&left.high, &right.low) };
        Tf32::add_leading(term % 2, sums, left, right)
    }

    #[inline(always)]
    fn add_leading(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        Tf32::add_leading(term, sums, &left.high, &right.high)
    }
}

/// [`SplitTf32`], whose subnormal operands keep their bits too, for a few more instructions.
///
/// TF32 has no bits below 2⁻¹³⁶. So the low parts are held 2¹² times too large, which leaves them below the high ones.
pub struct LiftedTf32;

impl LiftedTf32 {
    const LIFT: f32 = 4096.0;
}

impl Product for LiftedTf32 {
    type Scalar = f32;
    type Left = <SplitTf32 as Product>::Left;
    type Right = <SplitTf32 as Product>::Right;
    const SMALL_SCALE: f64 = 1.0 / Self::LIFT as f64;
    const LEADING_TERMS: usize = SplitTf32::LEADING_TERMS;
    const SMALL_TERMS: usize = SplitTf32::SMALL_TERMS;

    #[inline(always)]
    fn left(upper: [f32; 4], lower: [f32; 4]) -> Self::Left {
        let (upper, lower) = (Self::right(upper), Self::right(lower));
        Parts { high: interleave_halves(upper.high, lower.high), low: interleave_halves(upper.low, lower.low) }
    }

    #[inline(always)]
    fn right(column: [f32; 4]) -> Self::Right {
        let Parts { high, low } = SplitTf32::right(column);
        Parts { high, low: low.map(|pair| pair.map(|bits| (f32::from_bits(bits) * Self::LIFT).to_bits())) }
    }

    #[inline(always)]
    fn add_small(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        SplitTf32::add_small(term, sums, left, right)
    }

    #[inline(always)]
    fn add_leading(term: usize, sums: [f32; 4], left: &Self::Left, right: &Self::Right) -> [f32; 4] {
        SplitTf32::add_leading(term, sums, left, right)
    }
}

/// f64, by the instruction that Hopper adds or by the one that every GPU has.
pub struct F64<const HOPPER: bool>;
pub type Double = F64<false>;
pub type DoubleHopper = F64<true>;

impl<const HOPPER: bool> Product for F64<HOPPER> {
    type Scalar = f64;
    type Left = [[f64; 4]; 2];
    type Right = [[f64; 2]; 2];
    const LEADING_TERMS: usize = 2;

    #[inline(always)]
    fn left(upper: [f64; 4], lower: [f64; 4]) -> Self::Left {
        interleave_halves(Self::right(upper), Self::right(lower))
    }

    #[inline(always)]
    fn right([p, q, r, s]: [f64; 4]) -> Self::Right {
        [[p, q], [r, s]]
    }

    #[inline(always)]
    fn add_leading(half: usize, mut sums: [f64; 4], left: &Self::Left, right: &Self::Right) -> [f64; 4] {
        if HOPPER {
            return mma_f64_wide(left[half], right[half], sums);
        }
        for k in 0..2 {
            [sums[0], sums[1]] = mma_f64(left[half][2 * k], right[half][k], [sums[0], sums[1]]);
            [sums[2], sums[3]] = mma_f64(left[half][2 * k + 1], right[half][k], [sums[2], sums[3]]);
        }
        sums
    }
}

/// A complex product, as four real ones by `P`.
pub struct Complexes<P>(PhantomData<P>);

/// A complex left factor. It holds the imaginary part with both signs, since the tensor cores only add.
#[derive(Clone, Copy)]
pub struct ComplexLeft<L> {
    pub real: L,
    pub imaginary: L,
    pub opposite: L,
}

impl<P: Product<Scalar: ComplexPart>> Complexes<P> {
    /// Adds what `add` makes of both parts of `left` and the real part of `right`, or else its imaginary one.
    #[inline(always)]
    #[allow(clippy::type_complexity)]
    fn by_parts(
        is_of_real: bool,
        sums: [Complex<P::Scalar>; 4],
        left: &ComplexLeft<P::Left>,
        right: &Complex<P::Right>,
        add: impl Fn([P::Scalar; 4], &P::Left, &P::Right) -> [P::Scalar; 4],
    ) -> [Complex<P::Scalar>; 4] {
        let Complex { re, im } = apart(sums);
        let (re, im) = match is_of_real {
            true => (add(re, &left.real, &right.re), add(im, &left.imaginary, &right.re)),
            false => (add(re, &left.opposite, &right.im), add(im, &left.real, &right.im)),
        };
        [0, 1, 2, 3].map(|i| Complex::new(re[i], im[i]))
    }
}

impl<P: Product<Scalar: ComplexPart>> Product for Complexes<P> {
    type Scalar = Complex<P::Scalar>;
    type Left = ComplexLeft<P::Left>;
    type Right = Complex<P::Right>;
    const SMALL_SCALE: f64 = P::SMALL_SCALE;
    const LEADING_TERMS: usize = 2 * P::LEADING_TERMS;
    const SMALL_TERMS: usize = 2 * P::SMALL_TERMS;

    #[inline(always)]
    fn left(upper: [Self::Scalar; 4], lower: [Self::Scalar; 4]) -> Self::Left {
        let (upper, lower) = (apart(upper), apart(lower));
        let opposite = P::left(upper.im.map(|part| -part), lower.im.map(|part| -part));
        ComplexLeft { real: P::left(upper.re, lower.re), imaginary: P::left(upper.im, lower.im), opposite }
    }

    #[inline(always)]
    fn right(column: [Self::Scalar; 4]) -> Self::Right {
        let Complex { re, im } = apart(column);
        Complex::new(P::right(re), P::right(im))
    }

    #[inline(always)]
    fn add_small(term: usize, sums: [Self::Scalar; 4], left: &Self::Left, right: &Self::Right) -> [Self::Scalar; 4] {
        let own = term.checked_sub(P::SMALL_TERMS).unwrap_or(term);
        Self::by_parts(own == term, sums, left, right, |sums, left, right| P::add_small(own, sums, left, right))
    }

    #[inline(always)]
    fn add_leading(term: usize, sums: [Self::Scalar; 4], left: &Self::Left, right: &Self::Right) -> [Self::Scalar; 4] {
        let own = term % P::LEADING_TERMS;
        Self::by_parts(own == term, sums, left, right, |sums, left, right| P::add_leading(own, sums, left, right))
    }
}

#[inline(always)]
fn apart<R: Copy>(values: [Complex<R>; 4]) -> Complex<[R; 4]> {
    Complex::new(values.map(|value| value.re), values.map(|value| value.im))
}

/// The order in which an instruction takes the rows `g` and `g + 8`.
#[inline(always)]
fn interleave<T: Copy>(upper: [T; 2], lower: [T; 2]) -> [T; 4] {
    [upper[0], lower[0], upper[1], lower[1]]
}

#[inline(always)]
fn interleave_halves<T: Copy>(upper: [[T; 2]; 2], lower: [[T; 2]; 2]) -> [[T; 4]; 2] {
    [interleave(upper[0], lower[0]), interleave(upper[1], lower[1])]
}
