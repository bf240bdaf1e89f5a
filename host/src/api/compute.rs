//! Runs any operation on arrays of any number of axes.

use super::axes::{self, Axes};
use super::chunks::HostCall;
use super::{Options, Port, Signature};
use crate::element::sealed::Stored;
use crate::memory::{filled, require_host_memory};
use crate::operations::Operation;
use crate::{DataType, Element, Error, Result};
use bytemuck::Zeroable;
use ndarray::{Array, ArrayD, ArrayRef, ArrayViewD, Dimension};
use std::borrow::Cow;

/// The outputs of any operation, in its order. Real ones are given as `T` too.
#[derive(Debug, PartialEq)]
pub struct Computed<T> {
    pub values: Vec<ArrayD<T>>,
    /// Permutations and ranks.
    pub indices: Vec<ArrayD<i64>>,
    /// There are none if no matrix can fail.
    pub statuses: Vec<i32>,
}

/// [`Computed`], where the numbers of outputs are known.
type Counted<T, const N: usize, const M: usize> = ([ArrayD<T>; N], [ArrayD<i64>; M], Vec<i32>);

impl<T: Element> Computed<T> {
    /// Arrays for the outputs of a call.
    pub(super) fn room(signature: &Signature, axes: &Axes) -> Result<Self> {
        let mut room = Computed { values: Vec::new(), indices: Vec::new(), statuses: Vec::new() };
        for (port, shape) in signature.outputs().iter().zip(&axes.outputs) {
            match port.data_type() {
                DataType::F32 | DataType::F64 | DataType::C64 | DataType::C128 => room.values.push(zeros(shape)?),
                DataType::I64 => room.indices.push(zeros(shape)?),
                DataType::I32 => room.statuses = filled(0, axes.batch)?,
            }
        }
        Ok(room)
    }

    /// The memory of each of the signature's outputs. A real one takes the first half of a complex array.
    pub(super) fn bytes<'a>(&'a mut self, signature: &'a Signature) -> impl Iterator<Item = &'a mut [u8]> {
        let used = |(output, port): (&'a mut ArrayD<T>, &Port)| {
            let length = output.len() * port.data_type().bytes();
            &mut bytes(output)[..length]
        };
        let results =
            self.values.iter_mut().zip(signature.outputs()).map(used).chain(self.indices.iter_mut().map(bytes));
        results.chain([bytemuck::cast_slice_mut(&mut self.statuses)]).take(signature.outputs().len())
    }

    /// Turns each such half into complex numbers, once it has been written.
    pub(super) fn promote_reals(&mut self, signature: &Signature) {
        let outputs = self.values.iter_mut().zip(signature.outputs());
        for (output, _) in outputs.filter(|(_, port)| port.data_type() != T::DATA_TYPE) {
            let parts: &mut [T::Component] = bytemuck::cast_slice_mut(bytes(output));
            for index in (0..parts.len() / 2).rev() {
                (parts[2 * index], parts[2 * index + 1]) = (parts[index], Zeroable::zeroed());
            }
        }
    }

    pub(super) fn counted<const N: usize, const M: usize>(self) -> Counted<T, N, M> {
        let (Ok(values), Ok(indices)) = (self.values.try_into(), self.indices.try_into()) else {
            unreachable!("the operation has {N} outputs of values and {M} of indices")
        };
        (values, indices, self.statuses)
    }
}

impl Options {
    /// The outputs and statuses of any operation. `progress` hears how many more matrices are done.
    #[doc(hidden)]
    pub fn compute<T: Element>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Computed<T>> {
        let shapes: Vec<_> = inputs.iter().map(|input| input.shape()).collect();
        let call = HostCall::new(Signature::new(self, operation, T::TAG), &shapes)?;
        let schedule = call.schedule()?;
        // Asking for the whole first refuses a job before any of its memory has been filled.
        let copies = inputs.iter().filter(|input| !input.is_standard_layout()).map(|it| (it.shape(), T::DATA_TYPE));
        let outputs = call.axes.outputs.iter().zip(call.signature.outputs());
        let outputs = outputs.map(|(shape, port)| (&shape[..], port.data_type()));
        let sizes = outputs.chain(copies).map(|(shape, held)| axes::count(shape).saturating_mul(held.bytes()));
        require_host_memory(sizes.fold(call.host_bytes(&schedule), usize::saturating_add))?;

        let mut computed = Computed::room(&call.signature, &call.axes)?;
        let inputs = inputs
            .iter()
            .zip(call.signature.inputs())
            .map(|(input, port)| row_major(input, port))
            .collect::<Result<Vec<_>>>()?;
        let sources: Vec<_> = inputs.iter().map(|input| bytemuck::cast_slice(input)).collect();
        call.run(schedule, &sources, computed.bytes(&call.signature).collect(), progress)?;
        computed.promote_reals(&call.signature);
        Ok(computed)
    }

