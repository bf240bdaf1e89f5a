//! A matrix's place in shared memory, and the copies between there and global memory.
//!
//! Once factored, a column holds R above the diagonal, and from the diagonal down the vector u of the
//! reflector I − 2·u·uᵀ/(uᵀu). The column's [`Head`] holds the rest. Taking uᵀu from the rounded u, rather than from
//! the column's norm, keeps the reflector orthogonal to about one rounding.
//!
//! The adjoint of a complex reflector is I − 2·u·uᴴ/(uᴴu − 2i·β·Im α). That is unitary whatever the imaginary part of
//! the divisor, which is never the larger.

use super::shape::Shape;
use crate::element::Tag;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Batch, Element, Matrix, Scalar};
use core::marker::PhantomData;

/// The heads put neighbouring columns in different banks, and the padding does the same for neighbouring matrices.
#[repr(C)]
pub struct MatrixMemory<T, const ROWS: usize, const COLUMNS: usize> {
    columns: [ColumnMemory<T, ROWS>; COLUMNS],
    padding: [T; 4],
}

#[repr(C)]
struct ColumnMemory<T, const ROWS: usize> {
    head: [T; HEAD as usize],
    elements: [T; ROWS],
}

const HEAD: u32 = 4;

/// The four numbers that precede a column. Each is stored as an element.
#[derive(Clone, Copy)]
pub struct Head<T: Element> {
    /// u's first element, or zero if the reflector is the identity.
    pub pivot: T,
    /// The divisor less the square of the pivot: for real ones, the sum of the squares of u's other elements. It is
    /// infinity if the reflector is the identity.
    pub squares: T,
    /// R's diagonal, in the scale of the column.
    pub diagonal: T::Real,
    /// The power of two that takes the scale of the column to that of A. NaN if the column is not finite.
    pub scale: T::Real,
}

impl<T: Element> Head<T> {
    /// Zero, or NaN for a failed matrix. It is added to every result.
    pub fn poison(self) -> T {
        T::ZERO.times_real(self.scale)
    }

    /// The sign of R's diagonal, as 1 or −1.
    pub fn sign(self) -> T::Real {
        T::Real::ONE.with_sign_of(self.diagonal)
    }

    /// The factor that takes u to LAPACK's v.
    pub fn inverse_pivot(self) -> T {
        let inverse = |pivot: T| match T::IS_COMPLEX {
            true => pivot.conjugate().times_real(reciprocal(pivot.absolute_square())),
            false => T::of_real(reciprocal(pivot.real_part())),
        };
        if self.pivot == T::ZERO { T::ZERO } else { inverse(self.pivot) }
    }

    /// 2/(vᵀv), or its complex counterpart, for the v that the rounded [`inverse_pivot`](Self::inverse_pivot) gives.
    pub fn tau(self) -> T {
        let inverse = self.inverse_pivot();
        let divisor = (self.squares * inverse).fma(inverse.conjugate(), T::ONE);
        let tau = over_divisor(2.0, divisor, reciprocal).conjugate();
        self.poison() + if self.pivot == T::ZERO { T::ZERO } else { tau }
    }
}

/// `1/x`, almost always correctly rounded, for an `x` far from both ends of the range.
fn reciprocal<T: Scalar>(x: T) -> T {
    let guess = x.quick_reciprocal();
    guess.fma((-x).fma(guess, T::ONE), guess)
}

/// `numerator / divisor`, by a real `reciprocal`. The divisor's real part is the larger, and may be infinite.
fn over_divisor<T: Element>(numerator: f64, divisor: T, reciprocal: impl Fn(T::Real) -> T::Real) -> T {
    let (numerator, real) = (T::Real::from_f64(numerator), divisor.real_part());
    if !T::IS_COMPLEX {
        return T::of_real(numerator * reciprocal(real));
    }
    let slope = divisor.imaginary_part() * real.quick_reciprocal();
    let quotient = numerator * reciprocal(slope.fma(divisor.imaginary_part(), real));
    T::of_parts(quotient, -slope * quotient)
}

/// One matrix.
#[derive(Clone, Copy)]
pub struct SharedMatrix<T, S> {
    start: Shared<T>,
    shape: PhantomData<S>,
}

