//! The `cpu` device: each matrix is copied to f64, worked on there, and rounded to its output.
//!
//! The cores share out the batch, or the products of one matrix when there are few.

pub mod cholesky;
pub mod householder;
pub mod least_squares;
mod rank;
mod scaling;

pub use householder::Householder;

use crate::memory::require_host_memory;
use crate::plan::{Bindings, Operand};
use crate::{Element, Real};
use faer::{Mat, MatRef, Par};
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};
use rayon::prelude::*;

/// A matrix's results, or its non-zero status.
type Outcome<T> = Result<T, i32>;

/// Below this many elements, waking other threads costs more than they give to one matrix.
const FEWEST_ELEMENTS_TO_SHARE: usize = 128 * 128;

/// The size of a job's work.
#[derive(Clone, Copy)]
pub struct Footprint {
    batch: usize,
    /// The elements of one matrix of the first operand.
    first: usize,
    /// The elements that are held in f64 for one matrix.
    held: usize,
}

impl Footprint {
    /// That of a job which holds a copy of each of `operands`.
    pub fn of<T>(operands: &[Operand<T>]) -> Footprint {
        let elements = |operand: &Operand<T>| operand.rows * operand.columns;
        Footprint { batch: operands[0].batch, first: elements(&operands[0]), held: operands.iter().map(elements).sum() }
    }

    /// About how much memory [`run`] allocates.
    pub fn bytes(self) -> usize {
        self.held * size_of::<f64>() * self.batch.min(rayon::current_num_threads())
    }
}

/// Has `work` compute each member of a batch in host memory.
///
/// # Safety
/// The addresses hold the operands that `work` names, nothing else touches those that it writes meanwhile, and no two
/// of their elements overlap.
pub unsafe fn run(footprint: Footprint, at: &Bindings, work: impl Fn(&Member) + Sync) -> crate::Result<()> {
    require_host_memory(footprint.bytes())?;
    let is_shared = footprint.batch < rayon::current_num_threads() && footprint.first >= FEWEST_ELEMENTS_TO_SHARE;
    let threads = if is_shared { Par::rayon(0) } else { Par::Seq };
    (0..footprint.batch).into_par_iter().for_each(|index| work(&Member { at, index, threads }));
    Ok(())
}

pub fn finite(matrix: Mat<f64>) -> Outcome<Mat<f64>> {
    if matrix.is_all_finite() { Ok(matrix) } else { Err(NOT_FINITE) }
}

/// One member of the batch. Only [`run`] makes these, under its promise that the addresses are valid.
pub struct Member<'a> {
    at: &'a Bindings<'a>,
    index: usize,
    /// The threads that its products may use.
    pub threads: Par,
}

impl Member<'_> {
    fn element<T>(&self, operand: Operand<T>, row: usize, column: usize) -> *mut T {
        let skipped = self.index as isize * operand.batch_stride
            + row as isize * operand.row_stride
            + column as isize * operand.column_stride;
        (self.at.address(operand.buffer) as *mut T).wrapping_byte_offset(operand.offset_bytes).wrapping_offset(skipped)
    }

    pub fn read<T: Real>(&self, operand: Operand<T>, row: usize, column: usize) -> f64 {
        // SAFETY: every caller stays within the operand's shape.
        as_seen(operand, unsafe { self.element(operand, row, column).read() }).to_f64()
    }

    pub fn write<T: Real>(&self, operand: Operand<T>, row: usize, column: usize, value: f64) {
        // SAFETY: every caller stays within the operand's shape, and no other thread has this member.
        unsafe { self.element(operand, row, column).write(as_seen(operand, T::from_f64(value))) }
    }

    pub fn load<T: Real>(&self, operand: Operand<T>) -> Mat<f64> {
        Mat::from_fn(operand.rows, operand.columns, |row, column| self.read(operand, row, column))
    }

    /// The lower triangle, with zeros above it.
    pub fn load_lower<T: Real>(&self, operand: Operand<T>) -> Mat<f64> {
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

    pub fn store<T: Real>(&self, operand: Operand<T>, matrix: MatRef<f64>) {
        self.fill(operand, |row, column| matrix[(row, column)]);
    }

    /// Stores the results and the status 0, or else NaN and the failure's status. A result beyond `T`'s range fails.
    pub fn finish<T: Real, const N: usize>(
        &self,
        outputs: [Operand<T>; N],
        outcome: Outcome<[Mat<f64>; N]>,
        status: Operand<i32>,
    ) {
        let fits = |result: &Mat<f64>| result.col_iter().all(|it| it.iter().all(|&value| T::from_f64(value).finite()));
        let outcome = outcome.and_then(|results| if results.iter().all(fits) { Ok(results) } else { Err(OVERFLOW) });
        for (index, output) in outputs.into_iter().enumerate() {
            match &outcome {
                Ok(results) => self.store(output, results[index].as_ref()),
                Err(_) => self.fill(output, |_, _| f64::NAN),
            }
        }
        self.set_status(status, outcome.err().unwrap_or(0));
    }

    pub fn set_status(&self, statuses: Operand<i32>, status: i32) {
        // SAFETY: each member has one status, which no other thread touches.
        unsafe { self.element(statuses, 0, 0).write(status) }
    }
}

/// Turns a value in memory into that of `operand`, or back.
fn as_seen<T: Element>(operand: Operand<T>, value: T) -> T {
    if operand.is_conjugated { value.conjugate() } else { value }
}
