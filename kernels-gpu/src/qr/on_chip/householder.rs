//! The factorisation itself, and the product of its reflectors, in a team's registers.
//!
//! Each column is first scaled by a power of two to a largest element near 1. That is exact, leaves Q as it was, and
//! keeps every square in range. A column x with head α then gives β = −sign(α)·‖x‖ and u = x − β·e₁. u is not divided
//! by its head, as LAPACK's v is, so its tail can go to the stage before its norm is known.
//!
//! Registers cannot be indexed at run time, so the columns are taken in phases. Within a phase the loop is rolled; from
//! one to the next, the code drops the columns and the runs of rows that are finished.

use super::shape::Shape;
use super::stage::Head;
use super::team::Team;
use crate::hw::warp::warp_ballot;
use crate::tile::Scalar;
use core::ops::Range;

/// The most that any [`Shape`] asks for. What a shape leaves unused takes no registers.
const MOST_RUNS: usize = 8;
const MOST_WIDTH: usize = 4;

/// A thread's part of one column, as runs of four rows.
type Part<T> = [[T; 4]; MOST_RUNS];

/// Factors the matrix on the team's stage, in place, and tells whether it is finite. Ends with the team in step.
#[doc(alias = "geqr2")]
pub fn factor<T: Scalar, S: Shape>(team: Team<T, S>, rows: u32, columns: u32) -> bool {
    let (mut tile, finite) = Tile::load_scaled(team);
    for phase in 0..Phase::count::<S>() {
        let phase = Phase::new::<S>(phase);
        for j in phase.columns(rows.min(columns)) {
            if team.warp_holds(j) {
                tile.make_reflector(phase, j, rows);
            }
            team.sync();
            if j + 1 < columns {
                tile.reflect(phase, j);
            }
        }
    }
    if columns > rows {
        tile.store(rows);
        team.sync();
    }
    finite
}

/// The first columns of the Q of the team's factored stage. If `positive`, each takes the sign of R's diagonal.
#[doc(alias = "org2r")]
pub fn form_q<T: Scalar, S: Shape>(team: Team<T, S>, steps: u32, positive: bool) -> Tile<T, S> {
    let mut tile = Tile::identity(team, positive);
    // Taken last first, a reflector changes only the columns from its own on.
    for phase in (0..Phase::count::<S>()).rev() {
        let phase = Phase::new::<S>(phase);
        for j in phase.columns(steps).rev() {
            tile.reflect(phase, j);
        }
    }
    tile
}

/// Columns that lie in the same slot of their threads, and whose diagonal lies in the same one or two runs.
#[derive(Clone, Copy)]
struct Phase {
    start: u32,
    end: u32,
    slot: usize,
    first_run: usize,
}

impl Phase {
    fn length<S: Shape>() -> u32 {
        S::GROUPS.min(S::BAND.max(8))
    }

    fn count<S: Shape>() -> u32 {
        S::COLUMNS / Self::length::<S>()
    }

    fn new<S: Shape>(index: u32) -> Phase {
        let start = index * Self::length::<S>();
        let (slot, first_run) = ((start / S::GROUPS) as usize, (start / S::BAND) as usize);
        Phase { start, end: start + Self::length::<S>(), slot, first_run }
    }

    fn columns(self, steps: u32) -> Range<u32> {
        self.start..self.end.min(steps)
    }
}

/// A thread's part of the matrix.
pub struct Tile<T, S> {
    team: Team<T, S>,
    parts: [Part<T>; MOST_WIDTH],
}

impl<T: Scalar, S: Shape> Tile<T, S> {
    fn from_runs(team: Team<T, S>, run: impl Fn(u32, u32) -> [T; 4]) -> Self {
        let mut parts = [[[T::ZERO; 4]; MOST_RUNS]; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            for i in 0..S::RUNS {
                parts[slot][i] = run(team.row(i), team.column(slot));
            }
        }
        Tile { team, parts }
    }

