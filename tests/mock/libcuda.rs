//! A stand-in for the NVIDIA driver, which tests/driver.rs compiles by itself into a shared library.
//!
//! It has two MIG slices of an H100, runs nothing, and keeps a journal of the calls. Its structs follow cuda.h.
#![allow(non_snake_case)]

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, CStr, CString};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Mutex;

const INVALID_CONTEXT: u32 = 201;
const CAPTURE_UNSUPPORTED: u32 = 900;
const RELAXED: u32 = 2;

static JOURNAL: Mutex<String> = Mutex::new(String::new());
/// A function that fails, and its code; or one of the states `capturing` and `neighbour_capturing`.
static SETTING: Mutex<(String, u32)> = Mutex::new((String::new(), 0));
/// Aligned to 256 bytes and never to 512.
static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(0x1000_0100);

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
    static NODES: Cell<usize> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mock_set(name: *const c_char, code: u32) {
    *SETTING.lock().unwrap() = (CStr::from_ptr(name).to_string_lossy().into_owned(), code);
}

/// The calls since the last time, one to a line. The thread must have been left as it was found.
#[unsafe(no_mangle)]
extern "C" fn mock_take_journal() -> *const c_char {
    assert!(CONTEXTS.with_borrow(Vec::is_empty) && CAPTURE_MODE.get() == 0, "the thread's state was not restored");
    CString::new(std::mem::take(&mut *JOURNAL.lock().unwrap())).unwrap().into_raw()
}

fn is_set(name: &str) -> bool {
    SETTING.lock().unwrap().0 == name
}

/// Records a call, and gives its code.
fn called(name: &str, details: String) -> u32 {
    JOURNAL.lock().unwrap().push_str(&format!("{name} {details}\n"));
    let needs_no_context = ["cuInit", "cuDriver", "cuDevice"].iter().any(|prefix| name.starts_with(prefix));
    let only_enqueues = ["cuLaunchKernelEx", "cuGraphLaunch", "cuStreamIsCapturing"].contains(&name);
    if is_set(name) {
        SETTING.lock().unwrap().1
    } else if needs_no_context {
        0
    } else if CONTEXTS.with_borrow(Vec::is_empty) {
        INVALID_CONTEXT
    } else if is_set("neighbour_capturing") && CAPTURE_MODE.get() != RELAXED && !only_enqueues {
        JOURNAL.lock().unwrap().push_str("spoilt the neighbour's capture\n");
        CAPTURE_UNSUPPORTED
    } else {
        0
    }
}

#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

#[repr(C)]
struct LaunchConfig {
    dimensions: [u32; 7],
    stream: usize,
    attributes: *const Attribute,
    attribute_count: u32,
}

#[repr(C)]
struct KernelNode {
    function: *const c_char,
    dimensions: [u32; 7],
    parameters: *const *const u64,
    extra: usize,
    kernel: usize,
    context: usize,
}

/// A function's handle points to its name. Of its arguments, only the first word is shown.
unsafe fn launch(function: *const c_char, dimensions: [u32; 7], parameters: *const *const u64) -> String {
    let [first, condition] = [0, 1].map(|index| (*parameters.add(index)).read_unaligned());
    format!("{} {dimensions:?} {first:#x} if {condition:#x}", CStr::from_ptr(function).to_string_lossy())
}

unsafe fn attribute(id: u32, value: *const [u64; 8]) -> String {
    format!("attribute {id} = {:?}", *value.cast::<[u32; 3]>())
}

/// Functions that are recorded, with the details that their bodies give.
macro_rules! recorded {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            called(stringify!($name), Details::from($body).0)
        }
    )*};
}

struct Details(String);

impl From<()> for Details {
    fn from((): ()) -> Self {
        Details(String::new())
    }
}

impl From<String> for Details {
    fn from(text: String) -> Self {
        Details(text)
    }
}

