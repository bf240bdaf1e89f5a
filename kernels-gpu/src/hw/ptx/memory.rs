//! Loads, stores and atomics. Each names its state space, since generic accesses are slower.

use core::arch::{asm, global_asm};

global_asm!(".extern .shared .align 1024 .b8 dynamic_shared[];");

/// At about 0.4 µs a poll, a wait that will never end traps after a quarter of a minute.
const MOST_POLLS: u32 = 1 << 25;

#[inline(always)]
pub fn shared_base() -> u32 {
    let address;
    unsafe { asm!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem, nostack)) };
    address
}

/// One access of 2 to 16 bytes. The words go between `$before` and `$after`, in registers of direction `$way`.
macro_rules! access {
    ($bytes:expr, $way:ident $words:ident, $instruction:literal, $before:literal, $after:literal, $($operands:tt)*) => {
        unsafe {
            match $bytes {
                2 => asm!(concat!($instruction, ".u16 ", $before, "{}", $after), $way(reg32) $words[0], $($operands)*),
                4 => asm!(concat!($instruction, ".b32 ", $before, "{}", $after), $way(reg32) $words[0], $($operands)*),
                8 => asm!(
                    concat!($instruction, ".v2.b32 ", $before, "{{{}, {}}}", $after),
                    $way(reg32) $words[0], $way(reg32) $words[1], $($operands)*
                ),
                _ => asm!(
                    concat!($instruction, ".v4.b32 ", $before, "{{{}, {}, {}, {}}}", $after),
                    $way(reg32) $words[0], $way(reg32) $words[1], $way(reg32) $words[2], $way(reg32) $words[3],
                    $($operands)*
                ),
            }
        }
    };
}

#[inline(always)]
pub fn load_shared(address: u32, bytes: usize) -> [u32; 4] {
    let mut words = [0; 4];
    access!(bytes, out words, "ld.shared", "", ", [{at}];", at = in(reg32) address, options(nostack));
    words
}

#[inline(always)]
pub fn load_shared_or(address: u32, bytes: usize, wanted: bool, mut words: [u32; 4]) -> [u32; 4] {
    access!(
        bytes, inout words, "{{ .reg .pred p; setp.ne.u32 p, {wanted}, 0; @p ld.shared", "", ", [{at}]; }}",
        at = in(reg32) address, wanted = in(reg32) u32::from(wanted), options(nostack)
    );
    words
}

#[inline(always)]
pub fn load_shared_double(address: u32) -> f64 {
    let value;
    unsafe { asm!("ld.shared.f64 {}, [{}];", out(reg64) value, in(reg32) address, options(nostack)) };
    value
}

#[inline(always)]
pub fn load_shared_doubles(address: u32) -> [f64; 2] {
    let (a, b);
    unsafe {
        asm!("ld.shared.v2.f64 {{{}, {}}}, [{}];", out(reg64) a, out(reg64) b, in(reg32) address, options(nostack))
    };
    [a, b]
}

#[inline(always)]
pub fn store_shared(address: u32, bytes: usize, words: [u32; 4]) {
    access!(bytes, in words, "st.shared", "[{at}], ", ";", at = in(reg32) address, options(nostack));
}

#[inline(always)]
pub fn store_shared_if(address: u32, bytes: usize, wanted: bool, words: [u32; 4]) {
    access!(
        bytes, in words, "{{ .reg .pred p; setp.ne.u32 p, {wanted}, 0; @p st.shared", "[{at}], ", "; }}",
        at = in(reg32) address, wanted = in(reg32) u32::from(wanted), options(nostack)
    );
}

#[inline(always)]
pub fn load_global(address: u64, bytes: usize, wanted: bool) -> [u32; 4] {
    let mut words = [0; 4];
    access!(
        bytes, inout words, "{{ .reg .pred p; setp.ne.u32 p, {wanted}, 0; @p ld.global", "", ", [{at}]; }}",
        at = in(reg64) address, wanted = in(reg32) u32::from(wanted), options(nostack)
    );
    words
}

#[inline(always)]
pub fn store_global(address: u64, bytes: usize, wanted: bool, words: [u32; 4]) {
    access!(
        bytes, in words, "{{ .reg .pred p; setp.ne.u32 p, {wanted}, 0; @p st.global", "[{at}], ", "; }}",
        at = in(reg64) address, wanted = in(reg32) u32::from(wanted), options(nostack)
    );
}

