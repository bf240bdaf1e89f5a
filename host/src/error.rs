//! Misuse and device failures. A numerical failure is not an error, but a status of that matrix.

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call did nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shapes, strides or options do not describe a job.
    #[error("{0}")]
    Invalid(String),
    /// The device that was asked for is absent or cannot run the kernels.
    #[error("{0}")]
    Unavailable(String),
    /// The job does not fit in the device's memory.
    #[error("the job needs {needed} bytes of memory, and {free} are free")]
    OutOfMemory {
        /// What the job needs, in bytes.
        needed: usize,
        /// What the device has free, in bytes.
        free: usize,
    },
    /// The driver or the emulator reported a fault.
    #[error("{0}")]
    Device(String),
}
