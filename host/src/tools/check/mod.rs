//! The correctness suite that `trifactor check` runs: named cases, each a property of a problem or a known answer.

mod complex;
mod deficient;
mod failures;
mod known;
mod memory;
mod neighbour;
pub(super) mod paths;
mod primitives;
mod problem;
mod property;
mod range;
mod reference;
pub mod search;
pub mod steps;
mod suite;
mod uneven;
mod yardstick;

pub use memory::Placement;
pub use paths::TUNINGS;
pub use problem::{Arithmetic, Problem, Subject};
pub use property::solve;
pub use suite::{cases, for_each_kernel, listed};

use crate::unstable::Tag;
use crate::{Complex, Element};
use anyhow::{Result, anyhow};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{fmt, thread};

/// What must hold of a problem.
#[derive(Clone, Copy, Debug)]
pub enum Property {
    /// Every matrix succeeds and is accurate, with its operands placed so.
    Accurate(Placement),
    /// The bits do not depend on what else is in memory or running.
    Repeatable,
    /// Spoilt matrices get their statuses, from the fault of this number on.
    Failures(usize),
    Jitter,
    /// Many runs on a full GPU give the same bits.
    Steady,
    /// The matrices are still right after 2³¹ elements of others.
    FarOut,
    /// Another thread may synchronise the whole GPU meanwhile.
    Neighbour,
    /// The matrices may differ in shape.
    Uneven,
}

/// One check.
#[derive(Clone, Copy, Debug)]
pub enum Case {
    Of(Problem, Property),
    /// A check with inputs of its own.
    Known(&'static str, Arithmetic, known::Known),
}

impl Case {
    /// Runs the check. A panic is a failure like any other.
    pub fn run(&self, subject: &Subject) -> Result<()> {
        let run = || match *self {
            Case::Of(problem, it) => match problem.arithmetic.element() {
                Tag::F32 => it.test::<f32>(&problem, subject),
                Tag::F64 => it.test::<f64>(&problem, subject),
                Tag::C64 => it.test::<Complex<f32>>(&problem, subject),
                Tag::C128 => it.test::<Complex<f64>>(&problem, subject),
            },
            Case::Known(_, arithmetic, check) => check(&subject.options(arithmetic)),
        };
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
    }

    pub fn arithmetic(&self) -> Arithmetic {
        let (Case::Of(Problem { arithmetic, .. }, _) | Case::Known(_, arithmetic, _)) = *self;
        arithmetic
    }

    /// The kernels that its problem launches on row-major operands.
    pub fn kernels(&self, subject: &Subject) -> BTreeSet<&'static str> {
        if let Case::Of(problem, _) = self { problem.kernels(subject).unwrap_or_default() } else { BTreeSet::new() }
    }

    fn cost(&self) -> usize {
        if let Case::Of(problem, _) = self { problem.cost() } else { 0 }
    }
}

impl Property {
    fn test<T: Element>(self, problem: &Problem, subject: &Subject) -> Result<()> {
        match self {
            Property::Accurate(placement) => property::accurate::<T>(problem, subject, placement),
            Property::Repeatable => property::repeatable::<T>(problem, subject),
            Property::Failures(first) => failures::reported::<T>(problem, subject, first),
            Property::Jitter => property::jittered::<T>(problem, subject),
            Property::Steady => property::steady::<T>(problem, subject),
            Property::FarOut => property::far_out::<T>(problem, subject),
            Property::Neighbour => neighbour::synchronizing::<T>(problem, subject),
            Property::Uneven => uneven::accurate::<T>(problem, subject),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Case::Of(problem, Property::Accurate(placement)) => {
                write!(out, "{problem}/{}", format!("{placement:?}").to_lowercase())
            }
            Case::Of(problem, Property::Repeatable) => write!(out, "{problem}/repeatable"),
            Case::Of(problem, Property::Failures(first)) => write!(out, "{problem}/failures={first}"),
            Case::Of(problem, Property::Jitter) => write!(out, "{problem}/jitter"),
            Case::Of(problem, Property::Steady) => write!(out, "{problem}/steady"),
            Case::Of(problem, Property::FarOut) => write!(out, "{problem}/far-out"),
            Case::Of(problem, Property::Neighbour) => write!(out, "{problem}/neighbour"),
            Case::Of(problem, Property::Uneven) => write!(out, "{problem}/uneven"),
            Case::Known(name, arithmetic, _) => write!(out, "known/{arithmetic}/{name}"),
        }
    }
}

/// Runs `cases` on as many threads as rayon has, and gives each outcome to `report` as it comes.
pub fn run(cases: &[Case], subject: &Subject, report: impl Fn(&Case, Result<()>) + Sync) {
    // Those that need most of a GPU's memory run one at a time, and so do those that would spoil another's capture.
    // The costliest of the rest start first.
    let (alone, mut others): (Vec<&Case>, Vec<_>) =
        cases.iter().partition(|case| matches!(case, Case::Of(_, Property::FarOut | Property::Neighbour)));
    others.sort_by_key(|case| case.cost());
    let waiting = Mutex::new(others);
    let next = || waiting.lock().expect("no case runs under the lock").pop();
    thread::scope(|scope| {
        for _ in 0..rayon::current_num_threads() {
            scope.spawn(|| std::iter::from_fn(next).for_each(|case| report(case, case.run(subject))));
        }
    });
    alone.into_iter().for_each(|case| report(case, case.run(subject)));
}
