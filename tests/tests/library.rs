//! The library's own rules: axes, variants, empty shapes, chunks, plans and misuse. The last tests are of the `cpu`
//! device's limits. Each test that loops over devices also runs on a GPU where there is one.

use ndarray::{Array, Array1, Array2, Array3, ArrayBase, ArrayD, Axis, Data, Dimension, ShapeBuilder, array, s, stack};
use std::ptr::null_mut;
use std::sync::Mutex;
use trifactor::{Device, DeviceBuffer, Error, Layout, Operation, Options, Plan, QrMode, Result, Stream};

fn devices() -> impl Iterator<Item = Device> {
    [Device::cpu(), Device::emulator()].into_iter().chain(Device::cuda(0))
}

fn everywhere() -> impl Iterator<Item = Options> {
    devices().map(|device| Options::new().device(device))
}

fn cpu() -> Options {
    Options::new().device(Device::cpu())
}

/// Numbers in −1..1 that depend on the seed and follow no pattern.
fn noise<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f64, S::Dim> {
    let mut state = seed;
    Array::from_shape_simple_fn(shape, || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / 2f64.powi(52) - 1.0
    })
}

fn positive_definite(order: usize, seed: u64) -> Array2<f64> {
    let root = noise((order, order), seed);
    root.dot(&root.t()) + Array2::<f64>::eye(order)
}

#[track_caller]
fn assert_close<D: Dimension>(found: &Array<f64, D>, expected: &ArrayBase<impl Data<Elem = f64>, D>) {
    assert_eq!(found.shape(), expected.shape());
    assert!(found.iter().zip(expected).all(|(x, y)| (x - y).abs() < 1e-11), "{found:?}\nis not\n{expected:?}");
}

#[track_caller]
fn assert_invalid<T>(result: Result<T>, words: &str) {
    match result.map(|_| ()) {
        Err(Error::Invalid(message)) => assert!(message.contains(words), "`{message}` lacks `{words}`"),
        other => panic!("expected an error about `{words}`, and got {other:?}"),
    }
}

#[test]
fn devices_parse_and_print() {
    for device in devices().chain([Device::auto()]) {
        assert_eq!(device.to_string().parse::<Device>().unwrap(), device);
    }
    for text in ["gpu", "cuda:", "cuda:-1", ""] {
        assert_invalid(text.parse::<Device>(), "is no device");
    }
    assert!(matches!("cuda:999".parse::<Device>(), Err(Error::Unavailable(_))));
}

#[test]
fn batch_axes_and_strides_change_nothing() -> Result<()> {
    let whole = noise((3, 2, 4, 12), 1);
    let a = whole.slice(s![..;-1, .., ..3, ..;2]).permuted_axes([1, 0, 3, 2]);
    for options in everywhere() {
        let (qr, reflectors) = (options.qr(&a)?, options.geqrf(&a)?);
        assert_eq!((qr.q.dim(), qr.r.dim(), reflectors.tau.dim()), ((2, 3, 6, 3), (2, 3, 3, 3), (2, 3, 3)));
        assert_eq!(qr.status, [0; 6]);
        assert_eq!(qr.r, options.qr(&a.as_standard_layout())?.r);
        let [q, r, a]: [ndarray::ArrayView2<f64>; 3] =
            [qr.q.view(), qr.r.view(), a.view()].map(|x| x.slice_move(s![1, 2, .., ..]));
        assert_close(&q.dot(&r), &a);
    }
    Ok(())
}

#[test]
fn vectors_and_shared_inputs_take_their_axes() -> Result<()> {
    let (first, second) = (positive_definite(3, 1), positive_definite(3, 2));
    let a = stack![Axis(0), first, second];
    for options in everywhere() {
        let vectors = noise((2, 3), 3);
        assert_close(&second.dot(&options.solve(&a, &vectors)?.x.row(1)), &vectors.row(1));
        assert_eq!(options.lstsq(&a, &vectors)?.residuals.shape(), [2]);
        assert_eq!(options.lstsq(&first, &vectors.row(0))?.residuals.ndim(), 0);

        let vector = noise(3, 4);
        assert_close(&second.dot(&options.solve(&a, &vector.view().into_dyn())?.x.slice(s![1, ..])), &vector);
        assert_invalid(options.solve(&a, &vector), "into_dyn");

        let matrix = noise((3, 4), 5);
        assert_close(&second.dot(&options.solve(&a, &matrix.view().into_dyn())?.x.slice(s![1, .., ..])), &matrix);

        let sides = noise((5, 3, 2), 6);
        let solution = options.solve(&first, &sides)?;
        assert_eq!(solution.status, [0; 5]);
        assert_close(&first.dot(&solution.x.slice(s![4, .., ..])), &sides.slice(s![4, .., ..]));
    }
    Ok(())
}

