//! The blocked QR on the emulator, with its trees, chunks and wide blocks forced onto small matrices.

use ndarray::{Array2, ArrayRef2, Axis, concatenate, s};
use trifactor::{Device, Layout, Operation, Options, Precision, QrMode, Real};

/// Short pieces: their root is linked to them up to about 500 rows, and has another level below it beyond that.
const TREE: &str = "qr.method=blocked,qr.piece=70";
/// Two levels of blocking, chunks in the fused update, and parts in the general products.
const WIDE: &str = "qr.method=blocked,qr.block=64,qr.chunk=128,multiply.parts=2,multiply.rows=128,\
                    apply.plain=false,expect=multiply_128";

fn emulator(tuning: &str) -> Options {
    Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap())
}

fn cpu() -> Options {
    Options::new().device(Device::cpu())
}

/// Uniform in ±1, and exact in f32.
fn random(rows: usize, columns: usize) -> Array2<f64> {
    let mut state = (rows * 1000 + columns) as u64;
    Array2::from_shape_simple_fn((rows, columns), || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as f64 / f64::from(1 << 23) - 1.0
    })
}

/// Matrices whose reflectors are hard to form: dependent, zero and triangular, and scaled over much of f32's range.
fn hard(rows: usize, columns: usize) -> [Array2<f64>; 4] {
    let a = random(rows, columns);
    let from = |element: &dyn Fn(usize, usize) -> f64| Array2::from_shape_fn(a.dim(), |(i, j)| element(i, j));
    [
        from(&|i, _| a[[i, 0]]),
        from(&|i, j| if j % 3 == 1 || (i > j && j < 5) { 0.0 } else { a[[i, j]] }),
        from(&|i, j| a[[i, j]] * 2f64.powi(j as i32 % 3 * 100 - 100)),
        from(&|i, j| a[[i, j]] * 2f64.powi(-8 * i.min(15) as i32)),
    ]
}

fn narrow<T: Real>(a: &ArrayRef2<f64>) -> Array2<T> {
    a.mapv(T::from_f64)
}

fn widen<T: Real>(a: &ArrayRef2<T>) -> Array2<f64> {
    a.mapv(T::to_f64)
}

/// Asserts that each column is within `bound` of its own norm. NaN fails.
#[track_caller]
fn assert_close(found: &ArrayRef2<f64>, expected: &ArrayRef2<f64>, bound: f64) {
    assert_eq!(found.dim(), expected.dim());
    for (j, (found, expected)) in found.columns().into_iter().zip(expected.columns()).enumerate() {
        let (error, norm) = ((&found - &expected).pow2().sum().sqrt(), expected.pow2().sum().sqrt());
        assert!(error <= bound * norm, "column {j} is off by {:e} of its norm", error / norm);
    }
}

fn bound<T: Real>() -> f64 {
    30.0 * T::EPSILON.to_f64()
}

#[track_caller]
fn assert_factors(q: &ArrayRef2<f64>, r: &ArrayRef2<f64>, a: &ArrayRef2<f64>, bound: f64) {
    assert_close(&q.dot(r), a, bound);
    assert_close(&q.t().dot(q), &Array2::eye(q.ncols()), bound);
}

/// Checks H and τ by the Q that the CPU makes of them.
fn check_geqrf<T: Real>(options: &Options, a: &ArrayRef2<f64>, bound: f64) {
    let factors = options.geqrf(&narrow::<T>(a)).unwrap();
    let (h, count) = (widen(&factors.h), factors.tau.len());
    let identity = Array2::eye(a.nrows());
    let q = cpu().apply_q(&h, &factors.tau.mapv(T::to_f64), &identity.slice(s![.., ..count])).unwrap();
    assert_factors(&q, &h.slice(s![..count, ..]).triu(0), a, bound);
}

#[test]
fn a_tree_gives_the_reflectors_of_the_unblocked_method() {
    for (rows, columns) in [(300, 20), (700, 3), (640, 13), (200, 40)] {
        let mut a = random(rows, columns);
        a.slice_mut(s![1.., 0]).fill(0.0);
        let (found, expected) = (emulator(TREE).geqrf(&a).unwrap(), cpu().geqrf(&a).unwrap());
        assert_eq!(found.tau[0], 0.0);
        assert_close(&found.h, &expected.h, 1e-13);
        assert_close(&found.tau.insert_axis(Axis(1)), &expected.tau.insert_axis(Axis(1)), 1e-14);
    }
}

