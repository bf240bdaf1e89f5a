//! The inner loops, which are compiled for each set of vector instructions and chosen at run time.

use super::elementwise::copy;
use super::matrix::Scratch;
use crate::{Element, Real};
use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::traits::Conjugate;
use faer::traits::pulp::{Arch, Simd, WithSimd};
use faer::{Accum, MatMut, MatRef, Par};

/// Evaluates an expression with the processor's widest vectors. Only what is inlined into it gains by them.
macro_rules! vectorised {
    ($body:expr) => {
        $crate::device::cpu::vector::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorised;

/// The bound makes a closure a plain `FnOnce`. Any other kind is called through a shim that would not be inlined.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(body)
}

/// The longest run of rows that is summed in order.
pub const RUN: usize = 256;

/// xᴴ·y for each of `ys`. With the parts as real vectors, the imaginary part is the product of i·x and y.
#[inline(always)]
pub fn dots<T: Element, S: Simd, const N: usize>(simd: S, x: &[T], ys: [&[T]; N]) -> [T; N] {
    let ys = ys.map(parts);
    let real = real_dots(simd, parts(x), ys);
    let imaginary = if T::IS_COMPLEX { real_dots(simd, parts(&times_i(x)), ys) } else { real };
    std::array::from_fn(|k| T::of_parts(real[k], imaginary[k]))
}

/// The real and imaginary parts, in turn.
#[inline(always)]
pub fn parts<T: Element>(values: &[T]) -> &[T::Component] {
    bytemuck::cast_slice(values)
}

#[inline(always)]
fn times_i<T: Element>(x: &[T]) -> Scratch<T> {
    Scratch::from_fn(x.len(), |i| T::of_parts(-x[i].imaginary_part(), x[i].real_part()))
}

/// The sums of runs are added with Kahan's compensation.
#[inline(always)]
fn real_dots<T: Real, S: Simd, const N: usize>(simd: S, x: &[T], ys: [&[T]; N]) -> [T; N] {
    let simd = T::simd_ctx(simd);
    let lanes = size_of::<T::SimdVec<S>>() / size_of::<T>();
    let whole = x.len() - x.len() % (2 * lanes);
    let (mut sums, mut excess) = ([T::ZERO; N], [T::ZERO; N]);
    for y in ys {
        assert!(y.len() == x.len());
    }
    for i in whole..x.len() {
        for k in 0..N {
            sums[k] += x[i] * ys[k][i];
        }
    }
    // SAFETY: every slice has `whole` elements or more, and a vector is just its lanes.
    let load = |values: &[T], i: usize| unsafe { values.as_ptr().add(i).cast::<T::SimdVec<S>>().read_unaligned() };
    let mut i = 0;
    while i < whole {
        let end = whole.min(i + RUN);
        let mut parts = [[T::simd_splat(&simd, &T::ZERO); 2]; N];
        while i < end {
            for half in 0..2 {
                for k in 0..N {
                    parts[k][half] = T::simd_mul_add(&simd, load(x, i), load(ys[k], i), parts[k][half]);
                }
                i += lanes;
            }
        }
        for k in 0..N {
            let run = T::simd_reduce_sum(&simd, T::simd_add(&simd, parts[k][0], parts[k][1])) - excess[k];
            let sum = sums[k] + run;
            (sums[k], excess[k]) = (sum, (sum - sums[k]) - run);
        }
    }
    sums
}

/// One of [`dots`].
pub fn dot<T: Element>(x: &[T], y: &[T]) -> T {
    struct Dot<'a, T>(&'a [T], &'a [T]);
    impl<T: Element> WithSimd for Dot<'_, T> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> T {
            dots(simd, self.0, [self.1])[0]
        }
    }
    Arch::new().dispatch(Dot(x, y))
}

/// ‖x‖².
pub fn squares<T: Element>(x: &[T]) -> T::Component {
    dot(parts(x), parts(x))
}

