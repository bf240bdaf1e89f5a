//! Cholesky with pivoting.
