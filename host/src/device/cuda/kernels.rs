//! Has the driver compile each kernel's PTX when a plan first needs it.

use super::driver::{self, Code, Handle, LaunchConfig};
use super::{Gpu, overlap};
use crate::{Error, Result};
use cust::module::Module;
use kernels_gpu::entry::{KernelInfo, Need};
use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A compiled kernel. Its module is never unloaded, since a caller's graph may hold it for ever.
#[derive(Clone, Copy)]
pub struct Function(pub Handle);

// SAFETY: a function handle is valid on every thread, and launching it changes nothing in it.
unsafe impl Send for Function {}
unsafe impl Sync for Function {}

/// The kernels that one GPU has compiled, by name.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<&'static str, Function>>);

impl Gpu {
    /// Compiles those of `kernels` that are new, and returns the whole cache.
    pub(super) fn load(
        &self,
        kernels: impl Iterator<Item = &'static KernelInfo>,
    ) -> Result<MutexGuard<'_, HashMap<&'static str, Function>>> {
        let mut cache = self.kernels.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut missing: Vec<_> = kernels.filter(|kernel| !cache.contains_key(kernel.name)).collect();
        missing.sort_by_key(|kernel| (crate::ptx::size(kernel.name), kernel.name));
        missing.dedup_by_key(|kernel| kernel.name);
        // The largest goes the direct way, so that it is compiled only once even where the driver has no cache.
        let Some(largest) = missing.pop() else { return Ok(cache) };
        let function = std::thread::scope(|scope| {
            for &kernel in &missing {
                // A failure here comes again below, where it is reported.
                scope.spawn(|| self.precompile(kernel).ok());
            }
            self.compile(largest)
        });
        cache.insert(largest.name, function?);
        for kernel in missing {
            cache.insert(kernel.name, self.compile(kernel)?);
        }
        Ok(cache)
    }

    fn text_of(&self, kernel: &KernelInfo) -> Result<String> {
        crate::ptx::text(kernel.name).map(|text| if self.overlaps { overlap::with_prologue(&text) } else { text })
    }

    /// Leaves the kernel's machine code in the driver's cache on disk.
    ///
    /// The driver compiles modules one at a time, but libraries on as many threads as ask.
    fn precompile(&self, kernel: &KernelInfo) -> Result<()> {
        let text = self.text_of(kernel)? + "\0";
        let _context = self.enter()?;
        let (mut library, none) = (null_mut(), null_mut());
        // SAFETY: the text ends in a zero and outlives the library, which nothing else sees.
        unsafe {
            driver::cuLibraryLoadData(&mut library, text.as_ptr(), none, none, 0, none, none, 0).check("compile")?;
            let compiled = driver::cuLibraryGetModule(&mut null_mut(), library).check("compile");
            driver::cuLibraryUnload(library).check("compile").and(compiled)
        }
    }

    fn compile(&self, kernel: &KernelInfo) -> Result<Function> {
        let text = self.text_of(kernel)?;
        let action = format!("load the kernel {}", kernel.name);
        let _context = self.enter()?;
        let module = Module::from_ptx(&text, &[]).map_err(|_| refusal(Code::given_to_cust(), &action, &text))?;
        let function = Box::leak(Box::new(module)).get_function(kernel.name);
        let function = function.map_err(|_| Code::given_to_cust().error(&action))?.to_raw().cast();
        // SAFETY: the function was just loaded into the current context.
        let set = |attribute, value| unsafe { driver::cuFuncSetAttribute(function, attribute, value) }.check(&action);
        set(driver::FUNCTION_MOST_DYNAMIC_SHARED_BYTES, kernel.shared_bytes as i32)?;
        if kernel.needs.iter().any(|need| matches!(need, Need::Cluster(_))) {
            set(driver::FUNCTION_ALLOWS_LARGE_CLUSTERS, 1)?;
        }
        Ok(Function(function))
    }

    /// Lets each launch of `function` have as much shared memory as it asks for.
    pub(super) fn allow_all_shared_memory(&self, Function(function): Function) -> Result<()> {
        let (_context, bytes) = (self.enter()?, self.known.shared_bytes as i32);
        // SAFETY: the function is of the current context.
        unsafe { driver::cuFuncSetAttribute(function, driver::FUNCTION_MOST_DYNAMIC_SHARED_BYTES, bytes) }
            .check("give a kernel its shared memory")
    }

    /// The most blocks of a cluster, if each has `shared_bytes` of shared memory. A MIG slice holds fewer than a GPU.
    ///
    /// The driver answers only for a compiled kernel, so one of the smallest stands in.
    pub(super) fn largest_cluster(&self, shared_bytes: u32) -> Result<usize> {
        let small = &kernels_gpu::poison::instances::<f32>()[0].info;
        let Function(function) = self.compile(&KernelInfo { shared_bytes, needs: &[Need::Cluster(1)], ..*small })?;
        let (grid, block) = ([1024, 1, 1], [small.threads, 1, 1]);
        let config =
            LaunchConfig { grid, block, shared_bytes, stream: null_mut(), attributes: null(), attribute_count: 0 };
        let (_context, mut blocks) = (self.enter()?, 0);
        // SAFETY: the function is of the current context, and the driver writes one integer.
        unsafe { driver::cuOccupancyMaxPotentialClusterSize(&mut blocks, function, &config) }
            .check("find the GPU's largest cluster")?;
        Ok(blocks.max(1) as usize)
    }
}

/// Why the driver refused the PTX `text` with `code`, and what to do about it. The GPU's context is current.
#[cold]
fn refusal(code: Code, action: &str, text: &str) -> Error {
    let remedy = match code {
        Code::JIT_COMPILATION_DISABLED => {
            "The kernels ship as PTX, which the driver must be allowed to compile: unset CUDA_DISABLE_PTX_JIT"
        }
        Code::JIT_COMPILER_NOT_FOUND => {
            "The driver's PTX compiler, libnvidia-ptxjitcompiler, is missing: reinstall the driver, or give the \
             container that library"
        }
        Code::UNSUPPORTED_PTX_VERSION | Code::INVALID_PTX | Code::NO_BINARY_FOR_GPU => "Update the NVIDIA driver",
        Code::OUT_OF_MEMORY => "Free some of the GPU's memory",
        _ => "See whether other CUDA programs run on this GPU",
    };
    let log = compiler_log(text);
    let log = if log.is_empty() { log } else { format!(" The driver's compiler says:\n{log}") };
    Error::Device(format!("{}. {remedy}, or choose the cpu device.{log}", code.error(action)))
}

/// What the driver's compiler has against `text`. cust has no way to ask for it, so the text is offered once more.
fn compiler_log(text: &str) -> String {
    let (text, mut log, mut module) = (format!("{text}\0"), [0u8; 4096], null_mut());
    let keys = [driver::JIT_ERROR_LOG, driver::JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
    // SAFETY: the text ends in a zero, the driver writes no more of the log than it is told, and the module is ours.
    unsafe {
        if driver::cuModuleLoadDataEx(&mut module, text.as_ptr(), 2, keys.as_ptr(), values.as_mut_ptr())
            == Code::SUCCESS
        {
            let _ = driver::cuModuleUnload(module);
        }
    }
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().trim().to_owned()
}
