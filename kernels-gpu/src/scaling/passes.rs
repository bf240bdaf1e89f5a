//! The launches that scale matrices in global memory: [`measure`] finds each column's exponent, and [`rescale`] applies
//! or undoes the shifts that follow from it. With no shift to make in place, `rescale` leaves at once. Where a group of
//! threads has whole columns, `measure` applies the shifts itself.

use super::{EXPONENT_OF_ZERO, Window, exponent, shifted};
use crate::hw::global::Global;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::poison::{NOT_FINITE, OVERFLOW, report_overflow};
use crate::tile::cut::{Cut, Share, THREADS};
use crate::tile::{Batch, Element, Scalar};

/// The shifts of the rows, or of the columns, of a batch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shifts {
    /// A column with each line's exponent less [`EXPONENT_OF_ZERO`]. If it has no rows, there are no shifts.
    pub exponents: Batch<u32>,
    pub window: Window,
    /// 1, or −1 to undo the shifts, or 0 to ignore them.
    pub sign: i32,
}

impl Shifts {
    pub fn of(self, matrix: u32, line: u32) -> i32 {
        let exponents = self.exponents.matrix(matrix);
        let word = exponents.at(line, 0).load_if(line < exponents.rows);
        self.sign * self.window.shift(word as i32 + EXPONENT_OF_ZERO)
    }

    /// The shift of a line with this `exponent`, which is stored if this thread `leads` and there is such a line.
    pub fn record(self, matrix: u32, line: u32, exponent: i32, leads: bool) -> i32 {
        let exponents = self.exponents.matrix(matrix);
        exponents.at(line, 0).store_if(leads & (line < exponents.rows), (exponent - EXPONENT_OF_ZERO) as u32);
        if self.exist() { self.window.shift(exponent) } else { 0 }
    }

