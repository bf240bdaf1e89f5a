//! The structs of XLA's foreign function interface, from jaxlib's xla/ffi/api/c_api.h, as far as the handlers use them.
//!
//! Each is named as there, less `XLA_FFI_`. One that XLA makes may go on beyond the fields that are here.
//! tests/test_jax_gpu.py calls the handlers from C++ that includes the real header.

use std::ffi::{c_char, c_int, c_void};
use std::ops::RangeInclusive;

/// The minor versions of the interface that agree on everything in this file. The major version is 0.
pub const MINOR_VERSIONS: RangeInclusive<c_int> = 1..=6;

pub const EXTENSION_METADATA: c_int = 1;
pub const KIND_BUFFER: c_int = 1;
pub const KIND_STRING: c_int = 4;

pub const TYPE_S32: c_int = 4;
pub const TYPE_S64: c_int = 5;
pub const TYPE_F32: c_int = 11;
pub const TYPE_F64: c_int = 12;
pub const TYPE_C64: c_int = 15;
pub const TYPE_C128: c_int = 18;

pub const INVALID_ARGUMENT: c_int = 3;
pub const RESOURCE_EXHAUSTED: c_int = 8;
pub const FAILED_PRECONDITION: c_int = 9;
pub const INTERNAL: c_int = 13;

/// An `XLA_FFI_Error`, or null for success. Whoever is given one must destroy it or pass it on.
pub type Status = *mut c_void;

/// What every struct starts with.
#[repr(C)]
pub struct Head {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
}

impl Head {
    pub fn of<T>() -> Head {
        Head { struct_size: size_of::<T>(), extension_start: std::ptr::null_mut() }
    }
}

#[repr(C)]
pub struct Extension {
    struct_size: usize,
    pub kind: c_int,
    next: *mut Extension,
}

#[repr(C)]
pub struct MetadataExtension {
    base: Extension,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    struct_size: usize,
    pub api_version: ApiVersion,
    pub traits: u32,
}

#[repr(C)]
pub struct ApiVersion {
    pub head: Head,
    pub major: c_int,
    pub minor: c_int,
}

#[repr(C)]
pub struct CallFrame {
    pub head: Head,
    pub api: *const Api,
    pub context: *mut c_void,
    stage: c_int,
    pub args: Buffers,
    pub rets: Buffers,
    pub attrs: Attrs,
}

/// `XLA_FFI_Args` and `XLA_FFI_Rets`.
#[repr(C)]
pub struct Buffers {
    head: Head,
    pub size: i64,
    pub kinds: *const c_int,
    pub values: *const *const Buffer,
}

#[repr(C)]
pub struct Attrs {
    head: Head,
    pub size: i64,
    pub kinds: *const c_int,
    pub names: *const *const ByteSpan,
    /// Only those of `KIND_STRING` are spans.
    pub values: *const *const ByteSpan,
}

#[repr(C)]
pub struct Buffer {
    head: Head,
    pub dtype: c_int,
    pub data: *mut c_void,
    pub rank: i64,
    pub dims: *const i64,
}

#[repr(C)]
pub struct ByteSpan {
    pub ptr: *const u8,
    pub len: usize,
}

pub type Function<Args> = unsafe extern "C" fn(*mut Args) -> Status;

/// XLA's functions. The unused ones only keep the others in their places.
#[repr(C)]
pub struct Api {
    head: Head,
    pub api_version: ApiVersion,
    internal_api: usize,
    pub error_create: Function<ErrorCreateArgs>,
    error_get_details: usize,
    pub error_destroy: unsafe extern "C" fn(*mut ErrorDestroyArgs),
    handler_register: usize,
    pub stream_get: Function<GetArgs<*mut c_void>>,
    types_and_states: [usize; 4],
    pub device_memory_allocate: Function<AllocateArgs>,
    pub device_memory_free: Function<FreeArgs>,
    threads_futures_and_run_id: [usize; 6],
    pub device_ordinal_get: Function<GetArgs<i32>>,
}

#[repr(C)]
pub struct ErrorCreateArgs {
    pub head: Head,
    pub message: *const c_char,
    pub code: c_int,
}

#[repr(C)]
pub struct ErrorDestroyArgs {
    pub head: Head,
    pub error: Status,
}

/// `XLA_FFI_Stream_Get_Args` and `XLA_FFI_DeviceOrdinal_Get_Args`.
#[repr(C)]
pub struct GetArgs<T> {
    pub head: Head,
    pub context: *mut c_void,
    pub answer: T,
}

#[repr(C)]
pub struct AllocateArgs {
    pub head: Head,
    pub context: *mut c_void,
    pub size: usize,
    pub alignment: usize,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct FreeArgs {
    pub head: Head,
    pub context: *mut c_void,
    pub size: usize,
    pub data: *mut c_void,
}