    /// Takes the matrix from the stage, scales its columns and starts their heads. Also tells whether it is finite.
    fn load_scaled(team: Team<T, S>) -> (Self, bool) {
        let mut tile = Self::from_runs(team, |row, column| team.stage.run(row, column));
        let (mut exponents, mut zeros) = ([0; MOST_WIDTH], [T::ZERO; 4]);
        for slot in 0..S::WIDTH {
            let part = &mut tile.parts[slot];
            exponents[slot] = Self::largest(part, 0).exponent();
            for run in 0..S::RUNS {
                for i in 0..4 {
                    zeros[i] = part[run][i].fma(T::ZERO, zeros[i]);
                    part[run][i] *= T::power_of_two(-exponents[slot]);
                }
            }
        }
        let finite = team.sync_all((zeros[0] + zeros[1]) + (zeros[2] + zeros[3]) == T::ZERO);
        for slot in 0..S::WIDTH {
            let (column, scale) = (team.column(slot), if finite { T::power_of_two(exponents[slot]) } else { T::NAN });
            if Self::holds_row(column) {
                team.stage.set_head(column, Head { pivot: T::ZERO, squares: T::ZERO, diagonal: T::ZERO, scale });
            }
        }
        (tile, finite)
    }

    /// The identity, with the signs of R's diagonal if `signed`. NaN for a failed matrix.
    fn identity(team: Team<T, S>, signed: bool) -> Self {
        let mut parts = [[[T::ZERO; 4]; MOST_RUNS]; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            let (column, head) = (team.column(slot), team.stage.head(team.column(slot)));
            let zero = head.poison();
            let sign = zero + if signed { head.sign() } else { T::ONE };
            for run in 0..S::RUNS {
                let near = S::reaches_triangle(run, slot);
                for i in 0..4 {
                    parts[slot][run][i] = if near && team.row(run) + i as u32 == column { sign } else { zero };
                }
            }
        }
        Tile { team, parts }
    }

    /// Writes the columns from `first` on to the stage.
    pub fn store(&self, first: u32) {
        for slot in 0..S::WIDTH {
            if self.team.column(slot) >= first {
                self.store_column(slot);
            }
        }
    }

    fn store_column(&self, slot: usize) {
        for run in 0..S::RUNS {
            self.team.stage.set_run(self.team.row(run), self.team.column(slot), self.parts[slot][run]);
        }
    }

    fn holds_row(row: u32) -> bool {
        row / 4 % S::CREW == Team::<T, S>::CREW.member()
    }

    /// `part`, with zeros above `row`, which lies in the phase or just after it.
    fn below(&self, mut part: Part<T>, phase: Phase, row: u32) -> Part<T> {
        for run in 0..S::RUNS {
            for i in 0..4 {
                if run as u32 * S::BAND < phase.end && self.team.row(run) + (i as u32) < row {
                    part[run][i] = T::ZERO;
                }
            }
        }
        part
    }

    /// The largest magnitude in a column, from the run `first_run` down.
    fn largest(part: &Part<T>, first_run: usize) -> T {
        let mut largest = part[first_run].map(T::magnitude);
        for run in 0..S::RUNS {
            for i in 0..4 {
                if run > first_run {
                    largest[i] = largest[i].larger(part[run][i].magnitude());
                }
            }
        }
        Team::<T, S>::CREW.largest(largest[0].larger(largest[1]).larger(largest[2].larger(largest[3])))
    }

    /// The product of two columns over the phase's runs, as `chains` sums that advance side by side.
    fn dot(phase: Phase, left: &Part<T>, right: &Part<T>, chains: usize) -> T {
        let mut sums = [T::ZERO; 4];
        // The masked runs come last, since they are ready last.
        for run in (0..S::RUNS).rev() {
            for i in 0..4 {
                if run >= phase.first_run {
                    sums[i % chains] = left[run][i].fma(right[run][i], sums[i % chains]);
                }
            }
        }
        let pair = |first: usize| if chains > 1 { sums[first] + sums[first + 1] } else { sums[first] };
        Team::<T, S>::CREW.sum(if chains > 2 { pair(0) + pair(2) } else { pair(0) })
    }

