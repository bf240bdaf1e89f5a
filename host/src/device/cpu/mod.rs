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
mod member;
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
pub use member::Member;
pub use reflectors::ImplicitQ;
pub use vector::multiply;

use crate::Element;
use crate::memory::require_host_memory;
use crate::plan::{Bindings, Operand};
use elementwise::is_finite;
use faer::{MatRef, Par};
use kernels_gpu::hw::Plain;
use kernels_gpu::poison::NOT_FINITE;
use rayon::prelude::*;

/// A matrix's results, or its non-zero status.
pub type Outcome<T> = Result<T, i32>;

/// A result, and real numbers that go with it, such as norms.
pub type WithReals<W> = (Matrix<W>, Matrix<f64>);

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
    /// The elements that are held for one matrix, at most, counted in f64.
    held: usize,
}

impl Footprint {
    /// That of a job which holds a copy of each of `operands`.
    pub fn of<T: Plain>(operands: &[Operand<T>]) -> Footprint {
        let parts = 1 + usize::from(T::HAS_CONJUGATE);
        let elements = |operand: &Operand<T>| operand.rows * operand.columns;
        Footprint {
            batch: operands[0].batch,
            first: elements(&operands[0]),
            held: parts * operands.iter().map(elements).sum::<usize>(),
        }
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
    let each = |index| work(&Member::new(at, index, threads));
    if rayon::current_num_threads() == 1 || footprint.batch * footprint.held < FEWEST_ELEMENTS_TO_SHARE {
        (0..footprint.batch).for_each(each);
    } else {
        (0..footprint.batch).into_par_iter().with_min_len(share).for_each(each);
    }
    Ok(())
}

/// An f64 copy of an input that must be finite.
pub fn finite_copy<T: Element>(input: MatRef<T>) -> Outcome<Matrix<T::Double>> {
    let matrix = Matrix::copy_of(input);
    if is_finite(matrix.view()) { Ok(matrix) } else { Err(NOT_FINITE) }
}
