//! QR with column pivoting.
