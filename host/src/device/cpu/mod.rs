//! The `cpu` device. A factorisation works on an f64 copy of each matrix, and rounds to its output. An operation that
//! is given its factor reads that where it lies, and works in the output, in the element's own arithmetic.
//!
//! The cores share out the batch, or the products of one matrix when there are few.

pub mod cholesky;
mod elementwise;
mod householder;
pub mod inverse;
pub mod least_norm;
pub mod least_squares;
mod matrix;
pub mod pivoted_cholesky;
pub mod pivoted_qr;
mod rank;
mod reflectors;
mod scaling;
pub mod triangular;
pub mod update;
mod vector;
pub mod weighted;

pub use householder::Householder;
pub use matrix::{Matrix, Scratch};
pub use reflectors::ImplicitQ;
pub use vector::multiply;

use crate::Real;
use crate::memory::require_host_memory;
use crate::plan::{Bindings, Operand};
use elementwise::{copy, is_finite};
use faer::{MatMut, MatRef, Par};
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};
use rayon::prelude::*;

/// A matrix's results, or its non-zero status.
pub type Outcome<T> = Result<T, i32>;

/// Below this many elements, waking other threads costs more than they give.
const FEWEST_ELEMENTS_TO_SHARE: usize = 128 * 128;

/// A thread takes at least so many elements of a batch at a time.
const FEWEST_ELEMENTS_OF_A_SHARE: usize = 2048;

/// The size of a job's work.
#[derive(Clone, Copy)]
pub struct Footprint {
    batch: usize,
    /// The elements of one matrix of the first operand.
    first: usize,
    /// The elements that are held in f64 for one matrix, at most.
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
    let share = FEWEST_ELEMENTS_OF_A_SHARE.div_ceil(footprint.held.max(1));
    let each = |index| work(&Member { at, index, threads });
    if rayon::current_num_threads() == 1 || footprint.batch * footprint.held < FEWEST_ELEMENTS_TO_SHARE {
        (0..footprint.batch).for_each(each);
    } else {
        (0..footprint.batch).into_par_iter().with_min_len(share).for_each(each);
    }
    Ok(())
}

/// An f64 copy of an input that must be finite.
pub fn finite_copy<T: Real>(input: MatRef<T>) -> Outcome<Matrix> {
    let matrix = Matrix::copy_of(input);
    if is_finite(matrix.view()) { Ok(matrix) } else { Err(NOT_FINITE) }
}

/// One member of the batch. Only [`run`] makes these, under its promise that the addresses are valid.
pub struct Member<'a> {
    at: &'a Bindings<'a>,
    index: usize,
    /// The threads that its products may use.
    pub threads: Par,
}

impl Member<'_> {
    /// This member's first element.
    #[inline]
    fn start<T>(&self, operand: Operand<T>) -> *mut T {
        if operand.rows == 0 || operand.columns == 0 {
            return std::ptr::dangling_mut();
        }
        let first = (self.at.address(operand.buffer) as *mut T).wrapping_byte_offset(operand.offset_bytes);
        first.wrapping_offset(self.index as isize * operand.batch_stride)
    }

    /// An input, where it lies. One that an output replaces must not be used once that is written.
    #[inline]
    pub fn input<T: Real>(&self, operand: Operand<T>) -> MatRef<'_, T> {
        let Operand { rows, columns, row_stride, column_stride, .. } = operand;
        // SAFETY: the promise of `run`.
        unsafe { MatRef::from_raw_parts(self.start(operand), rows, columns, row_stride, column_stride) }
    }

    /// An output, where it lies. A job holds one view of it at a time.
    #[inline]
    pub fn output<T: Real>(&self, operand: Operand<T>) -> MatMut<'_, T> {
        let Operand { rows, columns, row_stride, column_stride, .. } = operand;
        // SAFETY: the promise of `run`, and no other thread has this member.
        unsafe { MatMut::from_raw_parts_mut(self.start(operand), rows, columns, row_stride, column_stride) }
    }

    /// An output that starts as a copy of `input`, or is that input.
    pub fn output_from<T: Real>(&self, input: Operand<T>, output: Operand<T>) -> MatMut<'_, T> {
        if self.start(input) != self.start(output) {
            self.store(output, self.input(input));
        }
        self.output(output)
    }

    /// The elements of an input of one column.
    pub fn vector<T: Real>(&self, operand: Operand<T>) -> Scratch<T> {
        let column = self.input(operand);
        Scratch::from_fn(operand.rows, |i| column[(i, 0)])
    }

    pub fn store<S: Real, T: Real>(&self, operand: Operand<T>, matrix: MatRef<S>) {
        copy(matrix, self.output(operand));
    }

    /// Stores the results and the status 0, or else NaN and the failure's status. A result beyond `T`'s range fails.
    ///
    /// It returns whether the matrix succeeded.
    pub fn finish<T: Real, const N: usize>(
        &self,
        outputs: [Operand<T>; N],
        outcome: Outcome<[Matrix; N]>,
        status: Operand<i32>,
    ) -> bool {
        let fits = |(&output, result): (&Operand<T>, &Matrix)| {
            self.store(output, result.view());
            is_finite(self.output(output).as_ref())
        };
        let code = match &outcome {
            Ok(results) if outputs.iter().zip(results).all(fits) => 0,
            Ok(_) => OVERFLOW,
            Err(code) => *code,
        };
        if code != 0 {
            outputs.into_iter().for_each(|output| self.output(output).fill(T::NAN));
        }
        self.set_status(status, code);
        code == 0
    }

    /// Stores a permutation, or the one number that is a rank.
    pub fn store_indices(&self, operand: Operand<i64>, indices: impl IntoIterator<Item = usize>) {
        for (row, index) in (0..operand.rows).zip(indices) {
            // SAFETY: the promise of `run`, and no other thread has this member.
            unsafe { self.start(operand).offset(row as isize * operand.row_stride).write(index as i64) }
        }
    }

    pub fn set_status(&self, statuses: Operand<i32>, status: i32) {
        // SAFETY: each member has one status, which no other thread touches.
        unsafe { self.start(statuses).write(status) }
    }
}
