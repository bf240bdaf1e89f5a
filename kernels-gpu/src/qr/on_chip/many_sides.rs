//! Least squares with a right-hand side for each crew, whose members hold its rows as they held those of a column.
//!
//! A [`Vector`](super::vector::Vector) takes a whole warp, and is the sooner done. This way takes as many sides at once as
//! the team has crews, with shorter sums across lanes. Teams that share a warp pool their crews, which then read and write
//! whole rows of one matrix after another.

use super::inset::Inset;
use super::shape::{MOST_RUNS, Shape};
use super::team::Team;
use crate::hw::thread::{compiler_barrier, rolled, rolled_by};
use crate::hw::warp::sync_warp;
use crate::scaling::{Window, exponent, shifted, times_power};
use crate::tile::{Batch, Crew, Element, Scalar, divide};
use core::hint::select_unpredictable as choose;
use core::ops::Range;

/// Solves for every column of `b` with the factored matrices, which end before the column `end`. It tells whether this thread finds its
/// team's `b` finite, and whether it finds the results so.
pub fn solve<T: Element, S: Shape>(
    team: Team<T, S>,
    end: u32,
    [b, x]: [Batch<T>; 2],
    residuals: Batch<T::Real>,
) -> [bool; 2] {
    let (neighbours, sides, mut failures) = (Team::<T, S>::NEIGHBOURS, b.first.columns, [0; 2]);
    let crew = team.place() * S::GROUPS + team.column(0);
    sync_warp();
    for item in rolled_by(0..neighbours * sides, neighbours * S::GROUPS).map(|first| first + crew) {
        let (place, index) = if neighbours > 1 { divide(item, sides) } else { (0, item) };
        let (shared, matrix) = team.neighbour(place % neighbours);
        let rows = if (place < neighbours) & (matrix < b.count) { u32::MAX } else { 0 };
        let (leads, mut finite) = (Side::<T, S>::CREW.member() == 0, true);
        let mut side = Side::load(Team { shared, ..team }, end, team.inset(b.matrix(matrix).top(rows)), index);
        side.each(|_, element| finite &= element.magnitude().finite());
        let shift = Window::moderate::<T>().shift(side.largest_exponent(0));
        side.each(|_, element| *element = times_power(*element, shift));
        side.reflect();
        let (residual, residuals) = (side.residual(-shift), residuals.matrix(matrix).top(rows));
        residuals.at(index, 0).store_if(leads & residuals.contains(index, 0), residual);
        let (x, mut fits) = (team.inset(x.matrix(matrix).top(rows)), residual.finite());
        side.substitute(|j, unknown| {
            let unknown = shifted(unknown, -shift - shared.scale(j).exponent());
            fits &= unknown.finite();
            x.at(j, index).store_if(leads & x.contains(j, index), unknown);
        });
        failures = [(0, finite), (1, fits)].map(|(i, passes)| failures[i] | u32::from(!passes) << (place % neighbours));
    }
    sync_warp(); // A team that failed overwrites what its neighbours stored.
    failures.map(|bits| team.is_spared(bits))
}

/// A thread's runs of one side.
struct Side<T, S> {
    team: Team<T, S>,
    end: u32,
    /// The first row of the thread's first run.
    top: u32,
    runs: [[T; 4]; MOST_RUNS],
}

impl<T: Element, S: Shape> Side<T, S> {
    const CREW: Crew = Team::<T, S>::CREW;
    /// The runs that can hold a pivot.
    const TOP_RUNS: usize = S::COLUMNS.div_ceil(S::ROUND) as usize;

    fn load(team: Team<T, S>, end: u32, b: Inset<T>, index: u32) -> Self {
        // Hoisted out of the loop over the sides, the rows' addresses would take more registers than their elements.
        let mut side = Side { team, end, top: compiler_barrier(team.row(0)), runs: [[T::ZERO; 4]; MOST_RUNS] };
        for run in 0..S::RUNS {
            side.runs[run] = b.run(side.row(run), index);
        }
        side
    }

