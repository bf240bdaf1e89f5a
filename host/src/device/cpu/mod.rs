//! The `cpu` device: each matrix is copied to f64, worked on there, and rounded to its output.
//!
//! The cores share out the batch, or the products of one matrix when there are few.

mod cholesky;
mod householder;
mod least_squares;
mod rank;
mod scaling;

use crate::Real;
use crate::job::Job;
use crate::memory::require_host_memory;
use crate::plan::{Bindings, Operand};
use faer::{Mat, MatRef, Par};
use householder::Householder;
use rayon::prelude::*;

/// A matrix's results, or its non-zero status.
type Outcome<T> = Result<T, i32>;

/// The status of an input that holds a NaN or an infinity.
const NOT_FINITE: i32 = -1;

/// Below this many elements, waking other threads costs more than they give to one matrix.
const FEWEST_ELEMENTS_TO_SHARE: usize = 128 * 128;

/// Runs `job` on host memory.
///
/// # Safety
/// The addresses hold the job's operands, nothing else touches the outputs meanwhile, and no two of their elements
/// overlap.
pub unsafe fn run<T: Real>(job: &Job<T>, at: &Bindings) -> crate::Result<()> {
    require_host_memory(working_bytes(job))?;
    let (a, _) = footprint(job);
    let is_shared = a.batch < rayon::current_num_threads() && a.rows * a.columns >= FEWEST_ELEMENTS_TO_SHARE;
    let threads = if is_shared { Par::rayon(0) } else { Par::Seq };
    (0..a.batch).into_par_iter().for_each(|index| run_one(*job, &Member { at, index }, threads));
    Ok(())
}

/// About how much memory [`run`] allocates.
pub fn working_bytes<T: Real>(job: &Job<T>) -> usize {
    let (a, elements) = footprint(job);
    elements * size_of::<f64>() * a.batch.min(rayon::current_num_threads())
}

/// The first input, and the number of elements that are held in f64 for one matrix.
fn footprint<T: Real>(job: &Job<T>) -> (Operand<T>, usize) {
    let (a, others): (_, &[_]) = match *job {
        Job::Geqrf { a, .. } | Job::Cholesky { a, .. } | Job::LogDeterminant { l: a, .. } => (a, &[]),
        Job::Qr { a, q, r, .. } => (a, &[q.unwrap_or(r), r]),
        Job::Lstsq { a, b, x, .. } => (a, &[a, a, b, b, b, b, x]),
        Job::ApplyQ { h: a, c: b, .. }
        | Job::Solve { a, b, .. }
        | Job::CholeskySolve { l: a, b, .. }
        | Job::SolveTriangular { a, b, .. } => (a, &[b]),
    };
    (a, others.iter().chain([&a]).map(|operand| operand.rows * operand.columns).sum())
}

fn run_one<T: Real>(job: Job<T>, member: &Member, threads: Par) {
    match job {
        Job::Geqrf { a, h, tau, status } => {
            let outcome = finite(member.load(a)).map(|a| Householder::factor(a, threads).into_lapack_form());
            member.finish([h, tau], outcome, status);
        }
        Job::Qr { a, q, r, positive, status } => {
            let q = q.unwrap_or(a.block(0..a.rows, 0..0));
            let explicit = |a| Householder::factor(a, threads).explicit(q.columns, r.rows, positive);
            member.finish([q, r], finite(member.load(a)).map(explicit), status);
        }
        Job::ApplyQ { h, tau, c, out, transposed } => {
            let (h, tau, mut c) = (member.load(h), member.load(tau), member.load(c));
            householder::apply_q(h.as_ref(), tau.col_as_slice(0), c.as_mut(), transposed, threads);
            member.store(out, c.as_ref());
        }
        Job::Lstsq { b, x, residuals, status, .. } if b.columns == 0 => {
            member.finish([x, residuals], Ok([Mat::new(), Mat::new()]), status);
        }
        Job::Lstsq { a, b, x, residuals, rcond, status } => {
            // Results that are rounded to f32 have digits to spare.
            let refine = size_of::<T>() == size_of::<f64>();
            let solve =
                || least_squares::solve(finite(member.load(a))?, finite(member.load(b))?, rcond, refine, threads);
            member.finish([x, residuals], solve(), status);
        }
        Job::Cholesky { a, l, jitter, status } => {
            member.finish([l], cholesky::factor(member.load_lower(a), jitter, threads).map(|l| [l]), status);
        }
        Job::Solve { b, x, status, .. } if b.columns == 0 => member.finish([x], Ok([Mat::new()]), status),
        Job::Solve { a, b, x, jitter, status } => {
            let solve = |b| {
                Ok([cholesky::solve(cholesky::factor(member.load_lower(a), jitter, threads)?.as_ref(), b, threads)])
            };
            member.finish([x], finite(member.load(b)).and_then(solve), status);
        }
        Job::CholeskySolve { l, b, x } => {
            member.store(x, cholesky::solve(member.load_lower(l).as_ref(), member.load(b), threads).as_ref());
        }
        Job::SolveTriangular { a, b, x, upper, unit_diagonal } => {
            let (mut l, mut b) = (member.load_lower(if upper { a.transposed() } else { a }), member.load(b));
            if unit_diagonal {
                l.diagonal_mut().fill(1.0);
            }
            cholesky::solve_lower(l.as_ref(), b.as_mut(), upper, threads);
            member.store(x, b.as_ref());
        }
        Job::LogDeterminant { l, out } => {
            let sum = (0..l.rows).fold(0.0, |sum, i| sum + member.read(l, i, i).abs().ln());
            member.write(out, 0, 0, 2.0 * sum);
        }
    }
}

