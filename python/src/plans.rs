//! Makes the plan for a call, and keeps it for the next call like it.

use crate::dlpack::Input;
use pyo3::FromPyObject;
use pyo3::pybacked::PyBackedStr;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use trifactor::{Device, Error, Operation, Options, Plan, Precision, QrMode, Real, Result};

/// Past this many shapes the plans are dropped. Their kernels stay compiled, so making them again is quick.
const MOST_PLANS: usize = 1024;

/// `trifactor._operations.Settings`: precision, upper, transposed, right, unit diagonal, rcond and check.
#[derive(FromPyObject)]
pub struct Settings(PyBackedStr, bool, bool, bool, bool, Option<f64>, #[expect(dead_code)] bool);

/// Everything that tells one plan from another.
#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    operation: Operation,
    mode: QrMode,
    precision: Precision,
    flags: [bool; 4],
    rcond_bits: Option<u64>,
    inputs: Vec<Input>,
}

pub enum AnyPlan {
    Single(Plan<f32>),
    Double(Plan<f64>),
}

impl Request {
    pub fn new(name: &str, settings: Settings, inputs: Vec<Input>) -> Result<Request> {
        let Settings(precision, upper, transposed, right, unit_diagonal, rcond, _) = settings;
        let (operation, mode) = match name {
            "geqrf" => (Operation::Geqrf, QrMode::default()),
            "qr_reduced" => (Operation::Qr, QrMode::Reduced),
            "qr_complete" => (Operation::Qr, QrMode::Complete),
            "qr_r" => (Operation::Qr, QrMode::R),
            "ormqr" => (Operation::ApplyQ, QrMode::default()),
            "lstsq" => (Operation::Lstsq, QrMode::default()),
            "cholesky" => (Operation::Cholesky, QrMode::default()),
            "cholesky_solve" => (Operation::CholeskySolve, QrMode::default()),
            "solve_triangular" => (Operation::SolveTriangular, QrMode::default()),
            _ => return Err(Error::Invalid(format!("there is no operation `{name}`"))),
        };
        let precision = match &*precision {
            "full" => Precision::Full,
            "split-bf16" => Precision::SplitBf16,
            "tf32" => Precision::Tf32,
            other => return Err(Error::Invalid(format!("precision is 'full', 'split-bf16' or 'tf32', not '{other}'"))),
        };
        if inputs.is_empty()
            || inputs.windows(2).any(|two| (two[0].gpu, two[0].is_double) != (two[1].gpu, two[1].is_double))
        {
            return Err(Error::Invalid("expected inputs of one type, on one device".into()));
        }
        let flags = [upper, transposed, right, unit_diagonal];
        Ok(Request { operation, mode, precision, flags, rcond_bits: rcond.map(f64::to_bits), inputs })
    }

    pub fn is_on_gpu(&self) -> bool {
        self.inputs[0].gpu.is_some()
    }

    pub fn known_plan(&self) -> Option<Arc<AnyPlan>> {
        plans().get(self).cloned()
    }

    /// This may compile kernels, which takes a while.
    pub fn new_plan(&self) -> Result<Arc<AnyPlan>> {
        Ok(Arc::new(if self.inputs[0].is_double {
            AnyPlan::Double(self.plan()?)
        } else {
            AnyPlan::Single(self.plan()?)
        }))
    }

    pub fn remember(self, plan: Arc<AnyPlan>) {
        let mut plans = plans();
        if plans.len() >= MOST_PLANS {
            plans.clear();
        }
        plans.insert(self, plan);
    }

    fn plan<T: Real>(&self) -> Result<Plan<T>> {
        let [upper, transposed, right, unit_diagonal] = self.flags;
        let device = self.inputs[0].gpu.map_or(Ok(Device::cpu()), Device::cuda)?;
        let mut options = Options::new().device(device).precision(self.precision).mode(self.mode);
        options = options.upper(upper).transposed(transposed).right(right).unit_diagonal(unit_diagonal);
        if let Some(bits) = self.rcond_bits {
            options = options.rcond(f64::from_bits(bits));
        }
        options.plan(self.operation, &self.inputs.iter().map(|input| input.layout).collect::<Vec<_>>())
    }
}

/// Locked only by a thread that holds the interpreter, and so never while Python forks.
fn plans() -> MutexGuard<'static, HashMap<Request, Arc<AnyPlan>>> {
    static PLANS: LazyLock<Mutex<HashMap<Request, Arc<AnyPlan>>>> = LazyLock::new(Mutex::default);
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}
