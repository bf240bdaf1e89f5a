//! How accurately f32 and complex64 matrices are multiplied.

/// The least accuracy that products of f32 and complex64 matrices may have.
///
/// A plan is free to be more accurate, and is on small matrices. It has no effect on f64, on complex128 or on the `cpu`
/// device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// As accurate as f32: each operand is scaled and split into two fp16 halves.
    #[default]
    Full,
    /// About 16 bits: each operand is split into two bf16 halves.
    SplitBf16,
    /// About 11 bits: one tensor-core product.
    Tf32,
}
