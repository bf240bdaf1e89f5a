//! The instances of the wave.

use super::{Arguments, BLOCK_ROWS, Memory, THREADS, WIDTH};
use crate::entry::{Accuracy, Need, Room};
use crate::hw::math::{Bf16, F16};

/// The strip that a cluster of this many blocks holds.
const fn strip(blocks: u32) -> Room {
    Room::new(blocks * BLOCK_ROWS, WIDTH)
}

const fn cluster(blocks: usize) -> [Need; 3] {
    [Need::Cluster(blocks), Need::BulkCopies, Need::Wgmma]
}

crate::entry::kernels! {
    /// The fastest products first, and among them the smallest cluster. A scaled fp16 has the same 11 bits as TF32,
    /// and its product is twice as fast.
    pub fn factor -> Arguments<T> {
        f32 {
            qr_wave_unsplit_1: threads THREADS, blocks 1, shared Memory, room strip(1), needs &cluster(1),
                accuracy Accuracy::Tf32 => super::factor::<F16, false, 1>;
            qr_wave_unsplit_2: threads THREADS, blocks 1, shared Memory, room strip(2), needs &cluster(2),
                accuracy Accuracy::Tf32 => super::factor::<F16, false, 2>;
            qr_wave_unsplit_4: threads THREADS, blocks 1, shared Memory, room strip(4), needs &cluster(4),
                accuracy Accuracy::Tf32 => super::factor::<F16, false, 4>;
            qr_wave_unsplit_8: threads THREADS, blocks 1, shared Memory, room strip(8), needs &cluster(8),
                accuracy Accuracy::Tf32 => super::factor::<F16, false, 8>;
            qr_wave_bf16_1: threads THREADS, blocks 1, shared Memory, room strip(1), needs &cluster(1),
                accuracy Accuracy::SplitBf16 => super::factor::<Bf16, true, 1>;
            qr_wave_bf16_2: threads THREADS, blocks 1, shared Memory, room strip(2), needs &cluster(2),
                accuracy Accuracy::SplitBf16 => super::factor::<Bf16, true, 2>;
            qr_wave_bf16_4: threads THREADS, blocks 1, shared Memory, room strip(4), needs &cluster(4),
                accuracy Accuracy::SplitBf16 => super::factor::<Bf16, true, 4>;
            qr_wave_bf16_8: threads THREADS, blocks 1, shared Memory, room strip(8), needs &cluster(8),
                accuracy Accuracy::SplitBf16 => super::factor::<Bf16, true, 8>;
            qr_wave_f16_1: threads THREADS, blocks 1, shared Memory, room strip(1), needs &cluster(1)
                => super::factor::<F16, true, 1>;
            qr_wave_f16_2: threads THREADS, blocks 1, shared Memory, room strip(2), needs &cluster(2)
                => super::factor::<F16, true, 2>;
            qr_wave_f16_4: threads THREADS, blocks 1, shared Memory, room strip(4), needs &cluster(4)
                => super::factor::<F16, true, 4>;
            qr_wave_f16_8: threads THREADS, blocks 1, shared Memory, room strip(8), needs &cluster(8)
                => super::factor::<F16, true, 8>;
        }
    }
}
