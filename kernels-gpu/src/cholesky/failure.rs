//! Ranks a matrix's failures, so that the threads which find them can agree on its status by taking a maximum.

use crate::poison::{NOT_FINITE, OVERFLOW};

/// Zero for success. Then come an overflow, the leading minors from the last to the first, and input that is not finite.
#[derive(Clone, Copy)]
pub struct Failure(pub u32);

impl Failure {
    pub const NONE: Failure = Failure(0);

    pub fn of(status: i32) -> Failure {
        Failure(match status {
            0 => 0,
            OVERFLOW => 1,
            NOT_FINITE => u32::MAX,
            minor => u32::MAX - minor as u32,
        })
    }

    pub fn status(self) -> i32 {
        match self.0 {
            0 => 0,
            1 => OVERFLOW,
            u32::MAX => NOT_FINITE,
            rank => (u32::MAX - rank) as i32,
        }
    }

    /// Takes in `status` if it `happened`, and if that takes precedence.
    pub fn note(&mut self, happened: bool, status: i32) {
        self.0 = self.0.max(if happened { Failure::of(status).0 } else { 0 });
    }
}
