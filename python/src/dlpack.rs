//! Reads where an array lies from its DLPack capsule.
//!
//! The capsule is borrowed and not consumed, so its own destructor releases the array.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use trifactor::{DataType, Layout};

/// `DLTensor`, which is the first member of the `DLManagedTensor` in a capsule.
#[repr(C)]
struct Tensor {
    data: usize,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    type_code: u8,
    type_bits: u8,
    type_lanes: u16,
    shape: *const i64,
    /// In elements. Null means row-major.
    strides: *const i64,
    byte_offset: u64,
}

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED: i32 = 3;
const CUDA_MANAGED: i32 = 13;
const FLOAT: u8 = 2;

/// All that a plan depends on in one input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Input {
    pub layout: Layout,
    pub element: DataType,
    /// `None` for host memory.
    pub gpu: Option<usize>,
}

/// The description and the address of a matrix, or of a batch with one axis.
pub fn read(capsule: &Bound<PyCapsule>) -> PyResult<(Input, usize)> {
    // SAFETY: a capsule of this name holds a `DLManagedTensor`, which lives as long as the capsule.
    let tensor = unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref() };
    let gpu = match tensor.device_type {
        CPU | CUDA_PINNED => None,
        CUDA | CUDA_MANAGED => Some(tensor.device_id as usize),
        _ => return Err(PyRuntimeError::new_err("trifactor computes only on the CPU and on NVIDIA GPUs")),
    };
    let element = match (tensor.type_code, tensor.type_bits, tensor.type_lanes) {
        (FLOAT, 32, 1) => DataType::F32,
        (FLOAT, 64, 1) => DataType::F64,
        _ => return Err(PyRuntimeError::new_err("expected float32 or float64 elements")),
    };
    let axes @ 2..=3 = tensor.ndim else { return Err(PyRuntimeError::new_err("expected two or three axes")) };
    let padded = |values: *const i64| {
        let mut all = [1; 3];
        // SAFETY: the shape, and the strides if there are any, have one element for each axis.
        all[3 - axes as usize..].copy_from_slice(unsafe { std::slice::from_raw_parts(values, axes as usize) });
        all
    };
    let shape = padded(tensor.shape).map(|length| length as usize);
    let layout = match tensor.strides.is_null() {
        true => Layout::row_major(shape),
        false => Layout::strided(shape, padded(tensor.strides).map(|stride| stride as isize)),
    };
    Ok((Input { layout, element, gpu }, tensor.data + tensor.byte_offset as usize))
}
