//! Has the driver compile each kernel's PTX when a plan first needs it.

use super::Gpu;
use super::driver::{self, Code, Handle};
use super::stream::despite_captures;
use crate::Result;
use cust::module::Module;
use kernels_gpu::entry::{KernelInfo, Target};
use std::collections::HashMap;
use std::ptr::null_mut;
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

    /// Leaves the kernel's machine code in the driver's cache on disk.
    ///
    /// The driver compiles modules one at a time, but libraries on as many threads as ask.
    fn precompile(&self, kernel: &KernelInfo) -> Result<()> {
        let text = crate::ptx::text(kernel.name)? + "\0";
        let _context = self.enter()?;
        let (mut library, none) = (null_mut(), null_mut());
        // SAFETY: the text ends in a zero and outlives the library, which nothing else sees.
        despite_captures(|| unsafe {
            driver::cuLibraryLoadData(&mut library, text.as_ptr(), none, none, 0, none, none, 0).check("compile")?;
            let compiled = driver::cuLibraryGetModule(&mut null_mut(), library).check("compile");
            driver::cuLibraryUnload(library).check("compile").and(compiled)
        })
    }

    fn compile(&self, kernel: &KernelInfo) -> Result<Function> {
        let text = crate::ptx::text(kernel.name)?;
        let action = format!("load the kernel {}", kernel.name);
        let failed = |error| Code::from(error).error(&action);
        let _context = self.enter()?;
        despite_captures(|| {
            let module = Box::leak(Box::new(Module::from_ptx(text, &[]).map_err(failed)?));
            let function = module.get_function(kernel.name).map_err(failed)?.to_raw().cast();
            // SAFETY: the function was just loaded into the current context.
            let set =
                |attribute, value| unsafe { driver::cuFuncSetAttribute(function, attribute, value) }.check(&action);
            set(driver::FUNCTION_MOST_DYNAMIC_SHARED_BYTES, kernel.shared_bytes as i32)?;
            if kernel.target == Target::Hopper {
                set(driver::FUNCTION_ALLOWS_LARGE_CLUSTERS, 1)?;
            }
            Ok(Function(function))
        })
    }
}