#[test]
fn q_applies_from_either_side() -> Result<()> {
    let (a, c) = (noise((6, 4), 1), noise((6, 2), 2));
    for options in everywhere() {
        let (reflectors, q) = (options.geqrf(&a)?, options.clone().mode(QrMode::Complete).qr(&a)?.q);
        for (transposed, q) in [(false, q.view()), (true, q.t())] {
            let left = options.clone().transposed(transposed);
            let right = left.clone().right(true);
            assert_close(&left.apply_q(&reflectors.h, &reflectors.tau, &c)?, &q.dot(&c));
            assert_close(&right.apply_q(&reflectors.h, &reflectors.tau, &c.t())?, &c.t().dot(&q));
            assert_close(&right.apply_q(&reflectors.h, &reflectors.tau, &c.column(0))?, &c.column(0).dot(&q));
        }
    }
    Ok(())
}

#[test]
fn a_householder_product_is_that_of_the_definition() -> Result<()> {
    for (rows, columns, count) in [(5, 5, 5), (9, 4, 2), (6, 3, 0), (90, 70, 70), (130, 75, 41), (70, 70, 0)] {
        let reflectors = cpu().geqrf(&noise((rows, columns), 1))?;
        let tau = reflectors.tau.slice(s![..count]);
        let due = tests::reference::householder_product(&reflectors.h, &tau);
        let is_read = |(i, j)| i > j && j < count;
        let h = Array2::from_shape_fn((rows, columns), |at| if is_read(at) { reflectors.h[at] } else { f64::NAN });
        for options in everywhere() {
            assert_close(&options.householder_product(&h, &tau)?, &due.slice(s![.., ..columns]));
        }
    }
    assert_invalid(cpu().householder_product(&noise((2, 3), 1), &noise(2, 2)), "no more columns than rows");
    assert_invalid(cpu().householder_product(&noise((3, 2), 1), &noise(3, 2)), "at most 2");
    Ok(())
}

#[test]
fn triangular_variants_read_only_their_part() -> Result<()> {
    let (full, b) = (noise((4, 4), 1) + 3.0 * Array2::<f64>::eye(4), noise((4, 2), 2));
    for (options, variant) in everywhere().flat_map(|options| (0..16).map(move |variant| (options.clone(), variant))) {
        let [upper, transposed, right, unit] = [0, 1, 2, 3].map(|bit| variant >> bit & 1 == 1);
        let is_read = |i, j| if i == j { !unit } else { (i < j) == upper };
        let given = Array::from_shape_fn((4, 4), |(i, j)| if is_read(i, j) { full[[i, j]] } else { f64::NAN });
        let meant = Array::from_shape_fn((4, 4), |(i, j)| if is_read(i, j) { full[[i, j]] } else { f64::from(i == j) });
        let meant = if transposed { meant.t() } else { meant.view() };
        let options = options.upper(upper).transposed(transposed).right(right).unit_diagonal(unit);
        match right {
            true => assert_close(&options.solve_triangular(&given, &b.t())?.dot(&meant), &b.t()),
            false => assert_close(&meant.dot(&options.solve_triangular(&given, &b)?), &b),
        }
    }
    Ok(())
}

#[test]
fn the_upper_triangle_and_jitter_reach_every_cholesky_call() -> Result<()> {
    let (a, b) = (array![[3.0, 2.0], [f64::NAN, 4.0]], array![8.0, 12.0]);
    for options in everywhere().map(|options| options.upper(true).jitter(1.0)) {
        let u = options.cholesky(&a)?.factor;
        assert_close(&u, &array![[2.0, 1.0], [0.0, 2.0]]);
        assert_close(&options.solve(&a, &b)?.x, &array![1.0, 2.0]);
        assert_close(&options.cholesky_solve(&u, &b)?, &array![1.0, 2.0]);
        assert_close(&options.log_determinant(&u)?, &ndarray::arr0(16f64.ln()));
    }
    Ok(())
}

