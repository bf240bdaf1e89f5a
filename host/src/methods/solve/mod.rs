//! Plans for linear systems and least squares.

mod least_squares;
mod positive_definite;
mod rank;
mod substitution;
mod triangular;
mod weighted;

pub use least_squares::{column_norms, lstsq, without_unknowns};
pub use positive_definite::{factored, positive_definite};
pub use rank::check as check_rank;
pub use substitution::Substitution;
pub use triangular::triangular;
pub use weighted::{Fit, Weighted};
