//! Runs any operation on arrays of any number of axes.

use super::axes;
use super::chunks::HostCall;
use super::{Options, Signature};
use crate::element::sealed::Stored;
use crate::memory::{filled, require_host_memory};
use crate::operations::Operation;
use crate::{DataType, Error, Real, Result};
use ndarray::{Array, ArrayD, ArrayRef, ArrayViewD, Dimension};
use std::borrow::Cow;

/// The outputs of any operation, in its order.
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

impl Options {
    /// The outputs and statuses of any operation. `progress` hears how many more matrices are done.
    #[doc(hidden)]
    pub fn compute<T: Real>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Computed<T>> {
        let shapes: Vec<_> = inputs.iter().map(|input| input.shape()).collect();
        let call = HostCall::new(Signature::new(self, operation, T::TAG), &shapes)?;
        let schedule = call.schedule()?;
        // Asking for the whole first refuses a job before any of its memory has been filled.
        let (ports, count) = (call.signature.outputs(), call.signature.result_count());
        let copies = inputs.iter().filter(|input| !input.is_standard_layout()).map(|it| (it.shape(), T::DATA_TYPE));
        let outputs = call.axes.outputs.iter().zip(ports).map(|(shape, port)| (&shape[..], port.data_type()));
        let sizes = outputs.chain(copies).map(|(shape, held)| axes::count(shape).saturating_mul(held.bytes()));
        require_host_memory(sizes.fold(call.host_bytes(&schedule), usize::saturating_add))?;

        let first_indices = ports.iter().position(|port| port.data_type() == DataType::I64).unwrap_or(count);
        let mut values = (0..first_indices).map(|index| new_output(&call, index)).collect::<Result<Vec<_>>>()?;
        let mut indices = (first_indices..count).map(|index| new_output(&call, index)).collect::<Result<Vec<_>>>()?;
        let mut status = (count < ports.len()).then(|| new_output::<i32>(&call, count)).transpose()?;
        let inputs = inputs.iter().map(row_major).collect::<Result<Vec<_>>>()?;
        let sources: Vec<_> = inputs.iter().map(|input| bytemuck::cast_slice(input)).collect();
        let targets =
            values.iter_mut().map(bytes).chain(indices.iter_mut().map(bytes)).chain(status.as_mut().map(bytes));
        call.run(schedule, &sources, targets.collect(), progress)?;
        Ok(Computed {
            values,
            indices,
            statuses: status.map_or(Vec::new(), |status| status.into_raw_vec_and_offset().0),
        })
    }

    /// The plan that [`compute`](Self::compute) would run for arrays of these shapes.
    #[doc(hidden)]
    pub fn explain<T: Real>(&self, operation: Operation, shapes: &[&[usize]]) -> Result<String> {
        let call = HostCall::new(Signature::new(self, operation, T::TAG), shapes)?;
        let schedule = call.schedule()?;
        let (plan, chunk_batch) = (&schedule.drafts[0], schedule.chunk_batch);
        Ok(if chunk_batch < call.axes.batch {
            format!("in chunks of {chunk_batch} matrices\n{plan}")
        } else {
            plan.to_string()
        })
    }

    pub(super) fn call<T: Real, const N: usize>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<([ArrayD<T>; N], Vec<i32>)> {
        let (values, [], statuses) = self.call_with_indices(operation, inputs)?;
        Ok((values, statuses))
    }

    pub(super) fn call_with_indices<T: Real, const N: usize, const M: usize>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<Counted<T, N, M>> {
        let Computed { values, indices, statuses } = self.compute(operation, inputs, &|_| ())?;
        let (Ok(values), Ok(indices)) = (values.try_into(), indices.try_into()) else {
            unreachable!("{operation:?} has {N} outputs of values and {M} of indices")
        };
        Ok((values, indices, statuses))
    }
}

/// The elements in row-major order, copied only if they lie otherwise.
fn row_major<'a, T: Real>(array: &'a ArrayViewD<T>) -> Result<Cow<'a, [T]>> {
    if let Some(values) = array.as_slice() {
        return Ok(Cow::Borrowed(values));
    }
    let mut values = filled(T::ZERO, array.len())?;
    ndarray::ArrayViewMutD::from_shape(array.shape(), &mut values).expect("the lengths match").assign(array);
    Ok(Cow::Owned(values))
}

/// An array for the output `index` of `call`, whose port holds `E`.
fn new_output<E: Stored>(call: &HostCall, index: usize) -> Result<ArrayD<E>> {
    assert_eq!(call.signature.outputs()[index].data_type(), E::DATA_TYPE);
    let shape = &call.axes.outputs[index][..];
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

/// The Q of [`QrMode::R`](crate::QrMode::R).
pub(super) fn without_columns<T: Real, D: Dimension>(a: &ArrayRef<T, D>) -> Array<T, D> {
    let mut shape = a.raw_dim();
    shape[a.ndim() - 1] = 0;
    Array::from_elem(shape, T::ZERO)
}
