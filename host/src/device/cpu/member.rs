//! The operands of one matrix of a batch, as views of host memory.

use super::elementwise::{conjugate, copy, is_finite};
use super::{Matrix, Outcome, Scratch, WithReals};
use crate::Element;
use crate::plan::{Bindings, Operand};
use faer::{MatMut, MatRef, Par};
use kernels_gpu::poison::OVERFLOW;
use std::any::Any;
use std::cell::RefCell;

/// One member of the batch. Only [`run`](super::run) makes these, under its promise that the addresses are valid.
pub struct Member<'a> {
    at: &'a Bindings<'a>,
    index: usize,
    /// The threads that its products may use.
    pub threads: Par,
    /// What stands in for conjugated operands: a copy of an input, or an output that is [`Conjugated`] meanwhile.
    kept: RefCell<Vec<Box<dyn Any>>>,
}

impl<'a> Member<'a> {
    #[inline]
    pub(super) fn new(at: &'a Bindings<'a>, index: usize, threads: Par) -> Self {
        Member { at, index, threads, kept: RefCell::default() }
    }

    /// This member's first element.
    #[inline]
    fn start<T>(&self, operand: Operand<T>) -> *mut T {
        if operand.rows == 0 || operand.columns == 0 {
            return std::ptr::dangling_mut();
        }
        let first = (self.at.address(operand.buffer) as *mut T).wrapping_byte_offset(operand.offset_bytes);
        first.wrapping_offset(self.index as isize * operand.batch_stride)
    }

    /// An input, where it lies unless it is conjugated. One that an output replaces must not be used once that is written.
    #[inline]
    pub fn input<T: Element>(&self, operand: Operand<T>) -> MatRef<'_, T> {
        let Operand { rows, columns, row_stride, column_stride, .. } = operand;
        // SAFETY: the promise of `run`.
        let stored = unsafe { MatRef::from_raw_parts(self.start(operand), rows, columns, row_stride, column_stride) };
        if !T::IS_COMPLEX || operand.is_conjugated == self.place_of_conjugated(operand).is_some() {
            return stored;
        }
        let mut matrix = Matrix::<T>::copy_of(stored);
        conjugate(matrix.view_mut());
        let (start, stride) = (matrix.view().as_ptr(), matrix.view().col_stride());
        self.kept.borrow_mut().push(Box::new(matrix));
        // SAFETY: the copy's elements stay where they are, unchanged, as long as this member lives.
        unsafe { MatRef::from_raw_parts(start, rows, columns, 1, stride) }
    }

    /// An output, where it lies. A job holds one view of it at a time.
    #[inline]
    pub fn output<T: Element>(&self, operand: Operand<T>) -> MatMut<'_, T> {
        let Operand { rows, columns, row_stride, column_stride, .. } = operand;
        // SAFETY: the promise of `run`, and no other thread has this member.
        let view =
            || unsafe { MatMut::from_raw_parts_mut(self.start(operand), rows, columns, row_stride, column_stride) };
        if T::IS_COMPLEX {
            match (operand.is_conjugated, self.place_of_conjugated(operand)) {
                (true, None) => self.kept.borrow_mut().push(Box::new(Conjugated::new(view()))),
                (false, Some(place)) => drop(self.kept.borrow_mut().swap_remove(place)),
                _ => (),
            }
        }
        view()
    }

    /// Its place in `kept`, if the operand's memory is [`Conjugated`] now.
    fn place_of_conjugated<T: Element>(&self, operand: Operand<T>) -> Option<usize> {
        let is_its = |output: &Conjugated<T>| output.0.as_ptr() == self.start(operand);
        self.kept.borrow().iter().position(|it| it.downcast_ref().is_some_and(is_its))
    }

    /// An output that starts as a copy of `input`, or is that input.
    pub fn output_from<T: Element>(&self, input: Operand<T>, output: Operand<T>) -> MatMut<'_, T> {
        if self.start(input) != self.start(output) {
            self.store(output, self.input(input));
        }
        self.output(output)
    }

    /// The elements of an input of one column.
    pub fn vector<T: Element>(&self, operand: Operand<T>) -> Scratch<T> {
        let column = self.input(operand);
        Scratch::from_fn(operand.rows, |i| column[(i, 0)])
    }

    #[inline(always)]
    pub fn store<S: Element, T: Element>(&self, operand: Operand<T>, matrix: MatRef<S>) {
        copy(matrix, self.output(operand));
    }

    /// Stores the results and the status 0, or else NaN and the failure's status. A result beyond `T`'s range fails.
    ///
    /// It returns whether the matrix succeeded.
    #[inline(always)]
    pub fn finish<T: Element, const N: usize>(
        &self,
        outputs: [Operand<T>; N],
        outcome: Outcome<[Matrix<T::Double>; N]>,
        status: Operand<i32>,
    ) -> bool {
        let code = match &outcome {
            Ok(results) if outputs.iter().zip(results).all(|(&output, result)| self.fits(output, result)) => 0,
            Ok(_) => OVERFLOW,
            Err(code) => *code,
        };
        if code != 0 {
            outputs.into_iter().for_each(|output| self.output(output).fill(T::NAN));
        }
        self.set_status(status, code);
        code == 0
    }

    /// [`finish`](Self::finish), for one output of elements and one of `reals`.
    pub fn finish_with_reals<T: Element>(
        &self,
        output: Operand<T>,
        reals: Operand<T::Component>,
        outcome: Outcome<WithReals<T::Double>>,
        status: Operand<i32>,
    ) -> bool {
        let outcome =
            outcome.and_then(|(result, others)| self.fits(reals, &others).then_some([result]).ok_or(OVERFLOW));
        let succeeded = self.finish([output], outcome, status);
        if !succeeded {
            self.output(reals).fill(T::NAN.real_part());
        }
        succeeded
    }

    /// Stores a result, and tells whether it is finite in its output's type.
    #[inline(always)]
    fn fits<T: Element>(&self, output: Operand<T>, result: &Matrix<T::Double>) -> bool {
        self.store(output, result.view());
        is_finite(self.output(output).as_ref())
    }

    /// Stores a permutation, or the one number that is a rank.
    pub fn store_indices(&self, operand: Operand<i64>, indices: impl IntoIterator<Item = usize>) {
        for (row, index) in (0..operand.rows).zip(indices) {
            // SAFETY: the promise of `run`, and no other thread has this member.
            unsafe { self.start(operand).offset(row as isize * operand.row_stride).write(index as i64) }
        }
    }

    pub fn set_status(&self, statuses: Operand<i32>, status: i32) {
        // SAFETY: each member has one status, which no other thread touches.
        unsafe { self.start(statuses).write(status) }
    }
}

/// Memory whose elements are conjugated from when this is made until it is dropped.
struct Conjugated<T: Element>(MatMut<'static, T>);

impl<T: Element> Conjugated<T> {
    fn new(mut matrix: MatMut<'static, T>) -> Self {
        conjugate(matrix.as_mut());
        Conjugated(matrix)
    }
}

impl<T: Element> Drop for Conjugated<T> {
    fn drop(&mut self) {
        conjugate(self.0.as_mut());
    }
}
