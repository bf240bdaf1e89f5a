//! What a plan may assume of its device.

use kernels_gpu::entry::{KernelInfo, Need};

/// What a device lets the shipped kernels use. Each kernel lists its own [`Need`]s.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The most blocks of a cluster, if each takes a whole multiprocessor. It is 1 on a device without clusters.
    pub largest_cluster: usize,
    pub bulk_copies: bool,
    pub wgmma: bool,
    pub wide_f64: bool,
    /// Whether f64 has at least a quarter of the rate of f32. On an RTX card it has 1/64.
    pub fast_f64: bool,
    /// The most shared memory that one block can have, in bytes.
    pub shared_bytes: usize,
    pub multiprocessors: usize,
}

impl Capabilities {
    /// An H100 SXM, which the emulator stands for.
    pub const H100: Capabilities = Capabilities {
        largest_cluster: 16,
        bulk_copies: true,
        wgmma: true,
        wide_f64: true,
        fast_f64: true,
        shared_bytes: 227 * 1024,
        multiprocessors: 132,
    };

    /// The same device, confined to the instructions of sm_80.
    pub fn portable(self) -> Capabilities {
        Capabilities { largest_cluster: 1, bulk_copies: false, wgmma: false, wide_f64: false, ..self }
    }

    /// Whether the device can run `kernel`.
    pub fn suit(&self, kernel: &KernelInfo) -> bool {
        let is_met = |need: &Need| match *need {
            Need::Cluster(blocks) => blocks <= self.largest_cluster,
            Need::BulkCopies => self.bulk_copies,
            Need::Wgmma => self.wgmma,
            Need::WideF64 => self.wide_f64,
        };
        kernel.needs.iter().all(is_met) && kernel.shared_bytes as usize <= self.shared_bytes
    }
}