    fn row(&self, run: usize) -> u32 {
        self.top + run as u32 * S::ROUND
    }

    /// Visits each element, with its row.
    fn each(&mut self, mut visit: impl FnMut(u32, &mut T)) {
        for run in 0..S::RUNS {
            for i in 0..4 {
                visit(self.row(run) + i as u32, &mut self.runs[run][i]);
            }
        }
    }

    /// That of the side's largest element, from the row `first` down.
    fn largest_exponent(&mut self, first: u32) -> i32 {
        let mut largest = T::Real::ZERO;
        self.each(|row, element| largest = choose(row >= first, largest.larger(element.magnitude()), largest));
        Self::CREW.largest(exponent(largest, 0))
    }

    /// The columns whose pivots lie in `run`.
    fn pivots(&self, run: usize) -> Range<u32> {
        self.team.margin.max(run as u32 * S::ROUND)..self.end.min((run as u32 + 1) * S::ROUND)
    }

    /// A run of the column `j` in shared memory, with zeros in the rows that are not `wanted`.
    fn masked(&self, run: usize, j: u32, wanted: impl Fn(u32) -> bool) -> [T; 4] {
        let (row, stored) = (self.row(run), self.team.shared.run(self.row(run), j));
        [0, 1, 2, 3].map(|i| choose(wanted(row + i as u32), stored[i], T::ZERO))
    }

    /// Multiplies it by Qᴴ.
    fn reflect(&mut self) {
        for first in 0..Self::TOP_RUNS {
            for j in rolled(self.pivots(first)) {
                let (mut u, mut sums) = ([[T::ZERO; 4]; MOST_RUNS], [T::ZERO; 4]);
                for run in (0..S::RUNS).rev() {
                    if run >= first {
                        u[run] = self.masked(run, j, |row| run > first || row >= j);
                        sums = [0, 1, 2, 3].map(|i| u[run][i].conjugate().fma(self.runs[run][i], sums[i]));
                    }
                }
                let amount =
                    self.team.shared.weight(j, true) * Self::CREW.sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
                for run in 0..S::RUNS {
                    if run >= first {
                        self.runs[run] = [0, 1, 2, 3].map(|i| u[run][i].fma(amount, self.runs[run][i]));
                    }
                }
            }
        }
    }

    /// The norm of what lies below the pivots, shifted.
    fn residual(&mut self, shift: i32) -> T::Real {
        let (end, mut squares) = (self.end, T::Real::ZERO);
        let size = self.largest_exponent(end).max(1 - T::Real::MAX_EXPONENT);
        self.each(|row, element| {
            squares = choose(row >= end, times_power(*element, -size).add_square_to(squares), squares)
        });
        times_power(times_power(Self::CREW.sum(squares).square_root(), size), shift)
    }

    /// Solves with R, and gives each unknown to `found`, the last first.
    fn substitute(mut self, mut found: impl FnMut(u32, T)) {
        for last in (0..Self::TOP_RUNS).rev() {
            let pivots = self.pivots(last);
            for j in rolled(pivots.clone()).map(|turn| pivots.end - 1 - (turn - pivots.start)) {
                let [p, q, r, s] = self.runs[last];
                let own = choose(j & 2 != 0, choose(j & 1 != 0, s, r), choose(j & 1 != 0, q, p));
                let unknown =
                    Self::CREW.broadcast(own, j / 4).times_real(T::Real::ONE / self.team.shared.head(j).diagonal);
                found(j, unknown);
                for run in 0..S::RUNS {
                    if run <= last {
                        let above = self.masked(run, j, |row| run < last || row < j);
                        self.runs[run] = [0, 1, 2, 3].map(|i| (-above[i]).fma(unknown, self.runs[run][i]));
                    }
                }
            }
        }
    }
}