#[test]
fn empty_shapes_give_empty_or_trivial_results() -> Result<()> {
    let zeros = |shape: [usize; 3]| Array3::<f64>::zeros(shape);
    for options in everywhere() {
        for [batch, m, n] in [[0, 3, 2], [2, 0, 3], [2, 3, 0], [2, 0, 0]] {
            let a = zeros([batch, m, n]);
            assert_eq!(options.geqrf(&a)?.status, vec![0; batch]);
            assert_eq!(options.qr(&a)?.r.dim(), (batch, m.min(n), n));
            let fit = options.lstsq(&a, &Array3::from_elem([batch, m, 2], 2.0))?;
            assert_eq!((fit.x, fit.status), (zeros([batch, n, 2]), vec![0; batch]));
            assert_close(&fit.residuals, &Array2::from_elem([batch, 2], (4.0 * m as f64).sqrt()));
        }
        let no_columns = Array2::<f64>::zeros((3, 0));
        assert_close(&options.clone().mode(QrMode::Complete).qr(&no_columns)?.q, &Array2::eye(3));
        assert_close(&options.apply_q(&no_columns, &array![], &array![1.0, 2.0, 3.0])?, &array![1.0, 2.0, 3.0]);
        assert_eq!(options.cholesky(&zeros([2, 0, 0]))?.status, [0, 0]);
        assert_eq!(options.solve(&zeros([2, 3, 3]), &zeros([2, 3, 0]))?.status, [0, 0]);
        assert_eq!(options.solve(&zeros([0, 3, 3]), &Array1::zeros(3).into_dyn())?.x.shape(), [0, 3]);
        assert_eq!(options.solve_triangular(&zeros([2, 0, 0]), &zeros([2, 0, 4]))?.dim(), (2, 0, 4));
        assert_eq!(options.log_determinant(&zeros([2, 0, 0]))?, array![0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn misuse_is_an_error_that_says_why() {
    let ones = |shape: &[usize]| ArrayD::<f32>::ones(shape);
    assert_invalid(cpu().qr(&ones(&[3])), "too few axes");
    assert_invalid(cpu().cholesky(&ones(&[2, 3])), "must be square");
    assert_invalid(cpu().lstsq(&ones(&[4, 2]), &ones(&[3])), "needs 4 rows, and has 3");
    assert_invalid(cpu().right(true).solve_triangular(&ones(&[2, 2]), &ones(&[2, 3])), "needs 2 columns");
    assert_invalid(cpu().solve(&ones(&[2, 3, 3]), &ones(&[4, 3, 1])), "batch axes");
    assert_invalid(cpu().apply_q(&ones(&[3, 2]), &ones(&[3]), &ones(&[3])), "at most 2");
    for jitter in [f64::NAN, 1e39] {
        assert_invalid(cpu().jitter(jitter).cholesky(&ones(&[1, 1])), "jitter");
    }
    for rcond in [f64::NAN, -1.0, 1.0] {
        assert_invalid(cpu().rcond(rcond).lstsq(&ones(&[1, 1]), &ones(&[1])), "rcond");
    }

    let square = Layout::row_major([2, 3, 3]);
    assert_invalid(cpu().plan::<f32>(Operation::Solve, &[square]), "takes A and B");
    assert_invalid(cpu().plan::<f32>(Operation::Solve, &[square, Layout::row_major([3, 3, 1])]), "needs 2 or 1");
    assert_invalid(cpu().plan::<f32>(Operation::Qr, &[Layout::row_major([1, usize::MAX, 2])]), "too large");
    assert_invalid(cpu().plan_in_place::<f32>(Operation::Qr, &[square]), "cannot run in place");
    let onto = |output| cpu().plan_strided::<f32>(Operation::Cholesky, &[square], &[output]);
    assert_invalid(onto(Layout::row_major([1, 3, 3])), "must have the shapes");
    assert_invalid(onto(Layout::strided([2, 3, 3], [8, 3, 1])), "overlap");
}

#[test]
fn a_job_too_large_for_memory_is_refused() {
    let one = ndarray::arr0(1f32);
    // The figure covers at least Q, R and the copy of A, since the job is refused before any of them is made.
    let result = cpu().qr(&one.broadcast((1 << 21, 1 << 21)).unwrap());
    assert!(matches!(result, Err(Error::OutOfMemory { needed, free }) if needed > free && needed >= 3 << 44));

    let result = cpu().tuning("memory=1000".parse().unwrap()).cholesky(&Array3::<f32>::ones((5, 20, 20)));
    assert!(matches!(result, Err(Error::OutOfMemory { needed: 3204, free: 1000 })));
}

#[test]
fn a_batch_larger_than_memory_goes_through_in_chunks() -> Result<()> {
    let mut a = Array3::from_shape_fn((101, 4, 4), |(index, i, j)| if i == j { 5.0 + index as f64 } else { 1.0 });
    a[[77, 2, 2]] = -1.0;
    let inputs = [a.into_dyn(), noise(4, 1).into_dyn()];
    let inputs = inputs.each_ref().map(|input| input.view());
    for options in everywhere() {
        let whole = options.compute(Operation::Solve, &inputs, &|_| ())?;
        let sizes = Mutex::new(Vec::new());
        let cramped = options.tuning("memory=12000".parse()?);
        let chunked = cramped.compute(Operation::Solve, &inputs, &|size| sizes.lock().unwrap().push(size))?;
        let sizes = sizes.into_inner().unwrap();
        assert!(sizes.len() > 2 && sizes.iter().sum::<usize>() == 101, "{sizes:?}");
        assert_eq!((whole.statuses[77], &whole.statuses), (3, &chunked.statuses));
        assert_eq!(whole.values[0].mapv(f64::to_bits), chunked.values[0].mapv(f64::to_bits));
    }
    Ok(())
}

/// The memory of one run of a Cholesky plan.
struct Buffers {
    stream: Stream,
    factor: DeviceBuffer<f64>,
    status: DeviceBuffer<i32>,
    workspace: DeviceBuffer<u8>,
}

impl Buffers {
    fn new(device: Device, plan: &Plan<f64>, contents: &[f64]) -> Result<Self> {
        let stream = Stream::new(device)?;
        let (factor, status) = (DeviceBuffer::from_slice(&stream, contents)?, DeviceBuffer::new(device, 1)?);
        Ok(Buffers { stream, factor, status, workspace: DeviceBuffer::new(device, plan.workspace_bytes())? })
    }

    fn run(&self, plan: &Plan<f64>, a: *const f64) -> Result<Vec<f64>> {
        let (status, workspace) = (self.status.as_mut_ptr(), self.workspace.as_mut_ptr());
        // SAFETY: the tests size `a` and the factor for their plans, or else the plan refuses the pointers.
        unsafe { plan.run(&[a], &[self.factor.as_mut_ptr()], status, workspace, self.stream.as_raw()) }?;
        assert_eq!(self.status.to_vec(&self.stream)?, [0]);
        self.factor.to_vec(&self.stream)
    }
}

#[test]
fn one_plan_serves_two_threads_and_any_layout() -> Result<()> {
    let (input, output) = (Layout::strided([1, 2, 2], [0, -2, -1]), Layout::strided([1, 2, 2], [0, 1, 3]));
    for device in devices() {
        let plan = Options::new().device(device).plan_strided(Operation::Cholesky, &[input], &[output])?;
        let factor = |scale: f64| {
            let buffers = Buffers::new(device, &plan, &[7.0; 5])?;
            let backwards = DeviceBuffer::from_slice(&buffers.stream, &[5.0, 2.0, 0.0, 4.0].map(|x| x * scale))?;
            buffers.run(&plan, backwards.as_ptr().wrapping_add(3)).map(Array1::from)
        };
        let (first, second) = std::thread::scope(|scope| {
            let other = scope.spawn(|| factor(1.0));
            (factor(4.0), other.join().unwrap())
        });
        assert_close(&first?, &array![4.0, 2.0, 7.0, 0.0, 4.0]);
        assert_close(&second?, &array![2.0, 1.0, 7.0, 0.0, 2.0]);
    }
    Ok(())
}

#[test]
fn a_plan_runs_in_place_only_if_it_was_made_to() -> Result<()> {
    let layout = Layout::column_major([1, 2, 2]);
    for device in devices() {
        let options = Options::new().device(device);
        let (in_place, apart) =
            (options.plan_in_place(Operation::Cholesky, &[layout])?, options.plan(Operation::Cholesky, &[layout])?);
        let buffers = Buffers::new(device, &in_place, &[4.0, 2.0, 9.0, 5.0])?;
        let a = buffers.factor.as_ptr();
        assert_invalid(buffers.run(&apart, a), "not planned to replace");
        assert_invalid(buffers.run(&in_place, a.wrapping_add(1)), "must be input 0");
        assert_invalid(buffers.run(&apart, null_mut()), "null or misaligned");
        assert_invalid(buffers.run(&apart, a.wrapping_byte_add(4)), "null or misaligned");
        assert_invalid(buffers.factor.write(&buffers.stream, 3, &[0.0; 2]), "no 2 elements from 3");
        assert_close(&Array1::from(buffers.run(&in_place, a)?), &array![2.0, 1.0, 0.0, 2.0]);
    }
    Ok(())
}

#[test]
fn the_cpu_factors_across_panels_and_over_the_whole_range() -> Result<()> {
    for (m, n, exponent) in [(300, 70, 0), (70, 100, 972), (97, 97, -972)] {
        let mut a = noise((m, n), 1);
        a.slice_mut(s![.., 5..40]).fill(0.25);
        a.column_mut(50).fill(0.0);
        let scale = 2f64.powi(exponent);
        let qr = cpu().mode(QrMode::Complete).positive(true).qr(&(&a * scale))?;
        assert!(qr.r.diag().iter().all(|&value| value >= 0.0));
        assert_close(&qr.q.t().dot(&qr.q), &Array2::eye(m));
        assert_close(&qr.q.dot(&(qr.r / scale)), &a);
    }
    Ok(())
}

#[test]
fn the_cpu_names_the_first_bad_minor_of_a_large_matrix() -> Result<()> {
    let sound = positive_definite(200, 1);
    let l = cpu().cholesky(&sound)?.factor;
    assert_close(&l.dot(&l.t()), &sound);
    for row in [0, 3, 63, 64, 130, 199] {
        for (column, value) in [(row, -1.0), (row, f64::INFINITY), (0, f64::NAN), (row / 2, f64::INFINITY)] {
            let mut a = sound.clone();
            a[[row, column]] = value;
            let cholesky = cpu().cholesky(&a)?;
            assert_eq!(cholesky.status, [row as i32 + 1], "{value} at ({row}, {column})");
            assert!(cholesky.factor.iter().all(|value| value.is_nan()));
        }
    }
    Ok(())
}

#[test]
fn the_cpu_tells_dependent_columns_from_badly_scaled_ones() -> Result<()> {
    let status = |a: Array2<f64>| cpu().lstsq(&a, &Array1::ones(a.nrows())).map(|fit| fit.status[0]);
    assert_eq!(status(array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])?, 3);
    assert_eq!(status(array![[0.0, 1.0], [0.0, 2.0]])?, 1);
    assert_eq!(status(array![[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]])?, 2);
    assert_eq!(status(array![[1.0, f64::NAN], [0.0, 1.0]])?, -1);
    assert_eq!(status(noise((9, 3), 1) * array![1e-200, 1.0, 1e200])?, 0);

    let (start, duration) = (1.7e9 + (noise(500, 1) * 1e7).round(), 4e3 + (noise(500, 2) * 3e3).round());
    assert_eq!(status(stack![Axis(1), start, &start + &duration, duration])?, 3);

    // An intercept after a full set of indicators, in the first panel and in a later one.
    for (rows, groups) in [(1_000_000, 3), (50_000, 50)] {
        let design = Array2::from_shape_fn((rows, groups + 1), |(i, j)| f64::from(j == groups || i % groups == j));
        assert_eq!(status(design)?, groups as i32 + 1);
    }
    let years = Array2::from_shape_fn((1_000_000, 2), |(i, j)| if j == 0 { 1.0 } else { 2020.0 + (i % 5) as f32 });
    assert_eq!(cpu().lstsq(&years, &years.column(1))?.status, [0]);
    Ok(())
}

#[test]
fn the_cpu_refines_a_fit_with_a_large_residual() -> Result<()> {
    // The weights of a sixth difference are orthogonal to every quintic, so they leave its coefficients at exactly 1.
    let a = Array2::from_shape_fn((21, 6), |(x, power)| (x as f64).powi(power as i32));
    let mut residual = Array1::zeros(21);
    residual.slice_mut(s![7..14]).assign(&(array![1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0] * 1e5));
    let fit = cpu().lstsq(&a, &(a.sum_axis(Axis(1)) + &residual))?;
    assert_close(&fit.x, &Array1::ones(6));
    assert!((fit.residuals[()] / residual.dot(&residual).sqrt() - 1.0).abs() < 1e-14);
    Ok(())
}

#[test]
fn the_type_of_literals_is_inferred_through_a_real_result() -> Result<()> {
    let single: f32 = trifactor::lstsq(&array![[1.0], [0.0]], &array![1.0, 2.0])?.residuals[()];
    let text = trifactor::lstsq(&array![[1.0], [0.0]], &array![1.0, 2.0])?.residuals[()].to_string();
    assert_eq!((single, &text[..]), (2.0, "2"));
    Ok(())
}
