//! The CUDA driver's entry points, each forwarding to a library that is opened on first use.
//!
//! Nothing links against the driver, so a program starts on a machine without one. The functions that cust calls have
//! their C names, and so stand in for the library at link time. They are hidden from the dynamic linker.
#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::{Error, Result};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

/// The file that holds the driver.
pub const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// SAFETY: the driver's initialisers make no demands of the process that loads it.
pub static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

/// A context, module, function, stream, event or graph.
pub type Handle = *mut c_void;

/// A `CUresult`. Unlike cust's enum, it can hold the codes of drivers newer than cust.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Code(u32);

impl Code {
    pub const SUCCESS: Code = Code(0);
    pub const OUT_OF_MEMORY: Code = Code(2);
    pub const NO_DEVICE: Code = Code(100);
    pub const NO_BINARY_FOR_GPU: Code = Code(209);
    pub const INVALID_PTX: Code = Code(218);
    pub const JIT_COMPILER_NOT_FOUND: Code = Code(221);
    pub const UNSUPPORTED_PTX_VERSION: Code = Code(222);
    pub const JIT_COMPILATION_DISABLED: Code = Code(223);
    const NOT_FOUND: Code = Code(500);

    /// What the driver answered to cust's latest load or allocation on this thread. cust itself reports
    /// a code that it lacks as unknown.
    pub fn given_to_cust() -> Code {
        GIVEN_TO_CUST.get()
    }

    /// Turns a failure into an error that says what could not be done.
    pub fn check(self, action: &str) -> Result<()> {
        if self == Code::SUCCESS { Ok(()) } else { Err(self.error(action)) }
    }

    #[cold]
    pub fn error(self, action: &str) -> Error {
        let mut text = c"unknown error".as_ptr();
        // SAFETY: on success the driver points `text` at a string of its own that lives for ever.
        let text = match unsafe { cuGetErrorString(self.0, &mut text) } {
            Code::SUCCESS => unsafe { CStr::from_ptr(text) }.to_string_lossy(),
            _ => "unknown error".into(),
        };
        Error::Device(format!("cannot {action}: {text} (CUDA error {})", self.0))
    }
}

thread_local! {
    static GIVEN_TO_CUST: Cell<Code> = const { Cell::new(Code::SUCCESS) };
}

/// `CUlaunchAttribute`, with its union of 64 bytes seen as words.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: u32,
    padding: u32,
    pub value: [u32; 16],
}

impl LaunchAttribute {
    /// Groups the blocks into clusters of this size.
    pub fn cluster(blocks: u32) -> Self {
        const CLUSTER_DIMENSION: u32 = 4;
        let mut value = [0; 16];
        value[..3].copy_from_slice(&[blocks, 1, 1]);
        LaunchAttribute { id: CLUSTER_DIMENSION, padding: 0, value }
    }

    /// Lets the blocks start while the kernel before them in the stream still runs.
    pub fn overlapping() -> Self {
        const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
        let mut value = [0; 16];
        value[0] = 1;
        LaunchAttribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, padding: 0, value }
    }

    /// The priority just above the default.
    pub fn urgent() -> Self {
        const PRIORITY: u32 = 8;
        let mut value = [0; 16];
        value[0] = -1_i32 as u32;
        LaunchAttribute { id: PRIORITY, padding: 0, value }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: *const *const u8,
    /// `extra`, `kern` and `ctx`.
    pub unused: [Handle; 3],
}

/// `CUgraphNodeParams`, for a node that runs its body if its condition is not zero.
#[repr(C)]
pub struct ConditionalNode {
    /// Three reserved words follow the node's type.
    kind: [u32; 4],
    handle: u64,
    /// `CU_GRAPH_COND_TYPE_IF` is 0, and has one body.
    kind_and_bodies: [u32; 2],
    /// The driver points this at the body's graph, which the node owns.
    pub bodies: *const Handle,
    context: Handle,
    reserved: [u64; 26],
}

impl ConditionalNode {
    pub fn new(handle: u64, context: Handle) -> Self {
        const CONDITIONAL: u32 = 13;
        let (kind, bodies) = ([CONDITIONAL, 0, 0, 0], std::ptr::null());
        ConditionalNode { kind, handle, kind_and_bodies: [0, 1], bodies, context, reserved: [0; 26] }
    }
}

const _: () = assert!(size_of::<ConditionalNode>() == 256);
const _: () = assert!(size_of::<LaunchAttribute>() == 72 && size_of::<LaunchConfig>() == 56);
const _: () = assert!(size_of::<KernelNode>() == 72 && std::mem::offset_of!(KernelNode, parameters) == 40);

