//! The block reflectors I − V·T·Vᴴ of a matrix's panels, in workspace, from where the blocks copy them to shared memory.
//!
//! Each panel has two *records* with −Tᴴ and −T, and then one for each band of V from the diagonal down.
//! Where a cluster factors, each of its blocks has a copy of T, and so waits only for the same block of other clusters.
//! The bands have V's ones and zeros, and are padded with zeros, so a copy needs no mask and no stride.

use super::team::{Layout, Team};
use super::tile::{Place, SIDE, Square, Tile};
use crate::copy::unit_lower;
use crate::handoff::Progress;
use crate::hw::copy::copy_async;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_shuffle_idx};
use crate::tile::fragment::load_four;
use crate::tile::product::Product;
use crate::tile::{Batch, Element, Matrix, divide};

pub type Record<T> = [[T; SIDE as usize]; SIDE as usize];

/// The records of the panels before `panel`, in a matrix of so many `bands` that has so many `copies` of T. It wraps for the
/// panel before the first, whose address is made and never used.
pub fn records_before(panel: u32, bands: u32, copies: u32) -> u32 {
    panel.wrapping_mul(2 * copies + bands).wrapping_sub(panel.wrapping_mul(panel.wrapping_sub(1)) / 2)
}

/// The reflectors of one matrix, for one block.
pub struct Feed<T> {
    records: Global<Record<T>>,
    bands: u32,
    /// The block's copy of T, and their number.
    copy: u32,
    copies: u32,
    progress: Option<Progress>,
    /// The panels that the block's first warp knows to be published.
    published: u32,
}

impl<T: Element> Feed<T> {
    /// Without `progress`, every panel is there by the time that it is needed.
    pub fn new(records: Global<Record<T>>, bands: u32, [copy, copies]: [u32; 2], progress: Option<Progress>) -> Self {
        Feed { records, bands, copy, copies, progress, published: 0 }
    }

    /// −Tᴴ, which applies Qᴴ, or going backwards −T.
    pub fn triangle(&self, panel: u32, is_backward: bool) -> Global<Record<T>> {
        self.records.offset(records_before(panel, self.bands, self.copies) + 2 * self.copy + u32::from(is_backward))
    }

    /// A band of V. Those above the diagonal have no record, but the others can be counted from them.
    pub fn band(&self, panel: u32, band: u32) -> Global<Record<T>> {
        let first = records_before(panel, self.bands, self.copies).wrapping_add(2 * self.copies);
        self.records.offset(first.wrapping_sub(panel).wrapping_add(band))
    }

    /// Those of −Tᴴ and −T that are `wanted`.
    pub fn triangles(&self, panel: u32, wanted: [bool; 2]) -> Triangles<T> {
        Triangles { first: self.triangle(panel, false).at(0).at(0).unconjugated(), wanted }
    }

    /// Stores a warp's bands of V, from the unscaled columns in its stages.
    pub fn store(&self, team: &Team<T>, panel: u32, to_reflector: [T; 2]) {
        let place = Place::here();
        for slot in rolled(team.slots(panel)) {
            let (x, band) = (Tile::read(team.stages().offset(slot), place), team.band(slot));
            let v = Tile::from_fn(|half, i| x.0[half][i] * to_reflector[half]);
            self.store_band(&with_unit_triangle(v, place, band == panel), place, panel, band);
        }
    }

    fn store_band(&self, v: &Tile<T>, place: Place, panel: u32, band: u32) {
        let first = self.band(panel, band).at(place.row(0)).at(place.column(0)).unconjugated();
        v.each(Place { g: 0, t: 0 }, |row, column, value| first.offset(row * SIDE + column).store(value));
    }

    /// Tells other blocks that the records of `panel` are stored. It is a barrier of this block.
    pub fn publish(&mut self, panel: u32) {
        sync_threads();
        if let Some(progress) = self.progress.filter(|_| thread_idx_x() == 0) {
            progress.publish(1);
        }
        sync_warp(); // Otherwise the branch could reach the caller's next turn, which ptxas would take to diverge.
        self.published = panel + 1;
    }

    /// Whether the block's first warp finds `panel` published, after it has waited for that if it `must`. The others say
    /// no, and may read the panel after a barrier.
    pub fn look(&mut self, warp: u32, panel: u32, must: bool) -> bool {
        if let Some(progress) = self.progress.filter(|_| (warp == 0) & (panel >= self.published)) {
            self.published = warp_shuffle_idx(progress.wait_for(if must { panel + 1 } else { 0 }), 0);
        }
        (warp == 0) & (self.progress.is_none() | (panel < self.published))
    }
}

/// The two records of a panel's T, and whether each is to be stored.
#[derive(Clone, Copy)]
pub struct Triangles<T> {
    first: Global<T>,
    wanted: [bool; 2],
}

