//! The steps of the blocked QR, which takes any shape and type on any GPU.
//!
//! [`panel`] factors up to 32 columns, as a tree of pieces if they are too tall for one block, and [`update`] applies
//! their reflectors. Wider blocks of reflectors go through the general matrix product and a triangular solve.

mod factoring;
pub mod instances;
pub mod link;
pub mod panel;
mod piece;
pub mod rows;
mod stream;
pub mod update;
