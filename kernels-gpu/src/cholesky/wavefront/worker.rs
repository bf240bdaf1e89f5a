//! What one working warp does for a tile, apart from its sums.

use super::publish::{Notice, announce};
use super::shifted::Shifted;
use super::tiling::TileIndex;
use super::{Arguments, CADENCE, zeros};
use crate::cholesky::band::{Band, Scales};
use crate::cholesky::block::{Block, SIDE};
use crate::cholesky::diagonal::Publication;
use crate::cholesky::packed::SlabStage;
use crate::cholesky::packed::{Outlet, Packing};
use crate::cholesky::staging::Staging;
use crate::field;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::compiler_barrier;
use crate::hw::warp::{LANES, lane_id, sync_warp};
use crate::tile::product::Real;
use crate::tile::ring::Ring;
use crate::tile::{Element, Matrix};

/// The shared memory of one working warp.
#[repr(C)]
pub struct Private<T: Element, const BLOCKS: usize> {
    staging: Staging<T, BLOCKS>,
    row_scales: [T::Real; SIDE as usize],
    column_scales: [[T::Real; SIDE as usize]; BLOCKS],
}

/// One warp's part of a tile.
pub struct Worker<'a, P: Packing, const BLOCKS: usize> {
    pub arguments: &'a Arguments<P::Scalar>,
    pub tile: TileIndex,
    pub warp: u32,
    pub private: Shared<Private<P::Scalar, BLOCKS>>,
}

impl<P: Packing, const BLOCKS: usize> Worker<'_, P, BLOCKS> {
    /// The first row and column of the band.
    fn corner(&self) -> (u32, u32) {
        let tiling = self.arguments.tiling;
        (SIDE * (tiling.start(self.tile.row) + self.warp), SIDE * tiling.start(self.tile.column))
    }

    /// A, from the band's corner on.
    fn source(&self) -> Matrix<P::Scalar> {
        let (row, column) = self.corner();
        self.arguments.a.matrix(self.tile.matrix).from(row, column)
    }

    fn on_diagonal(&self) -> bool {
        self.tile.row == self.tile.column
    }

    /// The blocks of the band that lie on or below the diagonal.
    fn blocks(&self) -> u32 {
        if self.on_diagonal() { self.warp + 1 } else { self.arguments.tiling.width(self.tile.column) }
    }

    pub fn publication(&self) -> Publication<P, BLOCKS> {
        let TileIndex { matrix, row, column } = self.tile;
        let slabs = self.arguments.slabs::<P, BLOCKS>(matrix, row).offset(self.arguments.tiling.start(column));
        Publication { slabs, progress: self.arguments.progress(matrix, row) }
    }

    /// Starts to load the band and its scales. Meanwhile it zeroes this warp's part of the mirror image of a tile below
    /// the diagonal, unless that is left to [`zeros`].
    pub fn start_loading(&self) {
        let (Arguments { l, tiling, scales, .. }, private) = (*self.arguments, self.private);
        let ((row, column), matrix, staging) = (self.corner(), self.tile.matrix, field!(private.staging));
        sync_warp(); // Other lanes may still be storing the last tile's band from this memory.
        match Shifted::of(self.source()) {
            Some(shifted) => shifted.fetch(staging, self.blocks()),
            None => staging.fetch(self.source(), self.blocks()),
        }
        let scales = scales.offset(matrix * tiling.padded_order());
        let fetch_scales = |to: Shared<Real<P>>, first: u32, count: u32| {
            let index = lane_id() * 16 / size_of::<Real<P>>() as u32;
            if index < count {
                copy_async(to.offset(index).cast::<[u32; 4]>(), scales.offset(first + index).cast(), true);
            }
        };
        const { assert!(size_of::<[[Real<P>; SIDE as usize]; BLOCKS]>() <= 16 * LANES as usize) };
        fetch_scales(field!(private.row_scales).cast(), row, SIDE);
        fetch_scales(field!(private.column_scales).cast(), column, SIDE * self.blocks());
        commit_copies();

        if !self.on_diagonal() && self.warp < self.blocks() && !self.arguments.is_crowded() {
            let mirror = l.matrix(matrix).from(column + SIDE * self.warp, row - SIDE * self.warp);
            staging.fill(mirror, BLOCKS as u32, P::Scalar::ZERO);
        }
    }

    /// The band of `A + sums`.
    pub fn band(&self, sums: [Block<P::Scalar>; BLOCKS]) -> Band<P, BLOCKS> {
        let private = self.private;
        let staging = field!(private.staging);
        let shifted = Shifted::of(self.source());
        wait_copies::<0>();
        sync_warp();
        if self.on_diagonal() && lane_id() < SIDE {
            let shift = shifted.map_or(0, |shifted| shifted.shift(lane_id()));
            let diagonal = staging.element(lane_id(), SIDE * self.warp + lane_id() + shift);
            diagonal.store(P::Scalar::of_real(diagonal.load().real_part() + self.arguments.jitter));
        }
        sync_warp();
        let scales = Scales { rows: field!(private.row_scales).cast(), columns: field!(private.column_scales).cast() };
        let band = match shifted {
            Some(shifted) => Band::new(staging, scales, sums, |index| shifted.block(staging, index)),
            None => Band::new(staging, scales, sums, |index| staging.block(index)),
        };
        sync_warp(); // L will be written here without the shift, over elements that other lanes have just read.
        band
    }

    /// Finishes a band below the diagonal, a step for each slab of the diagonal tile.
    pub fn substitute(
        &self,
        mut band: Band<P, BLOCKS>,
        stages: &mut Ring<SlabStage<P, BLOCKS>>,
        notices: &mut Ring<Notice>,
    ) {
        let (publication, last) = (self.publication(), self.blocks() - 1);
        let mut unpublished = 0;
        for step in 0..last + 1 {
            let slot = stages.next_filled();
            let (stage, remaining) = (slot.contents, compiler_barrier(last - step));
            let slab = field!(stage.columns);
            let finished = band.substitute(step, slab.block(step).cast(), || ());
            band.update(&finished, slab, step, remaining);
            stages.leave_after_loads(slot); // Before the stores below, or its fence would wait for them.
            finished.store(Outlet { shared: None, global: Some(publication.slabs.offset(step).block(self.warp)) });
            unpublished += 1;
            if unpublished == CADENCE || remaining == 0 {
                announce(notices, publication.progress, unpublished);
                unpublished = 0;
            }
        }
    }

    /// Writes the finished band to the result, and notes a failure.
    pub fn store(&self) {
        let ((row, column), private) = (self.corner(), self.private);
        let (staging, l) = (field!(private.staging), self.arguments.l.matrix(self.tile.matrix).from(row, column));
        staging.store_to(l, self.blocks());
        if self.on_diagonal() {
            let zero_blocks = self.arguments.tiling.width(self.tile.column) - self.blocks();
            if self.arguments.is_crowded() {
                zeros::fill_band(l.from(0, SIDE * self.blocks()));
            } else {
                staging.fill(l.from(0, SIDE * self.blocks()), zero_blocks, P::Scalar::ZERO);
            }
            if let Some(failure) = staging.first_failure(self.warp, l.rows) {
                self.arguments.failed_rows(self.tile.matrix).raise_to(l.rows - failure);
                self.arguments.any_failed().raise_to(1);
            }
        }
    }
}
