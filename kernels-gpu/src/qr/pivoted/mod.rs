//! QR with column pivoting.

pub mod instances;
pub mod rules;
