//! The factorisation itself, and the product of its reflectors, in a team's registers.
//!
//! Each column is first scaled by a power of two to a mean magnitude near 1. That is exact, leaves Q as it was, and
//! keeps every square in range. A column x with head α then gives β = −sign(α)·‖x‖ and u = x − β·e₁. u is not divided
//! by its head, as LAPACK's v is, so its tail can go to shared memory before its norm is known.
//!
//! A complex matrix has a reflector for its last row too, which makes the diagonal real there.
//!
//! Registers cannot be indexed at run time, so the columns are taken in phases. Within a phase the loop is rolled; from
//! one to the next, the code drops the columns and the runs of rows that are finished. R stays in registers until the
//! end, so a reflector is stored with zeros above it and the loop applies it with no mask.

use super::shape::{MOST_RUNS, MOST_WIDTH, Shape};
use super::shared_matrix::Head;
use super::team::Team;
use crate::householder::is_faint;
use crate::hw::warp::warp_any;
use crate::scaling::times_power;
use crate::tile::{Element, Matrix, Scalar, normal_root};
use core::hint::select_unpredictable as choose;
use core::ops::Range;

/// A thread's part of one column, as runs of four rows.
type Part<T> = [[T; 4]; MOST_RUNS];

/// The columns of the room in which `a` has anything to clear.
fn steps<T: Element, S: Shape>(team: Team<T, S>, a: Matrix<T>) -> Range<u32> {
    team.margin..team.margin + a.columns.min(a.rows - u32::from(!T::IS_COMPLEX))
}

/// Factors the team's matrix, which has the shape of `a`. The team may then read the columns' scales at once, and the
/// factors once it has synchronised.
#[doc(alias = "geqr2")]
pub fn factor<T: Element, S: Shape>(team: Team<T, S>, a: Matrix<T>) {
    let mut tile = Tile::load_scaled(team);
    for phase in 0..Phase::count::<S>() {
        let phase = Phase::new::<S>(phase);
        for j in phase.columns(steps(team, a)) {
            if team.warp_holds(j) {
                tile.make_reflector(phase, j);
            }
            team.sync();
            tile.reflect(phase, j, tile.load_reflector(phase, j), true);
        }
    }
    team.sync(); // R replaces the zeros above reflectors that other threads may still be reading.
    tile.store_r(steps(team, a).end);
}

/// The first columns of the Q of the team's factored matrix. If `positive`, each takes the sign of R's diagonal.
#[doc(alias = "org2r")]
pub fn form_q<T: Element, S: Shape>(team: Team<T, S>, a: Matrix<T>, positive: bool) -> Tile<T, S> {
    let mut tile = Tile::identity(team, positive);
    // Taken last first, a reflector changes only the columns from its own on.
    for phase in (0..Phase::count::<S>()).rev() {
        let phase = Phase::new::<S>(phase);
        for j in phase.columns(steps(team, a)).rev() {
            tile.reflect(phase, j, tile.below(tile.load_reflector(phase, j), phase, j), false);
        }
    }
    tile
}

/// Consecutive columns whose steps use the same registers: they lie in the same slot of their threads, and their
/// diagonal elements in the same one or two runs.
#[derive(Clone, Copy)]
struct Phase {
    start: u32,
    end: u32,
    slot: usize,
    first_run: usize,
}

impl Phase {
    fn length<S: Shape>() -> u32 {
        S::GROUPS.min(S::ROUND.max(8))
    }

    fn count<S: Shape>() -> u32 {
        S::COLUMNS / Self::length::<S>()
    }

    fn new<S: Shape>(index: u32) -> Phase {
        let start = index * Self::length::<S>();
        let (slot, first_run) = ((start / S::GROUPS) as usize, (start / S::ROUND) as usize);
        Phase { start, end: start + Self::length::<S>(), slot, first_run }
    }

    fn columns(self, steps: Range<u32>) -> Range<u32> {
        self.start.max(steps.start)..self.end.min(steps.end)
    }
}

/// A column from the diagonal down, divided by `scale`.
struct Column<T: Element> {
    alpha: T,
    tail: Part<T>,
    /// Whether the tail may hold anything but zeros, or α may not be real.
    has_tail: bool,
    scale: T::Real,
}

/// A thread's part of the matrix.
pub struct Tile<T, S> {
    team: Team<T, S>,
    parts: [Part<T>; MOST_WIDTH],
}

impl<T: Element, S: Shape> Tile<T, S> {
    fn from_runs(team: Team<T, S>, run: impl Fn(u32, u32) -> [T; 4]) -> Self {
        let mut parts = [[[T::ZERO; 4]; MOST_RUNS]; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            for i in 0..S::RUNS {
                parts[slot][i] = run(team.row(i), team.column(slot));
            }
        }
        Tile { team, parts }
    }

