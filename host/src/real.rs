//! The types that trifactor computes in.

/// `f32` or `f64`. The trait is sealed.
pub trait Real: Copy + Send + Sync + 'static + sealed::Sealed {}

impl Real for f32 {}
impl Real for f64 {}

pub(crate) mod sealed {
    /// What the crate needs of a [`Real`](super::Real).
    pub trait Sealed: kernels_gpu::tile::Scalar + bytemuck::Pod + faer::traits::RealField {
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
