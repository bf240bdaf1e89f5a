//! Updates of a Cholesky factor.
