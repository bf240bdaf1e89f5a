//! Systems with known solutions, whose matrices and right-hand sides are scaled apart.

use super::{agrees, copies, general, is_poisoned, largest, least, member, roundings, top, triangle, whole_numbers};
use crate::tools::check::known::{status, tuned};
use crate::tools::verify::dense::real_value;
use crate::{Element, Options, Precision};
use anyhow::{Context, Result};
use kernels_gpu::element::Scalar;
use ndarray::{Array2, Array3, ArrayRef2, ArrayRef3, Axis, array, s};

/// The rows, columns and right-hand sides of tall problems: on chip in a thread, a warp and a block; as one panel and
/// as a tree; with too many sides for the chip; and by the wave or the blocked method.
const TALL: [[usize; 3]; 7] =
    [[4, 2, 2], [30, 11, 1], [70, 40, 3], [300, 20, 1], [1100, 9, 2], [40, 20, 17], [131, 35, 2]];

/// The same for square problems. The last has enough sides for a solve by tiles.
const SQUARE: [[usize; 3]; 5] = [[2, 2, 1], [12, 12, 2], [40, 40, 3], [20, 20, 17], [131, 131, 5]];

/// The orders and right-hand sides that reach each kind of substitution, on chip beside Cholesky and apart from it.
const SUBSTITUTIONS: [[usize; 2]; 6] = [[1, 1], [5, 2], [40, 3], [40, 17], [161, 1], [161, 5]];

fn for_each<const N: usize>(shapes: &[[usize; N]], check: impl Fn([usize; N]) -> Result<()>) -> Result<()> {
    shapes.iter().try_for_each(|&shape| check(shape).with_context(|| format!("at the sizes {shape:?}")))
}

/// The error that a scaled copy may have, given the unscaled copy's.
fn tolerance<T: Element>(found: &ArrayRef3<T>, x: &ArrayRef2<f64>) -> f64 {
    4.0 * largest(&(member(found, 0) - x)) + roundings::<T>(x)
}

/// The copies of a·x = b. Each has one shift for A, and one for the last side. Its other sides are shifted as A is.
struct Scaled {
    shifts: Vec<[i32; 2]>,
    b: Array2<f64>,
    highest: i32,
}

impl Scaled {
    /// Both tiny, both huge, and each alone. Every shift of A is even.
    fn new<T: Element>(a: &ArrayRef2<f64>, b: Array2<f64>) -> Scaled {
        let (low, high, highest) = (least::<T>() / 2 * 2, top::<T>(a) / 2 * 2, top::<T>(&b));
        let shifts =
            vec![[0, 0], [low, low], [high, highest], [low, low / 2], [high, high / 2], [0, low], [0, highest]];
        Scaled { shifts, b, highest }
    }

    /// The same, with sides that stay a factor of four from overflow. The sums of a plain substitution need that.
    fn with_room<T: Element>(a: &ArrayRef2<f64>, b: Array2<f64>) -> Scaled {
        let larger = &b * 4.0;
        Scaled { b, ..Scaled::new::<T>(a, larger) }
    }

    fn of_side(&self, copy: usize, side: usize) -> i32 {
        if side + 1 == self.b.ncols() { self.shifts[copy][1] } else { self.shifts[copy][0].min(self.highest) }
    }

    /// The copies of `a`, which is the system's matrix to the power 1/`root`.
    fn matrices<T: Element>(&self, a: &ArrayRef2<f64>, root: i32) -> Array3<T> {
        copies(a, self.shifts.len(), |copy, _, _| self.shifts[copy][0] / root)
    }

    fn sides<T: Element>(&self) -> Array3<T> {
        copies(&self.b, self.shifts.len(), |copy, _, side| self.of_side(copy, side))
    }

    fn is_solved_by<T: Element>(&self, found: &ArrayRef3<T>, x: &ArrayRef2<f64>) -> Result<()> {
        self.shifts.iter().enumerate().try_for_each(|(copy, shifts)| {
            let shift = |side| self.of_side(copy, side) - shifts[0];
            agrees::<T>(&member(found, copy), x, shift, tolerance(found, x))
                .with_context(|| format!("with A and B scaled by 2 to the {shifts:?}"))
        })
    }
}