    /// Loads the matrix from shared memory, scales its columns and starts their heads.
    fn load_scaled(team: Team<T, S>) -> Self {
        let mut tile = Self::from_runs(team, |row, column| team.shared.run(row, column));
        let mut exponents = [0; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            let part = &mut tile.parts[slot];
            // A fraction of the mean cannot overflow, so it is finite just if the column is.
            exponents[slot] = Self::size(part, 0, T::Real::power_of_two(-2 - S::ROWS.ilog2() as i32)).exponent();
            for run in 0..S::RUNS {
                for i in 0..4 {
                    part[run][i] = times_power(part[run][i], -exponents[slot]);
                }
            }
        }
        for slot in 0..S::WIDTH {
            let (column, scale) = (team.column(slot), T::Real::power_of_two(exponents[slot]));
            let scale = if exponents[slot] <= T::Real::MAX_EXPONENT { scale } else { T::Real::NAN };
            if Self::holds_row(column) {
                team.shared
                    .set_head(column, Head { pivot: T::ZERO, squares: infinity(), diagonal: T::Real::ZERO, scale });
            }
        }
        tile
    }

    /// The identity, with the signs of R's diagonal if `signed`. NaN for a failed matrix.
    fn identity(team: Team<T, S>, signed: bool) -> Self {
        let mut parts = [[[T::ZERO; 4]; MOST_RUNS]; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            let (column, head) = (team.column(slot), team.shared.head(team.column(slot)));
            let zero = head.poison();
            let sign = zero + T::of_real(if signed { head.sign() } else { T::Real::ONE });
            for run in 0..S::RUNS {
                let near = S::reaches_triangle(run, slot);
                for i in 0..4 {
                    parts[slot][run][i] = if near && team.row(run) + i as u32 == column { sign } else { zero };
                }
            }
        }
        Tile { team, parts }
    }

    pub fn store(&self) {
        for slot in 0..S::WIDTH {
            for run in 0..S::RUNS {
                self.team.shared.set_run(self.team.row(run), self.team.column(slot), self.parts[slot][run]);
            }
        }
    }

    /// Writes what lies above the diagonal, and the diagonal of the column `steps`, which follows the last step.
    fn store_r(&self, steps: u32) {
        for slot in 0..S::WIDTH {
            let end = self.team.column(slot) + u32::from(self.team.column(slot) == steps);
            for run in 0..S::RUNS {
                let (row, column, elements) = (self.team.row(run), self.team.column(slot), self.parts[slot][run]);
                if (run as u32 + 1) * S::ROUND <= slot as u32 * S::GROUPS {
                    self.team.shared.set_run(row, column, elements);
                } else if S::reaches_triangle(run, slot) {
                    for i in 0..4 {
                        self.team.shared.at(row, column).offset(i).store_if(row + i < end, elements[i as usize]);
                    }
                }
            }
        }
        if steps < S::COLUMNS && steps % S::GROUPS == self.team.column(0) && Self::holds_row(steps) {
            self.team.shared.diagonal(steps).store(self.team.shared.at(steps, steps).load());
        }
    }

    /// Whether this thread's runs include `row`.
    fn holds_row(row: u32) -> bool {
        row / 4 % S::CREW == Team::<T, S>::CREW.member()
    }

    /// `part`, with zeros above `row`, which lies in the phase or just after it.
    fn below(&self, mut part: Part<T>, phase: Phase, row: u32) -> Part<T> {
        for run in 0..S::RUNS {
            for i in 0..4 {
                if run as u32 * S::ROUND < phase.end && self.team.row(run) + (i as u32) < row {
                    part[run][i] = T::ZERO;
                }
            }
        }
        part
    }

    /// The sum of a column's magnitudes from the run `first_run` down, each times `factor`.
    fn size(part: &Part<T>, first_run: usize, factor: T::Real) -> T::Real {
        let mut sums = [T::Real::ZERO; 2];
        for run in 0..S::RUNS {
            for i in 0..4 {
                if run >= first_run {
                    sums[i % 2] = part[run][i].magnitude().fma(factor, sums[i % 2]);
                }
            }
        }
        Team::<T, S>::CREW.sum(sums[0] + sums[1])
    }

    /// This thread's share of leftᴴ·right over the phase's runs, as `chains` sums that advance side by side.
    fn dot(phase: Phase, left: &Part<T>, right: &Part<T>, chains: usize) -> T {
        let mut sums = [T::ZERO; 4];
        // The top runs come last, because zeroing their rows above the diagonal delays them.
        for run in (0..S::RUNS).rev() {
            for i in 0..4 {
                if run >= phase.first_run {
                    sums[i % chains] = left[run][i].conjugate().fma(right[run][i], sums[i % chains]);
                }
            }
        }
        let pair = |first: usize| if chains > 1 { sums[first] + sums[first + 1] } else { sums[first] };
        if chains > 2 { pair(0) + pair(2) } else { pair(0) }
    }

