//! A crew of lanes factors one matrix of at most `ORDER` rows in plain arithmetic, right-looking, and solves with it.
//!
//! Rows are dealt to the members in turn, and each holds its `SLOTS` rows in registers. A step scales a column, and passes
//! it round through shared memory. The matrix comes and goes through a packed triangle there, so global memory is read and
//! written along whichever axis is contiguous. Warps never meet.

use super::block::inverse_root;
use super::failure::Failure;
use super::substitution::{Factor, solve};
use super::{Arguments, lift_for};
use crate::element::Tag;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, thread_idx_x};
use crate::hw::warp::{lane_id, sync_warp, warp_any, warp_shuffle_xor};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::times_power;
use crate::tile::fragment::load_four;
use crate::tile::{Crew, Element, Matrix};
use core::ops::Range;

pub const THREADS: u32 = 64;

/// The members of a crew. Their last rows may lie beyond the `order`.
const fn members(order: usize, slots: usize) -> usize {
    order.div_ceil(slots).next_power_of_two()
}

/// The matrices of a block.
pub const fn matrices(order: usize, slots: usize) -> usize {
    THREADS as usize / members(order, slots)
}

/// The elements of a matrix's [`Triangle`], in whole vectors.
const fn pitch(order: usize, slots: usize) -> usize {
    let rows = members(order, slots) * slots;
    (2 * rows + rows * (rows + 1) / 2).next_multiple_of(4)
}

/// The elements of a block's shared memory.
pub const fn elements(order: usize, slots: usize) -> usize {
    matrices(order, slots) * pitch(order, slots)
}

/// A matrix's part of shared memory: a column for even steps, one for odd steps, and then the triangle, row by row.
#[derive(Clone, Copy)]
struct Triangle<T, const ORDER: usize, const SLOTS: usize>(Shared<T>);

impl<T: Element, const ORDER: usize, const SLOTS: usize> Factor for Triangle<T, ORDER, SLOTS> {
    type Element = T;
    const ROOM: u32 = Self::CREW.size * SLOTS as u32;
    const CREW: Crew = Crew { size: members(ORDER, SLOTS) as u32, stride: 1 };

    #[inline(always)]
    fn place(self, row: u32, column: u32) -> Shared<T> {
        self.0.offset(2 * Self::ROOM + row * (row + 1) / 2 + column)
    }
}

pub fn factor<T: Element, const ORDER: usize, const SLOTS: usize>(arguments: Arguments<T>) {
    let crew = Triangle::<T, ORDER, SLOTS>::CREW;
    let number = thread_idx_x() / crew.size;
    let triangle = Triangle::<T, ORDER, SLOTS>(dynamic_shared_mem::<T>().offset(number * pitch(ORDER, SLOTS) as u32));
    // A crew that has no matrix still takes part in its warp's steps. It touches no global memory.
    let index = block_idx_x() * matrices(ORDER, SLOTS) as u32 + number;
    let exists = index < arguments.a.count;
    let own = |matrix: Matrix<T>| matrix.top(if exists { u32::MAX } else { 0 });
    let (order, [a, l, b, x]) =
        (arguments.a.first.rows, [arguments.a, arguments.l, arguments.b, arguments.x].map(|all| all.matrix(index)));

    triangle.fetch(own(a));
    let lifts = triangle.prepare_diagonal(arguments.jitter, if exists { order } else { 0 });
    triangle.shift(lifts, lifts);
    triangle.eliminate(order, own(l));
    triangle.shift(lifts.map(|lift| -lift), [0; SLOTS]);

    let mut failure = Failure::NONE;
    for row in Triangle::<T, ORDER, SLOTS>::rows() {
        let is_sound = triangle.place(row, row).load().real_part() > T::Real::ZERO;
        failure.note(!is_sound & (row < order), row as i32 + 1);
    }
    for side in rolled(0..b.columns) {
        for row in Triangle::<T, ORDER, SLOTS>::rows() {
            failure.note(!own(b).load_or_zero(row, side).finite(), NOT_FINITE);
        }
        let sides = Matrix { columns: u32::from(exists), ..b.from(0, side) };
        failure.note(!solve(triangle, sides, own(x).from(0, side)), OVERFLOW);
    }
    let status = Failure(crew.reduce(failure.0, |own, partner| own.max(warp_shuffle_xor(own, partner)))).status();
    arguments.status.matrix(index).origin.store_if(exists & (crew.member() == 0), status);
    if warp_any((status != 0) | (lifts != [0; SLOTS])) {
        triangle.store_again(own(l), status != 0);
    }
    for side in rolled(0..if status == 0 { 0 } else { x.columns }) {
        for row in Triangle::<T, ORDER, SLOTS>::rows() {
            own(x).store_inside(row, side, T::NAN);
        }
    }
}

