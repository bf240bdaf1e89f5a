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
//! ```text
//!             time ──►
//! strip 0   load  factor ─┬─ store
//!                         │ V, T
//! strip 1   load  wait    ├► update  factor ─┬─ store
//!                         │                  │ V, T
//! strip 2   load  wait    └► update  wait    └► update  factor ── store
//! ```
//!
//! Rows come in *chunks* of 64, dealt round the warpgroups of the cluster so that all keep work as the matrix shrinks. A
//! warpgroup keeps each of its chunks in a *slot* of 32 registers a thread. For a cluster of two blocks:
//!
//! ```text
//! chunk       0  1  2  3  4  5  6  7 …
//! block       0  1  0  1  0  1  0  1
//! warpgroup   0  0  1  1  0  0  1  1
//! slot        0  0  0  0  1  1  1  1
//! ```

mod arrival;
mod assignment;
mod departure;
mod feed;
mod grading;
mod gram;
mod growth;
pub mod instances;
mod layout;
mod left;
mod panel;
mod peel;
mod publish;
mod published;
mod rebuild;
mod strip;
mod sums;
mod sweep;
mod total;
mod unblocked;
mod update;

pub use assignment::{Arguments, Formula, Guards};
pub use layout::{BLOCK_ROWS, LARGEST_CLUSTER, MOST_PEELED, Memory, SplitTile, THREADS, WIDTH, tiles_before};
pub use published::words_per_matrix;

use crate::field;
use crate::hw::cluster::sync_cluster;
use crate::hw::math::Half;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::warp_any;
use crate::poison::{NOT_FINITE, OVERFLOW};
use arrival::Arrival;
use assignment::Assignment;
use feed::PanelFeed;
use grading::{GRADED, SPIKED, Sizes};
use layout::Place;
use published::Order;
use strip::Strip;

/// Computes one strip. Its products split operands into two halves of type `H`, or round them to one unless `SPLIT`.
///
/// The strip leaves few registers, so each phase recalls the assignment from shared memory.
#[doc(alias = "geqrf", alias = "orgqr")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(arguments: Arguments) {
    let (memory, arguments) = (dynamic_shared_mem::<Memory>(), &arguments);
    let assignment = Assignment::take::<BLOCKS>(memory, arguments);
    let (mut strip, mut feed) = load::<H, SPLIT, BLOCKS>(memory, arguments, assignment);
    for step in 0..feed.order.panels {
        if !update::apply_block_reflector::<H, SPLIT, BLOCKS>(memory, &arguments.guards, &mut feed, step, &mut strip) {
            unblocked::apply::<BLOCKS>(memory, arguments, feed.order.panel(step), feed.order.backwards, &mut strip);
        }
    }
    let is_factored = try_gram::<H, SPLIT, BLOCKS>(memory, arguments, &strip);
    finish::<H, SPLIT, BLOCKS>(memory, arguments, is_factored);
}

/// Whether two halves of type `H`, or one unless `SPLIT`, can have the accuracy of f32.
const fn is_full<H: Half, const SPLIT: bool>() -> bool {
    SPLIT && !H::IS_BF16
}

/// Whether a strip may be [graded](grading), or an update refused. Either then needs earlier strips' H.
fn is_guarded<H: Half, const SPLIT: bool>(guards: &Guards) -> bool {
    is_full::<H, SPLIT>() && guards.least_size > 0.0
}

