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
mod strip;
mod sums;
mod sweep;
mod total;
mod update;

pub use layout::{BLOCK_ROWS, LARGEST_CLUSTER, Memory, SplitTile, THREADS, WIDTH, tiles_before};

use crate::field;
use crate::hw::cluster::sync_cluster;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{sleep, sync_threads};
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::{Batch, divide};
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
    /// The matrices whose strips are handed out together.
    pub group: u32,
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

/// Computes one strip. Its products split operands into two halves of type `H`, or round them to one unless `SPLIT`.
#[doc(alias = "geqrf", alias = "orgqr")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(arguments: Arguments) {
    let memory = dynamic_shared_mem::<Memory>();
    let (rows, columns) = (arguments.a.first.rows, arguments.a.first.columns);
    let (own_strips, panels) = (columns.div_ceil(WIDTH), rows.min(columns).div_ceil(WIDTH));
    let strips = own_strips + arguments.product.first.columns.div_ceil(WIDTH);
    let place = Place::<BLOCKS>::new(rows);
    let (matrix, index) = take_ticket(memory, place, &arguments, strips);
    let reflectors = Reflectors {
        tiles: arguments.tiles.offset(i64::from(matrix) * i64::from(arguments.tiles_per_matrix)),
        published: arguments.counters.offset(1 + matrix),
    };

    let of_a = index < own_strips;
    let first_column = WIDTH * if of_a { index } else { index - own_strips };
    let is_identity = !of_a && arguments.forms_q != 0;
    // Later panels leave these columns of the identity as they are.
    let order =
        Order { panels: panels.min(if is_identity { index - own_strips + 1 } else { index }), backwards: is_identity };
    let source = if of_a { arguments.a.matrix(matrix) } else { arguments.sides.matrix(matrix) };
    let arrival = (!is_identity).then(|| Arrival::start(memory, place, source, first_column, arguments.policies[0]));
    let mut stream = Stream::<SPLIT, BLOCKS>::open(
        memory,
        place,
        reflectors,
        order,
        if index + 1 == strips { arguments.policies[3] } else { arguments.policies[2] },
    );
    let mut strip =
        arrival.map_or_else(|| Strip::identity(place, first_column), |arrival| Strip::load(place, &arrival));
    let largest = strip.largest(memory, place);
    stream.start();
    strip.scale_columns(memory, place, largest);
    for step in 0..order.panels {
        update::apply_block_reflector::<H, SPLIT, BLOCKS>(memory, place, &mut stream, step, &mut strip);
    }
    let (width, has_followers) = (columns.saturating_sub(first_column).min(WIDTH), index + 1 < strips);
    let tries_gram = index < arguments.gram_panels;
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
            publish::block_reflector::<H, SPLIT, BLOCKS>(memory, place, reflectors, index, width);
        }
        publish::tau(memory, place, arguments.tau.matrix(matrix).from(first_column, 0));
    }
    if BLOCKS > 1 {
        // No block may end while it is exchanging with another. After the stores below, this would wait for them.
        sync_cluster();
    }
    let target = if of_a { arguments.h.matrix(matrix) } else { arguments.product.matrix(matrix) };
    publish::columns(
        memory,
        place,
        target.from(0, first_column),
        if of_a { first_column } else { rows },
        arguments.policies[1],
    );
}

/// Prepares the barriers, and returns this cluster's matrix and strip. Every matrix's first strip comes first.
fn take_ticket<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    arguments: &Arguments,
    strips: u32,
) -> (u32, u32) {
    if place.leads_cluster() {
        let ticket = arguments.counters.fetch_add(1);
        field!(memory.ticket).store(ticket);
        if ticket < arguments.staggered {
            sleep(ticket * arguments.stagger_nanoseconds);
        }
    }
    layout::init_barriers(memory);
    place.synchronize();
    let ticket = place.load_from(0, field!(memory.ticket));
    let (group, within) = divide(ticket, arguments.group * strips);
    let first = group * arguments.group;
    let (index, matrix) = divide(within, arguments.group.min(arguments.a.count - first));
    warp_shuffle_idx([first + matrix, index], 0).into()
}
