//! The 2-norms of columns, over the whole range of the type.
//!
//! A block takes [`COLUMNS`] columns, and reads them twice: for a scale that keeps the squares in range, and to sum them.

use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::poison::report_overflow;
use crate::scaling::passes::Shifts;
use crate::scaling::shifted;
use crate::tile::{Batch, Matrix, Scalar, divide};

pub const THREADS: u32 = 256;
/// The columns of a block.
pub const COLUMNS: u32 = 8;
const HEIGHT: u32 = THREADS / COLUMNS;

pub type Memory = [[f64; COLUMNS as usize]; HEIGHT as usize];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub a: Batch<T>,
    /// A row for each column of `a`.
    pub norms: Batch<T>,
    /// Each norm is shifted as its column is here.
    pub shifts: Shifts,
    /// Receives the overflow of a norm.
    pub status: Batch<i32>,
}

#[doc(alias = "nrm2")]
pub fn of_columns<T: Scalar>(job: Arguments<T>) {
    let (matrix, group) = divide(block_idx_x(), job.a.first.columns.div_ceil(COLUMNS));
    let (row, column) = (thread_idx_x() / COLUMNS, group * COLUMNS + thread_idx_x() % COLUMNS);
    let mine = job.a.matrix(matrix).from(row, column);
    let scale = f64::power_of_two(-sum_column(mine, f64::abs).exponent());
    let root = sum_column(mine, |value| (value * scale) * (value * scale)).square_root();
    if row == 0 {
        let norm = T::from_f64(shifted(root, job.shifts.of(matrix, column) - scale.exponent()));
        job.norms.matrix(matrix).store_inside(column, 0, norm);
        if !norm.finite() {
            report_overflow(job.status.matrix(matrix).origin);
        }
    }
}

/// The sum of `term` over this thread's column, of which `mine` starts at this thread's first element.
fn sum_column<T: Scalar>(mine: Matrix<T>, term: impl Fn(f64) -> f64) -> f64 {
    /// Loads in flight.
    const TOGETHER: u32 = 8;
    let mut sum = 0.0;
    for round in 0..mine.rows.div_ceil(TOGETHER * HEIGHT) {
        for i in 0..TOGETHER {
            sum += term(mine.load_or_zero((round * TOGETHER + i) * HEIGHT, 0).to_f64());
        }
    }
    let (parts, column) = (dynamic_shared_mem::<Memory>(), thread_idx_x() % COLUMNS);
    parts.at(thread_idx_x() / COLUMNS).at(column).store(sum);
    sync_threads();
    let total = (0..HEIGHT).map(|row| parts.at(row).at(column).load()).sum();
    sync_threads();
    total
}

crate::entry::kernels! {
    /// The instances of [`of_columns`].
    pub fn instances -> Arguments<T> {
        f32 {
            norms_f32: threads THREADS, blocks 1, shared Memory => of_columns;
        }
        f64 {
            norms_f64: threads THREADS, blocks 1, shared Memory => of_columns;
        }
    }
}
