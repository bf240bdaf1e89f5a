//! Householder QR as a wave of column strips, in one launch on Hopper.
//!
//! A strip is 64 columns of one matrix. One cluster loads it into registers, applies the block reflectors of the strips
//! to its left as they appear, factors what remains, and publishes its own V and T. So every element is read once and
//! written once, and while one strip is being factored those to its right already catch up: look-ahead needs no code.
//!
//! Strips are handed out by a ticket, in an order in which each depends only on earlier ones. The earliest unfinished
//! strip is therefore always running, however few blocks the GPU admits.
//!
//! Rows come in chunks of 64, dealt round the warpgroups of the cluster so that all keep work as the matrix shrinks.

mod arrival;
mod gram;
mod layout;
mod left;
mod panel;
mod publish;
mod reflectors;
mod riders;
mod strip;
mod sums;
mod sweep;
mod ticket;
mod total;
mod update;

pub use layout::{BLOCK_ROWS, LARGEST_CLUSTER, MOST_RIDERS, Memory, SplitTile, THREADS, WIDTH, tiles_before};

use crate::hw::cluster::sync_cluster;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{sync_threads, unforeseen};
use crate::tile::{Batch, Matrix};
use arrival::Arrival;
use layout::Place;
use reflectors::{Order, Reflectors, Stream};
use strip::Strip;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub a: Batch<f32>,
    pub h: Batch<f32>,
    pub tau: Batch<f32>,
    pub status: Batch<i32>,
    /// Further strips, after A's, compute `product = Qᵀ·sides`. It may have no columns.
    pub sides: Batch<f32>,
    pub product: Batch<f32>,
    /// If not zero, `product` becomes the first columns of Q instead.
    pub forms_q: u32,
    /// This many panels try the way through their Gram matrix first. Each has a whole chunk on its diagonal.
    pub gram_panels: u32,
    /// If not zero, the last strip goes as `riders`.
    pub has_riders: u32,
    pub lag: u32,
    pub policies: [u64; 4],
    /// The first `staggered` tickets start `stagger_nanoseconds` apart.
    pub staggered: u32,
    pub stagger_nanoseconds: u32,
    /// The published panels of each matrix, `tiles_per_matrix` apart.
    pub tiles: Global<SplitTile>,
    pub tiles_per_matrix: u32,
    /// Zero at the launch: the ticket, then for each matrix the blocks that have published.
    pub counters: Global<u32>,
}

impl Arguments {
    fn own_strips(&self) -> u32 {
        self.a.first.columns.div_ceil(WIDTH)
    }

    fn strips(&self) -> u32 {
        self.own_strips() + self.product.first.columns.div_ceil(WIDTH)
    }

    fn reflectors(&self, matrix: u32) -> Reflectors {
        let tiles = self.tiles.offset(i64::from(matrix) * i64::from(self.tiles_per_matrix));
        Reflectors { tiles, published: self.counters.offset(1 + matrix) }
    }

    /// A strip's first column, in A or in the sides.
    fn first_column(&self, index: u32) -> u32 {
        WIDTH * index.checked_sub(self.own_strips()).unwrap_or(index)
    }

    /// The matrix that a strip comes from, or else the one that it goes to.
    #[inline(always)]
    fn holder(&self, matrix: u32, index: u32, is_source: bool) -> Matrix<f32> {
        let own = Matrix::select(is_source, self.a.matrix(matrix), self.h.matrix(matrix));
        Matrix::select(
            index < self.own_strips(),
            own,
            Matrix::select(is_source, self.sides.matrix(matrix), self.product.matrix(matrix)),
        )
    }
}

/// Computes one strip. Its products split operands into two halves of type `H`, or round them to one unless `SPLIT`.
#[doc(alias = "geqrf", alias = "orgqr")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(arguments: Arguments) {
    let memory = dynamic_shared_mem::<Memory>();
    let Matrix { rows, columns, .. } = arguments.a.first;
    let (own_strips, strips, panels) = (arguments.own_strips(), arguments.strips(), rows.min(columns).div_ceil(WIDTH));
    let place = Place::<BLOCKS>::new(rows);
    let (matrix, index) = ticket::take(memory, place, &arguments);
    let reflectors = arguments.reflectors(matrix);

    let (has_riders, has_followers) = (BLOCKS == 1 && arguments.has_riders != 0, index + 1 < strips);
    let is_identity = index >= own_strips && arguments.forms_q != 0;
    // Later panels leave these columns of the identity as they are.
    let mut order =
        Order { panels: panels.min(if is_identity { index - own_strips + 1 } else { index }), backwards: is_identity };
    let has_ridden = has_riders && !has_followers;
    if has_ridden {
        reflectors.published.wait_for(order.panels);
        order.panels = 0;
    }
    let (source, first_column) = (arguments.holder(matrix, index, !has_ridden), arguments.first_column(index));
    let arrival = (!is_identity).then(|| Arrival::start(memory, place, source, first_column, arguments.policies[0]));
    let policy =
        if index + 1 + u32::from(has_riders) == strips { arguments.policies[3] } else { arguments.policies[2] };
    let mut stream = Stream::<SPLIT, BLOCKS>::open(memory, place, reflectors, order, policy);
    let mut strip =
        arrival.map_or_else(|| Strip::identity(place, first_column), |arrival| Strip::load(place, &arrival));
    let largest = strip.largest(memory, place);
    stream.start();
    strip.scale_columns(memory, place, largest);
    for step in 0..order.panels {
        update::apply_block_reflector::<H, SPLIT, BLOCKS>(memory, place, &mut stream, step, &mut strip);
    }

    // Whatever follows from these is computed anew, since the loop above has no register to keep it in.
    let (matrix, index) = (unforeseen(matrix), unforeseen(index));
    let (reflectors, has_followers) = (arguments.reflectors(matrix), index + 1 < strips);
    let (width, tries_gram) = (columns.saturating_sub(WIDTH * index).min(WIDTH), index < arguments.gram_panels);
    sync_threads(); // The strip is staged where the products have been reading V.
    strip.stage(memory, place, 0..if tries_gram { index } else { place.chunks });
    let is_factored = tries_gram && gram::factor(memory, place, index, width, &strip);
    let finite = strip::synchronize_on_finite(memory);

    // The first strip sets the status before it publishes, and the others have waited for that.
    let status = arguments.status.matrix(matrix).origin;
    status.store_if(place.leads_cluster() & (index == 0 || !finite), if finite { 0 } else { -1 });
    if index < panels {
        if !is_factored {
            panel::factor(memory, place, index, width, has_followers);
            sync_threads();
        }
        if has_followers {
            let riders =
                |is_source| arguments.holder(matrix, strips - 1, is_source).from(0, arguments.first_column(strips - 1));
            if has_riders {
                riders::fetch(memory, place, index, riders(index == 0));
            }
            if index + 1 + u32::from(has_riders) < strips {
                publish::block_reflector::<H, SPLIT, BLOCKS>(memory, place, reflectors, index, width);
            }
            if has_riders {
                riders::reflect(memory, place, index, width, riders(false));
            }
            publish::announce(reflectors);
        }
        publish::tau(memory, place, arguments.tau.matrix(matrix).from(WIDTH * index, 0));
    }
    if BLOCKS > 1 {
        // No block may end while it is exchanging with another. After the stores below, this would wait for them.
        sync_cluster();
    }
    let diagonal = if index < own_strips { WIDTH * index } else { rows };
    let target = arguments.holder(matrix, index, false).from(0, arguments.first_column(index));
    publish::columns(memory, place, target, diagonal, arguments.policies[1]);
}
