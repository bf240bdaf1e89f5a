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
mod departure;
mod gram;
pub mod instances;
mod layout;
mod left;
mod panel;
mod peel;
mod publish;
mod rebuild;
mod reflectors;
mod stream;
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
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::{Batch, Matrix, divide};
use arrival::Arrival;
use layout::Place;
use peel::Peel;
use reflectors::{Order, Reflectors};
use stream::Stream;
use strip::Strip;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T = f32> {
    pub a: Batch<T>,
    pub h: Batch<T>,
    pub tau: Batch<T>,
    pub status: Batch<i32>,
    /// Further strips, after A's, compute `product = Qᵀ·sides`. It may have no columns.
    pub sides: Batch<T>,
    pub product: Batch<T>,
    /// If not zero, `product` becomes the first columns of Q instead.
    pub forms_q: u32,
    /// This many panels try the way through their Gram matrix first. Each has a whole chunk on its diagonal.
    pub gram_panels: u32,
    /// H of the leading columns that an earlier launch has factored. The strips start after them, and as many rows down.
    pub peeled: Batch<T>,
    /// The published panels of each matrix, `tiles_per_matrix` apart.
    pub tiles: Global<SplitTile>,
    pub tiles_per_matrix: u32,
    /// Zero at the launch: the ticket, then for each matrix the blocks that have published.
    pub counters: Global<u32>,
}

impl Arguments {
    fn peeled<const BLOCKS: u32>(&self) -> u32 {
        if BLOCKS == 1 { self.peeled.first.columns } else { 0 }
    }

    fn reflectors(&self, matrix: u32) -> Reflectors {
        let tiles = self.tiles.offset(i64::from(matrix) * i64::from(self.tiles_per_matrix));
        Reflectors { tiles, published: self.counters.offset(1 + matrix) }
    }
}

/// One strip of one matrix. The sizes leave out what has been peeled.
#[derive(Clone, Copy)]
struct Task {
    matrix: u32,
    index: u32,
    rows: u32,
    columns: u32,
}

impl Task {
    /// Takes this cluster's ticket. Every matrix's first strip comes first.
    fn take<const BLOCKS: u32>(memory: Shared<Memory>, arguments: &Arguments) -> Self {
        let peeled = arguments.peeled::<BLOCKS>();
        let Matrix { rows, columns, .. } = arguments.a.first.from(peeled, peeled);
        let place = Place::<BLOCKS>::new(rows);
        if place.leads_cluster() {
            field!(memory.ticket).store(arguments.counters.fetch_add(1));
        }
        place.synchronize();
        let (index, matrix) = divide(place.load_from(0, field!(memory.ticket)), arguments.a.count);
        field!(memory.task).store_if(thread_idx_x() == 0, [matrix, index, rows, columns]);
        let [matrix, index] = warp_shuffle_idx([matrix, index], 0);
        Task { matrix, index, rows, columns }
    }

    /// The task again. The loop of updates has no register to spare for it, or for anything that follows from it.
    fn recall(memory: Shared<Memory>) -> Self {
        let [matrix, index, rows, columns] = warp_shuffle_idx(field!(memory.task).load(), 0);
        Task { matrix, index, rows, columns }
    }

    fn panels(self) -> u32 {
        self.rows.min(self.columns).div_ceil(WIDTH)
    }

    /// Which strip of the product this is, if it is not one of A's.
    fn extra(self) -> Option<u32> {
        self.index.checked_sub(self.columns.div_ceil(WIDTH))
    }
}

/// Computes one strip. Its products split operands into two halves of type `H`, or round them to one unless `SPLIT`.
#[doc(alias = "geqrf", alias = "orgqr")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(arguments: Arguments) {
    let memory = dynamic_shared_mem::<Memory>();
    let strip = updated_strip::<H, SPLIT, BLOCKS>(memory, &arguments, Task::take::<BLOCKS>(memory, &arguments));
    finish::<H, SPLIT, BLOCKS>(memory, &arguments, Task::recall(memory), &strip);
}

/// Loads the strip, and applies the earlier panels to it.
fn updated_strip<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    task: Task,
) -> Strip {
    let (Task { matrix, index, .. }, peeled) = (task, arguments.peeled::<BLOCKS>());
    let (place, own_index) = (Place::<BLOCKS>::new(task.rows), task.extra().unwrap_or(index));
    let (is_identity, first) = (task.extra().is_some() && arguments.forms_q != 0, peeled + WIDTH * own_index);
    // Later panels leave these columns of the identity as they are.
    let order =
        Order { panels: task.panels().min(if is_identity { own_index + 1 } else { index }), backwards: is_identity };
    let source = if task.extra().is_none() { arguments.a.matrix(matrix) } else { arguments.sides.matrix(matrix) };
    let arrival = if is_identity {
        Arrival::identity(memory, place, source, first)
    } else {
        Arrival::start(memory, place, source.from(peeled, 0), first)
    };
    let peel = Peel { count: peeled, h: arguments.peeled.matrix(matrix) };
    peel.fetch(memory, place);
    let top = peel.load_top(source.from(0, first), arguments.tau.matrix(matrix));
    layout::init_barriers(memory);
    let mut stream = Stream::<SPLIT, BLOCKS>::open(memory, Place::new(task.rows), arguments.reflectors(matrix), order);
    let mut strip = Strip::load(place, &arrival);
    if peeled > 0 {
        peel.reflect(memory, place, &mut strip, top, arguments.h.matrix(matrix).from(0, first));
    }
    let largest = strip.largest(memory, place);
    stream.start();
    strip.scale_columns(memory, place, largest);
    for step in 0..order.panels {
        update::apply_block_reflector::<H, SPLIT, BLOCKS>(memory, &mut stream, step, &mut strip);
    }
    strip
}

/// Factors and publishes the strip's panel, if it has one, and writes the strip out.
fn finish<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    task: Task,
    strip: &Strip,
) {
    let (Task { matrix, index, rows, columns }, peeled) = (task, arguments.peeled::<BLOCKS>());
    let (place, width) = (Place::<BLOCKS>::new(rows), columns.saturating_sub(WIDTH * index).min(WIDTH));
    sync_threads(); // The strip is staged where the products have been reading V.
    strip.stage(memory, place, 0);
    let is_factored = index < arguments.gram_panels && gram::factor(memory, place, index, width, strip);
    let finite = strip::synchronize_on_finite(memory);

    // The first strip, or the peeled one, sets the status before it publishes, and the others have waited for that.
    let status = arguments.status.matrix(matrix).origin;
    status.store_if(place.leads_cluster() & (index + peeled == 0 || !finite), if finite { 0 } else { -1 });
    if index < task.panels() {
        let has_followers = WIDTH * (index + 1) < columns || arguments.product.first.columns > 0;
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
    let (target, diagonal) = match task.extra() {
        None => (arguments.h.matrix(matrix).from(peeled, peeled + WIDTH * index), WIDTH * index),
        Some(extra) => (arguments.product.matrix(matrix).from(0, WIDTH * extra), rows),
    };
    departure::store(memory, place, target, diagonal);
}
