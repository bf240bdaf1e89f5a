//! Batches of matrices as a planner sees them: a layout within a buffer whose address is not yet known.

use kernels_gpu::element::Element;
use kernels_gpu::hw::global::Global;
use kernels_gpu::tile::{Batch, Matrix};
use std::marker::PhantomData;
use std::ops::Range;

/// The memory that an operand lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The caller's buffer of this index.
    Argument(usize),
    /// The plan's workspace.
    Workspace,
    /// The plan's tables, which kernels only read.
    Tables,
}

/// A batch of matrices. Strides count elements, and may be zero or negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand<T> {
    pub buffer: Buffer,
    /// Where the first element of the first matrix lies.
    pub offset_bytes: isize,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub batch_stride: isize,
    pub row_stride: isize,
    pub column_stride: isize,
    /// Whether the operand is the conjugate of what memory holds. A real one never is.
    pub is_conjugated: bool,
    element: PhantomData<T>,
}

impl<T> Operand<T> {
    /// An operand at the start of `buffer`. Shape and strides are in the order batch, rows, columns.
    pub fn strided(buffer: Buffer, shape: [usize; 3], strides: [isize; 3]) -> Self {
        let ([batch, rows, columns], [batch_stride, row_stride, column_stride]) = (shape, strides);
        let (offset_bytes, is_conjugated, element) = (0, false, PhantomData);
        Operand {
            buffer,
            offset_bytes,
            batch,
            rows,
            columns,
            batch_stride,
            row_stride,
            column_stride,
            is_conjugated,
            element,
        }
    }

    /// An operand that fills `buffer` in row-major order.
    pub fn contiguous(buffer: Buffer, shape: [usize; 3]) -> Self {
        Self::strided(buffer, shape, [(shape[1] * shape[2]) as isize, shape[2] as isize, 1])
    }

    /// An operand with no elements.
    pub fn absent() -> Self {
        Self::contiguous(Buffer::Workspace, [0; 3])
    }

    /// Batch, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        [self.batch, self.rows, self.columns]
    }

    /// The same elements, with rows and columns exchanged.
    pub fn transposed(self) -> Self {
        let (row_stride, column_stride) = (self.column_stride, self.row_stride);
        Operand { rows: self.columns, columns: self.rows, row_stride, column_stride, ..self }
    }

    /// Whether the elements of a row lie closer together than those of a column.
    pub fn is_by_rows(&self) -> bool {
        self.column_stride.abs() <= self.row_stride.abs()
    }

    /// The same block of every matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns, "the block lies outside the matrix");
        let skipped = rows.start as isize * self.row_stride + columns.start as isize * self.column_stride;
        Operand { rows: rows.len(), columns: columns.len(), ..self.advanced(skipped) }
    }

    /// Everything below and to the right of an element, that element included.
    pub fn from(self, row: usize, column: usize) -> Self {
        let (rows, columns) = (row..self.rows, column..self.columns);
        self.block(rows, columns)
    }

    /// The diagonal, as a column.
    pub fn diagonal(self) -> Self {
        let row_stride = self.row_stride + self.column_stride;
        Operand { rows: self.rows.min(self.columns), columns: 1, row_stride, ..self }
    }

    /// The same columns with no rows, which is how a kernel is told that an operand is absent.
    pub fn nothing(self) -> Self {
        Operand { rows: 0, ..self }
    }

    /// A part of the batch.
    pub fn matrices(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.batch, "the range lies outside the batch");
        let skipped = range.start as isize * self.batch_stride;
        Operand { batch: range.len(), ..self.advanced(skipped) }
    }

    /// Whether one matrix stands for a whole batch.
    pub fn is_shared(&self) -> bool {
        self.batch > 1 && self.batch_stride == 0
    }

    /// Each matrix once: only the first, if it is shared.
    pub fn distinct(self) -> Self {
        if self.is_shared() { self.matrices(0..1) } else { self }
    }

    /// A batch of this size, which shares the matrix if there is only one.
    pub fn repeated(self, batch: usize) -> Self {
        if self.batch == 1 && batch > 1 { Operand { batch, batch_stride: 0, ..self } } else { self }
    }

    /// The matrices side by side as one, if their strides allow it.
    pub fn joined(self) -> Option<Self> {
        let column_stride = if self.columns == 1 { self.batch_stride } else { self.column_stride };
        let columns = self.batch * self.columns;
        let is_even = self.batch_stride == self.columns as isize * column_stride && columns <= i32::MAX as usize;
        is_even.then_some(Operand { batch: 1, columns, column_stride, ..self })
    }

    /// The same layout, starting `elements` further on.
    pub fn advanced(self, elements: isize) -> Self {
        Operand { offset_bytes: self.offset_bytes + elements * size_of::<T>() as isize, ..self }
    }

    /// The same layout from the same address, for values of another type.
    pub fn cast<U>(self) -> Operand<U> {
        let strides = [self.batch_stride, self.row_stride, self.column_stride];
        let Operand { offset_bytes, is_conjugated, .. } = self;
        Operand { offset_bytes, is_conjugated, ..Operand::strided(self.buffer, self.shape(), strides) }
    }

    /// The bytes of a contiguous operand, as one row of words.
    pub fn words(self) -> Operand<u32> {
        let count = self.shape().iter().product::<usize>() * size_of::<T>() / size_of::<u32>();
        Operand { offset_bytes: self.offset_bytes, ..Operand::contiguous(self.buffer, [1, 1, count]) }
    }
}

