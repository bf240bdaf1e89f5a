//! Plans the products with Q that are one launch [in plain arithmetic](kernels_gpu::qr::apply).

use crate::Element;
use crate::plan::{Builder, Operand, QrMethod};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::handoff::cluster::MOST_BLOCKS;
use kernels_gpu::hw::warp::LANES;
use kernels_gpu::qr::apply::{self, Arguments, by_blocks};

/// Up to so many columns, a pass over H for each pair costs less than the three passes of block reflectors.
pub const FEW_COLUMNS: usize = 8;

/// Up to so many rows, the tiles of block reflectors are mostly padding.
const FEW_ROWS: usize = 32;

/// Beyond so many rows, a team's steps are slow, and block reflectors have work for the whole GPU.
const MANY_ROWS: usize = 1024;

/// A kernel, and the team that it gives a pair of columns.
#[derive(Clone, Copy)]
pub struct Plain<T: 'static> {
    kernel: &'static Kernel<Arguments<T>>,
    /// Those of a block, or 0 if a thread holds a column.
    warps: usize,
    blocks: usize,
}

impl<T: Element> Plain<T> {
    /// With a thread for each column of so many `rows`.
    pub fn by_threads(plan: &Builder, rows: usize) -> Option<Self> {
        let kernel = plan.usable(apply::by_threads()).find(|kernel| kernel.room.rows >= rows)?;
        Some(Plain { kernel, warps: 0, blocks: 1 })
    }

    /// With so many `blocks` for each pair of columns.
    fn by_teams(plan: &Builder, h: Operand<T>, blocks: usize) -> Option<Self> {
        let kernels = plan.usable(if blocks > 1 { apply::by_clusters() } else { apply::by_blocks() });
        let teams = kernels.map(|kernel| Plain { kernel, warps: h.rows.div_ceil(blocks * kernel.room.rows), blocks });
        let fits = |it: &Self| {
            it.warps as u32 * LANES <= it.kernel.info.threads && it.bytes(h.columns) <= plan.device.shared_bytes
        };
        // A warp's sums cost as much as some more rows.
        teams.filter(fits).min_by_key(|it| it.warps * (it.kernel.room.rows + 32))
    }

    /// The team for each of so many `pairs` of columns.
    fn fastest_team(plan: &Builder, h: Operand<T>, pairs: usize) -> Option<Self> {
        let most = plan.device.largest_cluster.clamp(1, MOST_BLOCKS as usize);
        let least = plan.tuning.apply_blocks.unwrap_or(1).min(most);
        let teams = Vec::from_iter((least..=most).filter_map(|blocks| Self::by_teams(plan, h, blocks)));
        // A cluster's sums take long. Another block on the multiprocessor hides them, and more blocks shorten the rest.
        let wanted = (plan.device.multiprocessors / pairs.max(1)).min(h.rows / 512).min(8);
        let suits = |it: &Self| {
            it.blocks == 1 || (it.blocks >= wanted && 2 * (it.bytes(usize::MAX) + 1024) <= plan.device.shared_bytes)
        };
        teams.iter().copied().find(suits).or(teams.last().copied())
    }

    /// The way to multiply `c` by the Q of `h`, unless the tensor cores are faster.
    pub fn choose(plan: &Builder, h: Operand<T>, c: Operand<T>) -> Option<Self> {
        let (multiprocessors, is_forced) = (plan.device.multiprocessors, plan.tuning.apply_blocks.is_some());
        // A thread takes long over a column of more than 16 rows, which only many columns make up for.
        let suits_threads = match c.rows {
            ..=16 => true,
            17..=24 if c.batch >= 32 * multiprocessors => true,
            17..=FEW_ROWS => c.columns > 2,
            _ => (3..=2 * FEW_COLUMNS).contains(&c.columns) && c.batch >= 8 * multiprocessors,
        };
        let (pairs, by_threads) = (c.batch * c.columns.div_ceil(2), Self::by_threads(plan, c.rows));
        let way = by_threads.filter(|_| suits_threads && !is_forced).or_else(|| Self::fastest_team(plan, h, pairs))?;
        // While every block has a multiprocessor to itself, more pairs take no longer.
        let few = if c.rows > MANY_ROWS { FEW_COLUMNS / 2 } else { FEW_COLUMNS };
        let is_few = (c.columns <= few || way.warps == 0) && !h.is_shared() || pairs * way.blocks <= multiprocessors;
        // A lone matrix's block reflectors are prepared side by side, and so make the shorter chain.
        let is_long = c.batch <= 4 && h.columns * size_of::<T>() > if c.rows > MANY_ROWS { 256 } else { 2048 };
        let is_forced_otherwise = plan.tuning.qr_method == Some(QrMethod::Strips);
        let pays = (is_few && !is_long && !is_forced_otherwise) || c.rows <= FEW_ROWS;
        plan.tuning.apply_plain.unwrap_or(pays || is_forced).then_some(way)
    }

    fn bytes(self, reflectors: usize) -> usize {
        by_blocks::bytes::<T>(self.warps * self.kernel.room.rows, reflectors)
    }

    /// `all` is H, τ, C and the product. Only a thread for each column can add to a `status`.
    pub fn plan(self, plan: &mut Builder, all: [Operand<T>; 4], transposed: bool, status: Operand<i32>) {
        let (Plain { kernel, warps, blocks }, [batch, _, columns]) = (self, all[2].shape());
        let (all, at_once) = (Operand::first_plain(all), i32::MAX as usize / (columns * blocks));
        for first in (0..batch).step_by(at_once) {
            let [h, tau, c, out] = all.map(|all| all.matrices(first..batch.min(first + at_once)));
            let status = if status.rows > 0 { status.matrices(first..first + c.batch) } else { status };
            let grid = if warps == 0 {
                Grid::blocks((c.batch * columns).div_ceil(kernel.room.columns))
            } else {
                let block = Some([warps as u32 * LANES, self.bytes(tau.rows) as u32]);
                Grid { block, ..Grid::clusters(c.batch * columns.div_ceil(2), blocks) }
            };
            plan.launch(kernel, grid, move |at| {
                let [h, tau, c, out] = [h, tau, c, out].map(|operand| at.batch(operand));
                let [transposed, warps, blocks] = [transposed.into(), warps as u32, blocks as u32];
                Arguments { h, tau, c, out, status: at.batch(status), transposed, warps, blocks }
            });
        }
    }
}
