//! A factor's lines on their way through shared memory to the [`warps`](super::warps), one step at a time.
//!
//! The block copies 8 lines by 16 inner indices at a time, an element for each thread. The factor's layout decides only
//! which element that is, and its edges and triangles only a mask. So the copies have no branch, and lie between the
//! instructions of the tensor cores, where they cost nothing.

use super::Lines;
use crate::element::Tag;
use crate::hw::copy::copy_async;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, thread_idx_x};
use crate::tile::fragment::lane_place;
use crate::tile::{Element, Matrix, Outline};
use core::ops::Range;

/// What one step holds of a line. The padding puts the lanes of a fragment on different banks.
#[repr(C)]
pub struct Line<T, const STEPS: usize>([[T; 16]; STEPS], [T; 4]);

impl<T: Element, const STEPS: usize> Shared<Line<T, STEPS>> {
    /// Lane `4·g + t` gets every fourth element from `t` on, of the 16 of this `step` in the line `first + g`. Single
    /// loads put each in the very register that the tensor cores want.
    #[inline(always)]
    pub fn fragment(self, first: u32, step: usize) -> [T; 4] {
        let (g, t) = lane_place();
        let mine = self.offset(g).cast::<T>().offset(t).cast::<Line<T, STEPS>>().offset(first).cast::<T>();
        [0, 4, 8, 12].map(|inner| mine.offset(16 * step as u32 + inner)).map(|place| match T::TAG {
            Tag::F64 => T::from_f64(place.cast().load_double()),
            Tag::F32 | Tag::C64 | Tag::C128 => place.load(),
        })
    }
}

/// A thread's part in copying a tile's lines of one factor: every eighth of them, at every 16th inner index.
pub struct Feed<T, const STEPS: usize> {
    matrix: Matrix<T>,
    outline: Outline,
    lines: Range<u32>,
    /// The thread's first element of the next step, and its place in a stage, in bytes.
    source: Global<T>,
    place: u32,
    /// A bit for each of its lines that exists.
    existing: u32,
}

/// For each of a thread's inner indices in a step, a bit for each of its lines that is read. The others get zeros.
pub type Masks<const STEPS: usize> = [u32; STEPS];

/// A mask of the thread's lines that lie less than `distance` below its first.
#[inline(always)]
fn within(distance: i32) -> u32 {
    (1 << ((distance.clamp(0, 128) + 7) / 8)) - 1
}

/// The line and the inner index at which a `thread` starts. A warp takes whole sectors, and meets no bank twice.
#[inline(always)]
fn start_of<T>(matrix: Matrix<T>, thread: u32) -> (u32, u32) {
    let sector = 32 / size_of::<T>() as u32;
    match matrix.column_stride.abs() <= matrix.row_stride.abs() {
        true => (thread / 32 + thread / 16 % 2 * 4, thread % 16),
        false => (thread % sector + thread % 32 / (4 * sector) * sector, thread / sector % 4 + thread / 32 * 4),
    }
}

impl<T: Element, const STEPS: usize> Feed<T, STEPS> {
    /// For at most 128 `lines` of the matrix `index`, which is stored as `T`, from the inner index `left` on.
    #[inline(always)]
    pub fn new<U: Copy>(Lines { batch, outline }: Lines<U>, index: u32, lines: Range<u32>, left: u32) -> Self {
        let matrix = batch.cast::<T>().matrix(index);
        let (line, inner) = start_of(matrix, thread_idx_x());
        let source = matrix.at(lines.start + line, left + inner).unconjugated();
        let place = line * size_of::<Line<T, STEPS>>() as u32 + inner * size_of::<T>() as u32;
        let existing = within(matrix.rows.min(lines.end) as i32 - (lines.start + line) as i32);
        Feed { matrix, outline, lines, source, place, existing }
    }

    /// The inner indices at which all the lines are stored.
    #[inline(always)]
    pub fn stored(&self) -> Range<u32> {
        let start = if self.outline.below { 0 } else { self.lines.end };
        start..self.matrix.columns.min(if self.outline.above { u32::MAX } else { self.lines.start })
    }

    /// Those of a step that is [stored](Self::stored).
    #[inline(always)]
    pub fn whole_masks(&self) -> Masks<STEPS> {
        [self.existing; STEPS]
    }

    /// The thread's elements of the step that begins at `left` that exist, and lie above, on and below the diagonal.
    #[inline(always)]
    fn parts(&self, left: u32, step: usize) -> [u32; 3] {
        // The barriers keep this rare arithmetic out of the loop's registers.
        let (line, inner) = start_of(self.matrix, compiler_barrier(thread_idx_x()));
        let column = left + 16 * step as u32 + inner;
        let diagonal = column as i32 - (compiler_barrier(self.lines.start) + line) as i32;
        let (above, below) = (within(diagonal), !within(diagonal + 1));
        let existing = if column < self.matrix.columns { self.existing } else { 0 };
        [above, !(above | below), below].map(|part| part & existing)
    }

    /// Those of any step.
    #[inline(always)]
    pub fn masks(&self, left: u32) -> Masks<STEPS> {
        let (Outline { below: has_below, above: has_above, unit }, mut masks) = (self.outline, [0; STEPS]);
        for step in 0..STEPS {
            let ([above, on, below], only_if) = (self.parts(left, step), |wanted, part| if wanted { part } else { 0 });
            masks[step] = only_if(has_above, above) | only_if(!unit, on) | only_if(has_below, below);
        }
        masks
    }

    /// Starts to copy the thread's lines of these `numbers`, of the next step, `to` a stage. Unless it `is_late`,
    /// their addresses may be made ahead.
    #[inline(always)]
    pub fn fetch(&self, to: Shared<Line<T, STEPS>>, masks: Masks<STEPS>, numbers: Range<u32>, is_late: bool) {
        let first = if is_late { compiler_barrier(8 * numbers.start) } else { 8 * numbers.start };
        let mut from = self.source.offset(i64::from(first) * self.matrix.row_stride);
        for number in numbers {
            for step in 0..STEPS {
                let to = to.offset_bytes(self.place).offset(8 * number).cast::<T>().offset(16 * step as u32);
                copy_async(
                    to,
                    from.offset(16 * step as i64 * self.matrix.column_stride),
                    masks[step] & (1 << number) != 0,
                );
            }
            from = from.offset(8 * self.matrix.row_stride);
        }
    }

    /// Goes on to the step after that.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.source = self.source.offset(16 * STEPS as i64 * self.matrix.column_stride);
    }

    /// Puts in the ones of a unit diagonal, once this thread's copies of the step in `stage` have arrived.
    #[inline(always)]
    pub fn complete(&self, stage: Shared<Line<T, STEPS>>, left: u32) {
        for step in 0..if self.outline.unit { STEPS } else { 0 } {
            let [_, on, _] = self.parts(left, step);
            let line = stage.offset_bytes(self.place).offset(8 * (on.trailing_zeros() % 16));
            line.cast::<T>().offset(16 * step as u32).store_if(on != 0, T::ONE);
        }
    }
}
