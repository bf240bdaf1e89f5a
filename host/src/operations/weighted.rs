//! The X that minimises Σ wᵢ·‖rᵢ‖² + Σ λⱼ·‖xⱼ‖², where rᵢ is a row of A·X − B and xⱼ one of X.

use super::{Call, Description, Input, Job, Role, least_norm, lstsq};
use crate::device::cpu::{self, Footprint, Member};
use crate::methods::solve::{Fit, Weighted};
use crate::plan::{Buffer, Builder, Operand};
use crate::{Element, Result};
use faer::MatRef;

const INPUTS: &[Input] = &[
    Input("A", Role::General),
    Input("B", Role::Sides),
    Input("the weights", Role::Weights),
    Input("the ridge", Role::Ridge),
];

pub mod full_rank {
    use super::*;

    pub const DESCRIPTION: Description = Description { name: "lstsq_weighted", inputs: INPUTS, ..lstsq::DESCRIPTION };

    pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
        Fitting::<T>::new(call, Operand::absent())
    }
}

pub mod any_rank {
    use super::*;

    pub const DESCRIPTION: Description =
        Description { name: "least_norm_weighted", inputs: INPUTS, ..least_norm::DESCRIPTION };

    pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
        Fitting::<T>::new(call, call.result(2))
    }
}

struct Fitting<T: Element> {
    problem: Weighted<T>,
    rcond: f64,
}

impl<T: Element> Fitting<T> {
    /// With a `rank` to write, the problem may have any.
    fn new(call: &Call, rank: Operand<i64>) -> Result<Self> {
        let fit = Fit { rank, ..lstsq::operands(call) };
        let problem = Weighted { fit, weights: call.input(2), ridge: call.input(3) };
        Ok(Fitting { problem, rcond: lstsq::rcond(T::TAG, call.settings)? })
    }
}

impl<T: Element> Job for Fitting<T> {
    fn plan(&self, plan: &mut Builder) {
        let method = if self.problem.fit.rank.rows > 0 { least_norm::plan } else { lstsq::plan };
        self.problem.plan(plan, |plan, system| method(plan, system, self.rcond))
    }

    fn on_cpu(&self, member: &Member) {
        let Weighted { fit, weights, ridge } = self.problem;
        let method = |a: MatRef<T::Double>, b: MatRef<T::Double>| {
            if fit.rank.rows > 0 {
                return cpu::least_norm::solve(a, b, self.rcond, member.threads).map(|((x, _), rank)| (x, rank));
            }
            let refine = cpu::least_squares::refines(T::TAG, a.ncols(), b.ncols());
            let (x, _) = cpu::least_squares::solve(a, b, self.rcond, refine, member.threads)?;
            Ok((x, a.nrows().min(a.ncols())))
        };
        let (inputs, weighting) =
            ([fit.a, fit.b].map(|it| member.input(it)), [weights, ridge].map(|it| member.input(it)));
        let solved = cpu::weighted::solve(inputs, weighting, self.problem.system_shape(), &method, member.threads);
        least_norm::finish(member, fit, solved);
    }

    fn footprint(&self) -> Footprint {
        let (Fit { a, b, .. }, [rows, columns]) = (self.problem.fit, self.problem.system_shape());
        let both = Operand::contiguous(Buffer::Workspace, [a.batch, rows, columns + b.columns]);
        Footprint::of(&[a, b, both, both, both, both, both, both, both, both])
    }
}
