//! The X that minimises Σ wᵢ·‖rᵢ‖² + Σ λⱼ·‖xⱼ‖², where rᵢ is a row of A·X − B and xⱼ one of X.

use super::{Call, Description, Input, Job, Role, least_norm, lstsq};
use crate::{Real, Result};

const INPUTS: &[Input] = &[
    Input("A", Role::General),
    Input("B", Role::Sides),
    Input("the weights", Role::Weights),
    Input("the ridge", Role::Ridge),
];

pub mod full_rank {
    use super::*;

    pub const DESCRIPTION: Description = Description { name: "lstsq_weighted", inputs: INPUTS, ..lstsq::DESCRIPTION };

    pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
        let _ = std::marker::PhantomData::<T>;
        Err(crate::Error::Unavailable("no device computes this".into()))
    }
}

pub mod any_rank {
    use super::*;

    pub const DESCRIPTION: Description =
        Description { name: "least_norm_weighted", inputs: INPUTS, ..least_norm::DESCRIPTION };

    pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
        let _ = std::marker::PhantomData::<T>;
        Err(crate::Error::Unavailable("no device computes this".into()))
    }
}
