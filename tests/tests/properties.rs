//! Seeded properties of the emulated kernels and of the `cpu` device, over shapes, batches, families and precisions.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

use ndarray::{Array, Array2, Array3, ArrayRef2, Axis, Dimension, s};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tests::reference::{self, adjoint, norm};
use trifactor::unstable::check::{
    Arithmetic, Case, Kind, Placement, Problem, Property, Spectrum, Subject, TUNINGS, Task,
};
use trifactor::{Complex, Device, Element, Options, Precision};

type Number = Complex<f64>;

fn config(cases: u32) -> ProptestConfig {
    let given = ProptestConfig::default();
    ProptestConfig {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { cases },
        rng_seed: if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed },
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..given
    }
}

/// Mostly the emulator, with any forced method and any order of warps.
fn subjects() -> impl Strategy<Value = Subject> {
    let emulated = (select(TUNINGS), 0..1000).prop_map(|(tuning, seed)| Subject {
        device: Device::emulator(),
        tuning: format!("seed={seed},{tuning}").parse().unwrap(),
    });
    prop_oneof![3 => emulated, 1 => Just(Subject { device: Device::cpu(), tuning: Default::default() })]
}

fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![1..10_usize, 10..70_usize, 70..150_usize]
}

fn problems(tasks: Vec<Task>) -> impl Strategy<Value = Problem> {
    (select(tasks), select(&Arithmetic::ALL[..]), 1..4_usize, sizes(), sizes(), 1..12_usize, 0..1000_usize).prop_map(
        |(task, arithmetic, batch, rows, columns, sides, first_kind)| {
            let shape = [batch, rows, if task.is_rectangular() { columns } else { rows }];
            Problem { sides, first_kind, ..Problem::new(task, arithmetic, shape) }
        },
    )
}

fn holds(problem: Problem, property: Property, subject: &Subject) -> Result<(), TestCaseError> {
    let case = Case::Of(problem, property);
    case.run(subject).map_err(|cause| TestCaseError::fail(format!("{case}: {cause:#}")))
}

/// Calls a function that is generic in the type, in the type of `$problem`.
macro_rules! typed {
    ($function:ident($problem:expr, $subject:expr)) => {{
        let call = match $problem.arithmetic {
            Arithmetic::Single(_) => $function::<f32>,
            Arithmetic::Double => $function::<f64>,
            Arithmetic::ComplexSingle(_) => $function::<Complex<f32>>,
            Arithmetic::ComplexDouble => $function::<Complex<f64>>,
        };
        call(&$problem, &$subject.options($problem.arithmetic))
    }};
}

fn wide<T: Element, D: Dimension>(array: &Array<T, D>) -> Array<Number, D> {
    array.mapv(|value| value.converted())
}

/// Fails unless ‖found − due‖₁ is within 20·n·ε of ‖due‖₁, where ε is that of the products.
fn agree(
    what: &str,
    problem: &Problem,
    found: &ArrayRef2<Number>,
    due: &ArrayRef2<Number>,
) -> Result<(), TestCaseError> {
    let n = problem.shape[1].max(problem.shape[2]) as f64;
    let unit = match problem.arithmetic.precision() {
        _ if problem.arithmetic.element().is_double() => n * f64::EPSILON,
        Precision::Full => n * f64::from(f32::EPSILON),
        Precision::SplitBf16 => n.sqrt() * 2f64.powi(-17),
        _ => n.sqrt() * 2f64.powi(-11),
    };
    let (error, bound) = (norm(&(found - due)), 20.0 * unit * norm(due));
    prop_assert!(error <= bound, "{problem}: {what} is off by {error:e}, and may be by {bound:e}");
    Ok(())
}

/// On every family: the reflectors are orthogonal, and take R back to A.
fn reflectors_rebuild<T: Element>(problem: &Problem, options: &Options) -> Result<(), TestCaseError> {
    let a = problem.matrices::<T>();
    let found = options.geqrf(&a)?;
    prop_assert_eq!(found.status, vec![0; problem.shape[0]]);
    for ((a, h), tau) in wide(&a).outer_iter().zip(wide(&found.h).outer_iter()).zip(wide(&found.tau).outer_iter()) {
        let (q, r) = (reference::householder_product(&h, &tau), h.triu(0));
        agree("Q·R", problem, &q.dot(&r), &a)?;
        agree("Qᴴ·Q", problem, &adjoint(&q).dot(&q), &Array2::eye(a.nrows()))?;
    }
    Ok(())
}