/// The emulator holds three blocks at once, so three roots that start before their leaves would wait for ever.
#[test]
fn linked_panels_finish_whatever_order_blocks_start_in() {
    let a = random(240, 40);
    let alone = emulator(TREE).geqrf(&a).unwrap();
    let together = emulator(TREE).geqrf(&a.broadcast((12, 240, 40)).unwrap()).unwrap();
    assert!(together.h.outer_iter().all(|h| h == alone.h));
}

#[test]
fn hard_matrices_keep_their_accuracy() {
    for a in hard(140, 20) {
        check_geqrf::<f32>(&emulator(TREE), &a, bound::<f32>());
    }
    for a in hard(40, 36) {
        check_geqrf::<f32>(&emulator(TREE), &a, bound::<f32>());
        check_geqrf::<f64>(&emulator(TREE), &a, bound::<f64>());
    }
}

/// With a first panel of 32 columns, the worst of these is off by 8ε.
#[test]
fn equal_columns_lose_little_to_a_squat_panel() {
    let first = narrow::<f32>(&random(140, 39));
    let a = ndarray::Array3::from_shape_fn([140, 39, 39], |(matrix, row, _)| first[[matrix, row]]);
    let found = emulator("qr.method=blocked").qr(&a).unwrap();
    for ((q, r), a) in found.q.outer_iter().zip(found.r.outer_iter()).zip(a.outer_iter()) {
        assert_close(&widen(&q).dot(&widen(&r)), &widen(&a), 7.0 * f64::from(f32::EPSILON));
    }
}

#[test]
fn every_panel_kernel_is_right_when_full() {
    let options = emulator("qr.method=blocked");
    for (rows, columns) in [(1024, 8), (4096, 8), (1024, 16), (768, 24), (256, 32), (512, 32), (1024, 32)] {
        check_geqrf::<f32>(&options, &random(rows, columns), bound::<f32>());
    }
    for (rows, columns) in [(1025, 8), (512, 16), (256, 32), (512, 32)] {
        check_geqrf::<f64>(&options, &random(rows, columns), bound::<f64>());
    }
}

#[test]
fn a_tree_forms_an_orthogonal_q_whatever_the_rank() {
    // The last leaf is wide at 143 rows.
    for a in hard(143, 9).into_iter().chain([random(300, 20)]) {
        let found = emulator("qr.method=tsqr,qr.piece=20").positive(true).qr(&narrow::<f32>(&a)).unwrap();
        assert!(found.r.diag().iter().all(|&entry| entry >= 0.0));
        assert_factors(&widen(&found.q), &widen(&found.r), &a, bound::<f32>());
    }
}

/// The blocked method, to which `tsqr` would yield, applies its panel by kernels that the tree has no use for.
#[test]
fn the_jobs_that_force_the_tree_get_it() {
    for (operation, shapes) in [
        (Operation::Qr, &[[1, 143, 9]][..]),
        (Operation::Qr, &[[1, 300, 20]]),
        (Operation::Qr, &[[2, 80, 5]]),
        (Operation::Lstsq, &[[1, 200, 7], [1, 200, 2]]),
    ] {
        let layouts = Vec::from_iter(shapes.iter().copied().map(Layout::row_major));
        let plan = |method| emulator(&format!("qr.method={method},expect=qr_panel")).plan::<f32>(operation, &layouts);
        let applies = |launches: String| launches.contains("qr_update") || launches.contains("qr_apply");
        let updates = ["tsqr", "blocked"].map(|method| applies(plan(method).unwrap().to_string()));
        assert_eq!(updates, [false, true], "{shapes:?}");
    }
}

#[test]
fn each_precision_meets_its_bound() {
    let a = random(270, 70);
    for (precision, bound) in [(Precision::Full, bound::<f32>()), (Precision::SplitBf16, 3e-5), (Precision::Tf32, 2e-3)]
    {
        check_geqrf::<f32>(&emulator(WIDE).precision(precision), &a, bound);
    }
}

#[test]
fn q_is_formed_in_every_shape() {
    for (tuning, rows, columns, mode) in [
        (WIDE, 135, 71, QrMode::Reduced),
        (WIDE, 45, 99, QrMode::Reduced),
        ("qr.method=blocked,arch=80,shared=101376", 50, 35, QrMode::Complete),
    ] {
        let a = random(rows, columns);
        let found = emulator(tuning).mode(mode).positive(true).qr(&a).unwrap();
        assert!(found.r.diag().iter().all(|&entry| entry > 0.0));
        assert_factors(&found.q, &found.r, &a, bound::<f64>());
    }
}