impl<T: Element, const ORDER: usize, const SLOTS: usize> Triangle<T, ORDER, SLOTS> {
    /// This member's rows.
    #[inline(always)]
    fn rows() -> [u32; SLOTS] {
        Self::rows_of(lane_id())
    }

    #[inline(always)]
    fn rows_of(lane: u32) -> [u32; SLOTS] {
        core::array::from_fn(|slot| Self::CREW.size * slot as u32 + lane % Self::CREW.size)
    }

    #[inline(always)]
    fn column(self, step: usize) -> Shared<T> {
        self.0.offset(step as u32 % 2 * Self::ROOM)
    }

    /// Visits this member's share of some `lines` of the square: its rows, or its columns if the elements of `matrix` lie
    /// closer along those. `visit` gets an element's two places, whether it is in the triangle, and whether `matrix`
    /// has it.
    #[inline(always)]
    fn for_each(self, matrix: Matrix<T>, lines: Range<u32>, visit: impl Fn(Shared<T>, Global<T>, bool, bool)) {
        let walk = |along: Matrix<T>, is_by_rows: bool| {
            // Shared between the calls, these addresses would stay in registers through the steps.
            let own = Self::rows_of(compiler_barrier(lane_id()));
            let here = own.map(|index| if is_by_rows { self.place(0, index) } else { self.place(index, 0) });
            let ends = own.map(|index| compiler_barrier(if index < matrix.rows { matrix.rows } else { 0 }));
            let mut there = own.map(|index| along.at(lines.start, index));
            for line in lines.clone() {
                for slot in 0..SLOTS {
                    let (skipped, is_lower) =
                        if is_by_rows { (line * (line + 1) / 2, own[slot] <= line) } else { (line, own[slot] >= line) };
                    visit(here[slot].offset(skipped), there[slot], is_lower, line < ends[slot]);
                    there[slot] = there[slot].offset(along.row_stride);
                }
            }
        };
        if matrix.column_stride.abs() <= matrix.row_stride.abs() {
            walk(matrix, true)
        } else {
            walk(matrix.transposed(), false)
        }
    }

    /// Fills the triangle from `a`, which is not conjugated, and with zeros beyond it. It waits for the warp.
    #[inline(always)]
    fn fetch(self, a: Matrix<T>) {
        self.for_each(a, 0..Self::ROOM, |here, there, is_lower, is_inside| {
            if is_lower {
                copy_async(here, there, is_inside)
            }
        });
        commit_copies();
        wait_copies::<0>();
        sync_warp();
    }

    /// Replaces what [`eliminate`](Self::eliminate) has written, for a factor that has been shifted since, or has failed.
    #[inline(always)]
    fn store_again(self, l: Matrix<T>, has_failed: bool) {
        core::hint::cold_path();
        for row in Self::rows() {
            for column in rolled(0..l.columns) {
                let value = self.place(row, column).load_or(column <= row, T::ZERO);
                l.store_inside(row, column, if has_failed { T::NAN } else { value });
            }
        }
    }

    /// Adds the jitter, and gives the [lift](lift_for) of each of this member's rows among the first `rows`.
    #[inline(always)]
    fn prepare_diagonal(self, jitter: T::Real, rows: u32) -> [i32; SLOTS] {
        let lifts = Self::rows().map(|row| {
            let diagonal = self.place(row, row).load().real_part() + jitter;
            self.place(row, row).store(T::of_real(diagonal));
            if row < rows { lift_for(diagonal) } else { 0 }
        });
        sync_warp();
        lifts
    }

