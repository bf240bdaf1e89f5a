//! The program and what it is made of. They use the library as any other program would.

pub mod bench;
pub mod check;
pub mod cli;
pub mod formats;
pub mod generate;
pub mod task;
pub mod terminal;
pub mod verify;
