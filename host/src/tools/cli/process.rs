//! How the program meets signals and limits: it takes back unfinished outputs, and never aborts for want of memory.

use crate::tools::formats::undo;
use crate::unstable::memory;
use anyhow::{Context, Result, ensure};
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Under a limit on memory, one worker thread is started for each so many bytes. Its stack takes 2 MiB of them.
const BYTES_PER_WORKER: usize = 64 << 20;

/// The stacks of one worker and of the thread that watches for signals, and a little to spare.
const LEAST_BYTES: usize = 5 << 20;

/// Sets the process up, before it has a second thread.
pub fn prepare() -> Result<()> {
    if let Some(left) = memory::left_under_limits() {
        ensure!(left >= LEAST_BYTES, "starting needs {LEAST_BYTES} bytes of memory, and {left} are free");
        fit_threads(left)
            .with_context(|| format!("cannot start threads in the {left} bytes of memory that are free"))?;
    }
    #[cfg(unix)]
    undo_on_signals().context("cannot watch for signals")?;
    Ok(())
}

/// Starts the workers while there is room for their stacks, so that later figures for free memory count them.
fn fit_threads(left: usize) -> Result<()> {
    // glibc would reserve 64 MiB of addresses for each thread's own arena. One for each GiB leaves most to the job.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (left >> 30).clamp(1, 1024) as i32);
    }
    let most = (left / BYTES_PER_WORKER).max(1);
    let is_cramped = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > most);
    // Zero leaves the number to rayon.
    Ok(rayon::ThreadPoolBuilder::new().num_threads(if is_cramped { most } else { 0 }).build_global()?)
}

#[cfg(unix)]
fn undo_on_signals() -> io::Result<()> {
    use libc::{SIG_IGN, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    // SAFETY: ignoring a signal runs no code. A write past `ulimit -f` now fails as one to a full disk does.
    unsafe { libc::signal(SIGXFSZ, SIG_IGN) };
    // `nohup`, and a shell that starts a job in the background, ask that some signals be ignored.
    let is_heeded = |&signal: &i32| {
        // SAFETY: zeros are a valid action, and without a new one the call only reads the old.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) };
        action.sa_sigaction != SIG_IGN
    };
    let ending = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU].into_iter().filter(is_heeded);
    let mut signals = signal_hook::iterator::Signals::new(ending)?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            undo::undo_all();
            // Ending by the signal, and not with a code, is what stops a shell's loop.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

/// The system's allocator, which ends the program with exit code 2 where Rust would abort it.
///
/// Large arrays are refused before they are allocated, but no estimate knows every buffer of every dependency.
pub struct Allocator;

// SAFETY: each call is passed on to the system's allocator, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        granted(unsafe { System.realloc(address, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        unsafe { System.dealloc(address, layout) }
    }
}

fn granted(address: *mut u8, bytes: usize) -> *mut u8 {
    if address.is_null() { out_of_memory(bytes) } else { address }
}

/// Allocates nothing, unless the request was too large for the machine, which leaves room for small ones.
#[cold]
fn out_of_memory(needed: usize) -> ! {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, SeqCst) {
        // Another thread has run out too, and is about to end the process.
        std::thread::sleep(std::time::Duration::from_secs(1));
    } else {
        undo::try_undo_all();
        let free = memory::left_under_limits().filter(|&left| left < needed).unwrap_or_else(memory::available);
        let _ = writeln!(io::stderr(), "error: the job needs another {needed} bytes of memory, and {free} are free");
    }
    // The other threads are still at work, so no exit handler may run.
    signal_hook::low_level::exit(2)
}
