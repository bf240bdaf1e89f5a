//! The errors of one matrix's pivoted factors, and of its solution of least norm.

use super::dense::{self, column_lengths, largest, norm};
use super::{Measure, factors, relative, solutions, worst_relative};
use crate::unstable::Double;
use ndarray::{ArrayView1, ArrayView2, Axis, s};

/// A pivot may be so much shorter than the longest column that was left, since downdated norms keep half their digits.
const NEAR_TIE: f64 = 1.001;

/// Beyond so many columns, docs/methods/pivoted-qr.md promises only this ratio.
const LENIENCE: (usize, f64) = (256, 1.02);

/// The measures of QR for A's columns in the order of `permutation`, and then of the pivots.
pub fn qr<W: Double>(
    a: ArrayView2<W>,
    q: Option<ArrayView2<W>>,
    r: ArrayView2<W>,
    permutation: ArrayView1<f64>,
    rank: f64,
) -> Vec<Measure> {
    let Some(order) = order(permutation) else { return vec![Measure::exact("permutation", false)] };
    let a = a.select(Axis(1), &order);
    let mut measures = match q {
        Some(q) => factors::explicit(a.view(), q, r, false),
        None => factors::r_alone(a.view(), r, false),
    };
    // Going up R, each column's length below a row is what the pivot of that row had to compete with.
    let scale = largest(column_lengths(a.view()));
    let tie = if r.ncols() > LENIENCE.0 { LENIENCE.1 } else { NEAR_TIE };
    let (mut lengths, mut excess) = (vec![0.0_f64; r.ncols()], 0.0);
    for (k, row) in r.outer_iter().enumerate().take(r.ncols()).rev() {
        lengths.iter_mut().zip(row).for_each(|(length, value)| *length = length.hypot(dense::size(*value)));
        excess = largest([excess, largest(lengths.clone()) / tie - dense::size(row[k])]);
    }
    measures.push(Measure::new("pivot", relative(excess, scale)));
    measures.push(Measure::exact("rank", (0.0..=r.nrows().min(r.ncols()) as f64).contains(&rank)));
    measures
}

/// The error of the columns that were computed, and how far the pivots and the stop are from LAPACK's rules.
///
/// `epsilon` gives the default tolerance. A factor with no column to spare may have stopped for want of room.
pub fn cholesky<W: Double>(
    a: ArrayView2<W>,
    l: ArrayView2<W>,
    permutation: ArrayView1<f64>,
    rank: f64,
    epsilon: f64,
) -> Vec<Measure> {
    let (Some(order), true) = (order(permutation), (0.0..=l.ncols() as f64).contains(&rank)) else {
        return vec![Measure::exact("permutation and rank", false)];
    };
    let (a, rank) = (dense::mirror(a.to_owned()).select(Axis(0), &order).select(Axis(1), &order), rank as usize);
    let error = &a - dense::squared(l);
    let scale = largest(a.diag().mapv(W::real_part));
    let tolerance = a.nrows() as f64 * epsilon / 2.0 * scale;
    let (mut left, mut excess) = (a.diag().mapv(W::real_part), 0.0);
    for (k, column) in l.axis_iter(Axis(1)).enumerate().take(rank) {
        excess = largest([excess, largest(left.slice(s![k..]).to_owned()) - column[k].absolute_square()]);
        left -= &column.mapv(W::absolute_square);
    }
    let remainder = if rank < l.ncols() { largest(left.slice(s![rank..]).mapv(|it| it - tolerance)) } else { 0.0 };
    let has_form = factors::is_triangle(l.t(), true) && l.slice(s![.., rank..]).iter().all(|&value| value == W::ZERO);
    vec![
        Measure::residual(relative(norm(error.slice(s![.., ..rank])), norm(a.view()))),
        Measure::new("pivot", relative(excess, scale)),
        Measure::new("remainder", relative(remainder, scale)),
        Measure::exact("form", has_form),
    ]
}

/// How far `x` is from the least-norm solution at `rank`, and how clearly that rank is wrong.
///
/// With A's columns scaled to unit length, the rank is too low by as much as a singular value that it drops passes the
/// default `rcond`. It is too high if the last that it keeps is lost in the rounding of A's entries.
pub fn least_norm<W: Double>(
    a: ArrayView2<W>,
    b: ArrayView2<W>,
    x: ArrayView2<W>,
    lengths: ArrayView1<f64>,
    rank: f64,
    epsilon: f64,
) -> Vec<Measure> {
    let scales = column_lengths(a).mapv(|length| if length == 0.0 { 1.0 } else { length });
    let scaled = &a / &scales;
    let Some(values) = dense::singular_values(scaled.view()).filter(|it| (0.0..=it.len() as f64).contains(&rank))
    else {
        return vec![Measure::exact("rank", false)];
    };
    let (rank, rcond) = (rank as usize, 32.0 * epsilon);
    let residual = solutions::residual(a, b, x);
    let gradients = column_lengths(dense::adjoint_product(scaled.view(), residual.view()).view());
    let size_of_x = column_lengths((&x * &scales.insert_axis(Axis(1))).view());
    let sizes = (size_of_x + column_lengths(b)) * values.first().map_or(1.0, |first| first.max(1.0));
    vec![
        Measure::residual(worst_relative(gradients, sizes.clone())),
        Measure::new("residual length", worst_relative((column_lengths(residual.view()) - lengths).abs(), sizes)),
        Measure::new("null space", if rank < a.ncols() { outside_row_space(a, x, rank) } else { 0.0 }),
        Measure::new("dropped value", values.get(rank).map_or(0.0, |&it| (relative(it, values[0]) - rcond).max(0.0))),
        Measure::exact("kept value", rank == 0 || values[rank - 1] > 2.0 * epsilon * values[0]),
    ]
}

/// The part of `x` outside the first `rank` right singular vectors, relative to ‖A‖₂·‖y‖₂, where Aᴴ·y is the rest.
fn outside_row_space<W: Double>(a: ArrayView2<W>, x: ArrayView2<W>, rank: usize) -> f64 {
    if rank == 0 {
        return worst_relative(column_lengths(x), column_lengths(x));
    }
    let a = &a / dense::norm(a);
    let Some((u, values, v)) = dense::truncated_svd(a.view(), rank) else { return f64::INFINITY };
    let y = dense::product(u.view(), (dense::adjoint_product(v.view(), x) / values.view().insert_axis(Axis(1))).view());
    // Taking Aᴴ·y away first keeps the errors of V out of the measure.
    let rest = solutions::residual(dense::adjoint(a.view()).view(), x, y.view());
    let outside = solutions::residual(v.view(), rest.view(), dense::adjoint_product(v.view(), rest.view()).view());
    worst_relative(column_lengths(outside.view()), column_lengths(y.view()) * values[0])
}

/// The indices, if they are a permutation.
fn order(permutation: ArrayView1<f64>) -> Option<Vec<usize>> {
    let mut sorted = permutation.to_vec();
    sorted.sort_by(f64::total_cmp);
    let is_whole = sorted.iter().enumerate().all(|(place, &index)| index == place as f64);
    is_whole.then(|| permutation.iter().map(|&index| index as usize).collect())
}
