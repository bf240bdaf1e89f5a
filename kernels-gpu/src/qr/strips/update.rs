//! Applies block reflectors to a strip: C ← C − V·T·(Vᴴ·C), with Tᴴ for Qᴴ.
//!
//! ```text
//! each warp     its bands of V and C ─► its part of the projections Vᴴ·C
//! ── barrier ──
//! a few warps   add the parts, and make the weights −T·Vᴴ·C of eight columns each
//! ── barrier ──
//! each warp     its bands of C + V·weights
//! ```
//!
//! Each warp copies only the bands of V that it holds of the strip, each to a stage of its own. When the last pass has
//! read a stage, the next panel's band takes its place, if that is published.

use super::reflectors::{Feed, fetch};
use super::strip::Strip;
use super::team::Team;
use super::tile::{Place, Square, Tile};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, sync_threads_or};
use crate::hw::warp::{sync_warp, warp_any, warp_shuffle_xor};
use crate::tile::Element;
use crate::tile::fragment::{load_four, store_four};
use crate::tile::product::Product;
use core::array::from_mut;
use core::ops::Range;

/// Applies the reflectors of `panels`.
#[doc(alias = "larfb")]
pub fn apply<P: Product, const PANELS: usize, const BANDS: usize>(
    strip: &mut Strip<P::Scalar, PANELS, BANDS>,
    team: &mut Team<P::Scalar>,
    feed: &mut Feed<P::Scalar>,
    panels: Range<u32>,
    is_backward: bool,
) {
    let in_turn = |turn: u32| if is_backward { (panels.start + panels.end).wrapping_sub(turn + 1) } else { turn };
    let (place, stages, triangle, weights) = (Place::here(), team.stages(), team.triangle(), team.weights());
    let (lane, has) = (4 * place.g + place.t, |slots: u32, slot: usize| slots >> slot & 1 != 0);
    let mut is_fetched = false;
    for turn in rolled(panels.clone()) {
        let (panel, next) = (in_turn(turn), in_turn(turn + 1));
        let slots = team.slots_from(panel);
        if !is_fetched {
            feed.look(team.warp, panel, true);
            sync_threads();
            if team.warp == 0 {
                fetch(feed.triangle(panel, is_backward), triangle, lane);
            }
            let first = feed.band(panel, team.band(0));
            for slot in 0..BANDS {
                if has(slots, slot) {
                    fetch(first.offset(slot as u32 * team.stride()), stages.offset(slot as u32), lane);
                }
                commit_copies();
            }
        }

        let mut projections = [Tile::ZERO; PANELS];
        for slot in 0..BANDS {
            if has(slots, slot) {
                wait_for_all_but(BANDS - 1 - slot);
                let v = Tile::read(stages.offset(slot as u32), place).conjugate().as_left::<P>();
                for own in 0..PANELS {
                    projections[own].add_product::<P>(&v, &strip.tiles[own][slot].as_right::<P>(), true);
                }
            }
        }
        wait_copies::<0>(); // A warp that has no band may still have copied T.
        let part = team.part(team.warp);
        for own in 0..PANELS {
            projections[own].write(part.offset(own as u32), place);
        }
        // The vote tells ptxas that the answer is uniform.
        is_fetched = warp_any(sync_threads_or(turn + 1 < panels.end && feed.look(team.warp, next, false)));
        team.add_parts(place, |column, projections| store_weights::<P>(triangle, projections, weights, column, place));
        let (next_slots, first) = (if is_fetched { team.slots_from(next) } else { 0 }, feed.band(next, team.band(0)));
        sync_threads();

        let mut left = [Tile::ZERO.as_left::<P>(); PANELS];
        for own in 0..PANELS {
            left[own] = by_runs(weights.offset(own as u32), place).as_left::<P>();
        }
        if is_fetched & (team.warp == 0) {
            fetch(feed.triangle(next, is_backward), triangle, lane);
        }
        for slot in 0..BANDS {
            let stage = stages.offset(slot as u32);
            if has(slots, slot) {
                let v = [0, 1].map(|half| P::right(load_four(stage.element(place.column(half), 4 * place.t))));
                for own in 0..PANELS {
                    strip.tiles[own][slot].add_product::<P>(&left[own], &v, P::TRUNCATES);
                }
            }
            sync_warp(); // Every lane has read the stage.
            if has(next_slots, slot) {
                fetch(first.offset(slot as u32 * team.stride()), stage, lane);
            }
            commit_copies();
        }
    }
}

/// Waits for this warp's copies, of which the last few groups may stay under way.
fn wait_for_all_but(groups: usize) {
    match groups {
        0 => wait_copies::<0>(),
        1 => wait_copies::<1>(),
        2 => wait_copies::<2>(),
        _ => wait_copies::<3>(),
    }
    sync_warp();
}

/// The rows `g` and `g + 8` of `square`, from the column `4·t` on. As vectors they would have to be reordered.
fn by_runs<T: Element>(square: Shared<Square<T>>, place: Place) -> Tile<T> {
    Tile::from_fn(|half, i| square.element(place.column(half), 4 * place.t + i as u32).load())
}

/// Multiplies `triangle` by the projections of the strip's `column`, of which this lane has those from `4·t` on. The product
/// goes to that row of `weights`.
fn store_weights<P: Product>(
    triangle: Shared<Square<P::Scalar>>,
    projections: [P::Scalar; 4],
    weights: Shared<Square<P::Scalar>>,
    column: u32,
    place @ Place { g, t }: Place,
) {
    let mut sums = [P::Scalar::ZERO; 4];
    if !P::TRUNCATES {
        P::add(from_mut(&mut sums), &[by_runs(triangle, place).as_left::<P>()], &[[P::right(projections)]], false);
        for i in 0..4 {
            weights.element(column - g + place.row(i % 2), place.column(i / 2)).store(sums[i]);
        }
        return;
    }
    // A few terms often dominate a weight, so the errors of split products would not average out.
    for partner in 0..4 {
        let values = if partner == 0 { projections } else { projections.map(|it| warp_shuffle_xor(it, partner)) };
        for k in 0..4 {
            let entries = load_four(triangle.element(4 * t + k as u32, 4 * (t ^ partner)));
            sums[k] = (0..4).fold(sums[k], |sum, i| entries[i].fma(values[i], sum));
        }
    }
    store_four(weights.element(column, 4 * t), sums);
}
