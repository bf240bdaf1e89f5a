//! Makes the plan for a call, with the allocators of its arrays, and keeps them for the next call like it.

use crate::operators::Operator;
use crate::types::dtype_of;
use crate::{Few, exception};
use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString, PyTuple};
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trifactor::{DataType, Device, Layout, Options, Port, Signature, UnevenPlan, UntypedPlan};

/// Past this many shapes the plans are dropped. Their kernels stay compiled, so making them again is quick.
const MOST_PLANS: usize = 1024;

/// A list's plan is as large as the list, so it counts as one shape for every so many of its calls.
const CALLS_OF_A_SHAPE: usize = 64;

/// Everything that tells one plan and its allocations from another.
#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    operator: &'static Operator,
    settings: Fingerprint,
    element: DataType,
    /// `None` for host memory.
    gpu: Option<usize>,
    /// One, or a list of them.
    calls: Calls,
}

pub type Calls = SmallVec<[Call; 1]>;
type Fingerprint = SmallVec<[u8; 64]>;

/// The batch axes of one call, and the layouts of its inputs.
#[derive(PartialEq, Eq, Hash)]
pub struct Call {
    pub batch: Few<usize>,
    pub layouts: Few<Layout>,
}

impl Request {
    pub fn new(
        operator: &'static Operator,
        settings: &Bound<PyTuple>,
        element: DataType,
        gpu: Option<usize>,
        calls: Calls,
    ) -> PyResult<Request> {
        Ok(Request { operator, settings: fingerprint(settings)?, element, gpu, calls })
    }

    /// This may compile kernels, which takes a while.
    fn plan(&self, options: Options, column_major: bool) -> trifactor::Result<(Signature, Plan)> {
        let device = self.gpu.map_or(Ok(Device::cpu()), Device::cuda)?;
        let signature = options.device(device).signature(self.operator.operation, self.element)?;
        let plan = match &self.calls[..] {
            [Call { layouts, .. }] if column_major => {
                let outputs = signature.outputs().iter().zip(signature.output_layouts(layouts)?);
                let results = outputs.filter(|(port, _)| port.name() != "status");
                let results: Vec<_> = results.map(|(_, layout)| Layout::column_major(layout.shape())).collect();
                Plan::One(signature.plan_strided(layouts, &results)?)
            }
            [Call { layouts, .. }] => Plan::One(signature.plan(layouts)?),
            calls => Plan::Each(signature.plan_each(calls.iter().map(|call| &call.layouts[..]))?),
        };
        Ok((signature, plan))
    }

    fn prepare(&self, [library, like]: [&Bound<PyAny>; 2], settings: &Bound<PyTuple>) -> PyResult<Prepared> {
        let options = self.operator.options(settings)?;
        let column_major = self.calls.len() == 1 && settings.getattr("column_major")?.extract()?;
        let (signature, plan) = library.py().detach(|| self.plan(options, column_major)).map_err(exception)?;
        let allocator = |dtype: &str, (shape, strides): Axes| {
            let strides = strides.map(|strides| PyTuple::new(library.py(), strides)).transpose()?;
            library
                .call_method1("allocator", (like, PyTuple::new(library.py(), shape)?, strides, dtype))
                .map(Bound::unbind)
        };
        let (layouts, mut bytes) = match &plan {
            Plan::One(plan) => (vec![plan.outputs()], plan.workspace_bytes()),
            Plan::Each(plan) => (plan.outputs().collect(), plan.workspace_bytes()),
        };
        let (mut allocators, mut offsets) = (Vec::new(), Vec::new());
        for (call, layouts) in self.calls.iter().zip(layouts) {
            for (port, layout) in signature.outputs().iter().zip(layouts) {
                if self.operator.gives(port) {
                    allocators.push(allocator(dtype_of(port.data_type())?, call.axes(port, layout, column_major))?);
                    offsets.push(None);
                } else {
                    let offset = bytes.next_multiple_of(port.data_type().bytes());
                    bytes = offset + layout.elements() * port.data_type().bytes();
                    offsets.push(Some(offset));
                }
            }
        }
        if bytes > 0 {
            allocators.push(allocator("uint8", (vec![bytes], None))?);
        }
        Ok(Prepared { plan, allocators, offsets })
    }
}

/// The shape of an array, and its strides unless it is row-major.
type Axes = (Vec<usize>, Option<Vec<isize>>);

