//! Householder QR as a wave of column strips, in one launch on Hopper.
//!
//! A strip is 64 columns of one matrix. One cluster loads it into registers, applies the block reflectors of the strips
//! to its left as they appear, factors what remains, and publishes its own V and T. So every element is read once and
//! written once, and while one strip is being factored those to its right already catch up: look-ahead needs no code.
//!
//! Strips are handed out by a ticket, in an order in which each depends only on earlier ones. The earliest unfinished
//! strip is therefore always running, however few blocks the GPU admits.
//!
//! What remains, the panel, is factored through its Gram matrix (`gram`) if that proves safe, and else column by column.
//!
//! Rows come in chunks of 64, dealt round the warpgroups of the cluster so that all keep work as the matrix shrinks.

mod arrival;
mod gram;
mod layout;
mod left;
mod panel;
mod peel;
mod publish;
mod rebuild;
mod reflectors;
mod strip;
mod sums;
mod sweep;
mod total;
mod update;

pub use layout::{BLOCK_ROWS, LARGEST_CLUSTER, MOST_PEELED, Memory, SplitTile, THREADS, WIDTH, tiles_before};

use crate::field;
use crate::hw::cluster::sync_cluster;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{sync_threads, unforeseen};
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::{Batch, Matrix, divide};
use arrival::Arrival;
use layout::Place;
use peel::Peel;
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
    /// H of the leading columns that an earlier launch has factored. The strips start after them, and as many rows down.
    pub peeled: Batch<f32>,
    /// The published panels of each matrix, `tiles_per_matrix` apart.
    pub tiles: Global<SplitTile>,
    pub tiles_per_matrix: u32,
    /// Zero at the launch: the ticket, then for each matrix the blocks that have published.
    pub counters: Global<u32>,
}

impl Arguments {
    fn reflectors(&self, matrix: u32) -> Reflectors {
        let tiles = self.tiles.offset(i64::from(matrix) * i64::from(self.tiles_per_matrix));
        Reflectors { tiles, published: self.counters.offset(1 + matrix) }
    }
}

/// Computes one strip. Its products split operands into two halves of type `H`, or round them to one unless `SPLIT`.
#[doc(alias = "geqrf", alias = "orgqr")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(arguments: Arguments) {
    let (memory, peeled) =
        (dynamic_shared_mem::<Memory>(), if BLOCKS == 1 { arguments.peeled.first.columns } else { 0 });
    let Matrix { rows, columns, .. } = arguments.a.first.from(peeled, peeled);
    let (own_strips, panels) = (columns.div_ceil(WIDTH), rows.min(columns).div_ceil(WIDTH));
    let strips = own_strips + arguments.product.first.columns.div_ceil(WIDTH);
    let place = Place::<BLOCKS>::new(rows);
    let (matrix, index) = take_ticket(memory, place, &arguments);

    let (of_a, first_column) = (index < own_strips, WIDTH * index.checked_sub(own_strips).unwrap_or(index));
    let is_identity = !of_a && arguments.forms_q != 0;
    // Later panels leave these columns of the identity as they are.
    let order =
        Order { panels: panels.min(if is_identity { index - own_strips + 1 } else { index }), backwards: is_identity };
    let source = if of_a { arguments.a.matrix(matrix) } else { arguments.sides.matrix(matrix) };
    let peel = Peel { count: peeled, h: arguments.peeled.matrix(matrix) };
    let arrival = (!is_identity).then(|| Arrival::start(memory, place, source.from(peeled, 0), peeled + first_column));
    peel.fetch(memory, place);
    let top = peel.load_top(source.from(0, peeled + first_column), arguments.tau.matrix(matrix));
    // The loop of updates has no register to spare, so it shares no value with what comes before it or after.
    let in_loop = Place::<BLOCKS>::new(rows);
    let mut stream = Stream::<SPLIT, BLOCKS>::open(memory, in_loop, arguments.reflectors(matrix), order);
    let mut strip =
        arrival.map_or_else(|| Strip::identity(place, first_column), |arrival| Strip::load(place, &arrival));
    if peeled > 0 {
        peel.reflect(memory, place, &mut strip, top, arguments.h.matrix(matrix).from(0, peeled + first_column));
    }
    let largest = strip.largest(memory, place);
    stream.start();
    strip.scale_columns(memory, place, largest);
    for step in 0..order.panels {
        update::apply_block_reflector::<H, SPLIT, BLOCKS>(memory, in_loop, &mut stream, step, &mut strip);
    }

    let (matrix, index, place) = (unforeseen(matrix), unforeseen(index), Place::<BLOCKS>::new(unforeseen(rows)));
    let (width, tries_gram) = (columns.saturating_sub(WIDTH * index).min(WIDTH), index < arguments.gram_panels);
    sync_threads(); // The strip is staged where the products have been reading V.
    strip.stage(memory, place, 0);
    let is_factored = tries_gram && gram::factor(memory, place, index, width, &strip);
    let finite = strip::synchronize_on_finite(memory);

    // The first strip, or the peeled one, sets the status before it publishes, and the others have waited for that.
    let status = arguments.status.matrix(matrix).origin;
    status.store_if(place.leads_cluster() & (index + peeled == 0 || !finite), if finite { 0 } else { -1 });
    if index < panels {
        let has_followers = index + 1 < strips;
        if !is_factored {
            panel::factor(memory, place, index, width, has_followers);
            sync_threads();
        }
        if has_followers {
            publish::block_reflector::<H, SPLIT, BLOCKS>(memory, place, arguments.reflectors(matrix), index, width);
        }
        publish::tau(memory, place, arguments.tau.matrix(matrix).from(peeled + WIDTH * index, 0));
    }
    if BLOCKS > 1 {
        // No block may end while it is exchanging with another. After the stores below, this would wait for them.
        sync_cluster();
    }
    let (target, diagonal) = match index.checked_sub(own_strips) {
        None => (arguments.h.matrix(matrix).from(peeled, peeled + WIDTH * index), WIDTH * index),
        Some(extra) => (arguments.product.matrix(matrix).from(0, WIDTH * extra), rows),
    };
    publish::columns(memory, place, target, diagonal);
}

/// Prepares the barriers, and returns this cluster's matrix and strip. Every matrix's first strip comes first.
fn take_ticket<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, arguments: &Arguments) -> (u32, u32) {
    if place.leads_cluster() {
        field!(memory.ticket).store(arguments.counters.fetch_add(1));
    }
    layout::init_barriers(memory);
    place.synchronize();
    let (index, matrix) = divide(place.load_from(0, field!(memory.ticket)), arguments.a.count);
    warp_shuffle_idx([matrix, index], 0).into()
}