impl<T: Element> Triangles<T> {
    /// Has a warp store them, with zeros beyond the first `steps` reflectors. The column k
    /// of T is τₖ·(eₖ − T·Vᴴ·vₖ), and `gram` holds the strictly lower triangle of VᴴV with τ on its diagonal, [`skewed`].
    #[doc(alias = "larft")]
    pub fn store(self, gram: Shared<Square<T>>, steps: u32) {
        // Each half of the warp has a lane for each row of T, and stores one of the two.
        let lane = compiler_barrier(lane_id());
        let (row, is_adjoint) = (lane % SIDE, lane < SIDE);
        let first = self.first.offset(if is_adjoint { row } else { (SIDE + row) * SIDE });
        let (stride, is_wanted) = if is_adjoint { (SIDE, self.wanted[0]) } else { (1, self.wanted[1]) };
        // These are the lane's sums for the columns from k on, which move down by one so that the loop is rolled.
        let mut sums: [T; SIDE as usize] = core::array::from_fn(|k| if row == k as u32 { -T::ONE } else { T::ZERO });
        for k in rolled(0..SIDE) {
            let couplings = [0, 4, 8, 12].map(|first| load_four(gram.element(k, first)));
            let entry = if k < steps { couplings[0][0] * sums[0] } else { T::ZERO };
            first.offset(k * stride).store_if(is_wanted, entry.conjugate_if(is_adjoint));
            for later in 1..SIDE as usize {
                sums[later - 1] = (-entry).fma(couplings[later / 4][later % 4].conjugate(), sums[later]);
            }
        }
    }

    /// Stores one element, given that of Tᴴ.
    pub fn store_adjoint_if(self, wanted: bool, row: u32, column: u32, value: T) {
        self.first.offset(row * SIDE + column).store_if(wanted & self.wanted[0], -value);
        self.first.offset((SIDE + column) * SIDE + row).store_if(wanted & self.wanted[1], -value.conjugate());
    }
}

/// The place of an element in a square each of whose rows holds one column of a matrix, from the diagonal down and round.
pub fn skewed<T>(square: Shared<Square<T>>, row: u32, column: u32) -> Shared<T> {
    square.element(column, row.wrapping_sub(column) % SIDE)
}

/// Has the `lane` of a warp start to copy its share of `record`.
pub fn fetch<T: Element>(record: Global<Record<T>>, to: Shared<Square<T>>, lane: u32) {
    let (from, in_row) = (record.cast::<[u32; 4]>().offset(lane), SIDE / Matrix::<T>::VECTOR);
    for turn in 0..SIDE * in_row / LANES {
        let to = to.at(turn * LANES / in_row + lane / in_row).cast::<[u32; 4]>().offset(lane % in_row);
        copy_async(to, from.offset(turn * LANES), true);
    }
}

/// H has R in the place of the ones and zeros of V's tile on the diagonal.
fn with_unit_triangle<T: Element>(v: Tile<T>, place: Place, is_on_diagonal: bool) -> Tile<T> {
    let below = if is_on_diagonal { 0 } else { SIDE };
    Tile::from_fn(|half, i| unit_lower(below + place.row(i), place.column(half), v.0[half][i]))
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// It has a column for each reflector.
    pub h: Batch<T>,
    pub tau: Batch<T>,
    /// Those of each matrix, as one row.
    pub records: Batch<Record<T>>,
    pub is_backward: bool,
    /// The warps of a block.
    pub warps: u32,
}

impl Layout {
    /// That of [`of_given`], which has no stages.
    pub fn of_given(warps: u32) -> Layout {
        Layout { panels: 1, bands: 0, warps, blocks: 1 }
    }
}

/// Makes the records of a given H, with a block for each panel.
pub fn of_given<P: Product>(job: Arguments<P::Scalar>) {
    let (matrix, panel) = divide(block_idx_x(), job.h.first.columns.div_ceil(SIDE));
    let (v, place) = (job.h.matrix(matrix).from(0, panel * SIDE), Place::here());
    let mut team = Team::<P::Scalar>::new(Layout::of_given(job.warps), v.rows);
    let feed = Feed::new(job.records.matrix(matrix).origin, team.bands, [0, 1], None);
    let tau = job.tau.matrix(matrix).load_or_zero(panel * SIDE + lane_id(), 0);

    let load = |band: u32| Tile::from_fn(|half, i| v.load_or_zero(band * SIDE + place.row(i), place.column(half)));
    let (mut gram, mut next) = (Tile::ZERO, with_unit_triangle(load(panel + team.warp), place, team.warp == 0));
    for band in rolled_by(panel + team.warp..team.bands, job.warps) {
        let tile = core::mem::replace(&mut next, load(band + job.warps));
        feed.store_band(&tile, place, panel, band);
        gram.add_product::<P>(&tile.as_left::<P>(), &tile.conjugate().as_right::<P>(), true);
    }
    gram.write(team.part(team.warp), place);
    sync_threads();
    let gram = team.weights();
    team.add_parts(place, |row, sums| (0..4).for_each(|i| skewed(gram, row, 4 * place.t + i).store(sums[i as usize])));
    sync_threads();
    if team.warp == 0 {
        gram.element(lane_id() % SIDE, 0).store_if(lane_id() < SIDE, tau);
        sync_warp();
        feed.triangles(panel, [!job.is_backward, job.is_backward]).store(gram, v.columns);
    }
}