#[test]
fn q_is_applied_from_either_side() {
    for (tuning, rows, transposed, right) in
        [(WIDE, 90, false, true), (TREE, 90, true, false), ("", 64, false, false), ("", 9, true, true)]
    {
        let factors = cpu().geqrf(&random(rows, 70)).unwrap();
        let c = if right { random(5, rows) } else { random(rows, 67) };
        let apply =
            |options: Options| options.transposed(transposed).right(right).apply_q(&factors.h, &factors.tau, &c);
        assert_close(&apply(emulator(tuning)).unwrap(), &apply(cpu()).unwrap(), bound::<f64>());
    }
}

#[test]
fn every_way_to_apply_q_keeps_columns_of_any_scale() {
    for (tuning, rows) in [
        ("expect=qr_apply_short", 13),
        ("expect=qr_apply_few_64", 61),
        ("expect=qr_apply_few_128", 350),
        ("apply.blocks=3,expect=qr_apply_cluster", 500),
        ("apply.plain=false,expect=qr_strips", 61),
        ("qr.method=blocked,apply.plain=false,expect=multiply", 61),
        ("qr.method=blocked,apply.plain=false,multiply.method=warpgroups,expect=multiply_warpgroups", 330),
    ] {
        let factors = cpu().geqrf(&narrow::<f32>(&random(rows, 70))).unwrap();
        let [_, _, c, _] = hard(rows, 5).map(|c| narrow::<f32>(&c));
        for transposed in [false, true] {
            let apply = |options: Options| options.transposed(transposed).apply_q(&factors.h, &factors.tau, &c);
            assert_close(&widen(&apply(emulator(tuning)).unwrap()), &widen(&apply(cpu()).unwrap()), bound::<f32>());
        }
    }
}

#[test]
fn input_that_is_not_finite_fails_alone() {
    for (tuning, spoiler) in [(TREE, f32::NAN), ("qr.method=tsqr,qr.piece=30", f32::INFINITY)] {
        let sound = narrow::<f32>(&random(80, 5)).insert_axis(Axis(0));
        let mut a = concatenate![Axis(0), sound, sound];
        a[[0, 79, 4]] = spoiler;
        let found = emulator(tuning).qr(&a).unwrap();
        assert_eq!(found.status, [-1, 0]);
        assert!(found.q.index_axis(Axis(0), 0).iter().chain(found.r.index_axis(Axis(0), 0)).all(|x| x.is_nan()));
        assert_eq!(found.q.slice(s![1.., .., ..]), emulator(tuning).qr(&sound).unwrap().q);
    }
}

#[test]
fn least_squares_agree_with_the_cpu() {
    for (tuning, rows, columns, sides) in
        [(WIDE, 140, 70, 3), (TREE, 60, 10, 40), ("qr.method=tsqr,qr.piece=30", 200, 7, 2), (TREE, 35, 150, 2)]
    {
        let (a, b) = (random(rows, columns), random(rows, sides));
        let (found, expected) = (emulator(tuning).lstsq(&a, &b).unwrap(), cpu().lstsq(&a, &b).unwrap());
        assert_eq!(found.status, [0]);
        assert_close(&found.x, &expected.x, 1e-13);
        assert_close(&found.residuals.insert_axis(Axis(0)), &expected.residuals.insert_axis(Axis(0)), 1e-14);
    }
}

#[test]
fn the_workspace_exceeds_the_input_by_at_most_64_mib() {
    let options = emulator("qr.method=blocked");
    for shape in [[1, 4096, 4096], [500, 300, 300], [60, 9000, 260], [2000, 1025, 33], [900_000, 3, 9], [1, 1 << 24, 2]]
    {
        let plan = options.plan::<f64>(Operation::Geqrf, &[Layout::row_major(shape)]).unwrap();
        assert!(plan.workspace_bytes() <= 8 * shape.iter().product::<usize>() + (64 << 20), "{shape:?}");
    }
}

/// Rows that are 10⁹ times as heavy as the others would leave them seven digits.
#[test]
fn heavy_rows_cost_a_fit_no_digits_wherever_they_lie() {
    let cases = [(700, 9, ""), (1100, 40, ""), (1100, 40, "cluster=1"), (150, 135, "qr.method=blocked")];
    for (rows, columns, tuning) in cases {
        let (mut a, x) = (tests::noise(rows, columns), tests::noise(columns, 1));
        for (row, weight) in [(5, 1e4), (rows / 2, 1e9), (rows - 1, 1e9)] {
            a.row_mut(row).mapv_inplace(|value| value * weight);
        }
        let b = a.dot(&x);
        a.column_mut(3).mapv_inplace(|value| value * 1e30); // A column's scale hides no row.
        let mut found = emulator(&format!("expect=qr_lift,{tuning}")).rcond(0.0).lstsq(&a, &b).unwrap().x;
        found[[3, 0]] *= 1e30;
        tests::assert_close(found.view(), x.view(), 1e-13);
    }
}
