//! The planners, which turn a job into launches.

pub mod cholesky;
pub mod product;
pub mod qr;
pub mod solve;
