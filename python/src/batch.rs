//! Broadcasts the inputs' batch axes, and views them as the one axis that a plan takes.

use crate::Few;
use crate::dlpack::View;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use trifactor::Layout;

/// The batch axes of the results, by NumPy's rule.
pub fn broadcast(inputs: &[View]) -> PyResult<Few<usize>> {
    let mut batch = Few::from_elem(1, inputs.iter().map(|input| input.batch.len()).max().unwrap_or(0));
    for input in inputs {
        for (length, &(own, _)) in batch.iter_mut().rev().zip(input.batch.iter().rev()) {
            if *length == 1 {
                *length = own;
            } else if own != 1 && own != *length {
                let lengths = |input: &View| input.batch.iter().map(|axis| axis.0).collect::<Vec<_>>();
                let all: Vec<_> = inputs.iter().map(lengths).collect();
                return Err(PyRuntimeError::new_err(format!("trifactor: the batch axes {all:?} do not broadcast")));
            }
        }
    }
    Ok(batch)
}

/// The layout of `input` as a part of `batch`, if one stride reaches all its matrices. A plan shares a lone matrix.
pub fn layout(input: &View, batch: &[usize]) -> Option<Layout> {
    let [(rows, row_stride), (columns, column_stride)] = input.matrix;
    let with = |count, stride| {
        let stored = Layout::strided([count, rows, columns], [stride, row_stride, column_stride]);
        Some(if input.is_conjugated { stored.conjugated() } else { stored })
    };
    if input.batch.iter().all(|&(length, _)| length == 1) {
        return with(1, 0);
    }
    if batch.contains(&0) {
        return with(0, 0);
    }
    let own = input.batch.iter().rev().map(|&(length, stride)| if length == 1 { 0 } else { stride });
    let axes = batch.iter().rev().zip(own.chain(std::iter::repeat(0))).filter(|&(&length, _)| length > 1);
    let (mut count, mut step) = (1_usize, 0);
    for (&length, stride) in axes {
        if count == 1 {
            step = stride;
        } else if step.checked_mul(count as isize) != Some(stride) {
            return None;
        }
        count = count.saturating_mul(length);
    }
    with(count, step)
}