/// Loads the strip, scales and judges it, applies any peeled reflectors, and starts to fetch the first panel it needs.
fn load<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    assignment: Assignment,
) -> (Strip, PanelFeed<SPLIT, BLOCKS>) {
    let (Assignment { matrix, index, rows, .. }, peeled) = (assignment, arguments.peeled::<BLOCKS>());
    let (place, extra) = (Place::<BLOCKS>::new(rows), assignment.extra());
    let (is_identity, own_index) =
        (extra.is_some() && arguments.formula != Formula::Transformed, extra.unwrap_or(index));
    let backwards = is_identity & (arguments.formula == Formula::Q);
    // Going backwards, later panels leave these columns of the identity as they are.
    let panels = assignment.panels().min(if backwards { own_index + 1 } else { index });
    let source = if extra.is_none() { arguments.a.matrix(matrix) } else { arguments.sides.matrix(matrix) };
    let first = peeled + WIDTH * own_index;
    let arrival = if is_identity {
        Arrival::identity(memory, place, source, first)
    } else {
        Arrival::start(memory, place, source.from(peeled, 0), first)
    };
    let top = peel::load_rows(place, source.from(0, first), peeled);
    // Every other strip that changes the status has first waited for this one, or for the launch that peeled.
    arguments.status.matrix(matrix).origin.store_if(place.leads_cluster() & (index + peeled == 0), 0);
    layout::init_barriers(memory);
    let published = arguments.published(matrix);
    let mut feed = PanelFeed::open(memory, Place::new(rows), published, Order { panels, backwards });
    let judges = is_guarded::<H, SPLIT>(&arguments.guards);
    let follows_graded = judges && place.warp == 1 && published.ends_graded(index.min(assignment.panels()));
    let mut strip = Strip::load(place, &arrival);

    let sizes = Sizes::of(memory, place, &strip, top, rows);
    feed.start();
    sizes.scale(memory, place, &mut strip);
    if judges {
        let (columns, least) = (source.columns.saturating_sub(first), arguments.guards.least_size);
        let is_light = sizes.has_light_sample(least) | grading::has_light_row(place, &mut strip, columns, least);
        // A column of the identity is one spike, but has no other entries to lose.
        let is_spiked = sizes.has_spike() & !is_identity;
        let findings = if follows_graded | is_light { GRADED } else { 0 } | if is_spiked { SPIKED } else { 0 };
        let findings = grading::findings_of_cluster(memory, place, findings);
        published.tell_graded_if(place.leads_cluster() & (index < assignment.panels()), index, findings & GRADED != 0);
        field!(memory.findings).store_if(place.thread == 0, findings);
    }
    if peeled > 0 {
        peel::apply::<BLOCKS>(memory, arguments, &mut strip, top);
    }
    (strip, feed)
}

/// Moves the strip to shared memory, and tells whether its panel has been factored there through its Gram matrix.
fn try_gram<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    strip: &Strip,
) -> bool {
    sync_threads(); // The strip is staged where the products have been reading V.
    let assignment = Assignment::recall(memory);
    let place = Place::<BLOCKS>::new(assignment.rows);
    strip.stage(memory, place, 0);
    let is_graded = is_guarded::<H, SPLIT>(&arguments.guards) && warp_any(field!(memory.findings).load() & GRADED != 0);
    let may_try = assignment.index < arguments.gram_panels && !is_graded;
    may_try
        && gram::factor::<H, SPLIT, BLOCKS>(
            memory,
            place,
            assignment.index,
            assignment.width(),
            &arguments.guards,
            strip,
        )
}

/// Factors the strip's panel, if it has one that is not yet, publishes it, and writes the strip out.
fn finish<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    is_factored: bool,
) {
    let (assignment, peeled) = (Assignment::recall(memory), arguments.peeled::<BLOCKS>());
    let Assignment { matrix, index, rows, columns } = assignment;
    let (place, width) = (Place::<BLOCKS>::new(rows), assignment.width());
    if !strip::synchronize_on_finite(memory) && place.leads_cluster() {
        arguments.fail(matrix, NOT_FINITE);
    }
    let has_followers = WIDTH * (index + 1) < columns || arguments.product.first.columns > 0;
    if index < assignment.panels() {
        // A panel of one chunk is left to the block that has it, which spares every column an exchange.
        let is_alone = BLOCKS == 1 || index + 1 == place.chunks;
        let keeps_t = place.rank == if is_alone { index % BLOCKS } else { 0 };
        if !is_factored && (keeps_t || !is_alone) {
            panel::factor(memory, place, index, width, has_followers, is_alone);
            sync_threads();
        }
        if has_followers {
            let published = arguments.published(matrix);
            publish::block_reflector::<H, SPLIT, BLOCKS>(memory, place, published, index, width, keeps_t);
        }
        if keeps_t {
            publish::tau(memory, arguments.tau.matrix(matrix).from(peeled + WIDTH * index, 0));
        }
    }
    if BLOCKS > 1 {
        // No block may end while it is exchanging with another. After the stores below, this would wait for them.
        sync_cluster();
    }
    let (target, diagonal) = match assignment.extra() {
        None => (arguments.h.matrix(matrix).from(peeled, peeled + WIDTH * index), WIDTH * index),
        Some(extra) => (arguments.product.matrix(matrix).from(0, WIDTH * extra), rows),
    };
    if departure::store(memory, place, target, diagonal) {
        arguments.fail(matrix, OVERFLOW);
    }
    if is_guarded::<H, SPLIT>(&arguments.guards) && has_followers && index < assignment.panels() {
        sync_threads();
        if thread_idx_x() == 0 {
            arguments.published(matrix).stored(index).publish(1);
        }
    }
}
