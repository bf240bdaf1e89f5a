//! NVIDIA GPUs: finding them, and working in their primary contexts without disturbing the caller's.

mod driver;
mod graph;
mod kernels;
mod launch;
mod memory;
mod overlap;
mod runs;
mod stream;

pub use graph::Graph;
pub use launch::Loaded;
pub use memory::Allocation;
pub use stream::Stream;

use crate::plan::Capabilities;
use crate::{Error, Result};
use driver::{Code, Handle};
use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

/// CUDA 12.1 brought PTX 8.1, the newest that a kernel uses.
const OLDEST_DRIVER: i32 = 12_010;

/// A GPU that can run the kernels. There is one of these for each, and it lives as long as the process.
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    device: i32,
    /// All but the largest cluster.
    known: Capabilities,
    /// Whether its launches can [`overlap`].
    overlaps: bool,
    /// Asked when the first plan is made, since the question needs a context.
    largest_cluster: Mutex<Option<usize>>,
    /// Retained on first use, since a context takes hundreds of megabytes of the GPU's memory.
    context: OnceLock<usize>,
    kernels: kernels::Cache,
    tables: memory::Tables,
}

/// A GPU or a list of them, or else the reason why there is none.
type Found<T> = std::result::Result<T, String>;

impl Gpu {
    /// The machine's GPUs, of which there is at least one.
    pub fn all() -> Result<impl ExactSizeIterator<Item = Result<&'static Gpu>>> {
        static GPUS: LazyLock<Found<Vec<Found<Gpu>>>> = LazyLock::new(|| {
            let (version, count) = start_driver().map_err(|error| error.to_string())?;
            Ok((0..count).map(|ordinal| Gpu::examine(ordinal, version).map_err(|error| error.to_string())).collect())
        });
        fn usable<T>(found: &Found<T>) -> Result<&T> {
            found.as_ref().map_err(|reason| Error::Unavailable(reason.clone()))
        }
        Ok(usable(&GPUS)?.iter().map(usable))
    }

    fn examine(ordinal: usize, driver_version: i32) -> Result<Gpu> {
        let (mut device, mut name) = (0, [0; 256]);
        // SAFETY: the driver writes one integer, and a string no longer than it is told.
        unsafe {
            driver::cuDeviceGet(&mut device, ordinal as i32).check("open the GPU")?;
            driver::cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device).check("read the GPU's name")?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { driver::cuDeviceGetAttribute(&mut value, attribute, device) }.check("examine the GPU")?;
            Ok(value as usize)
        };
        let (major, minor) = (attribute(driver::DEVICE_CAPABILITY_MAJOR)?, attribute(driver::DEVICE_CAPABILITY_MINOR)?);
        if major < 8 {
            let reason = format!("cuda:{ordinal} ({name}) is sm_{major}{minor}, and the kernels need sm_80 or later");
            return Err(Error::Unavailable(reason));
        }
        // The kernels that need more than sm_80 are compiled for sm_90a, which runs on that one architecture alone.
        let is_sm_90 = (major, minor) == (9, 0);
        let known = Capabilities {
            largest_cluster: 1,
            bulk_copies: is_sm_90,
            wgmma: is_sm_90,
            wide_f64: is_sm_90,
            fast_f64: attribute(driver::DEVICE_SINGLE_TO_DOUBLE_RATIO)? <= 4,
            shared_bytes: attribute(driver::DEVICE_MOST_SHARED_BYTES)?,
            multiprocessors: attribute(driver::DEVICE_MULTIPROCESSORS)?,
        };
        let largest_cluster = Mutex::new((!is_sm_90).then_some(1));
        Ok(Gpu {
            ordinal,
            name,
            device,
            known,
            overlaps: overlap::is_offered(major, driver_version),
            largest_cluster,
            context: OnceLock::new(),
            kernels: Default::default(),
            tables: Default::default(),
        })
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        let mut answer = self.largest_cluster.lock().unwrap_or_else(PoisonError::into_inner);
        let largest_cluster = match *answer {
            Some(blocks) => blocks,
            None => *answer.insert(self.largest_cluster(self.known.shared_bytes as u32)?),
        };
        Ok(Capabilities { largest_cluster, ..self.known })
    }

    /// Waits for every stream of the context, as `torch.cuda.synchronize` does.
    pub fn synchronize(&self) -> Result<()> {
        let _context = self.enter()?;
        // SAFETY: the call has no arguments.
        unsafe { driver::cuCtxSynchronize() }.check("finish the work on the GPU")
    }

    pub fn free_memory(&self) -> Result<usize> {
        let _context = self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the driver writes two integers.
        unsafe { driver::cuMemGetInfo_v2(&mut free, &mut total) }.check("measure the GPU's memory")?;
        Ok(free)
    }

    /// Makes this GPU's context the thread's current one until the guard drops.
    ///
    /// Meanwhile the thread is in the relaxed capture mode. In the default mode, an allocation or a wait would fail
    /// while any other thread captures a stream, and would spoil that capture too.
    fn enter(&self) -> Result<Entered> {
        let (context, mut current, mut mode) = (self.context()?, null_mut(), driver::CAPTURE_MODE_RELAXED);
        let mut entered = Entered { pushed: false, mode: None };
        // SAFETY: the driver writes one handle and swaps one integer, and `context` is never released.
        unsafe {
            driver::cuCtxGetCurrent(&mut current).check("read the current context")?;
            if current != context {
                driver::cuCtxPushCurrent_v2(context).check("enter the GPU's context")?;
                entered.pushed = true;
            }
            driver::cuThreadExchangeStreamCaptureMode(&mut mode).check("set the capture mode")?;
            entered.mode = Some(mode);
        }
        Ok(entered)
    }

    fn context(&self) -> Result<Handle> {
        if let Some(&context) = self.context.get() {
            return Ok(context as Handle);
        }
        let mut context = null_mut();
        // SAFETY: the driver writes one handle. Threads that race here are all given the same one.
        unsafe { driver::cuDevicePrimaryCtxRetain(&mut context, self.device) }.check("start work on the GPU")?;
        Ok(*self.context.get_or_init(|| context as usize) as Handle)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Gpu) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal.hash(state);
    }
}

