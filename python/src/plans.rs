//! Makes the plan for a call, and keeps it for the next call like it.

use crate::dlpack::Input;
use crate::operators::Operator;
use pyo3::pybacked::PyBackedStr;
use pyo3::{FromPyObject, Py, PyAny};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use trifactor::{Device, Error, Operation, Options, Precision, QrMode, Result, UntypedPlan};

/// Past this many shapes the plans are dropped. Their kernels stay compiled, so making them again is quick.
const MOST_PLANS: usize = 1024;

/// `trifactor._settings.Settings`: precision, upper, transposed, right, unit diagonal, rcond, jitter and who checks.
#[derive(FromPyObject)]
pub struct Settings(PyBackedStr, bool, bool, bool, bool, Option<f64>, f64, #[expect(dead_code)] Py<PyAny>);

/// Everything that tells one plan from another.
#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    operation: Operation,
    mode: QrMode,
    precision: Precision,
    flags: [bool; 4],
    rcond_bits: Option<u64>,
    jitter_bits: u64,
    inputs: Vec<Input>,
}

impl Request {
    pub fn new(name: &str, settings: Settings, inputs: Vec<Input>) -> Result<Request> {
        let Settings(precision, upper, transposed, right, unit_diagonal, rcond, jitter, _) = settings;
        let &Operator { operation, mode, .. } = Operator::named(name)?;
        let precision = match &*precision {
            "full" => Precision::Full,
            "split-bf16" => Precision::SplitBf16,
            "tf32" => Precision::Tf32,
            other => return Err(Error::Invalid(format!("precision is 'full', 'split-bf16' or 'tf32', not '{other}'"))),
        };
        if inputs.is_empty()
            || inputs.windows(2).any(|two| (two[0].gpu, two[0].element) != (two[1].gpu, two[1].element))
        {
            return Err(Error::Invalid("expected inputs of one type, on one device".into()));
        }
        let flags = [upper, transposed, right, unit_diagonal];
        let (rcond_bits, jitter_bits) = (rcond.map(f64::to_bits), jitter.to_bits());
        Ok(Request { operation, mode, precision, flags, rcond_bits, jitter_bits, inputs })
    }

    pub fn is_on_gpu(&self) -> bool {
        self.inputs[0].gpu.is_some()
    }

    pub fn known_plan(&self) -> Option<Arc<UntypedPlan>> {
        plans().get(self).cloned()
    }

    pub fn remember(self, plan: Arc<UntypedPlan>) {
        let mut plans = plans();
        if plans.len() >= MOST_PLANS {
            plans.clear();
        }
        plans.insert(self, plan);
    }

    /// This may compile kernels, which takes a while.
    pub fn new_plan(&self) -> Result<Arc<UntypedPlan>> {
        let [upper, transposed, right, unit_diagonal] = self.flags;
        let device = self.inputs[0].gpu.map_or(Ok(Device::cpu()), Device::cuda)?;
        let mut options = Options::new()
            .device(device)
            .precision(self.precision)
            .mode(self.mode)
            .jitter(f64::from_bits(self.jitter_bits));
        options = options.upper(upper).transposed(transposed).right(right).unit_diagonal(unit_diagonal);
        if let Some(bits) = self.rcond_bits {
            options = options.rcond(f64::from_bits(bits));
        }
        let layouts: Vec<_> = self.inputs.iter().map(|input| input.layout).collect();
        options.signature(self.operation, self.inputs[0].element)?.plan(&layouts).map(Arc::new)
    }
}

/// Locked only by a thread that holds the interpreter, and so never while Python forks.
fn plans() -> MutexGuard<'static, HashMap<Request, Arc<UntypedPlan>>> {
    static PLANS: LazyLock<Mutex<HashMap<Request, Arc<UntypedPlan>>>> = LazyLock::new(Mutex::default);
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}