    /// Makes the reflector `j` and stores it with zeros above it. The warp's other crews run the same code, since
    /// every lane must join the shuffles, but store nothing.
    #[doc(alias = "larfg")]
    fn make_reflector(&self, phase: Phase, j: u32) {
        let mine = self.team.column(phase.slot) == j;
        let (alpha, tail) = (self.element(phase, j), self.below(self.parts[phase.slot], phase, j + 1));
        let squares = self.publish(phase, j, mine, Column { alpha, tail, has_tail: true, scale: T::Real::ONE });
        let faint = is_faint(squares) & mine;
        if warp_any(faint) {
            core::hint::cold_path();
            self.publish(phase, j, faint, Self::rescaled(phase, j, alpha, tail));
        }
    }

    /// The element `j` of the phase's column, in the thread that [holds that row](Self::holds_row).
    fn element(&self, phase: Phase, j: u32) -> T {
        let part = &self.parts[phase.slot];
        let mut run = part[phase.first_run];
        if phase.end - phase.start > S::ROUND && phase.first_run + 1 < S::RUNS {
            run = core::array::from_fn(|i| choose(j / S::ROUND % 2 == 1, part[phase.first_run + 1][i], run[i]));
        }
        choose(j & 2 != 0, choose(j & 1 != 0, run[3], run[2]), choose(j & 1 != 0, run[1], run[0]))
    }

    /// A column whose tail is so faint that its squares may have underflowed, in a scale of its own. That is what
    /// remains of a dependent column. A fixed magnification would not do, as u holds α and uᵀu must stay finite.
    fn rescaled(phase: Phase, j: u32, alpha: T, mut tail: Part<T>) -> Column<T> {
        let size = Self::size(&tail, phase.first_run, T::Real::ONE);
        let exponent = (size + Team::<T, S>::CREW.broadcast(alpha, j / 4).magnitude()).exponent();
        let grow = T::Real::power_of_two(-exponent);
        for run in 0..S::RUNS {
            tail[run] = tail[run].map(|element| element.times_real(grow));
        }
        let has_tail = (size > T::Real::ZERO) | (alpha.imaginary_part() != T::Real::ZERO);
        Column { alpha: alpha.times_real(grow), tail, has_tail, scale: T::Real::power_of_two(exponent) }
    }

    /// Stores the reflector of a column as that of the column `j`, if `wanted`. Returns the squares of its tail.
    fn publish(
        &self,
        phase: Phase,
        j: u32,
        wanted: bool,
        Column { alpha, tail, has_tail, scale }: Column<T>,
    ) -> T::Real {
        let shared = self.team.shared;
        let squares = Team::<T, S>::CREW.sum(Self::dot(phase, &tail, &tail, 4).real_part());
        for run in 0..S::RUNS {
            if run >= phase.first_run {
                shared.set_run_if(wanted, self.team.row(run), j, tail[run]);
            }
        }
        let norm = normal_root(alpha.add_square_to(squares));
        let beta = choose(has_tail, -norm.with_sign_of(alpha.real_part()), alpha.real_part());
        let leads = wanted & Self::holds_row(j);
        let (pivot, rest) = (alpha - T::of_real(beta), T::of_parts(squares, -(beta + beta) * alpha.imaginary_part()));
        shared.at(j, j).store_if(leads, pivot);
        shared.reflector(j).store_if(leads, [pivot, choose(has_tail, rest, infinity())]);
        shared.diagonal(j).store_if(leads, T::of_real(beta * scale));
        squares
    }

    /// This thread's rows of the column `j` in shared memory.
    fn load_reflector(&self, phase: Phase, j: u32) -> Part<T> {
        let mut u = [[T::ZERO; 4]; MOST_RUNS];
        for run in (0..S::RUNS).rev() {
            if run >= phase.first_run {
                u[run] = self.team.shared.run(self.team.row(run), j);
            }
        }
        u
    }

    /// Applies the reflector `j`, whose vector is `u`, or its `adjoint`, to the phase's columns and to all later ones.
    #[doc(alias = "larf")]
    fn reflect(&mut self, phase: Phase, j: u32, u: Part<T>, adjoint: bool) {
        let weight = self.team.shared.weight(j, adjoint);
        let chains = if S::WIDTH - phase.slot > 2 { 1 } else { 4 / (S::WIDTH - phase.slot) };
        let mut amounts = [T::ZERO; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            if slot >= phase.slot {
                amounts[slot] = weight * Team::<T, S>::CREW.sum(Self::dot(phase, &u, &self.parts[slot], chains));
            }
        }
        for slot in 0..S::WIDTH {
            for run in 0..S::RUNS {
                for i in 0..4 {
                    if slot >= phase.slot && run >= phase.first_run {
                        self.parts[slot][run][i] = u[run][i].fma(amounts[slot], self.parts[slot][run][i]);
                    }
                }
            }
        }
    }
}

/// The `squares` that give a reflector no weight.
fn infinity<T: Element>() -> T {
    T::from_f64(f64::INFINITY)
}
