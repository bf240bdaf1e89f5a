//! Where the published block reflectors of one matrix lie, and in which order a strip takes them.

use super::layout::{Place, SplitTile, tiles_before};
use crate::hw::global::Global;

/// One matrix's part of the workspace.
#[derive(Clone, Copy)]
pub struct Reflectors {
    pub tiles: Global<SplitTile>,
    /// Counts the blocks that have published their part of a panel.
    pub published: Global<u32>,
}

impl Reflectors {
    pub fn t<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks))
    }

    /// Above the diagonal, this is only an address to count on from.
    pub fn v<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32, chunk: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks) + 1 - panel + chunk)
    }
}

/// The panels that a strip goes through: forwards to apply Qᵀ, and backwards to apply Q.
#[derive(Clone, Copy)]
pub struct Order {
    pub panels: u32,
    pub backwards: bool,
}

impl Order {
    pub fn panel(self, step: u32) -> u32 {
        if self.backwards { self.panels.saturating_sub(step + 1) } else { step }
    }
}
