//! The devices that run a job: a CUDA GPU, the emulator, and the CPU.
