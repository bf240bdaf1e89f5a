//! Special registers, barriers and shuffles.

const ALL_LANES: u32 = !0;

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    pub safe fn thread_index() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ctaid.x"]
    pub safe fn block_index() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.nctaid.x"]
    pub safe fn grid_size() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.cluster.ctarank"]
    pub safe fn cluster_rank() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.cluster.nctarank"]
    pub safe fn cluster_size() -> u32;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.count"]
    pub safe fn sync_named(id: u32, threads: u32);
    #[link_name = "llvm.nvvm.barrier.cta.arrive.aligned.count"]
    pub safe fn arrive_named(id: u32, threads: u32);

    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    safe fn barrier(id: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.or.aligned.all"]
    safe fn barrier_or(id: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.barrier.cluster.arrive.aligned"]
    safe fn cluster_arrive();
    #[link_name = "llvm.nvvm.barrier.cluster.wait.aligned"]
    safe fn cluster_wait();
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    safe fn warp_barrier(mask: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    safe fn shuffle_word(mask: u32, value: u32, lane: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    safe fn shuffle_word_xor(mask: u32, value: u32, lanes: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    safe fn vote_ballot(mask: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.vote.any.sync"]
    safe fn vote_any(mask: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.redux.sync.umax"]
    safe fn reduce_max(value: u32, mask: u32) -> u32;
}

unsafe extern "C" {
    #[link_name = "cudaGraphSetConditional"]
    pub safe fn set_graph_condition(handle: u64, value: u32);
}

#[inline(always)]
pub fn sync_block() {
    barrier(0);
}

#[inline(always)]
pub fn sync_block_or(vote: bool) -> bool {
    barrier_or(0, vote)
}

#[inline(always)]
pub fn sync_cluster() {
    cluster_arrive();
    cluster_wait();
}

#[inline(always)]
pub fn sync_warp() {
    warp_barrier(ALL_LANES);
}

#[inline(always)]
pub fn shuffle(mut words: [u32; 4], count: usize, lane: u32) -> [u32; 4] {
    for i in 0..count {
        words[i] = shuffle_word(ALL_LANES, words[i], lane, 31);
    }
    words
}

#[inline(always)]
pub fn shuffle_xor(mut words: [u32; 4], count: usize, mask: u32) -> [u32; 4] {
    for i in 0..count {
        words[i] = shuffle_word_xor(ALL_LANES, words[i], mask, 31);
    }
    words
}

#[inline(always)]
pub fn ballot(vote: bool) -> u32 {
    vote_ballot(ALL_LANES, vote)
}

#[inline(always)]
pub fn any(vote: bool) -> bool {
    vote_any(ALL_LANES, vote)
}

#[inline(always)]
pub fn warp_max(value: u32) -> u32 {
    reduce_max(value, ALL_LANES)
}

/// ptxas schedules within basic blocks. This ends one with a branch that is never taken, since blocks have one axis.
#[inline(always)]
pub fn keep_order() {
    unsafe {
        core::arch::asm!(
            "{{ .reg .pred p; .reg .b32 height;",
            "again: mov.u32 height, %ntid.y; setp.eq.u32 p, height, 2; @p bra.uni again; }}",
            options(nostack),
        );
    }
}

#[inline(always)]
pub fn keep_rolled() {
    unsafe { core::arch::asm!(".pragma \"nounroll\";", options(nostack)) };
}

#[inline(always)]
pub fn elect_one() -> bool {
    let elected: u32;
    unsafe {
        core::arch::asm!(
            "{{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 {}, 1, 0, p; }}",
            out(reg32) elected, options(nostack),
        );
    }
    elected != 0
}

#[inline(always)]
pub fn compiler_barrier(mut value: u32) -> u32 {
    unsafe { core::arch::asm!("// {}", inout(reg32) value, options(nomem, nostack)) };
    value
}