/// The address, in the cluster's window, of `address` in the block `rank`.
#[inline(always)]
pub fn remote(rank: u32, address: u32) -> u32 {
    let mapped;
    unsafe {
        asm!(
            "mapa.shared::cluster.u32 {}, {}, {};",
            out(reg32) mapped, in(reg32) address, in(reg32) rank, options(pure, nomem, nostack),
        );
    }
    mapped
}

#[inline(always)]
pub fn load_remote(rank: u32, address: u32) -> u32 {
    let word;
    unsafe {
        asm!("ld.shared::cluster.b32 {}, [{}];", out(reg32) word, in(reg32) remote(rank, address), options(nostack));
    }
    word
}

#[inline(always)]
pub fn fetch_add(address: u64, amount: u32) -> u32 {
    let old;
    unsafe {
        asm!(
            "atom.relaxed.gpu.global.add.u32 {}, [{}], {};",
            out(reg32) old, in(reg64) address, in(reg32) amount, options(nostack),
        );
    }
    old
}

#[inline(always)]
pub fn fetch_increment(address: u64, last: u32) -> u32 {
    let old;
    unsafe {
        asm!(
            "atom.relaxed.gpu.global.inc.u32 {}, [{}], {};",
            out(reg32) old, in(reg64) address, in(reg32) last, options(nostack),
        );
    }
    old
}

#[inline(always)]
pub fn raise_to(address: u64, value: u32) {
    unsafe { asm!("red.relaxed.gpu.global.max.u32 [{}], {};", in(reg64) address, in(reg32) value, options(nostack)) };
}

#[inline(always)]
pub fn release_add(address: u64, amount: u32) {
    unsafe { asm!("red.release.gpu.global.add.u32 [{}], {};", in(reg64) address, in(reg32) amount, options(nostack)) };
}

#[inline(always)]
pub fn wait_for(address: u64, least: u32) -> u32 {
    let value;
    unsafe {
        asm!(
            "{{ .reg .pred p; .reg .b32 polls, seen; mov.u32 polls, 0;",
            "poll: ld.acquire.gpu.global.u32 seen, [{at}]; setp.ge.u32 p, seen, {least}; @p bra done;",
            "add.u32 polls, polls, 1; setp.lt.u32 p, polls, {most}; @p bra poll; trap;",
            "done: mov.u32 {value}, seen; }}",
            value = out(reg32) value, at = in(reg64) address, least = in(reg32) least, most = const MOST_POLLS,
            options(nostack),
        );
    }
    value
}

// A vector of two words would be two accesses, so `post` and `peek` use one register of 64 bits for either size.
#[inline(always)]
pub fn post(address: u64, bytes: usize, wanted: bool, words: [u32; 4]) {
    let value = (u64::from(words[1]) << 32) | u64::from(words[0]);
    let wanted = [bytes == 4, bytes == 8].map(|fits| u32::from(wanted & fits));
    unsafe {
        asm!(
            "{{ .reg .pred p, q; setp.ne.u32 p, {0}, 0; setp.ne.u32 q, {1}, 0;",
            "@p st.relaxed.gpu.global.u32 [{2}], {3}; @q st.relaxed.gpu.global.u64 [{2}], {3}; }}",
            in(reg32) wanted[0], in(reg32) wanted[1], in(reg64) address, in(reg64) value, options(nostack),
        );
    }
}

#[inline(always)]
pub fn peek(address: u64, bytes: usize, wanted: bool) -> [u32; 4] {
    let mut value = 0u64;
    let wanted = [bytes == 4, bytes == 8].map(|fits| u32::from(wanted & fits));
    unsafe {
        asm!(
            "{{ .reg .pred p, q; setp.ne.u32 p, {0}, 0; setp.ne.u32 q, {1}, 0;",
            "@p ld.relaxed.gpu.global.u32 {3}, [{2}]; @q ld.relaxed.gpu.global.u64 {3}, [{2}]; }}",
            in(reg32) wanted[0], in(reg32) wanted[1], in(reg64) address, inout(reg64) value, options(nostack),
        );
    }
    [value as u32, (value >> 32) as u32, 0, 0]
}

#[inline(always)]
pub fn back_off(attempts: u32) {
    if attempts > MOST_POLLS {
        core::intrinsics::abort();
    }
}
