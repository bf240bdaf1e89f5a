//! The types that trifactor computes in, and those that its buffers hold.

use std::fmt;

use kernels_gpu::element::{Scalar, c64, c128};
use kernels_gpu::entry::Listed;

pub use kernels_gpu::element::Tag;

/// What a matrix is made of: `f32`, `f64`, or a [`Complex`](crate::Complex) of either. The trait is sealed.
pub trait Element:
    Copy
    + Send
    + Sync
    + 'static
    + sealed::Stored
    + Listed<Real = <Self as Element>::Component, Wide = <Self as Element>::Double>
    + faer::traits::ComplexField<Real = <Self as Element>::Component>
{
    /// The type of its real and imaginary parts, which norms and weights have. A real element is its own.
    type Component: Real;
    #[doc(hidden)]
    type Double: sealed::Double;
}

/// An [`Element`] that is its own conjugate: `f32` or `f64`. The trait is sealed.
pub trait Real: Copy + Send + Sync + 'static + Element<Component = Self, Double = f64> + Scalar {}

// One impl serves both real types, so that a float literal's `Component` is known before its type is.
impl<R: sealed::Float> Element for R {
    type Component = R;
    type Double = f64;
}

impl<R: sealed::Float> Real for R {}

impl Element for c64 {
    type Component = f32;
    type Double = c128;
}

impl Element for c128 {
    type Component = f64;
    type Double = c128;
}

/// The type of a buffer's values, named at run time. It displays as `f32`, `complex64` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `i32`, which statuses have. It is no [`Element`].
    I32,
    /// `i64`, which permutations and ranks have. It is no [`Element`].
    I64,
    /// `Complex<f32>`, which NumPy and PyTorch call `complex64`.
    C64,
    /// `Complex<f64>`, which they call `complex128`.
    C128,
}

impl DataType {
    /// The name of the element `T`.
    pub fn of<T: Element>() -> DataType {
        T::DATA_TYPE
    }

    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            DataType::F32 => size_of::<f32>(),
            DataType::F64 => size_of::<f64>(),
            DataType::I32 => size_of::<i32>(),
            DataType::I64 => size_of::<i64>(),
            DataType::C64 => size_of::<c64>(),
            DataType::C128 => size_of::<c128>(),
        }
    }
}

#[doc(hidden)]
impl From<Tag> for DataType {
    fn from(element: Tag) -> DataType {
        match element {
            Tag::F32 => DataType::F32,
            Tag::F64 => DataType::F64,
            Tag::C64 => DataType::C64,
            Tag::C128 => DataType::C128,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            DataType::F32 => "f32",
            DataType::F64 => "f64",
            DataType::I32 => "i32",
            DataType::I64 => "i64",
            DataType::C64 => "complex64",
            DataType::C128 => "complex128",
        })
    }
}

pub(crate) mod sealed {
    use super::{DataType, Element, Listed, Scalar, c64, c128};
    use faer::traits::ComplexField;
    use ndarray::LinalgScalar;
    use std::ops::{Div, Mul};

    /// A type that a buffer can hold.
    pub trait Stored: bytemuck::Pod {
        const DATA_TYPE: DataType;
    }

    impl Stored for f32 {
        const DATA_TYPE: DataType = DataType::F32;
    }

    impl Stored for f64 {
        const DATA_TYPE: DataType = DataType::F64;
    }

    impl Stored for i32 {
        const DATA_TYPE: DataType = DataType::I32;
    }

    impl Stored for i64 {
        const DATA_TYPE: DataType = DataType::I64;
    }

    impl Stored for c64 {
        const DATA_TYPE: DataType = DataType::C64;
    }

    impl Stored for c128 {
        const DATA_TYPE: DataType = DataType::C128;
    }

    /// `f32` or `f64`.
    pub trait Float:
        Send + Sync + Stored + Scalar + Listed<Real = Self, Wide = f64> + ComplexField<Real = Self>
    {
    }

    impl Float for f32 {}
    impl Float for f64 {}

    /// An element whose parts are f64.
    pub trait Double:
        Element<Component = f64, Double = Self> + LinalgScalar + Mul<f64, Output = Self> + Div<f64, Output = Self>
    {
    }

    impl Double for f64 {}
    impl Double for c128 {}
}