/// Gives the thread back the context and the capture mode that it had.
struct Entered {
    pushed: bool,
    mode: Option<u32>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.mode {
            // SAFETY: the driver swaps one integer with the thread's mode.
            let _ = unsafe { driver::cuThreadExchangeStreamCaptureMode(mode) };
        }
        if self.pushed {
            // SAFETY: this undoes the push that made the guard.
            let _ = unsafe { driver::cuCtxPopCurrent_v2(&mut null_mut()) };
        }
    }
}

/// Initialises the driver, and gives its version and the number of GPUs.
fn start_driver() -> Result<(i32, usize)> {
    if driver::LIBRARY.is_none() {
        return Err(Error::Unavailable(format!("no NVIDIA driver: {} cannot be loaded", driver::LIBRARY_NAME)));
    }
    let (mut version, mut count) = (0, 0);
    // SAFETY: the driver writes one integer, and allows this call before `cuInit`.
    unsafe { driver::cuDriverGetVersion(&mut version) }.check("read the NVIDIA driver's version")?;
    if version < OLDEST_DRIVER {
        let [found, needed] = [version, OLDEST_DRIVER].map(|code| format!("{}.{}", code / 1000, code % 1000 / 10));
        let reason = format!("the NVIDIA driver is too old: it supports CUDA {found}, and the kernels need {needed}");
        return Err(Error::Unavailable(reason));
    }
    // SAFETY: the flags must be zero, and the driver writes one integer.
    unsafe {
        let started = driver::cuInit(0);
        if started != Code::NO_DEVICE {
            started.check("start the NVIDIA driver")?;
            driver::cuDeviceGetCount(&mut count).check("count the GPUs")?;
        }
    }
    if count == 0 {
        return Err(Error::Unavailable("the NVIDIA driver sees no GPU".into()));
    }
    Ok((version, count as usize))
}
