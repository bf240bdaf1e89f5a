//! The elimination for stiff weights, in the steps of [`kernels_gpu::weighting::stiff`].

use super::{Method, tabulate};
use crate::device::cpu::matrix::{Matrix, Scratch};
use crate::device::cpu::scaling::{quickly_shifted, row_shifts};
use crate::device::cpu::triangular::Triangle;
use crate::device::cpu::vector::{multiply, vectorised};
use crate::device::cpu::{Outcome, cholesky};
use crate::element::sealed::Double;
use faer::{Accum, Par};
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};
use kernels_gpu::scaling::{EXPONENT_OF_ZERO, Window, exponent};
use kernels_gpu::weighting::stiff::{Entry, JITTER, eliminated, entry_of};

/// X, the weighted residuals above −X's scaled rows, and the rank.
///
/// The `system` and its `sides` have the weights 0 and 1 alone, in place of `roots`. A's rows begin at `top`.
pub fn solve<W: Double>(
    [system, sides]: [Matrix<W>; 2],
    top: usize,
    roots: &[f64],
    method: Method<W>,
    threads: Par,
) -> Outcome<(Matrix<W>, Matrix<W>, usize)> {
    let (system, sides) = (system.view(), sides.view());
    let ((rows, columns), count) = (system.shape(), sides.ncols());
    let shifts = row_shifts(system.get(top.., ..).transpose());
    let largest =
        |i| (0..columns).map(|j| exponent(system[(i, j)], shifts[j])).filter(|&it| it > EXPONENT_OF_ZERO).max();
    let lifts = Scratch::from_fn(rows, |i| largest(i).map_or(0, |largest| Window::UNIT.shift(largest)));
    let equilibrated = tabulate([rows, columns], |i, j| quickly_shifted(system[(i, j)], lifts[i]));
    // The sides matter here only if they are not finite.
    let (_, rank) = method(equilibrated.view(), tabulate([rows, count], |i, j| sides[(i, j)].times_real(0.0)).view())?;
    drop(equilibrated);

    let mut tableau = Tableau {
        entries: Scratch::zeros((rows + rank) * columns),
        sizes: Scratch::from_fn(rows, |i| quickly_shifted(roots[i], -lifts[i])),
        factors: Matrix::zeros(rows + rank, rank),
        steps: vec![None; columns],
    };
    for (j, column) in tableau.entries.chunks_mut(rows + rank).enumerate() {
        for i in 0..rows {
            let value = quickly_shifted(system[(i, j)], lifts[i] + shifts[j]);
            column[i] = entry_of(value);
        }
    }
    let pivots: Vec<usize> = (0..rank).map_while(|step| tableau.eliminate(step)).collect();
    let mut remainders =
        tabulate([rows + rank, count], |i, j| if i < rows { sides[(i, j)].times_real(roots[i]) } else { W::ZERO });
    subtract_fit(&tableau.factors, &mut remainders, rows, threads)?;

    let height = rows.min(columns);
    let (mut echelon, mut solution) = (Matrix::zeros(height, columns), Matrix::zeros(height, count));
    for (step, &pivot) in pivots.iter().enumerate() {
        let (row, below) = (if rows < columns { step } else { pivot }, rows + step);
        echelon.column_mut(pivot)[row] = W::ONE;
        for j in (0..columns).filter(|&j| tableau.steps[j].is_none()) {
            let [value, _] = tableau.entries[j * (rows + rank) + below];
            echelon.column_mut(j)[row] = quickly_shifted(-value, shifts[pivot] - shifts[j]);
        }
        for j in 0..count {
            solution.column_mut(j)[row] = quickly_shifted(-remainders.column(j)[below], shifts[pivot]);
        }
    }
    let (x, rank) = method(echelon.view(), solution.view())
        .map_err(|status| if status == NOT_FINITE { OVERFLOW } else { status })?;
    Ok((x, remainders, rank))
}

/// As [`kernels_gpu::weighting::stiff::Tableau`], with its entries by columns.
struct Tableau<W> {
    entries: Scratch<Entry<W>>,
    sizes: Scratch<f64>,
    factors: Matrix<W>,
    steps: Vec<Option<usize>>,
}

impl<W: Double> Tableau<W> {
    /// Does one step, and returns its pivot's column, unless nothing is left but zeros.
    fn eliminate(&mut self, step: usize) -> Option<usize> {
        let (rows, height) = (self.sizes.len(), self.factors.view().nrows());
        let (mut largest, mut place) = (0.0, None);
        for (j, column) in self.entries.chunks(height).enumerate().filter(|&(j, _)| self.steps[j].is_none()) {
            for (i, (entry, size)) in column.iter().zip(self.sizes.iter()).enumerate() {
                let claim = size * entry[0].signed_size().abs();
                if claim > largest {
                    (largest, place) = (claim, Some((i, j)));
                }
            }
        }
        let (pivot_row, pivot) = place?;
        self.steps[pivot] = Some(step);
        self.entries[pivot * height + rows + step] = [W::ONE; 2];
        let leads = Scratch::from_fn(rows + step + 1, |i| self.entries[pivot * height + i]);
        let divisor = leads[pivot_row][0];
        for (i, (factor, lead)) in self.factors.column_mut(step).iter_mut().zip(leads.iter()).enumerate() {
            *factor = lead[0].times_real(*self.sizes.get(i).unwrap_or(&1.0)).divided_by(W::along(largest, divisor));
        }
        self.sizes[pivot_row] = 0.0;
        for (_, column) in self.entries.chunks_mut(height).enumerate().filter(|&(j, _)| self.steps[j].is_none()) {
            let ratio = column[pivot_row][0].divided_by(divisor);
            vectorised!(for (entry, &lead) in column.iter_mut().zip(leads.iter()) {
                *entry = eliminated(*entry, lead, ratio);
            });
        }
        Some(pivot)
    }
}

/// Subtracts `factors`·y from `remainders`, for the y that fits their first `rows` best.
fn subtract_fit<W: Double>(factors: &Matrix<W>, remainders: &mut Matrix<W>, rows: usize, threads: Par) -> Outcome<()> {
    let (l, order) = (factors.view().get(..rows, ..), factors.view().ncols());
    let (mut gram, mut y) = (Matrix::zeros(order, order), Matrix::zeros(order, remainders.view().ncols()));
    multiply(gram.view_mut(), Accum::Replace, l.adjoint(), l, W::ONE, threads);
    let root = cholesky::factor(gram.view(), JITTER, threads).map_err(|_| OVERFLOW)?;
    // The second pass wins back what the normal equations lose to the square of L's condition.
    for _ in 0..2 {
        multiply(y.view_mut(), Accum::Replace, l.adjoint(), remainders.view().get(..rows, ..), W::ONE, threads);
        Triangle::lower(root.view()).solve_twice(y.view_mut(), threads);
        multiply(remainders.view_mut(), Accum::Add, factors.view(), y.view(), -W::ONE, threads);
    }
    Ok(())
}
