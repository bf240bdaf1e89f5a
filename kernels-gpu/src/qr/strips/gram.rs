//! A whole panel P in the team's stages, factored [from its Gram matrix](crate::qr::gram) with one sum over its rows.
//!
//! ```text
//! each warp    its bands of P ─► its part of G = PᴴP, in f64
//! ── barrier ──
//! all threads  add the parts
//! ── barrier ──
//! first warp   the sweep: R, τ, T and X, and the guards
//! ── barrier ──
//! each warp    its bands of P·X
//! ```
//!
//! G is held as one real square, the sum of its real and imaginary parts, of which one is symmetric and the other
//! antisymmetric. For P = A + iB that is Aᵀ(A + B) + Bᵀ(B − A), which takes two real products and not four.

use super::panel::Column;
use super::reflectors::Triangles;
use super::sweep::{self, Triangle};
use super::team::Team;
use super::tile::{Place, SIDE, Square, Tile};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, sync_threads_or};
use crate::hw::warp::{sync_warp, warp_any};
use crate::tile::Element;
use crate::tile::fragment::load_four;
use crate::tile::product::Product;

/// Leaves in the stages what [the steps](super::panel::factor) would, and stores the `triangles`. If a guard refuses the
/// panel, the stages are as they were. `D` multiplies in f64.
pub fn factor<T: Element, D: Product<Scalar = f64>>(
    team: &mut Team<T>,
    panel: u32,
    triangles: Triangles<T>,
) -> Option<Column<T>> {
    let gram = sum::<T, D>(team, panel);
    let head = head(team, panel);
    let holds = team.warp == 0 && sweep::run(team, gram, head, triangles);
    // The vote tells ptxas that the answer is uniform.
    warp_any(sync_threads_or(holds)).then(|| {
        transform::<T, D>(team, panel, gram.cast());
        team.pair(Place::here().own_column()).load().into()
    })
}

/// The real and the imaginary parts of some values, in f64.
fn parts<T: Element>(tile: Tile<T>) -> [Tile<f64>; 2] {
    let wide = |half: usize, i: usize| tile.0[half][i].converted::<T::Wide>();
    [Tile::from_fn(|half, i| wide(half, i).real_part()), Tile::from_fn(|half, i| wide(half, i).imaginary_part())]
}

/// G, in the place of the first warp's part.
fn sum<T: Element, D: Product<Scalar = f64>>(team: &mut Team<T>, panel: u32) -> Shared<Square<f64>> {
    let (place, mut sums, is_apart) = (Place::here(), Tile::ZERO, T::TAG.is_double());
    for slot in rolled(team.slots(panel)) {
        let [a, b] = parts(Tile::read(team.stages().offset(slot), place));
        let mut add = |own: Tile<f64>, other: Tile<f64>, sign: f64| {
            let mixed = Tile::from_fn(|half, i| other.0[half][i].fma(sign, own.0[half][i]));
            sums.add_product::<D>(
                &if T::IS_COMPLEX { mixed } else { own }.as_left::<D>(),
                &own.as_right::<D>(),
                is_apart,
            )
        };
        add(a, b, 1.0);
        if T::IS_COMPLEX {
            add(b, a, -1.0);
        }
    }
    sums.write(team.part(team.warp).cast(), place);
    sync_threads();
    team.gather::<f64>(1);
    sync_threads();
    team.part(0).cast()
}

/// The band on the diagonal, in this block's memory. Each block of a cluster makes the same sweep.
fn head<T: Element>(team: &mut Team<T>, panel: u32) -> Shared<Square<T>> {
    let ((stage, is_here), copy) = (team.stage_of(panel), team.triangle());
    if team.cluster.blocks == 1 {
        return stage;
    }
    let term = |index: u32| stage.element(index / SIDE, index % SIDE).load_or(is_here, T::ZERO);
    team.cluster.combine(SIDE * SIDE, term, |index| copy.element(index / SIDE, index % SIDE), |a, b| a + b);
    copy
}

/// Replaces this warp's bands by their product with `x`, and puts R in the one on the diagonal.
fn transform<T: Element, D: Product<Scalar = f64>>(team: &Team<T>, panel: u32, x: Shared<Triangle<T::Wide>>) {
    let place @ Place { t, .. } = Place::here();
    let [real, imaginary] = parts(Tile::from_fn(|half, i| x.or_zero(4 * t + i as u32, place.column(half))));
    let [real, imaginary] = [real, imaginary].map(|part| part.as_left::<D>());
    for slot in rolled(team.slots(panel)) {
        let stage = team.stages().offset(slot);
        let [a, b] = parts(Tile([0, 1].map(|half| load_four(stage.element(place.column(half), 4 * t)))));
        let [mut first, mut second] = [Tile::ZERO; 2];
        first.add_product::<D>(&real, &a.as_right::<D>(), false);
        if T::IS_COMPLEX {
            second.add_product::<D>(&imaginary, &a.as_right::<D>(), false);
            second.add_product::<D>(&real, &b.as_right::<D>(), false);
            first.add_product::<D>(&imaginary, &Tile::from_fn(|half, i| -b.0[half][i]).as_right::<D>(), false);
        }
        sync_warp(); // Every lane has read the stage.
        Tile::from_fn(|half, i| T::Wide::of_parts(first.0[half][i], second.0[half][i]).converted()).write(stage, place);
    }
    if team.has_band(panel) {
        let head = team.stage_of(panel).0;
        Tile::read(team.triangle(), place)
            .each(place, |row, column, r| head.element(row, column).store_if(row <= column, r));
    }
}
