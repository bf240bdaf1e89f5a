//! The passes that make one real product of a complex one.
//!
//! A complex matrix whose rows are contiguous is also a real one with twice the columns, and likewise for its columns.
//!
//! | A is taken with | the real product | pass |
//! |---|---|---|
//! | twice the columns | is C itself, if B has each row b and then i·b | [`spread`] makes that B before |
//! | twice the rows | has the rows Re(a)·B and Im(a)·B for each row a | [`gather`] adds them afterwards |

use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Batch, Element, Matrix, divide};

pub const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// B or C. It has fewer than 2³² elements.
    pub single: Batch<T>,
    /// It has two rows for each of those.
    pub double: Batch<T>,
    /// Whether A counts as its conjugate, so that −i takes the place of i.
    pub conjugates: bool,
    /// Whether C is added to.
    pub adds: bool,
}

impl<T: Element> Arguments<T> {
    /// This thread's element of `single` and its two of `double`, each as the corner of a matrix that may be empty.
    #[inline(always)]
    fn own(&self) -> (Matrix<T>, Matrix<T>) {
        let (line, column) = divide(block_idx_x() * THREADS + thread_idx_x(), self.single.first.columns);
        let (matrix, row) = divide(line, self.single.first.rows);
        let rows = if matrix < self.single.count { 2 } else { 0 };
        (
            self.single.matrix(matrix).from(row, column).top(rows),
            self.double.matrix(matrix).from(2 * row, column).top(rows),
        )
    }

    #[inline(always)]
    fn turned(&self, value: T) -> T {
        let turned = T::of_parts(-value.imaginary_part(), value.real_part());
        if self.conjugates { -turned } else { turned }
    }
}

pub fn spread<T: Element>(job: Arguments<T>) {
    let (single, double) = job.own();
    let value = single.load_or_zero(0, 0);
    double.store_column([value, job.turned(value)]);
}

pub fn gather<T: Element>(job: Arguments<T>) {
    let (single, double) = job.own();
    let ([of_real, of_imaginary], old) = (double.load_column(), single.origin.load_if(job.adds & (single.rows > 0)));
    single.store_inside(0, 0, old + (of_real + job.turned(of_imaginary)));
}

crate::entry::kernels! {
    /// The instances of [`spread`].
    pub fn spreading -> Arguments<T> {
        c64 {
            multiply_spread_c64: threads THREADS, blocks 4, shared () => spread;
        }
        c128 {
            multiply_spread_c128: threads THREADS, blocks 4, shared () => spread;
        }
    }

    /// The instances of [`gather`].
    pub fn gathering -> Arguments<T> {
        c64 {
            multiply_gather_c64: threads THREADS, blocks 4, shared () => gather;
        }
        c128 {
            multiply_gather_c128: threads THREADS, blocks 4, shared () => gather;
        }
    }
}