/// On every family: the factor's square is the reference factor's.
fn factor_rebuilds<T: Element>(problem: &Problem, options: &Options) -> Result<(), TestCaseError> {
    let a = problem.matrices::<T>();
    let found = options.cholesky(&a)?;
    for (a, l) in wide(&a).outer_iter().zip(wide(&found.factor).outer_iter()) {
        let due = reference::cholesky(&a);
        agree("L·Lᴴ", problem, &l.dot(&adjoint(&l)), &due.dot(&adjoint(&due)))?;
    }
    Ok(())
}

/// Well-conditioned matrices, whose results are as certain as their residuals, and right-hand sides.
fn benign<T: Element>(problem: &Problem) -> (Array3<T>, Array3<T>) {
    let ([batch, rows, _], seed) = (problem.shape, problem.first_kind as u64);
    let kind = if problem.task.is_rectangular() { Kind::Spectrum } else { Kind::DefiniteSpectrum };
    (kind(Spectrum::Flat).array(problem.shape, seed), Kind::Lower.array([batch, rows, problem.sides], seed))
}

fn each<T: Element>(batch: &Array3<T>, index: usize) -> Array2<Number> {
    wide(&batch.index_axis(Axis(0), index).to_owned())
}

fn qr_results<T: Element>(problem: &Problem, options: &Options) -> Result<(), TestCaseError> {
    let (a, b) = benign::<T>(problem);
    let (fit, factors) = (options.lstsq(&a, &b)?, options.clone().positive(true).qr(&a)?);
    let k = problem.shape[1].min(problem.shape[2]);
    for index in 0..problem.shape[0] {
        let (a, b) = (each(&a, index), each(&b, index));
        let (q, r) = reference::qr(&a);
        // The first columns of a wide matrix may be nearly dependent, and they alone decide Q.
        if a.nrows() >= a.ncols() {
            agree("Q", problem, &each(&factors.q, index), &q.slice(s![.., ..k]))?;
            agree("R", problem, &each(&factors.r, index), &r.slice(s![..k, ..]))?;
        }
        agree("the solution", problem, &each(&fit.x, index), &reference::lstsq(&a, &b))?;
    }
    Ok(())
}

fn cholesky_results<T: Element>(problem: &Problem, options: &Options) -> Result<(), TestCaseError> {
    let (a, b) = benign::<T>(problem);
    let factor = options.cholesky(&a)?.factor;
    let (halfway, solution) = (options.solve_triangular(&factor, &b)?, options.solve(&a, &b)?.x);
    for index in 0..problem.shape[0] {
        let l = reference::cholesky(&each(&a, index));
        let y = reference::forward_substitution(&l, &each(&b, index));
        agree("L", problem, &each(&factor, index), &l)?;
        agree("L⁻¹·B", problem, &each(&halfway, index), &y)?;
        agree("the solution", problem, &each(&solution, index), &reference::back_substitution(&adjoint(&l), &y))?;
    }
    Ok(())
}

fn placements() -> impl Strategy<Value = Placement> {
    use Placement::*;
    select(vec![Guarded, Transposed, Sliced, Misaligned, Padded, Reversed, Broadcast, InPlace, Conjugated, Adjoint])
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn reflectors_rebuild_every_family(problem in problems(vec![Task::GEQRF]), subject in subjects()) {
        typed!(reflectors_rebuild(problem, subject))?;
    }

    #[test]
    fn cholesky_factors_rebuild_every_family(problem in problems(vec![Task::CHOLESKY]), subject in subjects()) {
        typed!(factor_rebuilds(problem, subject))?;
    }

    #[test]
    fn qr_and_least_squares_match_the_reference(problem in problems(vec![Task::LSTSQ]), subject in subjects()) {
        typed!(qr_results(problem, subject))?;
    }

    #[test]
    fn cholesky_and_its_solves_match_the_reference(problem in problems(vec![Task::SOLVE]), subject in subjects()) {
        typed!(cholesky_results(problem, subject))?;
    }

    #[test]
    fn any_task_is_accurate_in_any_layout(
        problem in problems(Task::all()),
        placement in placements(),
        subject in subjects(),
    ) {
        let is_possible = placement != Placement::InPlace || problem.task.replaceable_input().is_some();
        holds(problem, Property::Accurate(if is_possible { placement } else { Placement::Exact }), &subject)?;
    }

    #[test]
    fn a_failure_is_reported_and_spares_its_neighbours(
        problem in problems(vec![Task::GEQRF, Task::QR, Task::LSTSQ, Task::CHOLESKY, Task::SOLVE]),
        fault in 0..10_usize,
        subject in subjects(),
    ) {
        holds(problem, Property::Failures(fault), &subject)?;
    }
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn the_bits_repeat(problem in problems(Task::all()), subject in subjects()) {
        holds(problem, Property::Repeatable, &subject)?;
    }
}
