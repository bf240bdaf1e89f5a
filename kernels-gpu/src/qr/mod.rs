//! Householder QR.

pub mod blocked;
pub mod wave;