impl<T: Element, S: Shape> SharedMatrix<T, S> {
    /// The distance between columns.
    const PITCH: u32 = HEAD + S::ROWS;

    pub fn at(self, row: u32, column: u32) -> Shared<T> {
        self.start.offset(column * Self::PITCH + (Self::PITCH - S::ROWS) + row)
    }

    /// The four elements from `(row, column)` down.
    pub fn run(self, row: u32, column: u32) -> [T; 4] {
        load_four(self.at(row, column))
    }

    pub fn set_run(self, row: u32, column: u32, run: [T; 4]) {
        store_four(self.at(row, column), run);
    }

    pub fn set_run_if(self, wanted: bool, row: u32, column: u32, run: [T; 4]) {
        // Gathering larger elements into vectors would cost more moves than it saves stores.
        match T::TAG {
            Tag::F32 => self.at(row, column).cast().store_if(wanted, run.map(|element| element.converted::<f32>())),
            Tag::F64 | Tag::C64 | Tag::C128 => {
                for i in 0..4 {
                    self.at(row, column).offset(i).store_if(wanted, run[i as usize]);
                }
            }
        }
    }

    pub fn head(self, column: u32) -> Head<T> {
        let [pivot, squares, diagonal, scale] = load_four::<T>(self.reflector(column).cast());
        Head { pivot, squares, diagonal: diagonal.real_part(), scale: scale.real_part() }
    }

    pub fn set_head(self, column: u32, Head { pivot, squares, diagonal, scale }: Head<T>) {
        store_four(self.reflector(column).cast(), [pivot, squares, T::of_real(diagonal), T::of_real(scale)]);
    }

    /// The `pivot` and `squares` of a head.
    pub fn reflector(self, column: u32) -> Shared<[T; 2]> {
        self.start.offset(column * Self::PITCH).cast()
    }

    /// The `diagonal` of a head.
    pub fn diagonal(self, column: u32) -> Shared<T> {
        self.reflector(column).offset(1).cast()
    }

    /// The `scale` of a head, which can be read while other threads write the rest.
    pub fn scale(self, column: u32) -> T::Real {
        self.diagonal(column).offset(1).cast().load()
    }

    /// The factor of u·uᴴ in the reflector of `column`, or in its `adjoint`.
    pub fn weight(self, column: u32, adjoint: bool) -> T {
        let [pivot, squares] = self.reflector(column).load();
        let divisor = T::of_parts(pivot.add_square_to(squares.real_part()), squares.imaginary_part());
        over_divisor(-2.0, divisor, Scalar::quick_reciprocal).conjugate_if(!adjoint)
    }
}

/// The matrices of a block, which all its threads copy together.
///
/// A warp copies patches of 4 rows by 8 columns. Those meet no bank twice, and use whole sectors of global memory if
/// the matrix is stored by rows, and half sectors if by columns.
#[derive(Clone, Copy)]
pub struct SharedMatrices<T, S>(PhantomData<(T, S)>);

impl<T: Element, S: Shape> SharedMatrices<T, S> {
    /// The size of one matrix.
    const BYTES: u32 = size_of::<S::Memory<T>>() as u32 / S::TEAMS;
    const PATCH_ROWS: u32 = 4;
    const PATCH_COLUMNS: u32 = 1 << (S::COLUMNS | 8).trailing_zeros();
    /// The most of the block's patches that go evenly into the columns.
    const ABREAST: u32 = {
        let mut count = S::THREADS / (Self::PATCH_ROWS * Self::PATCH_COLUMNS);
        while !S::COLUMNS.is_multiple_of(count * Self::PATCH_COLUMNS) {
            count -= 1;
        }
        count
    };
    /// How many patches down a column are in flight together.
    const DEPTH: u32 = if S::ROWS < 32 {
        S::ROWS / 4
    } else if S::ROWS.is_multiple_of(32) {
        8
    } else {
        4
    };

    pub fn new() -> Self {
        SharedMatrices(PhantomData)
    }

    pub fn of(self, team: u32) -> SharedMatrix<T, S> {
        SharedMatrix { start: dynamic_shared_mem::<T>().offset_bytes(team * Self::BYTES), shape: PhantomData }
    }

