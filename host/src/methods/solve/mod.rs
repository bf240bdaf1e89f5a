//! Plans for linear systems and least squares.

mod least_norm;
mod least_squares;
mod normal;
mod positive_definite;
mod rank;
mod substitution;
mod triangular;
mod weighted;

pub use least_norm::least_norm;
pub use least_squares::{lstsq, without_unknowns};
pub use positive_definite::{factored, positive_definite};
pub use substitution::{Sides, Substitution};
pub use triangular::triangular;
pub use weighted::{Fit, Weighted};