    /// Shifts this member's rows by `of_rows`, and the columns of the same indices by `of_columns`, unless no row has a shift.
    #[inline(always)]
    fn shift(self, of_rows: [i32; SLOTS], of_columns: [i32; SLOTS]) {
        if !warp_any(of_rows != [0; SLOTS]) {
            return;
        }
        core::hint::cold_path();
        let rows = Self::rows();
        for slot in 0..SLOTS {
            self.column(0).offset(rows[slot]).cast().store(of_columns[slot]);
        }
        sync_warp();
        for slot in 0..SLOTS {
            for column in rolled(0..rows[slot] + 1) {
                let (place, own) = (self.place(rows[slot], column), self.column(0).offset(column).cast::<i32>().load());
                place.store(times_power(times_power(place.load(), of_rows[slot]), own));
            }
        }
        sync_warp();
    }

    /// Replaces the first `order` columns of the triangle by those of its factor, and waits for the warp. Finished lines
    /// go to `l` at once, so that the writes overlap the later steps.
    #[inline(always)]
    fn eliminate(self, order: u32, l: Matrix<T>) {
        // A slot's rows all reach as far as its last one. The elements beyond their diagonals are those of later rows.
        let (mut held, rows) = ([[T::ZERO; ORDER]; SLOTS], Self::rows());
        for slot in 0..SLOTS {
            for column in 0..ORDER.min(members(ORDER, SLOTS) * (slot + 1)) {
                held[slot][column] = self.place(rows[slot], 0).offset(column as u32).load();
            }
        }
        sync_warp();
        for four in 0..ORDER / 4 {
            if warp_any(4 * (four as u32) < order) {
                for step in 4 * four..4 * four + 4 {
                    self.step(&mut held, step);
                }
                if l.columns > 0 {
                    self.for_each(l, 4 * four as u32..4 * four as u32 + 4, |here, there, is_lower, is_inside| {
                        there.store_if(is_inside, here.load_or(is_lower, T::ZERO))
                    });
                }
            }
        }
        sync_warp();
    }

    /// Finishes the column `step`, and takes it from the later ones.
    #[inline(always)]
    fn step(self, held: &mut [[T; ORDER]; SLOTS], step: usize) {
        let (size, rows, column) = (members(ORDER, SLOTS), Self::rows(), self.column(step));
        let first = step / size;
        let scale = inverse_root(Self::CREW.broadcast(held[first][step].real_part(), step as u32));
        for slot in first..SLOTS {
            let value = held[slot][step].times_real(scale);
            held[slot][step] = if slot == first && rows[slot] == step as u32 { value.made_real() } else { value };
            column.offset(rows[slot]).store(held[slot][step]);
            let is_lower = slot > first || rows[slot] >= step as u32;
            self.place(rows[slot], 0).offset(step as u32).store_if(is_lower, held[slot][step]);
        }
        sync_warp(); // The column has arrived, and every member has finished with the last one.
        for four in (step + 1) / 4..ORDER / 4 {
            let run = run_at(column.offset(4 * four as u32));
            for slot in 4 * four / size..SLOTS {
                for i in 0..4 {
                    if 4 * four + i > step {
                        held[slot][4 * four + i] =
                            (-held[slot][step]).fma(run[i].conjugate(), held[slot][4 * four + i]);
                    }
                }
            }
        }
    }
}

/// [`load_four`], in as few statements as it can be: the steps are unrolled, and the driver must compile them.
#[inline(always)]
fn run_at<T: Element>(first: Shared<T>) -> [T; 4] {
    if const { !matches!(T::TAG, Tag::F64) } {
        return load_four(first);
    }
    let [[a, b], [c, d]] = [0, 2].map(|i| first.offset(i).cast().load_doubles());
    [a, b, c, d].map(T::from_f64)
}