recorded! {
    fn cuInit() {}
    fn cuDriverGetVersion(version: *mut i32) { *version = 12_030 }
    fn cuDeviceGetCount(count: *mut i32) { *count = 2 }
    fn cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    fn cuDeviceGetName(name: *mut [u8; 5]) { *name = *b"Mock\0" }
    fn cuDeviceGetAttribute(value: *mut i32, attribute: u32) {
        *value = match attribute { 16 => 16, 75 => 9, 87 => 2, 97 => 232_448, _ => 0 }
    }
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = 1 + device as usize; device.to_string() }

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { (*free, *total) = (1 << 33, 1 << 33) }
    fn cuMemAlloc_v2(address: *mut usize, bytes: usize) {
        *address = NEXT_ADDRESS.fetch_add(bytes.next_multiple_of(512), Relaxed);
        format!("{} {bytes}", *address)
    }
    fn cuMemFree_v2() {}
    fn cuMemcpyHtoDAsync_v2(address: usize, _: usize, bytes: usize) { format!("{address:#x} {bytes}") }
    fn cuMemcpyDtoHAsync_v2() {}

    fn cuModuleLoadDataEx(module: *mut usize, text: *const c_char, count: u32, keys: *const [u32; 2], log: *const [usize; 2]) {
        *module = 1;
        if count == 2 && *keys == [5, 6] && (*log)[1] >= 12 {
            *((*log)[0] as *mut [u8; 12]) = *b"line 7: bad\0";
        }
        let lines = CStr::from_ptr(text).to_str().unwrap().lines().map(str::trim);
        let (head, body) = (lines.clone().find(|line| line.starts_with(".target")), lines.skip_while(|&line| line != "{"));
        format!("{} {}", head.unwrap(), body.take(2).collect::<String>())
    }
    fn cuModuleGetFunction(function: *mut *const c_char, _: usize, name: *const c_char) {
        *function = CStr::from_ptr(name).to_owned().into_raw()
    }
    fn cuFuncSetAttribute() {}
    fn cuOccupancyMaxPotentialClusterSize(blocks: *mut i32, _: usize, config: *const LaunchConfig) {
        *blocks = if (*config).dimensions[6] > 232_448 / 2 { 4 } else { 8 }
    }
    fn cuLaunchKernelEx(config: *const LaunchConfig, function: *const c_char, parameters: *const *const u64) {
        let attributes = (0..(*config).attribute_count as usize).map(|index| &*(*config).attributes.add(index));
        let attributes: String = attributes.map(|it| format!("\n{}", attribute(it.id, &it.value))).collect();
        launch(function, (*config).dimensions, parameters) + &attributes
    }

    fn cuStreamCreate(stream: *mut usize) { *stream = 0x100 }
    fn cuStreamSynchronize() {}
    fn cuStreamDestroy_v2() {}
    fn cuStreamIsCapturing(_: usize, status: *mut u32) { *status = is_set("capturing").into() }
    fn cuStreamBeginCapture_v2() {}

    fn cuGraphCreate(graph: *mut usize) { *graph = 1; NODES.set(0) }
    fn cuGraphAddKernelNode_v2(node: *mut usize, _: usize, after: *const usize, count: usize, it: *const KernelNode) {
        assert_eq!([(*it).extra, (*it).kernel, (*it).context], [0; 3]);
        *node = NODES.replace(NODES.get() + 1) + 1;
        let after: Vec<_> = (0..count).map(|index| *after.add(index) - 1).collect();
        format!("{}\nafter {after:?}", launch((*it).function, (*it).dimensions, (*it).parameters))
    }
    fn cuGraphAddDependencies_v2(_: usize, from: &usize, to: &usize, edge: &[u8; 8], count: usize) {
        assert_eq!((*edge, count), ([1, 0, 1, 0, 0, 0, 0, 0], 1), "one programmatic edge, from that port");
        format!("{} {}", from - 1, to - 1)
    }
    fn cuGraphConditionalHandleCreate(handle: *mut u64) { *handle = 77 }
    fn cuGraphAddNode(node: *mut usize, _: usize, after: *const usize, count: usize, it: *mut [u64; 32]) {
        static BODY: usize = 2;
        let [kind, reserved, handle, kind_and_bodies, _, context, rest @ ..] = *it;
        assert_eq!([kind, reserved, handle, kind_and_bodies], [13, 0, 77, 1 << 32]);
        assert!(context != 0 && rest == [0; 26] && count == 1);
        (*it)[4] = &raw const BODY as u64;
        *node = NODES.replace(NODES.get() + 1) + 1;
        format!("\nafter [{}]", *after - 1)
    }
    fn cuGraphKernelNodeSetAttribute(node: usize, id: u32, value: *const [u64; 8]) {
        assert_eq!(node, NODES.get());
        format!("\n{}", attribute(id, value))
    }
    fn cuGraphInstantiateWithFlags(executable: *mut usize) { *executable = 1 }
    fn cuGraphLaunch() {}
    fn cuGraphDestroy() {}
    fn cuGraphExecDestroy() {}
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32 {
    *text = CString::new(format!("the driver's words for {code}")).unwrap().into_raw();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxGetCurrent(context: *mut usize) -> u32 {
    *context = CONTEXTS.with_borrow(|stack| stack.last().copied().unwrap_or(0));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: usize) -> u32 {
    CONTEXTS.with_borrow_mut(|stack| stack.push(context));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2() -> u32 {
    CONTEXTS.with_borrow_mut(Vec::pop).map_or(INVALID_CONTEXT, |_| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) -> u32 {
    *mode = CAPTURE_MODE.replace(*mode);
    0
}
