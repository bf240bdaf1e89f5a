//! The types that matrices are made of, and the arithmetic of each.

mod real;

pub use real::Scalar;

use crate::hw::Plain;

/// Names an [`Element`] at run time.
///
/// Whatever differs between elements matches on this, never on their sizes and never with a wildcard. A new element
/// then fails to compile wherever it has yet to be thought of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    F32,
    F64,
}

/// What a matrix is made of.
pub trait Element: Plain {
    /// The type of a norm.
    type Real: Scalar;
    const TAG: Tag;
    /// Whether [`conjugate`](Self::conjugate) changes anything.
    const IS_COMPLEX: bool;

    fn conjugate(self) -> Self;
}