    /// The plan that [`compute`](Self::compute) would run for arrays of these shapes.
    #[doc(hidden)]
    pub fn explain<T: Element>(&self, operation: Operation, shapes: &[&[usize]]) -> Result<String> {
        let call = HostCall::new(Signature::new(self, operation, T::TAG), shapes)?;
        let schedule = call.schedule()?;
        let (plan, chunk_batch) = (&schedule.drafts[0], schedule.chunk_batch);
        Ok(if chunk_batch < call.axes.batch {
            format!("in chunks of {chunk_batch} matrices\n{plan}")
        } else {
            plan.to_string()
        })
    }

    pub(super) fn call<T: Element, const N: usize>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<([ArrayD<T>; N], Vec<i32>)> {
        let (values, [], statuses) = self.call_with_indices(operation, inputs)?;
        Ok((values, statuses))
    }

    pub(super) fn call_with_indices<T: Element, const N: usize, const M: usize>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<Counted<T, N, M>> {
        Ok(self.compute(operation, inputs, &|_| ())?.counted())
    }
}

/// What `port` takes of the array, as parts in row-major order. They are copied only if they lie otherwise.
pub(super) fn row_major<'a, T: Element>(array: &'a ArrayViewD<T>, port: &Port) -> Result<Cow<'a, [T::Component]>> {
    if port.data_type() != T::DATA_TYPE {
        if array.iter().any(|value| value.imaginary_part() != Zeroable::zeroed()) {
            return Err(Error::Invalid(format!("{} must be real", port.name())));
        }
        return Ok(array.iter().map(|value| value.real_part()).collect());
    }
    if let Some(values) = array.as_slice() {
        return Ok(Cow::Borrowed(bytemuck::cast_slice(values)));
    }
    let mut parts = filled(Zeroable::zeroed(), array.len() * (1 + usize::from(T::IS_COMPLEX)))?;
    let values: &mut [T] = bytemuck::cast_slice_mut(&mut parts);
    ndarray::ArrayViewMutD::from_shape(array.shape(), values).expect("the lengths match").assign(array);
    Ok(Cow::Owned(parts))
}

fn zeros<E: Stored>(shape: &[usize]) -> Result<ArrayD<E>> {
    let values = filled(E::zeroed(), axes::count(shape))?;
    ArrayD::from_shape_vec(shape, values).map_err(|error| Error::Invalid(error.to_string()))
}

fn bytes<E: Stored>(output: &mut ArrayD<E>) -> &mut [u8] {
    bytemuck::cast_slice_mut(output.as_slice_mut().expect("a new array is row-major"))
}

pub(super) fn typed<T, D: Dimension>(array: ArrayD<T>) -> Result<Array<T, D>> {
    let axes = array.ndim();
    array.into_dimensionality().map_err(|_| {
        Error::Invalid(format!("the result has {axes} axes, more than its input's type holds: pass it as into_dyn()"))
    })
}

/// [`typed`], for an output that is real.
pub(super) fn reals<T: Element, D: Dimension>(array: ArrayD<T>) -> Result<Array<T::Component, D>> {
    typed(array.mapv(T::real_part))
}

/// The Q of [`QrMode::R`](crate::QrMode::R).
pub(super) fn without_columns<T: Element, D: Dimension>(a: &ArrayRef<T, D>) -> Array<T, D> {
    let mut shape = a.raw_dim();
    shape[a.ndim() - 1] = 0;
    Array::from_elem(shape, T::ZERO)
}
