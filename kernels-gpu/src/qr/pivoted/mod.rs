//! QR with column pivoting.

pub mod instances;