impl Call {
    /// Those of an output as an array, with all the batch axes.
    fn axes(&self, port: &Port, layout: &Layout, column_major: bool) -> Axes {
        let shape = [&self.batch[..], &layout.shape()[1..=port.axes().len()]].concat();
        // As in torch, an empty axis counts as one element here.
        let after = |axis: usize| shape[axis + 1..].iter().map(|&length| length.max(1) as isize).product();
        let strides = || (0..self.batch.len()).map(after).chain([1, layout.shape()[1].max(1) as isize]).collect();
        let strides = (column_major && port.axes().len() == 2).then(strides);
        (shape, strides)
    }
}

/// Bytes that differ if any setting's type or value does. Python's own equality would take 1 for `True`.
fn fingerprint(settings: &Bound<PyTuple>) -> PyResult<Fingerprint> {
    let mut bytes = Fingerprint::new();
    for value in settings.iter_borrowed() {
        if let Ok(flag) = value.cast_exact::<PyBool>() {
            bytes.push(flag.is_true().into());
        } else if value.is_none() {
            bytes.push(2);
        } else if let Ok(text) = value.cast::<PyString>() {
            // No byte of UTF-8 is 0xff.
            [&[3], text.to_str()?.as_bytes(), &[0xff]].into_iter().for_each(|part| bytes.extend_from_slice(part));
        } else {
            bytes.push(4);
            bytes.extend((value.get_type_ptr() as usize).to_ne_bytes());
            bytes.extend(value.extract::<f64>()?.to_ne_bytes());
        }
    }
    Ok(bytes)
}

pub enum Plan {
    One(UntypedPlan),
    Each(UnevenPlan),
}

impl Plan {
    /// # Safety
    /// As for [`UntypedPlan::run`].
    pub unsafe fn start(
        &self,
        inputs: &[usize],
        outputs: &[usize],
        workspace: usize,
        stream: usize,
    ) -> trifactor::Result<()> {
        let inputs: Few<_> = inputs.iter().map(|&address| address as *const _).collect();
        let outputs: Few<_> = outputs.iter().map(|&address| address as *mut _).collect();
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Plan::One(plan) => plan.run(&inputs, &outputs, workspace as *mut _, stream as *mut _),
                Plan::Each(plan) => plan.run(&inputs, &outputs, workspace as *mut _, stream as *mut _),
            }
        }
    }
}

/// A plan, and what a run of it needs.
pub struct Prepared {
    pub plan: Plan,
    /// Each makes an array: the outputs that Python gets, and then any workspace.
    pub allocators: Vec<Py<PyAny>>,
    /// For each output that Python does not get, its place in the workspace, after the plan's own part.
    offsets: Vec<Option<usize>>,
}

impl Prepared {
    /// How many outputs Python gets.
    pub fn result_count(&self) -> usize {
        self.offsets.iter().filter(|offset| offset.is_none()).count()
    }

    /// The addresses of all the outputs and of the workspace, given those of the allocators' arrays.
    pub fn place(&self, allocated: &[usize]) -> (Few<usize>, usize) {
        let (results, rest) = allocated.split_at(self.result_count());
        let (mut results, workspace) = (results.iter().copied(), rest.first().copied().unwrap_or(0));
        let address = |offset: &Option<usize>| offset.map(|offset| workspace + offset).or_else(|| results.next());
        (self.offsets.iter().filter_map(address).collect(), workspace)
    }
}

/// The calls that have been prepared for one array library.
#[derive(Default)]
pub struct Plans(Mutex<HashMap<Request, Arc<Prepared>>>);

impl Plans {
    /// `origin` is the library, and one of the call's arrays.
    pub fn get(
        &self,
        request: Request,
        origin: [&Bound<PyAny>; 2],
        settings: &Bound<PyTuple>,
    ) -> PyResult<Arc<Prepared>> {
        if let Some(known) = self.locked().get(&request) {
            return Ok(known.clone());
        }
        let prepared = Arc::new(request.prepare(origin, settings)?);
        // What is dropped may run Python, so it outlives the lock.
        let _dropped = {
            let mut known = self.locked();
            let shapes: usize = known.keys().map(|known| known.calls.len().div_ceil(CALLS_OF_A_SHAPE)).sum();
            let all = (shapes >= MOST_PLANS).then(|| std::mem::take(&mut *known));
            (all, known.insert(request, prepared.clone()))
        };
        Ok(prepared)
    }

    /// Locked only by a thread that holds the interpreter, and so never while Python forks.
    fn locked(&self) -> MutexGuard<'_, HashMap<Request, Arc<Prepared>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