impl<T: Element> Operand<T> {
    /// The conjugates of the same elements.
    pub fn conjugated(self) -> Self {
        Operand { is_conjugated: T::IS_COMPLEX && !self.is_conjugated, ..self }
    }

    /// The conjugate transpose.
    pub fn adjoint(self) -> Self {
        self.transposed().conjugated()
    }

    pub fn conjugated_if(self, wanted: bool) -> Self {
        if wanted { self.conjugated() } else { self }
    }

    /// The real parts of the elements.
    pub fn real_parts(self) -> Operand<T::Real> {
        let parts = if T::IS_COMPLEX { 2 } else { 1 };
        let strides = [self.batch_stride, self.row_stride, self.column_stride].map(|stride| parts * stride);
        Operand { offset_bytes: self.offset_bytes, ..Operand::strided(self.buffer, self.shape(), strides) }
    }

    /// This operand or its adjoint, whichever [is by rows](Self::is_by_rows).
    pub fn by_rows(self) -> Self {
        if self.is_by_rows() { self } else { self.adjoint() }
    }

    /// The operands of a problem, or else all their conjugates, so that the first is not conjugated.
    ///
    /// Every problem here stays true when all of it is conjugated. A kernel asks this for the input that it copies
    /// asynchronously, since such a copy cannot conjugate.
    pub fn first_plain<const N: usize>(operands: [Self; N]) -> [Self; N] {
        operands.map(|operand| operand.conjugated_if(operands[0].is_conjugated))
    }
}

/// The addresses of one run.
pub struct Bindings<'a> {
    pub arguments: &'a [u64],
    pub workspace: u64,
    tables: u64,
}

impl<'a> Bindings<'a> {
    /// The addresses that the caller gives.
    pub fn new(arguments: &'a [u64], workspace: u64) -> Self {
        Bindings { arguments, workspace, tables: 0 }
    }

    /// These addresses, and the one at which the device keeps the plan's tables.
    pub fn with_tables(&self, tables: u64) -> Self {
        Bindings { tables, ..*self }
    }

    /// Where `buffer` starts.
    pub fn address(&self, buffer: Buffer) -> u64 {
        match buffer {
            Buffer::Argument(index) => self.arguments[index],
            Buffer::Workspace => self.workspace,
            Buffer::Tables => self.tables,
        }
    }

    /// The first element of `operand`.
    pub fn pointer<T>(&self, operand: Operand<T>) -> Global<T> {
        Global::new(self.address(operand.buffer).wrapping_add_signed(operand.offset_bytes as i64))
    }

    /// `operand` as a kernel takes it, at a [conjugated](Global::conjugated) address if it is conjugated.
    pub fn batch<T: Copy>(&self, operand: Operand<T>) -> Batch<T> {
        let first = Matrix {
            origin: Global::new(self.pointer(operand).address() | u64::from(operand.is_conjugated)),
            rows: operand.rows as u32,
            columns: operand.columns as u32,
            row_stride: operand.row_stride as i64,
            column_stride: operand.column_stride as i64,
        };
        Batch { first, count: operand.batch as u32, stride: operand.batch_stride as i64 }
    }
}
