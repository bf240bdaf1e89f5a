//! Finds the planners' switches of method by asking them, so that no list of sizes can fall behind.
//!
//! A ray is a sequence of ever larger problems. Where two of them launch different kernels, bisection finds the switch.

use super::problem::{Arithmetic, Problem, Subject};
use crate::tools::task::Task;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// Overrides that reach what the default plans do not, or do only on large matrices.
pub const TUNINGS: &[&str] = &[
    "",
    "arch=80,shared=101376",
    "cluster=2",
    "f64=slow",
    "qr.method=blocked,qr.gram=true,multiply.parts=3",
    "qr.whole=true",
    "qr.whole=true,arch=80",
    "qr.method=wide",
    "apply.blocks=3",
    "multiply.method=real,qr.method=blocked,qr.block=64,apply.plain=false",
    "qr.method=blocked,qr.piece=70",
    "qr.method=tsqr,qr.piece=70",
    "qr.method=blocked,qr.block=64,qr.chunk=128,multiply.parts=2,multiply.rows=128",
    "qr.method=blocked,multiply.rows=128,arch=80",
    "qr.method=strips",
    "qr.method=strips,qr.gram=false",
    "qr.method=strips,strips.gram=16",
    "qr.method=strips,strips.cluster=3,strips.gram=48",
    "qr.method=strips,strips.size=1024x",
    "qr.method=strips,strips.size=512x,strips.warps=5",
    "qr.method=wave,wave.cluster=2",
    "qr.method=wave,wave.cluster=4,wave.beside=false",
    "qr.method=wave,wave.cluster=8",
    "pivoted.method=steps,pivoted.reduce=true,pivoted.spread=true",
    "pivoted.cluster=4,pivoted.block=20",
    "cholesky.spread=true,cholesky.block=16",
    "cholesky.method=tiny",
    "cholesky.method=crews",
    "cholesky.method=resident",
    "cholesky.method=wavefront",
    "cholesky.group=2,cholesky.matrices=2",
    "cholesky.wide=false",
    "cholesky.rough=true",
    "cholesky.rough=true,arch=80",
    "multiply.method=warpgroups,qr.method=blocked,qr.block=64,qr.ahead=true,apply.plain=false",
    "qr.method=blocked,qr.wave=100",
    "multiply.method=warpgroups,multiply.parts=2,triangular.leaf=70,cholesky.block=16",
    "triangular.tiny=true",
    "triangular.method=resident",
    "triangular.relay=true",
    "triangular.relay=true,triangular.tile=64",
    "triangular.method=many,triangular.leaf=10",
];

/// The batch, rows, columns and right-hand sides at a size.
type Ray = fn(usize) -> [usize; 4];

const SQUARE_RAYS: [Ray; 5] =
    [|n| [3, n, n, 3], |n| [1, n, n, 1], |n| [140, n, n, 1], |n| [2, 21, 21, n], |n| [2, 150, 150, n]];
const OBLONG_RAYS: [Ray; 9] = [
    |n| [3, 3 * n + 9, n, 1],
    |n| [3, n, 2 * n + 1, 2],
    |n| [3, n + 3, 3, 1],
    |n| [3, n + 7, 7, 9],
    |n| [3, n + 13, 13, 5],
    |n| [2, n + 20, 20, 2],
    |n| [2, n + 70, 70, 11],
    |n| [140, n + 30, 30, 1],
    |n| [1, n + 140, 140, 1],
];

/// A stretch of a ray over which the kernels stay the same.
pub struct Path {
    pub kernels: BTreeSet<&'static str>,
    pub first: Problem,
    /// A problem a little way in, whose size fills no tile exactly.
    pub typical: Problem,
    /// The last problem before the next switch, if there is one.
    pub last: Option<Problem>,
}

/// The paths of `task`, along every ray and under every tuning, up to problems of the `most_cost` for that tuning.
pub fn of(
    task: Task,
    arithmetic: Arithmetic,
    subject: &Subject,
    most_cost: impl Fn(&str) -> usize + Sync,
) -> Vec<Path> {
    let rays = SQUARE_RAYS.iter().chain(OBLONG_RAYS.iter().filter(|_| task.is_rectangular()));
    let pairs = Vec::from_iter(rays.flat_map(|ray| TUNINGS.iter().map(move |&tuning| (ray, tuning))));
    let of_pair = |(ray, tuning): (&Ray, _)| {
        let at = |size| {
            let [batch, rows, columns, sides] = ray(size);
            Problem { sides, tuning, ..Problem::new(task, arithmetic, [batch, rows, columns]) }
        };
        along(at, subject, most_cost(tuning))
    };
    pairs.into_par_iter().flat_map_iter(of_pair).collect()
}

/// The paths of the problems `at` the sizes from 1 up, as far as they cost at most so much.
pub fn along(at: impl Fn(usize) -> Problem, subject: &Subject, most_cost: usize) -> Vec<Path> {
    let mut paths = Vec::new();
    // A problem that cannot be planned launches nothing. It fails when its case is run.
    let kernels = |size| at(size).kernels(subject).unwrap_or_default();
    let sizes = std::iter::successors(Some(1usize), |size| Some(size + size.div_ceil(3)));
    let sizes = sizes.take_while(|&size| size < 1 << 22 && at(size).cost() <= most_cost);
    let mut starts: Vec<(usize, BTreeSet<_>)> = Vec::new();
    let mut reached = 0;
    for size in sizes {
        let wanted = kernels(size);
        while starts.last().is_none_or(|(_, current)| *current != wanted) {
            reached = first_where(reached, size, |size| starts.last().is_none_or(|last| kernels(size) != last.1));
            starts.push((reached, kernels(reached)));
        }
        reached = size;
    }
    for (index, (first, kernels)) in starts.iter().enumerate() {
        let last = starts.get(index + 1).map(|(next, _)| next - 1);
        let typical = ((first + first / 8 + 36) | 1).min(last.map_or(reached, |last| last - 1)).max(*first);
        paths.push(Path { kernels: kernels.clone(), first: at(*first), typical: at(typical), last: last.map(&at) });
    }
    paths
}

/// The first size after `below` at which `has_changed`, as it has at `above`.
fn first_where(mut below: usize, mut above: usize, has_changed: impl Fn(usize) -> bool) -> usize {
    while above - below > 1 {
        let middle = below.midpoint(above);
        *(if has_changed(middle) { &mut above } else { &mut below }) = middle;
    }
    above
}
