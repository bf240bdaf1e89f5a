//! What the tests of trifactor share.

pub mod reference;
