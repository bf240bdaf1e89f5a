//! The launches that scale matrices in global memory: [`measure`] finds each column's exponent, and [`rescale`] applies
//! or undoes the shifts that follow from it. With no shift to make in place, `rescale` leaves at once.

use super::{EXPONENT_OF_ZERO, Window, exponent, shifted};
use crate::hw::global::Global;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::poison::{NOT_FINITE, OVERFLOW, report_overflow};
use crate::tile::{Batch, Matrix, Scalar, divide};

pub const THREADS: u32 = 256;
/// The loads that a thread has in flight.
pub const DEPTH: u32 = 8;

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

    pub fn exist(self) -> bool {
        self.exponents.first.rows > 0
    }
}

/// How a matrix is dealt to blocks. Each takes `rows` rows of 2^`width_bits` columns, and a thread stays in one column.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cut {
    pub width_bits: u32,
    pub rows: u32,
    /// The blocks down a column.
    pub parts: u32,
    /// Not zero if neighbouring lanes take neighbouring rows, rather than columns.
    pub downwards: u32,
}

/// A thread's elements of one column: from the row `first` to before `end`, `step` rows apart.
#[derive(Clone, Copy)]
pub struct Share {
    pub matrix: u32,
    pub column: u32,
    pub first: u32,
    pub end: u32,
    pub step: u32,
    /// The thread's place among those of its block, counted along the rows.
    pub place: u32,
}

impl Cut {
    pub fn share<T>(self, shape: Matrix<T>) -> Share {
        let (width, step, thread) = (1 << self.width_bits, THREADS >> self.width_bits, thread_idx_x());
        let (rest, across) = divide(block_idx_x(), (shape.columns + width - 1) >> self.width_bits);
        let (matrix, down) = divide(rest, self.parts);
        let (row, column) = if self.downwards != 0 {
            (thread & (step - 1), thread >> step.trailing_zeros())
        } else {
            (thread >> self.width_bits, thread & (width - 1))
        };
        let (top, place, column) = (down * self.rows, row * width + column, across * width + column);
        let end = if column < shape.columns { shape.rows.min(top + self.rows) } else { 0 };
        Share { matrix, column, first: top + row, end, step, place }
    }
}

impl Share {
    /// Visits each element with its row and that row's `shift`. The last round may visit zeros in rows from `end` on.
    pub fn for_each<T: Scalar>(self, source: Batch<T>, shift: impl Fn(u32) -> i32, mut visit: impl FnMut(u32, T, i32)) {
        let (source, mut row) = (source.matrix(self.matrix), self.first);
        while row < self.end {
            let mut loaded = [(T::ZERO, 0); DEPTH as usize];
            for i in 0..DEPTH {
                let row = row + i * self.step;
                loaded[i as usize] = (source.at(row, self.column).load_if(row < self.end), shift(row));
            }
            for i in 0..DEPTH {
                let (value, shift) = loaded[i as usize];
                visit(row + i * self.step, value, shift);
            }
            row += DEPTH * self.step;
        }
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
    /// Zeroed, and then those of the columns' [`Shifts`].
    pub exponents: Batch<u32>,
    /// Set to [`NOT_FINITE`] where the source is not finite. It may have no rows.
    pub status: Batch<i32>,
    pub cut: Cut,
}

/// The largest exponent that each thread has seen.
pub type Memory = [i32; THREADS as usize];

pub fn measure<T: Scalar>(job: Measuring<T>) {
    let share = job.cut.share(job.source.first);
    let Share { matrix, column, end, place, .. } = share;
    let (mut largest, mut finite) = (EXPONENT_OF_ZERO, true);
    if job.rows.exist() {
        let of_row = |row| job.rows.of(matrix, row);
        share.for_each(job.source, of_row, |_, value, shift| {
            largest = largest.max(exponent(value, shift));
            finite &= value.finite();
        });
    } else {
        let (copy, mut size) = (job.copy.matrix(matrix), T::ZERO);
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
    let (memory, width, mut half) = (dynamic_shared_mem::<Memory>(), 1 << job.cut.width_bits, THREADS / 2);
    while half >= width {
        memory.at(place).store_if((half <= place) & (place < 2 * half), largest);
        sync_threads();
        if place < half {
            largest = largest.max(memory.at(place + half).load());
        }
        half /= 2;
    }
    if place < width && largest > EXPONENT_OF_ZERO {
        job.exponents.matrix(matrix).at(column, 0).raise_to((largest - EXPONENT_OF_ZERO) as u32);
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
pub fn rescale<T: Scalar>(job: Rescaling<T>) {
    let mut share = job.cut.share(job.source.first);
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
    }

    /// The instances of [`rescale`].
    pub fn rescaling -> Rescaling<T> {
        f32 {
            scaling_rescale_f32: threads THREADS, blocks 4, shared () => rescale;
        }
        f64 {
            scaling_rescale_f64: threads THREADS, blocks 4, shared () => rescale;
        }
    }

    /// The instance of [`inspect`]. Only the methods for f32 need it.
    pub fn inspecting -> Inspection<T> {
        f32 {
            scaling_inspect_f32: threads THREADS, blocks 4, shared () => inspect;
        }
    }
}
