//! Least squares with weights and a ridge.
