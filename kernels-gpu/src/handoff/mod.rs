//! How the blocks of one launch hand work and data to each other.
//!
//! **Why no wait deadlocks.** A GPU starts blocks in any order, and one that waits keeps its multiprocessor. So a block
//! learns its work from [`Tickets`] and never from its index, and the work of a ticket waits only for that of earlier
//! tickets. Whoever holds a ticket is running. The earliest unfinished one therefore has nothing left to wait for,
//! however few blocks the GPU holds at once. Every wait is bounded all the same, and traps after many seconds.
//!
//! **Why data arrives.** Large data goes by ordinary stores, and a [`Progress`] counter follows it:
//!
//! ```text
//! producer block                            consumer block
//!   many threads   store the data
//!        │ barrier
//!   one thread     publish (a release) ──►    one thread     wait_for (an acquire)
//!                                                  │ barrier
//!                                             many threads   load the data
//! ```
//!
//! Each link of that chain orders all that came before it, so none can be left out. A barrier is one of the block,
//! cluster or warp, or a counting barrier; a shuffle is none. Bulk copies read memory by another path (the async
//! proxy), and need a fence after the acquire: [`Progress::wait_to_bulk_copy`].
//!
//! A single number goes through a [`Mailbox`], where it is its own flag. That saves the release, which takes about half
//! a microsecond, but orders nothing else.
//!
//! All three must be zero when the launch starts. The emulator reports any exchange that lacks a link of the chain.
//!
//! The blocks of a [cluster] start together, so they alone may all wait for each other.

pub mod cluster;
mod mailbox;
mod progress;
mod tickets;

pub use mailbox::{Mailbox, Message, poll};
pub use progress::Progress;
pub use tickets::Tickets;
