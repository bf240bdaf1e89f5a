//! One call, from its arrays to its results. A small operation takes less time than a few lines of Python, so after the
//! first call of its kind this runs none, given an exchange table and allocators that are written in C.

use crate::dlpack::{Table, View};
use crate::operators::Operator;
use crate::plans::{Call, Plans, Request};
use crate::{Few, batch, exception, threads, types};
use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// Runs operations on the arrays of one `trifactor._library.Library`, and keeps its plans.
#[pyclass(frozen)]
pub struct Runner {
    table: Option<Table>,
    plans: Plans,
}

#[pymethods]
impl Runner {
    /// Uses the exchange table of the arrays' type `kind` if there is one, and otherwise the library's methods.
    #[new]
    fn new(kind: Option<&Bound<PyType>>) -> Runner {
        Runner { table: kind.and_then(Table::of), plans: Plans::default() }
    }

    #[getter]
    fn has_table(&self) -> bool {
        self.table.is_some()
    }

    /// The outputs of the operator `name`, which `library` allocates. The arrays may be those of several calls, one
    /// call after another, and then so are the outputs.
    fn run<'py>(
        &self,
        library: &Bound<'py, PyAny>,
        name: &str,
        arrays: &Bound<'py, PyTuple>,
        settings: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, arrays) = (library.py(), Few::from_iter(arrays));
        // Capsules and copies, whose memory the views point to.
        let mut owners = Vec::new();
        let mut views = arrays.iter().map(|it| self.view(library, it, &mut owners)).collect::<PyResult<Few<_>>>()?;
        let operator = Operator::named(name).map_err(exception)?;
        let go_with = |first: &&View| {
            views
                .iter()
                .zip(operator.input_types(first.element))
                .all(|(it, due)| (it.element, it.gpu) == (due, first.gpu))
        };
        let Some(&View { element, gpu, .. }) = views.first().filter(go_with) else {
            return Err(PyRuntimeError::new_err("expected inputs of one type, on one device"));
        };
        let calls = views.chunks_mut(operator.input_count()).zip(arrays.chunks(operator.input_count()));
        let calls = calls.map(|(views, arrays)| self.call(library, views, arrays, &mut owners));
        let request = Request::new(operator, settings, element, gpu, calls.collect::<PyResult<_>>()?)?;
        let prepared = self.plans.get(request, [library, &arrays[0]], settings)?;

        let (mut results, mut addresses) = (Few::new(), Few::new());
        for allocator in &prepared.allocators {
            let array = allocator.bind(py).call0()?;
            addresses.push(self.address(library, &array)?);
            results.push(array);
        }
        let (outputs, workspace) = prepared.place(&addresses);
        let inputs: Few<_> = views.iter().map(|view| view.address).collect();
        let stream = self.stream(library, &arrays[0], gpu)?;
        // SAFETY: the layouts are the arrays' own, and the rest was allocated as the plan asks. The array libraries
        // reuse freed memory only in the order of the stream that is passed.
        let work = || unsafe { prepared.plan.start(&inputs, &outputs, workspace, stream) };
        let pool = if gpu.is_none() { threads::own_pool().map_err(exception)? } else { None };
        py.detach(|| pool.map_or_else(work, |pool| pool.install(work))).map_err(exception)?;
        PyTuple::new(py, &results[..prepared.result_count()])
    }
}

impl Runner {
    /// An array whose batch axes cannot be viewed as one is copied, and its view replaced.
    fn call<'py>(
        &self,
        library: &Bound<'py, PyAny>,
        views: &mut [View],
        arrays: &[Bound<'py, PyAny>],
        owners: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Call> {
        let batch = batch::broadcast(views)?;
        let mut layouts = Few::new();
        for (view, array) in views.iter_mut().zip(arrays) {
            layouts.push(match batch::layout(view, &batch) {
                Some(layout) => layout,
                None => {
                    let copy = library.call_method1(intern!(library.py(), "flattened"), (array, &batch[..]))?;
                    *view = self.view(library, &copy, owners)?;
                    owners.push(copy);
                    batch::layout(view, &[batch.iter().product()]).expect("one axis has one stride")
                }
            });
        }
        Ok(Call { batch, layouts })
    }

    fn view<'py>(
        &self,
        library: &Bound<'py, PyAny>,
        array: &Bound<'py, PyAny>,
        owners: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<View> {
        let mut view = match &self.table {
            Some(table) => table.view(array)?,
            None => {
                let capsule = library.call_method1(intern!(library.py(), "capsule"), (array,))?;
                let view = View::of_capsule(capsule.cast()?)?;
                owners.push(capsule);
                view
            }
        };
        if view.element != types::component(view.element) {
            view.is_conjugated = library.call_method1(intern!(library.py(), "is_conjugated"), (array,))?.extract()?;
        }
        Ok(view)
    }

    fn address(&self, library: &Bound<PyAny>, array: &Bound<PyAny>) -> PyResult<usize> {
        match &self.table {
            Some(table) => table.address(array),
            None => library.call_method1(intern!(library.py(), "address"), (array,))?.extract(),
        }
    }

    fn stream(&self, library: &Bound<PyAny>, array: &Bound<PyAny>, gpu: Option<usize>) -> PyResult<usize> {
        match &self.table {
            Some(table) => table.stream(library.py(), gpu),
            None => library.call_method1(intern!(library.py(), "stream"), (array,))?.extract(),
        }
    }
}
