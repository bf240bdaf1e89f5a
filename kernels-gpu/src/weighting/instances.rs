//! The instances of the kernels for weights and a ridge.

use super::system::{self, Problem};
use super::{residuals, stiff};
use crate::tile::lines::THREADS;

crate::entry::kernels! {
    /// The instances of [`system::survey`].
    pub fn survey -> Problem<T> {
        f32 {
            weighting_survey_f32: threads THREADS, blocks 4, shared () => system::survey;
        }
        f64 {
            weighting_survey_f64: threads THREADS, blocks 4, shared () => system::survey;
        }
        c64 {
            weighting_survey_c64: threads THREADS, blocks 4, shared () => system::survey;
        }
        c128 {
            weighting_survey_c128: threads THREADS, blocks 4, shared () => system::survey;
        }
    }

    /// The instances of [`system::form`].
    pub fn form -> Problem<T> {
        f32 {
            weighting_form_f32: threads THREADS, blocks 4, shared () => system::form;
        }
        f64 {
            weighting_form_f64: threads THREADS, blocks 4, shared () => system::form;
        }
        c64 {
            weighting_form_c64: threads THREADS, blocks 4, shared () => system::form;
        }
        c128 {
            weighting_form_c128: threads THREADS, blocks 4, shared () => system::form;
        }
    }

    /// The instances of [`stiff::equilibrate`].
    pub fn equilibrate -> stiff::Arguments<T> {
        f32 {
            weighting_equilibrate_f32: threads THREADS, blocks 4, shared () => stiff::equilibrate;
        }
        f64 {
            weighting_equilibrate_f64: threads THREADS, blocks 4, shared () => stiff::equilibrate;
        }
        c64 {
            weighting_equilibrate_c64: threads THREADS, blocks 4, shared () => stiff::equilibrate;
        }
        c128 {
            weighting_equilibrate_c128: threads THREADS, blocks 4, shared () => stiff::equilibrate;
        }
    }

    /// The instances of [`stiff::eliminate`].
    pub fn eliminate -> stiff::Rounds<T> {
        f32 {
            weighting_eliminate_f32: threads THREADS, blocks 3, shared stiff::Memory => stiff::eliminate;
        }
        f64 {
            weighting_eliminate_f64: threads THREADS, blocks 3, shared stiff::Memory => stiff::eliminate;
        }
        c64 {
            weighting_eliminate_c64: threads THREADS, blocks 3, shared stiff::Memory => stiff::eliminate;
        }
        c128 {
            weighting_eliminate_c128: threads THREADS, blocks 3, shared stiff::Memory => stiff::eliminate;
        }
    }

    /// The instances of [`stiff::restate`].
    pub fn restate -> stiff::Arguments<T> {
        f32 {
            weighting_restate_f32: threads THREADS, blocks 4, shared () => stiff::restate;
        }
        f64 {
            weighting_restate_f64: threads THREADS, blocks 4, shared () => stiff::restate;
        }
        c64 {
            weighting_restate_c64: threads THREADS, blocks 4, shared () => stiff::restate;
        }
        c128 {
            weighting_restate_c128: threads THREADS, blocks 4, shared () => stiff::restate;
        }
    }

    /// The instances of [`residuals::weigh`].
    pub fn weigh -> residuals::Arguments<T> {
        f32 {
            weighting_weigh_f32: threads THREADS, blocks 4, shared () => residuals::weigh;
        }
        f64 {
            weighting_weigh_f64: threads THREADS, blocks 4, shared () => residuals::weigh;
        }
        c64 {
            weighting_weigh_c64: threads THREADS, blocks 4, shared () => residuals::weigh;
        }
        c128 {
            weighting_weigh_c128: threads THREADS, blocks 4, shared () => residuals::weigh;
        }
    }

    /// The instances of [`residuals::norms`].
    pub fn norms -> residuals::Norms<T> {
        f32 {
            weighting_norms_f32: threads THREADS, blocks 4, shared () => residuals::norms;
        }
        f64 {
            weighting_norms_f64: threads THREADS, blocks 4, shared () => residuals::norms;
        }
    }

    /// The instances of [`residuals::conclude`].
    pub fn conclude -> residuals::Conclusion<T> {
        f32 {
            weighting_conclude_f32: threads THREADS, blocks 4, shared () => residuals::conclude;
        }
        f64 {
            weighting_conclude_f64: threads THREADS, blocks 4, shared () => residuals::conclude;
        }
        c64 {
            weighting_conclude_c64: threads THREADS, blocks 4, shared () => residuals::conclude;
        }
        c128 {
            weighting_conclude_c128: threads THREADS, blocks 4, shared () => residuals::conclude;
        }
    }
}
