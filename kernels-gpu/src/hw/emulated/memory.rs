//! Checked loads, stores and atomics. Global addresses are the host's own.

use super::global_races;
use super::machine::{SHARED_BASE, fault, here, wait_until};
use super::races::{Path, Use};
use std::ptr;

/// Compiles an access once for each usual size, so that its loops unroll and its copy is one instruction.
macro_rules! for_size {
    ($bytes:ident, $access:expr) => {
        for_size!($bytes, $access, 4 8 16)
    };
    ($bytes:ident, $access:expr, $($size:literal)*) => {
        match $bytes {
            $($size => {
                let $bytes = $size;
                $access
            })*
            _ => $access,
        }
    };
}
pub(super) use for_size;

pub fn shared_base() -> u32 {
    SHARED_BASE
}

pub fn bytes_of(words: [u32; 4]) -> [u8; 16] {
    // SAFETY: both types are 16 bytes of plain data.
    unsafe { std::mem::transmute(words) }
}

#[inline(always)]
fn words_of(bytes: &[u8]) -> [u32; 4] {
    let mut words = [0; 4];
    // SAFETY: no more than the 16 bytes of `words` are written.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), words.as_mut_ptr().cast(), bytes.len().min(16)) };
    words
}

/// The bytes at a global address, after checking bounds and alignment.
#[inline(always)]
#[track_caller]
pub fn global<'a>(address: u64, bytes: usize) -> &'a mut [u8] {
    let end = address.saturating_add(bytes as u64);
    if !here().0.regions.iter().any(|region| region.start <= address && end <= region.end) {
        fault(format!("overrun: {bytes} global bytes at {address:#x} lie in no buffer"));
    }
    if !address.is_multiple_of(bytes.min(16) as u64) {
        fault(format!("misaligned: {bytes} global bytes at {address:#x}"));
    }
    // SAFETY: the caller of `emulate` vouches for the regions, and the slice is dropped within the primitive.
    unsafe { std::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(address as usize), bytes) }
}

#[inline(always)]
#[track_caller]
pub fn read_global<'a>(address: u64, bytes: usize, path: Path) -> &'a [u8] {
    let memory = global(address, bytes);
    global_races::record(address, bytes, Use::Read, path);
    memory
}

#[track_caller]
fn write_global(address: u64, bytes: usize, path: Path, words: [u32; 4]) {
    for_size!(bytes, global(address, bytes).copy_from_slice(&bytes_of(words)[..bytes]));
    global_races::record(address, bytes, Use::Write, path);
}

#[inline(never)]
#[track_caller]
pub fn load_shared(address: u32, bytes: usize) -> [u32; 4] {
    let (cluster, thread) = here();
    for_size!(bytes, words_of(cluster.shared(thread, cluster.rank(thread), address, bytes, Use::Read)))
}

#[track_caller]
pub fn load_shared_or(address: u32, bytes: usize, wanted: bool, words: [u32; 4]) -> [u32; 4] {
    if wanted { load_shared(address, bytes) } else { words }
}

#[track_caller]
pub fn load_shared_double(address: u32) -> f64 {
    crate::hw::from_words(load_shared(address, 8))
}

#[track_caller]
pub fn load_shared_doubles(address: u32) -> [f64; 2] {
    crate::hw::from_words(load_shared(address, 16))
}

#[inline(never)]
#[track_caller]
pub fn store_shared(address: u32, bytes: usize, words: [u32; 4]) {
    let (cluster, thread) = here();
    let (rank, data) = (cluster.rank(thread), bytes_of(words));
    for_size!(bytes, cluster.shared(thread, rank, address, bytes, Use::Write).copy_from_slice(&data[..bytes]));
}

#[track_caller]
pub fn store_shared_if(address: u32, bytes: usize, wanted: bool, words: [u32; 4]) {
    if wanted {
        store_shared(address, bytes, words);
    }
}

#[track_caller]
pub fn load_remote(rank: u32, address: u32) -> u32 {
    let (cluster, thread) = here();
    words_of(cluster.shared(thread, rank as usize, address, 4, Use::Read))[0]
}

#[inline(never)]
#[track_caller]
pub fn load_global(address: u64, bytes: usize, wanted: bool) -> [u32; 4] {
    if wanted { for_size!(bytes, words_of(read_global(address, bytes, Path::Plain))) } else { [0; 4] }
}

#[track_caller]
pub fn store_global(address: u64, bytes: usize, wanted: bool, words: [u32; 4]) {
    if wanted {
        write_global(address, bytes, Path::Plain, words);
    }
}

#[track_caller]
pub fn peek(address: u64, bytes: usize, wanted: bool) -> [u32; 4] {
    if wanted { words_of(read_global(address, bytes, Path::Atomic)) } else { [0; 4] }
}

#[track_caller]
pub fn post(address: u64, bytes: usize, wanted: bool, words: [u32; 4]) {
    if wanted {
        write_global(address, bytes, Path::Atomic, words);
    }
}

/// Replaces a word atomically, and returns the old one.
#[track_caller]
fn update(address: u64, new: impl FnOnce(u32) -> u32) -> u32 {
    let old = words_of(global(address, 4))[0];
    post(address, 4, true, [new(old); 4]);
    old
}

#[track_caller]
pub fn fetch_add(address: u64, amount: u32) -> u32 {
    update(address, |old| old.wrapping_add(amount))
}

#[track_caller]
pub fn fetch_increment(address: u64, last: u32) -> u32 {
    update(address, |old| if old >= last { 0 } else { old + 1 })
}

#[track_caller]
pub fn raise_to(address: u64, value: u32) {
    update(address, |old| old.max(value));
}

#[track_caller]
pub fn release_add(address: u64, amount: u32) {
    fetch_add(address, amount);
    global_races::release(address);
}

#[track_caller]
pub fn wait_for(address: u64, least: u32) -> u32 {
    if peek(address, 4, true)[0] < least {
        wait_until("a counter", move |_| words_of(global(address, 4))[0] >= least);
    }
    global_races::acquire(address);
    peek(address, 4, true)[0]
}

#[track_caller]
pub fn back_off(attempts: u32) {
    if attempts > 1 << 16 {
        fault("deadlock: a poll does not end");
    }
    wait_until("its next poll", |_| true);
}