pub const DEVICE_MULTIPROCESSORS: u32 = 16;
pub const DEVICE_CAPABILITY_MAJOR: u32 = 75;
pub const DEVICE_CAPABILITY_MINOR: u32 = 76;
pub const DEVICE_SINGLE_TO_DOUBLE_RATIO: u32 = 87;
pub const DEVICE_MOST_SHARED_BYTES: u32 = 97;
pub const FUNCTION_MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
pub const FUNCTION_ALLOWS_LARGE_CLUSTERS: u32 = 14;
pub const JIT_ERROR_LOG: u32 = 5;
pub const JIT_ERROR_LOG_BYTES: u32 = 6;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const GRAPH_USES_NODE_PRIORITY: u64 = 8;
/// The `CUgraphEdgeData` that does between two kernel nodes what [`LaunchAttribute::overlapping`] does in a stream.
pub const OVERLAPPING_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const CAPTURE_STATUS_NONE: u32 = 0;

/// Defines functions that call the driver's of the same name, and pass its answer through `$then`.
macro_rules! forward {
    (#[$attribute:meta] then $then:expr; $(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[$attribute]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> Code {
            type Function = unsafe extern "C" fn($($type),*) -> Code;
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| {
                // SAFETY: the signature is that of cuda.h, and the library is never closed.
                unsafe { LIBRARY.as_ref()?.get(stringify!($name).as_bytes()) }.ok().map(|symbol| *symbol)
            });
            // SAFETY: the caller keeps the contract of the driver's function.
            $then(FUNCTION.map_or(Code::NOT_FOUND, |function| unsafe { function($($argument),*) }))
        }
    )*};
}

/// Like `forward!`, for functions that cust finds by their C names.
///
/// A shared library would export such a name. It could then take a CUDA program's own calls of the driver, and the
/// program's definition could take cust's. A hidden symbol is bound when its library is linked, and goes no further.
macro_rules! stand_in {
    (then $then:expr; $(fn $name:ident $arguments:tt;)*) => {
        forward! { #[unsafe(no_mangle)] then $then; $(fn $name $arguments;)* }
        #[cfg(target_os = "linux")]
        std::arch::global_asm!($(concat!(".hidden ", stringify!($name))),*);
    };
}

fn give_to_cust(code: Code) -> Code {
    GIVEN_TO_CUST.set(code);
    code
}

stand_in! {
    then give_to_cust;

    fn cuModuleLoadDataEx(module: *mut Handle, image: *const u8, count: u32, keys: *const u32, values: *mut Handle);
    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
}

// cust calls these as it tidies up after a failure, whose code they must not replace.
stand_in! {
    then std::convert::identity;

    fn cuModuleUnload(module: Handle);
    fn cuMemFree_v2(address: u64);
}

forward! {
    #[inline] then std::convert::identity;

    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut i32);
    fn cuGetErrorString(code: u32, text: *mut *const c_char);
    fn cuDeviceGetCount(count: *mut i32);
    fn cuDeviceGet(device: *mut i32, ordinal: i32);
    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32);
    fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    fn cuCtxGetCurrent(context: *mut Handle);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: *mut Handle);
    fn cuCtxSynchronize();

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);
    fn cuMemsetD8Async(address: u64, value: u8, count: usize, stream: Handle);

    fn cuLibraryLoadData(
        library: *mut Handle, image: *const u8,
        compiler_keys: Handle, compiler_values: Handle, compiler_count: u32,
        keys: Handle, values: Handle, count: u32
    );
    fn cuLibraryGetModule(module: *mut Handle, library: Handle);
    fn cuLibraryUnload(library: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    fn cuOccupancyMaxPotentialClusterSize(blocks: *mut i32, function: Handle, config: *const LaunchConfig);
    fn cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, parameters: *const *const u8, extra: Handle);

    fn cuStreamCreate(stream: *mut Handle, flags: u32);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamDestroy_v2(stream: Handle);
    fn cuEventCreate(event: *mut Handle, flags: u32);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventSynchronize(event: Handle);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    fn cuEventDestroy_v2(event: Handle);

    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    fn cuStreamIsCapturing(stream: Handle, status: *mut u32);
    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle);

    fn cuGraphCreate(graph: *mut Handle, flags: u32);
    fn cuGraphAddKernelNode_v2(
        node: *mut Handle, graph: Handle, after: *const Handle, count: usize, launch: *const KernelNode
    );
    fn cuGraphAddDependencies_v2(graph: Handle, from: &Handle, to: &Handle, edge: &[u8; 8], count: usize);
    fn cuGraphConditionalHandleCreate(handle: *mut u64, graph: Handle, context: Handle, value: u32, flags: u32);
    fn cuGraphAddNode(node: *mut Handle, graph: Handle, after: *const Handle, count: usize, kind: *mut ConditionalNode);
    fn cuGraphKernelNodeSetAttribute(node: Handle, id: u32, value: *const [u32; 16]);
    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64);
    fn cuGraphLaunch(executable: Handle, stream: Handle);
    fn cuGraphExecDestroy(executable: Handle);
    fn cuGraphDestroy(graph: Handle);
}