/// Checks a `solver` that has statuses. Two more copies overflow: one through its sides, and one with ordinary sides.
fn solves<T: Element>(
    a: &ArrayRef2<f64>,
    x: &ArrayRef2<f64>,
    solver: impl Fn(&Array3<T>, &Array3<T>) -> Result<(Array3<T>, Vec<i32>)>,
) -> Result<()> {
    let mut scaled = Scaled::new::<T>(a, a.dot(x));
    let sound = scaled.shifts.len();
    scaled.shifts.extend([[-40, scaled.highest], [least::<T>() / 2 * 2, 0]]);
    let (found, statuses) = solver(&scaled.matrices(a, 1), &scaled.sides())?;
    status(&statuses, &[vec![0; sound], vec![-2; 2]].concat())?;
    scaled.shifts.truncate(sound);
    scaled.is_solved_by(&found, x)?;
    found.outer_iter().skip(sound).try_for_each(is_poisoned)
}

fn fits<T: Element>(options: &Options, a: &ArrayRef2<f64>, x: &ArrayRef2<f64>) -> Result<()> {
    solves::<T>(a, x, |a, b| Ok(options.lstsq(a, b).map(|fit| (fit.x, fit.status))?))
}

pub fn tall<T: Element>(options: &Options) -> Result<()> {
    for_each(&TALL, |[m, n, sides]| fits::<T>(options, &general(m, n), &whole_numbers(n, sides, 3)))
}

/// Columns with a large mean in common, on chip and by a tree. Where their fit is refined, it must be at every scale.
pub fn ill_conditioned<T: Element>(options: &Options) -> Result<()> {
    [(30, ""), (300, "qr.method=tsqr,qr.piece=100")].into_iter().try_for_each(|(rows, forced)| {
        let options = tuned(options, forced)?.precision(Precision::Full);
        fits::<T>(&options, &(whole_numbers(rows, 5, 3) + 1024.0), &whole_numbers(5, 2, 3))
    })
}

pub fn square<T: Element>(options: &Options) -> Result<()> {
    for_each(&SQUARE, |[m, n, sides]| fits::<T>(options, &general(m, n), &whole_numbers(n, sides, 3)))
}

/// A solution in the span of the rows has the least norm.
pub fn wide<T: Element>(options: &Options) -> Result<()> {
    for_each(&TALL, |[n, m, sides]| {
        let a = general(m, n);
        fits::<T>(options, &a, &a.t().dot(&whole_numbers(m, sides, 1)))
    })
}

/// The first side has 21 and 28 where A has two rows of zeros. Scaled, its residual is subnormal, huge, or too large.
pub fn residuals<T: Element>(options: &Options) -> Result<()> {
    for_each(&[&TALL[..], &[[2, 0, 2]]].concat(), |[rows, columns, sides]| {
        let (mut a, mut b) = (general(rows, columns), Array2::zeros((rows, sides)));
        a.slice_mut(s![rows - 2.., ..]).fill(0.0);
        b.slice_mut(s![rows - 2.., 0]).assign(&array![21.0, 28.0]);
        let shifts = [least::<T>(), top::<T>([&35.0]), top::<T>([&28.0])];
        let fit = options.lstsq(&copies::<T>(&a, 3, |_, _, _| 0), &copies::<T>(&b, 3, |copy, _, _| shifts[copy]))?;
        status(&fit.status, &[0, 0, -2])?;
        let (found, expected) = (fit.residuals.mapv(T::of_real).insert_axis(Axis(1)), array![[35.0]]);
        for copy in 0..2 {
            agrees::<T>(&member(&found, copy), &expected, |_| shifts[copy], roundings::<T>(&expected))?;
        }
        [fit.x, found].iter().try_for_each(|result| is_poisoned(result.index_axis(Axis(0), 2)))
    })
}

