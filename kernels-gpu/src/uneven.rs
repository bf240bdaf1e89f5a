//! Moves matrices of different shapes, from anywhere in memory, into a batch of one larger shape and back.
//!
//! A list in workspace says where each matrix lies. It arrives in the arguments of [`write_list`], so that a run copies
//! nothing from the host and can be captured in a graph.

use crate::hw::global::Global;
use crate::hw::thread::thread_idx_x;
use crate::tile::cut::{Cut, Share, THREADS};
use crate::tile::{Batch, Element, Matrix};

/// As many entries as fit in the 4 KB that a kernel's arguments may have.
pub const LISTED: usize = 120;

/// A [`Matrix`] as two vectors: its address and shape, and its strides.
pub type Entry = [[u64; 2]; 2];

pub fn entry_of<T>(Matrix { origin, rows, columns, row_stride, column_stride }: Matrix<T>) -> Entry {
    [[origin.address(), u64::from(rows) << 32 | u64::from(columns)], [row_stride as u64, column_stride as u64]]
}

#[inline(always)]
fn matrix_of<T>(entry: Global<Entry>) -> Matrix<T> {
    let ([address, shape], [row_stride, column_stride]) = (entry.at(0).load(), entry.at(1).load());
    let (rows, columns) = ((shape >> 32) as u32, shape as u32);
    Matrix {
        origin: Global::new(address),
        rows,
        columns,
        row_stride: row_stride as i64,
        column_stride: column_stride as i64,
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Listing {
    pub list: Global<[Entry; LISTED]>,
    pub entries: [Entry; LISTED],
}

/// One thread stores every entry: arguments that threads indexed by their numbers would be copied to local memory.
#[inline(always)]
pub fn write_list(job: Listing) {
    if thread_idx_x() == 0 {
        for index in 0..LISTED {
            job.list.at(index as u32).at(0).store(job.entries[index][0]);
            job.list.at(index as u32).at(1).store(job.entries[index][1]);
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Moving<T> {
    /// An entry for each matrix of `padded`, which is its top left corner.
    pub list: Global<Entry>,
    pub padded: Batch<T>,
    /// Whether the listed matrices are read and not written.
    pub gathers: bool,
    /// What a gathered matrix has on the diagonal that starts at its bottom right corner. Other padding is zero.
    pub diagonal: T,
    pub cut: Cut,
}

/// It does no arithmetic, so the instance of a real element moves integers of the same size too.
pub fn move_matrices<T: Element>(job: Moving<T>) {
    let share = job.cut.share(job.padded);
    let (listed, padded) = (matrix_of::<T>(job.list.offset(share.matrix)), job.padded.matrix(share.matrix));
    let (source, target) = if job.gathers { (listed, padded) } else { (padded, listed) };
    let (column, end) = (share.column, if share.column < listed.columns { share.end.min(listed.rows) } else { 0 });
    let store = |row, value, _| target.at(row, column).store_if(row < end, value);
    Share { end, ..share }.for_each(Batch { first: source, count: 1, stride: 0 }, |_| 0, store);

    let mut row = share.first;
    while job.gathers && row < share.end {
        let is_on_diagonal = (row >= listed.rows) & (row + listed.columns == column + listed.rows);
        padded.at(row, column).store_if(row >= end, if is_on_diagonal { job.diagonal } else { T::ZERO });
        row += share.step;
    }
}

crate::entry::kernels! {
    /// The instance of [`write_list`]. It takes no elements, and is listed under f32.
    pub fn listing -> Listing {
        f32 {
            uneven_list: threads 32, blocks 1, shared () => write_list;
        }
    }

    /// The instances of [`move_matrices`].
    pub fn moving -> Moving<T> {
        f32 {
            uneven_move_f32: threads THREADS, blocks 4, shared () => move_matrices;
        }
        f64 {
            uneven_move_f64: threads THREADS, blocks 4, shared () => move_matrices;
        }
        c64 {
            uneven_move_c64: threads THREADS, blocks 4, shared () => move_matrices;
        }
        c128 {
            uneven_move_c128: threads THREADS, blocks 3, shared () => move_matrices;
        }
    }
}
