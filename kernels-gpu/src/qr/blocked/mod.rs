//! The steps of the blocked QR, which takes any shape and type on any GPU.
//!
//! [`panel`] factors up to 32 columns, as a tree of pieces if they are too tall for one block, and [`update`] applies
//! their reflectors. [`triangle`] merges panels into wider blocks, which go through the general matrix product.

mod factoring;
pub mod instances;
pub mod link;
pub mod panel;
mod piece;
pub mod short;
mod stream;
pub mod triangle;
pub mod update;
