//! The types that trifactor computes in, and those that its buffers hold.

use std::fmt;

pub use kernels_gpu::element::Tag;

/// What a matrix is made of: `f32` or `f64`. The trait is sealed.
///
/// An element has a real type, which its norms have, a conjugate, and a [`DataType`] that names it at run time.
pub trait Element: Copy + Send + Sync + 'static + sealed::Stored + kernels_gpu::element::Element {}

/// An [`Element`] that is its own conjugate: `f32` or `f64`. The trait is sealed.
pub trait Real: Copy + Send + Sync + 'static + Element + sealed::Sealed {}

impl Element for f32 {}
impl Element for f64 {}
impl Real for f32 {}
impl Real for f64 {}

/// The type of a buffer's values, named at run time. It displays as Rust's name for the type.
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
        }
    }
}

#[doc(hidden)]
impl From<Tag> for DataType {
    fn from(element: Tag) -> DataType {
        match element {
            Tag::F32 => DataType::F32,
            Tag::F64 => DataType::F64,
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
        })
    }
}

pub(crate) mod sealed {
    use super::DataType;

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

    /// What the crate needs of a [`Real`](super::Real).
    pub trait Sealed: kernels_gpu::entry::Listed + bytemuck::Pod + faer::traits::RealField {
        /// The name by which the command line knows the type.
        const NAME: &'static str;
    }

    impl Sealed for f32 {
        const NAME: &'static str = "f32";
    }

    impl Sealed for f64 {
        const NAME: &'static str = "f64";
    }
}
