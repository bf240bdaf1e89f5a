//! How a batch of matrices lies in memory.

use crate::plan::{Buffer, Operand};
use crate::{DataType, Error, Result};
use std::ops::Range;

/// The shape and strides of a batch of matrices, each in the order batch, rows, columns.
///
/// Strides count elements from the first element of the first matrix, which is where a plan's pointers point. They
/// may be negative, and in an input they may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: [usize; 3],
    strides: [isize; 3],
    is_conjugated: bool,
}

impl Layout {
    /// Matrices one after another, each stored row by row.
    pub fn row_major(shape: [usize; 3]) -> Layout {
        // Sizes that wrap here are refused when a plan is made.
        Layout {
            shape,
            strides: [shape[1].wrapping_mul(shape[2]) as isize, shape[2] as isize, 1],
            is_conjugated: false,
        }
    }

    /// Matrices one after another, each stored column by column, as LAPACK and cuSOLVER keep them.
    pub fn column_major(shape: [usize; 3]) -> Layout {
        Layout::strided(shape, [Layout::row_major(shape).strides[0], 1, shape[1] as isize])
    }

    /// Any other arrangement.
    pub fn strided(shape: [usize; 3], strides: [isize; 3]) -> Layout {
        // An axis of one element is never stepped along. Its stride must not steer a plan off a fast path.
        let plain = Layout::row_major(shape).strides;
        Layout {
            shape,
            strides: [0, 1, 2].map(|axis| if shape[axis] > 1 { strides[axis] } else { plain[axis] }),
            is_conjugated: false,
        }
    }

    /// The same memory, read or written as the conjugates of what it holds. Real values are unaffected.
    ///
    /// With the strides of a transpose, this gives the conjugate transpose without a copy.
    #[must_use]
    pub fn conjugated(self) -> Layout {
        Layout { is_conjugated: !self.is_conjugated, ..self }
    }

    /// Batch, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The steps from one matrix, row and column to the next.
    pub fn strides(&self) -> [isize; 3] {
        self.strides
    }

    /// The number of elements, which is the length of the buffer for a row-major or column-major layout.
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |product, &length| product.saturating_mul(length))
    }

    /// Refuses what the kernels' 32-bit indices and 64-bit offsets cannot reach.
    pub(super) fn check_size(&self, name: &str) -> Result<()> {
        const MOST_ELEMENTS: usize = 1 << 48;
        let reach = |(length, stride): (usize, isize)| length.saturating_mul(stride.unsigned_abs());
        if self.shape.iter().any(|&length| length > i32::MAX as usize)
            || self.elements() > MOST_ELEMENTS
            || (self.elements() > 0 && self.axes().any(|axis| reach(axis) > MOST_ELEMENTS))
        {
            let limits = "an axis holds fewer than 2^31 elements, and a buffer at most 2^48";
            return Err(Error::Invalid(format!("{name} is too large, with the shape {:?}: {limits}", self.shape)));
        }
        Ok(())
    }

    /// Whether each axis steps over all that the finer ones cover, so that no two elements share an address.
    pub(super) fn is_disjoint(&self) -> bool {
        let mut axes: Vec<_> = self.axes().map(|(length, stride)| (stride.unsigned_abs(), length)).collect();
        axes.sort_unstable();
        let widen = |covered, (stride, length)| (stride > covered).then(|| covered + stride * (length - 1));
        self.elements() == 0 || axes.into_iter().try_fold(0, widen).is_some()
    }

    /// The bytes that the elements span, counted from the first element, if each has so many `bytes`.
    pub(super) fn reach(&self, bytes: usize) -> Range<i64> {
        if self.elements() == 0 {
            return 0..0;
        }
        let reaches = self.axes().map(|(length, stride)| ((length - 1) * bytes) as i64 * stride as i64);
        reaches.fold(0..bytes as i64, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// This layout in the caller's buffer `index`. A lone matrix is repeated to fill `batch`.
    pub(super) fn operand<T>(&self, index: usize, batch: usize, held: DataType) -> Operand<T> {
        let ([own_batch, rows, columns], [batch_stride, row_stride, column_stride]) = (self.shape, self.strides);
        let strides = [if own_batch == batch { batch_stride } else { 0 }, row_stride, column_stride];
        let mut operand = Operand::strided(Buffer::Argument(index), [batch, rows, columns], strides);
        operand.is_conjugated = self.is_conjugated && matches!(held, DataType::C64 | DataType::C128);
        operand
    }

    /// The length and stride of each axis that has more than one element.
    fn axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.shape.into_iter().zip(self.strides).filter(|&(length, _)| length > 1)
    }
}
