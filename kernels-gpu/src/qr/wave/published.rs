//! What the strips of one matrix leave in the workspace for those to their right, and in which order it is taken.

use super::layout::{Place, SplitTile, tiles_before};
use crate::handoff::{Mailbox, Progress, poll};
use crate::hw::global::Global;

/// The words that a matrix of so many panels needs zeroed.
pub fn words_per_matrix(panels: u32) -> u32 {
    1 + 2 * panels
}

/// One matrix's part of the workspace.
#[derive(Clone, Copy)]
pub struct Published {
    pub tiles: Global<SplitTile>,
    pub words: Global<u32>,
}

impl Published {
    pub fn t<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks))
    }

    /// Above the diagonal, this is only an address to count on from.
    pub fn v<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32, chunk: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks) + 1 - panel + chunk)
    }

    /// Counts the blocks that have published their tiles of a panel. No panel can overtake the one before.
    pub fn tiles_progress(self) -> Progress {
        Progress(self.words)
    }

    /// Counts the blocks that have written their part of `panel` to H and τ.
    pub fn stored(self, panel: u32) -> Progress {
        Progress(self.words.offset(1 + 2 * panel))
    }

    /// Tells the next strip whether that of `panel` is [graded](super::grading).
    pub fn tell_graded_if(self, wanted: bool, panel: u32, is_graded: bool) {
        self.verdict(panel).send_if(wanted, f32::from(is_graded));
    }

    /// Whether the last of so many `panels` is graded. The whole warp waits until that is known.
    pub fn ends_graded(self, panels: u32) -> bool {
        let look = || self.verdict(panels.saturating_sub(1)).look_if(panels > 0);
        poll(look(), |seen| (panels > 0) & seen.is_empty(), look).0 > 0.0
    }

    fn verdict(self, panel: u32) -> Mailbox<f32> {
        Mailbox(self.words.offset(2 + 2 * panel).cast())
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
