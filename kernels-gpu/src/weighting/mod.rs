//! Least squares with weights w and a ridge λ, turned into a *system* that an unweighted method solves.
//!
//! With D the diagonal of the √wᵢ and Λ that of the √λⱼ, the system is one of
//!
//! ```text
//! stacked:  ⎡  Λ  ⎤ x ≈ ⎡  0  ⎤          with slack:  [ √λ·I  D·A ] ⎡ s ⎤ = D·b
//!           ⎣ D·A ⎦     ⎣ D·b ⎦                                     ⎣ x ⎦
//! ```
//!
//! The ridge comes first, so that reflector j pivots on λⱼ, and a ridge of any size costs no digits. The second form is
//! for a wide A with one ridge for all its unknowns: its solution of least norm has the same x, and s = D·(b − A·x)/√λ.
//!
//! QR of the stacked system loses digits of the light rows in proportion to the spread of the weights. Where the
//! [`survey`] finds that spread large, the [`stiff`] stage solves the problem, and leaves a system with its solution.

pub mod instances;
pub mod residuals;
pub mod stiff;
pub mod survey;
pub mod system;
