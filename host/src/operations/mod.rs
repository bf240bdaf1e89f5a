//! The operations, one file each. Everything else that the project knows of an operation follows from its file.
//!
//! A file holds a [`Description`], which needs no device and no data, and a function `bind` that turns a [`Call`] into
//! a [`Job`], which every device can run.

mod description;
mod idle;
mod job;
mod settings;
pub mod uneven;

pub use description::{Description, Holds, Input, Length, Output, Role, Rule, Statuses};
pub use job::{Call, Job};
pub use settings::{QrMode, Setting, Settings, Variant};

use crate::{Element, Result};

/// Declares [`Operation`], with the module of each variant. The variants' order is public, so a new one goes last.
///
/// Those after the semicolon serve the derivatives of this project's own bindings, and are no part of its promises.
macro_rules! operations {
    ($($(#[$docs:meta])* $variant:ident => $($module:ident)::+,)* ; $($inner:ident => $($inner_module:ident)::+,)*) => {
        /// What a [`Plan`](crate::Plan) computes. Each is described at the method of [`Options`](crate::Options) that
        /// has its [name](Self::name).
        ///
        /// In the lists of inputs and outputs, A is `m × n`, `k` is the smaller of the two, and B has `s` columns.
        /// `r` is the smaller of `k` and the [`max_rank`](crate::Options::max_rank). Permutations and ranks are `i64`.
        /// Norms, weights, ridges, jitters and logarithms are real, even for complex matrices.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Operation {
            $($(#[$docs])* $variant,)*
            $(#[doc(hidden)] $inner,)*
        }

        impl Operation {
            /// Every operation.
            pub const ALL: &'static [Operation] = &[$(Operation::$variant),*];
        }

        /// [`Operation::ALL`], and those that are hidden.
        pub const OPERATIONS: &[Operation] = &[$(Operation::$variant,)* $(Operation::$inner,)*];

        /// What `operation` takes and gives.
        pub fn describe(operation: Operation) -> &'static Description {
            match operation {
                $(Operation::$variant => &$($module)::+::DESCRIPTION,)*
                $(Operation::$inner => &$($inner_module)::+::DESCRIPTION,)*
            }
        }

        /// The job of `operation`, whose operands have passed its shape rule. This checks its settings.
        pub fn bind<T: Element>(operation: Operation, call: &Call) -> Result<Box<dyn Job>> {
            let job: Box<dyn Job> = match operation {
                $(Operation::$variant => Box::new($($module)::+::bind::<T>(call)?),)*
                $(Operation::$inner => Box::new($($inner_module)::+::bind::<T>(call)?),)*
            };
            Ok(call.without_results().unwrap_or(job))
        }
    };
}

mod apply_q;
mod cholesky;
mod cholesky_gradient;
mod cholesky_inverse;
mod cholesky_pivoted;
mod cholesky_safe;
mod cholesky_solve;
mod cholesky_update;
mod geqrf;
mod householder_gradient;
mod householder_product;
mod least_norm;
mod log_determinant;
mod lstsq;
mod product;
mod qr;
mod qr_gradient;
mod qr_pivoted;
mod solve;
mod solve_gradients;
mod solve_triangular;
mod weighted;

operations! {
    /// A → H (`m × n`), tau (`k × 1`), and statuses. In place, H replaces A.
    Geqrf => geqrf,
    /// A → Q, R, and statuses. With [`QrMode::R`] the only output is R.
    Qr => qr,
    /// H, tau, C → the product, shaped as C. In place, it replaces C.
    ApplyQ => apply_q,
    /// A, B → X (`n × s`), the residual norms (`s × 1`), and statuses.
    Lstsq => lstsq,
    /// A → the factor, and statuses. In place, the factor replaces A.
    Cholesky => cholesky,
    /// A, B → X, and statuses.
    Solve => solve,
    /// The factor, B → X. In place, X replaces B.
    CholeskySolve => cholesky_solve,
    /// A, B → X. In place, X replaces B.
    SolveTriangular => solve_triangular,
    /// The factor → the logarithm (`1 × 1`).
    LogDeterminant => log_determinant,
    /// H, tau → Q, shaped as H.
    HouseholderProduct => householder_product,
    /// A → Q (`m × r`), R (`r × n`), the permutation (`n × 1`), the rank, and statuses. [`QrMode`] applies as to `Qr`.
    QrPivoted => qr_pivoted,
    /// A, B → X (`n × s`), the residual norms (`s × 1`), the rank, and statuses.
    LeastNorm => least_norm,
    /// A, B, the weights (`m × 1`), the ridge (`n × 1` or `1 × 1`) → as `Lstsq`. Either of the last two may be `0 × 1`.
    LstsqWeighted => weighted::full_rank,
    /// As `LstsqWeighted` → as `LeastNorm`.
    LeastNormWeighted => weighted::any_rank,
    /// A → L (`n × r`), the permutation (`n × 1`), the rank, and statuses.
    CholeskyPivoted => cholesky_pivoted,
    /// A → the factor, the jitter (`1 × 1`), and statuses.
    CholeskySafe => cholesky_safe,
    /// The factor, X (`n × s`) → the new factor, and statuses.
    CholeskyUpdate => cholesky_update,
    /// The factor → the inverse.
    CholeskyInverse => cholesky_inverse,
    ;
    Product => product,
    CholeskyGradient => cholesky_gradient,
    QrGradient => qr_gradient,
    SidesGradient => solve_gradients::by_sides,
    SolveGradients => solve_gradients::by_both,
    HouseholderGradient => householder_gradient,
}

impl Operation {
    /// The name of its method of [`Options`](crate::Options), such as `apply_q`.
    pub fn name(self) -> &'static str {
        describe(self).name
    }

    /// The operation that has this [name](Self::name).
    pub fn named(name: &str) -> Option<Operation> {
        Operation::ALL.iter().copied().find(|operation| operation.name() == name)
    }

    /// Why a matrix with this status failed, or `None` if it is no failure of this operation.
    pub fn failure(self, status: i32) -> Option<String> {
        describe(self).statuses.failure(status)
    }
}