fn finite(matrix: Mat<f64>) -> Outcome<Mat<f64>> {
    if matrix.is_all_finite() { Ok(matrix) } else { Err(NOT_FINITE) }
}

/// One member of the batch. Only [`run`] makes these, under its promise that the addresses are valid.
struct Member<'a> {
    at: &'a Bindings<'a>,
    index: usize,
}

impl Member<'_> {
    fn element<T>(&self, operand: Operand<T>, row: usize, column: usize) -> *mut T {
        let skipped = self.index as isize * operand.batch_stride
            + row as isize * operand.row_stride
            + column as isize * operand.column_stride;
        (self.at.address(operand.buffer) as *mut T).wrapping_byte_offset(operand.offset_bytes).wrapping_offset(skipped)
    }

    fn read<T: Real>(&self, operand: Operand<T>, row: usize, column: usize) -> f64 {
        // SAFETY: every caller stays within the operand's shape.
        unsafe { self.element(operand, row, column).read() }.to_f64()
    }

    fn write<T: Real>(&self, operand: Operand<T>, row: usize, column: usize, value: f64) {
        // SAFETY: every caller stays within the operand's shape, and no other thread has this member.
        unsafe { self.element(operand, row, column).write(T::from_f64(value)) }
    }

    fn load<T: Real>(&self, operand: Operand<T>) -> Mat<f64> {
        Mat::from_fn(operand.rows, operand.columns, |row, column| self.read(operand, row, column))
    }

    /// The lower triangle, with zeros above it.
    fn load_lower<T: Real>(&self, operand: Operand<T>) -> Mat<f64> {
        let lower = |row, column| if row < column { 0.0 } else { self.read(operand, row, column) };
        Mat::from_fn(operand.rows, operand.columns, lower)
    }

    fn fill<T: Real>(&self, operand: Operand<T>, value: impl Fn(usize, usize) -> f64) {
        for row in 0..operand.rows {
            for column in 0..operand.columns {
                self.write(operand, row, column, value(row, column));
            }
        }
    }

    fn store<T: Real>(&self, operand: Operand<T>, matrix: MatRef<f64>) {
        self.fill(operand, |row, column| matrix[(row, column)]);
    }

    /// Stores the results and the status 0, or else NaN and the failure's status.
    fn finish<T: Real, const N: usize>(
        &self,
        outputs: [Operand<T>; N],
        outcome: Outcome<[Mat<f64>; N]>,
        status: Operand<i32>,
    ) {
        for (index, output) in outputs.into_iter().enumerate() {
            match &outcome {
                Ok(results) => self.store(output, results[index].as_ref()),
                Err(_) => self.fill(output, |_, _| f64::NAN),
            }
        }
        // SAFETY: each member has one status, which no other thread touches.
        unsafe { self.element(status, 0, 0).write(outcome.err().unwrap_or(0)) }
    }
}
