//! An operation bound to its operands, and what the operations' files share to make one.

use super::Settings;
use crate::device::cpu::{Footprint, Member};
use crate::element::sealed::Stored;
use crate::plan::{Builder, Operand};
use crate::{DataType, Element};

/// One operation on one batch, with shapes and strides but no addresses.
///
/// Inputs are never written, outputs never read before they are written, and any strides are allowed. A job writes the
/// status of every matrix, and fills the results of a failed one with NaN. It knows only lower triangles and products
/// from the left: `bind` makes the other variants out of adjoint operands.
///
/// At least one of its results has elements, but an input may have none. No planner takes such an input, so
/// [`plan`](Self::plan) begins with that case.
pub trait Job: Send + Sync {
    /// Adds the launches.
    fn plan(&self, plan: &mut Builder);

    /// Computes one matrix of the batch on the `cpu` device.
    fn on_cpu(&self, member: &Member);

    /// What [`on_cpu`](Self::on_cpu) holds in memory.
    fn footprint(&self) -> Footprint;
}

/// The operands of a call, each with its port's type, and the settings that its operation heeds.
pub struct Call {
    pub inputs: Vec<(Operand<()>, DataType)>,
    pub results: Vec<(Operand<()>, DataType)>,
    /// Its batch is empty if the operation has no statuses.
    pub status: Operand<i32>,
    pub settings: Settings,
}

impl Call {
    pub(super) fn input<E: Stored>(&self, index: usize) -> Operand<E> {
        typed(self.inputs[index])
    }

    pub(super) fn result<E: Stored>(&self, index: usize) -> Operand<E> {
        typed(self.results[index])
    }

    /// The job of any operation, if no result has an element.
    pub(super) fn without_results(&self) -> Option<Box<dyn Job>> {
        let has_none = self.results.iter().all(|&(result, _)| is_empty(result));
        has_none.then(|| Box::new(NoResults { status: self.status }) as _)
    }
}

fn typed<E: Stored>((operand, data_type): (Operand<()>, DataType)) -> Operand<E> {
    assert_eq!(data_type, E::DATA_TYPE, "a job takes each port as the type that its description gives");
    operand.cast()
}

/// With nothing to compute, every matrix succeeds.
struct NoResults {
    status: Operand<i32>,
}

impl Job for NoResults {
    fn plan(&self, plan: &mut Builder) {
        zero(plan, self.status);
    }

    fn on_cpu(&self, member: &Member) {
        member.set_status(self.status, 0);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.status])
    }
}

/// `operand`, or its adjoint if `wanted`.
pub(super) fn adjoint_if<T: Element>(wanted: bool, operand: Operand<T>) -> Operand<T> {
    if wanted { operand.adjoint() } else { operand }
}

pub(super) fn is_empty<T>(operand: Operand<T>) -> bool {
    operand.shape().contains(&0)
}

/// Workspace of zeros, to stand in for an input that has no elements.
pub(super) fn zeros<T: Copy>(plan: &mut Builder, shape: [usize; 3]) -> Operand<T> {
    let operand = plan.scratch(shape);
    plan.zero(operand);
    operand
}

/// Zeroes an operand of any strides, by halving it until its parts are contiguous.
pub(super) fn zero<T: Copy>(plan: &mut Builder, operand: Operand<T>) {
    let [batch, rows, columns] = operand.shape();
    let steps = |length, stride, expected| length == 1 || stride == expected as isize;
    let parts = if is_empty(operand) {
        return;
    } else if steps(columns, operand.column_stride, 1)
        && steps(rows, operand.row_stride, columns)
        && steps(batch, operand.batch_stride, rows * columns)
    {
        return plan.zero(operand);
    } else if batch > 1 {
        [0..batch / 2, batch / 2..batch].map(|half| operand.matrices(half))
    } else if rows > 1 {
        [0..rows / 2, rows / 2..rows].map(|half| operand.block(half, 0..columns))
    } else {
        [0..columns / 2, columns / 2..columns].map(|half| operand.block(0..1, half))
    };
    for part in parts {
        zero(plan, part);
    }
}