    /// Fills the rooms from `batch`, which is not conjugated, with zeros around each matrix, and waits for the block.
    pub fn load(self, batch: Batch<T>, margin: u32) {
        let Matrix { row_stride, column_stride, .. } = batch.first;
        self.for_each_line(batch, margin, |to, from, Line { row, rows, present }| {
            let mut from = from.offset(-i64::from(margin) * (row_stride + column_stride));
            for patch in 0..S::ROWS / Self::PATCH_ROWS {
                let down = patch * Self::PATCH_ROWS;
                copy_async(to.offset(down), from, present & (row.wrapping_add(down) < rows));
                from = from.offset(row_stride * i64::from(Self::PATCH_ROWS));
            }
        });
        commit_copies();
        wait_copies::<0>();
        sync_threads();
    }

    /// Waits for the block, and copies what follows the `margin` of each room to `batch`.
    pub fn store(self, batch: Batch<T>, margin: u32) {
        let height = Self::DEPTH * Self::PATCH_ROWS;
        sync_threads();
        self.for_each_line(batch, 0, |from, mut to, Line { row, rows, present }| {
            let (mut from, mut rows) =
                (from.offset(margin * (SharedMatrix::<T, S>::PITCH + 1)), rows as i32 - row as i32);
            loop {
                let is_inside = |patch: u32| present & (((patch * Self::PATCH_ROWS) as i32) < rows);
                let mut elements = [T::ZERO; 8];
                for patch in 0..Self::DEPTH {
                    elements[patch as usize] = from.offset(patch * Self::PATCH_ROWS).load_or(is_inside(patch), T::ZERO);
                }
                for patch in 0..Self::DEPTH {
                    to.store_if(is_inside(patch), elements[patch as usize]);
                    to = to.offset(batch.first.row_stride * i64::from(Self::PATCH_ROWS));
                }
                (from, rows) = (from.offset(height), rows - height as i32);
                if height == S::ROWS || rows <= 0 {
                    break;
                }
            }
        });
    }

    /// Visits each column of a room of which this thread copies every fourth element. `visit` gets the first such element, the
    /// one with the same indices in `batch`, and what a matrix with this `margin` has there.
    fn for_each_line(self, batch: Batch<T>, margin: u32, visit: impl Fn(Shared<T>, Global<T>, Line)) {
        let (thread, patch_size) = (thread_idx_x() % S::THREADS, Self::PATCH_ROWS * Self::PATCH_COLUMNS);
        // The block's patches lie side by side, and those that are left over go to further matrices, if there are any.
        let (patches, abreast) = (S::THREADS / patch_size, Self::ABREAST);
        let (width, teams) = (abreast * Self::PATCH_COLUMNS, (patches / abreast).min(S::TEAMS));
        let (team, row) = (thread / patch_size / abreast, thread % patch_size / Self::PATCH_COLUMNS);
        if patches > teams * abreast && team >= teams {
            return;
        }
        let first_column = thread / patch_size % abreast * Self::PATCH_COLUMNS + thread % Self::PATCH_COLUMNS;
        let index = block_idx_x() * S::TEAMS + team;
        let (shared, mut top) = (self.of(team).at(row, first_column), batch.matrix(index).at(row, first_column));
        for across in 0..S::COLUMNS / width {
            let inside = (first_column + across * width).wrapping_sub(margin) < batch.first.columns;
            let (rows, mut global) = (if inside { batch.first.rows } else { 0 }, top);
            for turn in 0..S::TEAMS.div_ceil(teams) {
                let present = S::TEAMS == 1 || ((turn * teams) as i32) < batch.count as i32 - index as i32;
                let shared = shared.offset(across * width * SharedMatrix::<T, S>::PITCH);
                let line = Line { row: row.wrapping_sub(margin), rows, present };
                visit(shared.offset_bytes(turn * teams * Self::BYTES), global, line);
                global = global.offset(batch.stride * i64::from(teams));
            }
            top = top.offset(batch.first.column_stride * i64::from(width));
        }
    }
}

/// What a matrix has of a thread's elements in one column of its room.
struct Line {
    /// The row of the first. It wraps around above the matrix.
    row: u32,
    /// Those of the matrix, or 0 outside its columns.
    rows: u32,
    /// Whether the batch has that matrix.
    present: bool,
}