    pub fn exist(self) -> bool {
        self.exponents.first.rows > 0
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Measuring<T> {
    pub source: Batch<T>,
    /// Receives the source as it is. It may have no rows.
    pub copy: Batch<T>,
    /// The columns are measured as if the rows had been shifted so.
    pub rows: Shifts,
    /// They are written. If the cut has several parts, they must be zero before.
    pub columns: Shifts,
    /// If it has rows, the cut has one part, and it receives the shifted source. It is the copy, if there is one.
    pub target: Batch<T>,
    /// Whether what lies below the diagonal is left out.
    pub upper: bool,
    /// Set to [`NOT_FINITE`] where the source is not finite. It may have no rows.
    pub status: Batch<i32>,
    pub cut: Cut,
}

/// The largest exponent that each thread has seen.
pub type Memory = [i32; THREADS as usize];

pub fn measure<T: Element>(job: Measuring<T>) {
    let mut share = job.cut.share(job.source);
    share.end = share.end.min(if job.upper { share.column + 1 } else { u32::MAX });
    let Share { matrix, column, end, leads, .. } = share;
    let (mut largest, mut finite) = (EXPONENT_OF_ZERO, true);
    if job.rows.exist() {
        let of_row = |row| job.rows.of(matrix, row);
        share.for_each(job.source, of_row, |_, value, shift| {
            largest = largest.max(exponent(value, shift));
            finite &= value.finite();
        });
    } else {
        let (copy, mut size) = (job.copy.matrix(matrix), T::Real::ZERO);
        let unshifted = |_| 0;
        share.for_each(job.source, unshifted, |row, value, _| {
            copy.at(row, column).store_if(row < end.min(copy.rows), value);
            size = size.larger(value.magnitude());
            finite &= value.finite();
        });
        largest = exponent(size, 0);
    }
    job.status.matrix(matrix).origin.post_if(!finite & (job.status.first.rows > 0), NOT_FINITE);

    // The threads of a column meet first, since atomic operations on one word take turns.
    let largest = job.cut.reduce(share, dynamic_shared_mem::<Memory>(), largest, i32::max);
    let (word, stored) = ((largest - EXPONENT_OF_ZERO) as u32, job.columns.exponents.matrix(matrix).at(column, 0));
    if job.cut.parts == 1 {
        stored.store_if(leads, word);
    } else if leads & (word > 0) {
        stored.raise_to(word);
    }
    let of_column = job.columns.window.shift(largest);
    if (job.target.first.rows > 0) & ((of_column != 0) | job.rows.exist()) {
        let of_element = |row| of_column + job.rows.of(matrix, row);
        share.for_each(job.source, of_element, |row, value, shift| {
            job.target.matrix(matrix).at(row, column).store_if(row < end, shifted(value, shift));
        });
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rescaling<T> {
    pub source: Batch<T>,
    pub target: Batch<T>,
    pub rows: Shifts,
    pub columns: Shifts,
    /// Whether the source is the target.
    pub in_place: bool,
    /// Whether what lies below the diagonal is left alone.
    pub upper: bool,
    /// Only matrices whose status here is positive are written. If it has no rows, all are.
    pub refusals: Batch<i32>,
    /// Receives the overflow of a result that is not finite. It may have no rows.
    pub status: Batch<i32>,
    pub cut: Cut,
}

/// Multiplies each element by 2 to the sum of its row's shift and its column's.
///
/// Of a column that stays as it is, only the first element is checked for overflow. That is the last unknown of a back
/// substitution, and depends on all the others.
#[doc(alias = "lascl")]
pub fn rescale<T: Element>(job: Rescaling<T>) {
    let mut share = job.cut.share(job.source);
    let Share { matrix, column, .. } = share;
    if job.refusals.first.rows > 0 && job.refusals.matrix(matrix).origin.load() <= 0 {
        return;
    }
    let (of_column, is_checked) = (job.columns.of(matrix, column), job.status.first.rows > 0);
    if job.in_place && of_column == 0 && !job.rows.exist() {
        share.end = share.end.min(is_checked.into());
    } else if job.upper {
        share.end = share.end.min(column + 1);
    }
    let (target, mut finite) = (job.target.matrix(matrix), true);
    let of_element = |row| of_column + job.rows.of(matrix, row);
    share.for_each(job.source, of_element, |row, value, shift| {
        let value = shifted(value, shift);
        target.at(row, column).store_if((row < share.end) & (!job.in_place | (shift != 0)), value);
        finite &= value.finite();
    });
    if is_checked && !finite {
        report_overflow(job.status.matrix(matrix).origin);
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Inspection<T> {
    /// The first element of every row is a diagonal element of a triangle, which stands for its whole row and column.
    pub diagonal: Batch<T>,
    /// The shifts of the right-hand sides.
    pub sides: Shifts,
    /// It may have no rows.
    pub status: Batch<i32>,
    /// Two zeroed words. The first is raised if any matrix is extreme, and the second in any case.
    pub flags: Global<u32>,
}

/// Looks for a matrix that is *extreme*: one that has overflowed, has a side with a shift, or has a finite diagonal
/// element that is zero or outside the moderate window. One block for each matrix.
pub fn inspect<T: Scalar>(Inspection { diagonal, sides, status, flags }: Inspection<T>) {
    let (matrix, mut line) = (block_idx_x(), thread_idx_x());
    let mut extreme = status.matrix(matrix).origin.load_if(status.first.rows > 0) == OVERFLOW;
    while line < diagonal.first.rows.max(sides.exponents.first.rows) {
        let element = diagonal.matrix(matrix).load_or_zero(line, 0);
        extreme |=
            (line < diagonal.first.rows) & element.finite() & (Window::moderate::<T>().shift(element.exponent()) != 0);
        extreme |= sides.of(matrix, line) != 0;
        line += THREADS;
    }
    flags.post_if(extreme, 1);
    flags.offset(1).store_if((matrix == 0) & (thread_idx_x() == 0), 1);
}

crate::entry::kernels! {
    /// The instances of [`measure`].
    pub fn measuring -> Measuring<T> {
        f32 {
            scaling_measure_f32: threads THREADS, blocks 4, shared Memory => measure;
        }
        f64 {
            scaling_measure_f64: threads THREADS, blocks 4, shared Memory => measure;
        }
        c64 {
            scaling_measure_c64: threads THREADS, blocks 4, shared Memory => measure;
        }
        c128 {
            scaling_measure_c128: threads THREADS, blocks 3, shared Memory => measure;
        }
    }

    /// The instances of [`rescale`].
    pub fn rescaling -> Rescaling<T> {
        f32 {
            scaling_rescale_f32: threads THREADS, blocks 4, shared () => rescale;
        }
        f64 {
            scaling_rescale_f64: threads THREADS, blocks 4, shared () => rescale;
        }
        c64 {
            scaling_rescale_c64: threads THREADS, blocks 4, shared () => rescale;
        }
        c128 {
            scaling_rescale_c128: threads THREADS, blocks 3, shared () => rescale;
        }
    }

    /// The instance of [`inspect`]. Only the methods for f32 need it.
    pub fn inspecting -> Inspection<T> {
        f32 {
            scaling_inspect_f32: threads THREADS, blocks 4, shared () => inspect;
        }
    }
}