/// Scaling the rows of a square system neither loses its solution nor gives a singular one any.
pub fn scaled_rows<T: Element>(options: &Options) -> Result<()> {
    let (a, b) = (array![[4e17, 1e17], [1.0, 3.0]].mapv(T::from_f64), array![[6e17], [7.0]].mapv(T::from_f64));
    for step in [1, -1] {
        let (fit, x) = (options.lstsq(&a.slice(s![..;step, ..]), &b.slice(s![..;step, ..]))?, array![[1.0], [2.0]]);
        status(&fit.status, &[0])?;
        agrees::<T>(&fit.x.mapv(real_value), &x, |_| 0, roundings::<T>(&x) / 8.0)?;
    }
    for_each(&SQUARE, |[order, _, sides]| {
        let (a, x) = (general(order, order), whole_numbers(order, sides, 3));
        let b = a.dot(&x);
        // Where the large columns miss a row's diagonal, that row ends up so much heavier, and the condition grows alike.
        let imbalance = a[[0, 0]] / 3.0;
        let ends = [least::<T>(), top::<T>(a.iter().chain(&b))];
        // Unscaled; a heavy first row; a heavy last row, and columns far apart; rows at both ends of the range; and then three failures.
        let shift = |copy: usize, row: usize| match copy {
            0 => 0,
            2 => 70 * i32::from(row + 1 == order),
            3 => ends[row % 2],
            6 => -70 * i32::from(row > 0) - 50,
            _ => 70 * i32::from(row == 0),
        };
        let overflowing = |copy, row, _| shift(copy, row) + if copy == 6 { T::Component::MAX_EXPONENT + 9 } else { 0 };
        let of_column = |copy: usize, column: usize| {
            i32::from(copy == 2) * [T::Component::MAX_EXPONENT - 80, 17 - T::Component::MAX_EXPONENT][column % 2]
        };
        let of_a = |copy, row, column| shift(copy, row) + of_column(copy, column);
        let (mut a, mut b) = (copies::<T>(&a, 7, of_a), copies::<T>(&b, 7, overflowing));
        let first = a.slice(s![4, .., 0]).to_owned();
        a.slice_mut(s![4, .., order - 1]).assign(&first);
        b[[5, order - 1, 0]] = T::NAN;

        let fit = options.lstsq(&a, &b)?;
        status(&fit.status, &[0, 0, 0, 0, order as i32, -1, -2])?;
        for copy in 1..4 {
            let tolerance = tolerance(&fit.x, &x) * if copy == 2 { imbalance } else { 1.0 };
            agrees::<T>(&member(&fit.x, copy).t(), &x.t(), |unknown| -of_column(copy, unknown), tolerance)?;
        }
        let residuals = fit.residuals.mapv(T::of_real).insert_axis(Axis(1));
        (0..4).try_for_each(|copy| agrees::<T>(&member(&residuals, copy), &Array2::zeros((1, sides)), |_| 0, 0.0))?;
        [fit.x, residuals].iter().flat_map(|result| result.outer_iter().skip(4)).try_for_each(is_poisoned)
    })
}

pub fn positive_definite<T: Element>(options: &Options) -> Result<()> {
    for_each(&SUBSTITUTIONS, |[order, sides]| {
        let (l, x) = (triangle(order), whole_numbers(order, sides, 3));
        let a = l.dot(&l.t());
        // The ridge gives pivots that are not whole numbers, and would lose digits as subnormals.
        solves::<T>(&(&a + Array2::<f64>::eye(order)), &x, |a, b| {
            Ok(options.solve(a, b).map(|solution| (solution.x, solution.status))?)
        })?;

        let scaled = Scaled::with_room::<T>(&a, a.dot(&x));
        let found = options.cholesky_solve(&scaled.matrices::<T>(&l, 2), &scaled.sides())?;
        scaled.is_solved_by(&found, &x).context("from the factor")
    })
}

pub fn triangular<T: Element>(options: &Options) -> Result<()> {
    for_each(&SUBSTITUTIONS, |[order, sides]| {
        let x = whole_numbers(order, sides, 3);
        for (a, upper) in [(triangle(order), false), (triangle(order).reversed_axes(), true)] {
            let mut scaled = Scaled::with_room::<T>(&a, a.dot(&x));
            scaled.shifts[2][0] = top::<T>(&a);
            // Once as planned, and once by halves with the products that scale for themselves.
            for forced in ["", "triangular.leaf=64,multiply.method=warpgroups"] {
                let options = tuned(options, forced)?.upper(upper);
                // Without those, no plan in single precision takes halves unless it is forced to.
                let plan = options.explain::<T>(crate::Operation::SolveTriangular, &[a.shape(), x.shape()])?;
                if !forced.is_empty() && !T::TAG.is_double() && !plan.contains("multiply_warpgroups") {
                    continue;
                }
                scaled.is_solved_by(&options.solve_triangular(&scaled.matrices::<T>(&a, 1), &scaled.sides())?, &x)?;
            }
        }
        Ok(())
    })
}