    /// Puts the column `j` on the stage and makes its reflector. The warp's other crews only keep step.
    #[doc(alias = "larfg")]
    fn make_reflector(&self, phase: Phase, j: u32, rows: u32) {
        let team = self.team;
        let mine = team.column(phase.slot) == j;
        let mut alpha = T::ZERO;
        if mine {
            self.store_column(phase.slot);
        }
        let leads = mine & Self::holds_row(j);
        if leads {
            alpha = team.stage.at(j, j).load();
        }
        let tail = self.below(self.parts[phase.slot], phase, j + 1);
        let squares = Self::dot(phase, &tail, &tail, 4);
        // Above this, squares that underflowed cannot matter, and the reflector's weight cannot overflow.
        let faint = mine & (squares < T::power_of_two(-T::MAX_EXPONENT / 2)) & (j + 1 < rows);
        let any_faint = warp_ballot(faint) != 0;
        let beta = publish(team, leads, j, alpha, squares, j + 1 < rows);
        team.stage.diagonal(j).store_if(leads, beta);
        if any_faint {
            core::hint::cold_path();
            self.remake_reflector(phase, j, alpha, faint);
        }
    }

    /// Makes the reflector `j` again in each crew whose column's tail is so `faint` that its squares may have
    /// underflowed. That is what remains of a dependent column, and it needs a scale of its own.
    fn remake_reflector(&self, phase: Phase, j: u32, alpha: T, faint: bool) {
        let (team, part) = (self.team, self.parts[phase.slot]);
        let mut tail = self.below(part, phase, j + 1);
        let largest = Self::largest(&tail, phase.first_run);
        let exponent = largest.larger(Team::<T, S>::CREW.largest(alpha.magnitude())).exponent();
        let grow = T::power_of_two(-exponent);
        for run in 0..S::RUNS {
            tail[run] = tail[run].map(|element| element * grow);
            if faint && run >= phase.first_run {
                let element = |i: usize| if team.row(run) + i as u32 > j { tail[run][i] } else { part[run][i] };
                team.stage.set_run(team.row(run), j, core::array::from_fn(element));
            }
        }
        let leads = faint & Self::holds_row(j);
        let beta = publish(team, leads, j, alpha * grow, Self::dot(phase, &tail, &tail, 4), largest > T::ZERO);
        team.stage.diagonal(j).store_if(leads, beta * T::power_of_two(exponent));
    }

    /// Applies the reflector `j` to the phase's columns and to all later ones.
    #[doc(alias = "larf")]
    fn reflect(&mut self, phase: Phase, j: u32) {
        let mut u = [[T::ZERO; 4]; MOST_RUNS];
        for run in (0..S::RUNS).rev() {
            if run >= phase.first_run {
                u[run] = self.team.stage.run(self.team.row(run), j);
            }
        }
        let (u, weight) = (self.below(u, phase, j), self.team.stage.weight(j));
        let chains = if S::WIDTH - phase.slot > 2 { 1 } else { 4 / (S::WIDTH - phase.slot) };
        let mut amounts = [T::ZERO; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            if slot >= phase.slot {
                amounts[slot] = weight * Self::dot(phase, &u, &self.parts[slot], chains);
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

/// Completes the reflector `j` from its column's head and the `squares` of its tail, if this thread `leads`. Returns β.
fn publish<T: Scalar, S: Shape>(team: Team<T, S>, leads: bool, j: u32, alpha: T, squares: T, has_tail: bool) -> T {
    let total = alpha.fma(alpha, squares);
    let inverse_root = total.quick_inverse_root();
    // One Newton step rounds the norm correctly in almost all cases.
    let guess = total * inverse_root;
    let norm = (-guess).fma(guess, total).fma(inverse_root * T::from_f64(0.5), guess);
    let opposite = norm.with_sign_of(alpha);
    let [beta, pivot] = if has_tail { [-opposite, alpha + opposite] } else { [alpha, T::ZERO] };
    team.stage.at(j, j).store_if(leads, pivot);
    team.stage.reflector(j).store_if(leads, [pivot, squares]);
    beta
}
