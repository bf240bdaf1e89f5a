//! Householder QR.

pub mod apply;
pub mod blocked;
pub mod gram;
pub mod heavy_rows;
pub mod lopsided;
pub mod on_chip;
pub mod pivoted;
pub mod strips;
pub mod wave;