/// Subtracts a multiple of `x` from each of `ys`.
#[inline(always)]
pub fn subtract_multiples<T: Element, S: Simd, const N: usize>(simd: S, x: &[T], weights: [T; N], ys: [&mut [T]; N]) {
    let mut ys = ys.map(bytemuck::cast_slice_mut::<T, T::Component>);
    if T::IS_COMPLEX {
        subtract_real_multiples(
            simd,
            parts(&times_i(x)),
            weights.map(T::imaginary_part),
            ys.each_mut().map(|y| &mut **y),
        );
    }
    subtract_real_multiples(simd, parts(x), weights.map(T::real_part), ys);
}

#[inline(always)]
fn subtract_real_multiples<T: Real, S: Simd, const N: usize>(simd: S, x: &[T], weights: [T; N], ys: [&mut [T]; N]) {
    let simd = T::simd_ctx(simd);
    let lanes = size_of::<T::SimdVec<S>>() / size_of::<T>();
    let mut negated = [T::simd_splat(&simd, &T::ZERO); N];
    for k in 0..N {
        assert!(ys[k].len() == x.len());
        negated[k] = T::simd_splat(&simd, &-weights[k]);
    }
    for i in (0..x.len() / lanes).map(|vector| vector * lanes) {
        // SAFETY: every slice has a whole vector from `i` on, and a vector is just its lanes.
        unsafe {
            let x = x.as_ptr().add(i).cast::<T::SimdVec<S>>().read_unaligned();
            for k in 0..N {
                let y = ys[k].as_mut_ptr().add(i).cast::<T::SimdVec<S>>();
                y.write_unaligned(T::simd_mul_add(&simd, x, negated[k], y.read_unaligned()));
            }
        }
    }
    for i in x.len() - x.len() % lanes..x.len() {
        for k in 0..N {
            ys[k][i] -= weights[k] * x[i];
        }
    }
}

/// Work that treats each column of a short matrix alike, so that the columns can be the lanes of vectors.
pub trait OnBundle<T> {
    /// Does it for `N` columns. An implementation must be inlined.
    fn run<const N: usize>(&self, rows: &mut [[T; N]]);
}

/// Does `work` on every column of `matrix`, a bundle of them at a time.
pub fn by_bundles<T: Element>(mut matrix: MatMut<T>, work: &impl OnBundle<T>) {
    #[inline(always)]
    fn bundle<T: Element, const N: usize>(mut part: MatMut<T>, work: &impl OnBundle<T>) {
        let (rows, columns) = part.shape();
        if let Some(column) = part.rb_mut().col_mut(0).try_as_col_major_mut().filter(|_| N == 1) {
            return vectorised!(work.run::<N>(column.as_slice_mut().as_chunks_mut().0));
        }
        let mut tile = Scratch::zeros(rows * N);
        copy(part.as_ref(), MatMut::from_row_major_slice_mut(&mut tile, rows, N).subcols_mut(0, columns));
        vectorised!(work.run::<N>(tile.as_chunks_mut().0));
        copy(MatRef::from_row_major_slice(&tile, rows, N).subcols(0, columns), part);
    }
    while matrix.ncols() > 0 {
        let width = matrix.ncols().min(128 / size_of::<T>());
        let (part, rest) = matrix.split_at_col_mut(width);
        match width {
            1 => bundle::<T, 1>(part, work),
            2..=4 => bundle::<T, 4>(part, work),
            5..=8 => bundle::<T, 8>(part, work),
            9..=16 => bundle::<T, 16>(part, work),
            _ => bundle::<T, 32>(part, work),
        }
        matrix = rest;
    }
}

/// Adds `factor·a·b` to `c`, or replaces `c` by it.
pub fn multiply<T: Element>(
    c: MatMut<T>,
    how: Accum,
    a: MatRef<impl Conjugate<Canonical = T>>,
    b: MatRef<impl Conjugate<Canonical = T>>,
    factor: T,
    threads: Par,
) {
    /// A smaller product is over before another thread wakes.
    const FEWEST_TERMS_TO_SHARE: usize = 1 << 20;
    let threads = if c.nrows() * c.ncols() * a.ncols() < FEWEST_TERMS_TO_SHARE { Par::Seq } else { threads };
    // faer's vectors run down the columns of its result.
    if c.row_stride().abs() != 1 && c.ncols() > 1 {
        matmul(c.transpose_mut(), how, b.transpose(), a.transpose(), factor, threads);
    } else {
        matmul(c, how, a, b, factor, threads);
    }
}
