//! Weights and a ridge.

pub mod instances;
