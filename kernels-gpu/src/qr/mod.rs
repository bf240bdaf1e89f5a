//! Householder QR.

pub mod wave;
