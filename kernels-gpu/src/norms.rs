//! The 2-norms of columns, or of parts of them, over the whole range of the type.
//!
//! Each element is read twice: for a scale that keeps the squares in range, and to sum them.

use crate::hw::shared::dynamic_shared_mem;
use crate::poison::report_overflow;
use crate::scaling::passes::Shifts;
use crate::scaling::shifted;
use crate::tile::cut::{Cut, THREADS};
use crate::tile::{Batch, Element, Scalar};

/// Each thread's largest magnitude, and each one's sum of squares.
pub type Memory = [[f64; THREADS as usize]; 2];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Batch<T>,
    /// A row for each part of the cut, and a column for each of `a`.
    pub norms: Batch<T::Real>,
    /// The same in f64. Either may have no rows.
    pub wide_norms: Batch<f64>,
    /// Each norm is shifted as its column is here.
    pub shifts: Shifts,
    /// Receives the overflow of a norm. It may have no rows.
    pub status: Batch<i32>,
    pub cut: Cut,
}

#[doc(alias = "nrm2")]
pub fn of_columns<T: Element>(job: Arguments<T>) {
    let (share, memory) = (job.cut.share(job.a), dynamic_shared_mem::<Memory>());
    let (mut largest, mut squares) = (T::Real::ZERO, 0.0);
    share.for_each(job.a, |_| 0, |_, value, _| largest = largest.larger(value.magnitude()));
    let scale = f64::power_of_two(-job.cut.reduce(share, memory.at(0), largest.to_f64(), f64::larger).exponent());
    share.for_each(
        job.a,
        |_| 0,
        |_, value, _| squares = value.converted::<T::Wide>().times_real(scale).add_square_to(squares),
    );
    let root = job.cut.reduce(share, memory.at(1), squares, |left, right| left + right).square_root();
    if share.leads {
        let wide = shifted(root, job.shifts.of(share.matrix, share.column) - scale.exponent());
        let norm = T::Real::from_f64(wide);
        job.wide_norms.matrix(share.matrix).store_inside(share.part, share.column, wide);
        job.norms.matrix(share.matrix).store_inside(share.part, share.column, norm);
        if !norm.finite() & (job.status.first.rows > 0) {
            report_overflow(job.status.matrix(share.matrix).origin);
        }
    }
}

crate::entry::kernels! {
    /// The instances of [`of_columns`].
    pub fn instances -> Arguments<T> {
        f32 {
            norms_f32: threads THREADS, blocks 4, shared Memory => of_columns;
        }
        f64 {
            norms_f64: threads THREADS, blocks 4, shared Memory => of_columns;
        }
        c64 {
            norms_c64: threads THREADS, blocks 4, shared Memory => of_columns;
        }
        c128 {
            norms_c128: threads THREADS, blocks 4, shared Memory => of_columns;
        }
    }
}
