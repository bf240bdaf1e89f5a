//! Reads where an array lies, through DLPack: from its capsule, or by its library's table of C functions.
//!
//! A capsule is borrowed and not consumed, so its own destructor releases the array.

use crate::{Few, types};
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use trifactor::DataType;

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

/// `DLPackExchangeAPI`, at major version 1. The functions return 0, or else leave a Python exception set.
#[repr(C)]
struct Functions {
    /// Major and minor.
    version: [u32; 2],
    /// The table of an older version, the allocator, and the two conversions that pass ownership.
    _unused: [usize; 4],
    view: Option<unsafe extern "C" fn(array: *mut PyObject, view: *mut Tensor) -> c_int>,
    current_stream: unsafe extern "C" fn(device_type: i32, device_id: i32, stream: *mut *mut c_void) -> c_int,
}

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED: i32 = 3;
const CUDA_MANAGED: i32 = 13;
const FLOAT: u8 = 2;
const COMPLEX: u8 = 5;

/// The length of an axis, and its stride in elements.
pub type Axis = (usize, isize);

/// An array of matrices. It does not keep the array alive.
pub struct View {
    pub address: usize,
    pub element: DataType,
    /// `None` for host memory.
    pub gpu: Option<usize>,
    pub batch: Few<Axis>,
    pub matrix: [Axis; 2],
    /// Whether its values are the conjugates of those in memory, which DLPack cannot say.
    pub is_conjugated: bool,
}

impl View {
    pub fn of_capsule(capsule: &Bound<PyCapsule>) -> PyResult<View> {
        // SAFETY: a capsule of this name holds a `DLManagedTensor`, which lives as long as the capsule.
        unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref().view() }
    }
}

impl Tensor {
    fn address(&self) -> usize {
        self.data + self.byte_offset as usize
    }

    /// # Safety
    /// The shape, and the strides if there are any, still have one element for each axis.
    unsafe fn view(&self) -> PyResult<View> {
        let gpu = match self.device_type {
            CPU | CUDA_PINNED => None,
            CUDA | CUDA_MANAGED => Some(self.device_id as usize),
            _ => return Err(PyRuntimeError::new_err("trifactor computes only on the CPU and on NVIDIA GPUs")),
        };
        let element = match (self.type_code, self.type_bits, self.type_lanes) {
            (FLOAT, 32, 1) => DataType::F32,
            (FLOAT, 64, 1) => DataType::F64,
            (COMPLEX, 64, 1) => DataType::C64,
            (COMPLEX, 128, 1) => DataType::C128,
            _ => return Err(PyRuntimeError::new_err(types::EXPECTED)),
        };
        let count @ 2.. = self.ndim as usize else { return Err(PyRuntimeError::new_err("expected two axes or more")) };
        // SAFETY: the caller's promise.
        let listed = |values: *const i64| unsafe { std::slice::from_raw_parts(values, count) };
        let shape = listed(self.shape);
        let axis = |index: usize| match self.strides.is_null() {
            true => (shape[index] as usize, shape[index + 1..].iter().product::<i64>() as isize),
            false => (shape[index] as usize, listed(self.strides)[index] as isize),
        };
        let (batch, matrix) = ((0..count - 2).map(axis).collect(), [count - 2, count - 1].map(axis));
        Ok(View { address: self.address(), element, gpu, batch, matrix, is_conjugated: false })
    }
}

/// A library's exchange table, which describes its arrays and gives its stream without running any Python.
pub struct Table {
    kind: Py<PyType>,
    functions: &'static Functions,
}

impl Table {
    /// That of the arrays of this type, if they have one that can be used.
    pub fn of(kind: &Bound<PyType>) -> Option<Table> {
        let capsule = kind.getattr("__dlpack_c_exchange_api__").ok()?.cast_into::<PyCapsule>().ok()?;
        let pointer = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?;
        // SAFETY: every version's table starts with the version, and lives as long as the process.
        let functions = unsafe { (pointer.cast::<u32>().read() == 1).then(|| pointer.cast::<Functions>().as_ref()) }?;
        functions.view.is_some().then(|| Table { kind: kind.clone().unbind(), functions })
    }

    pub fn view(&self, array: &Bound<PyAny>) -> PyResult<View> {
        // SAFETY: no Python has run since the description was made, so the array still has that shape.
        unsafe { self.describe(array)?.view() }
    }

    /// The address of an array of any type and shape.
    pub fn address(&self, array: &Bound<PyAny>) -> PyResult<usize> {
        self.describe(array).map(|tensor| tensor.address())
    }

    /// The library's current stream on a GPU. For the CPU that is null.
    pub fn stream(&self, py: Python, gpu: Option<usize>) -> PyResult<usize> {
        let (device_type, device_id) = gpu.map_or((CPU, 0), |index| (CUDA, index as i32));
        let mut stream = std::ptr::null_mut();
        // SAFETY: this thread holds the interpreter, and the pointer is to a place for the stream.
        match unsafe { (self.functions.current_stream)(device_type, device_id, &mut stream) } {
            0 => Ok(stream as usize),
            _ => Err(PyErr::fetch(py)),
        }
    }

    fn describe(&self, array: &Bound<PyAny>) -> PyResult<Tensor> {
        let kind = self.kind.bind(array.py());
        if !array.is_exact_instance(kind) && !array.is_instance(kind)? {
            return Err(PyTypeError::new_err(format!("expected {}, not {}", self.kind, array.get_type())));
        }
        let (view, mut tensor) = (self.functions.view.expect("`of` saw the function"), MaybeUninit::zeroed());
        // SAFETY: the array is of the table's type, and any bits are a `Tensor`.
        unsafe {
            match view(array.as_ptr(), tensor.as_mut_ptr()) {
                0 => Ok(tensor.assume_init()),
                _ => Err(PyErr::fetch(array.py())),
            }
        }
    }
}
