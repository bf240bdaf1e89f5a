//! Householder QR.

pub mod blocked;
pub mod on_chip;
pub mod pivoted;
pub mod wave;
