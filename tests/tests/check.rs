//! The correctness suite itself: its reach, its known answers, and that its measures fail on planted faults.

use kernels_gpu::all_kernels;
use kernels_gpu::element::Element as _;
use ndarray::{Array3, Axis};
use std::collections::BTreeSet;
use std::sync::Mutex;
use tests::reference;
use trifactor::unstable::check::{self, Arithmetic, Case, Family, Kind, Problem, Spectrum, Subject, Task};
use trifactor::{Complex, DataType, Device, Element, Options};

fn subject(device: Device) -> Subject {
    Subject { device, tuning: Default::default() }
}

fn assert_pass(cases: &[Case], subject: &Subject) {
    assert!(!cases.is_empty());
    let failures = Mutex::new(Vec::new());
    check::run(cases, subject, |case, outcome| {
        failures.lock().unwrap().extend(outcome.err().map(|cause| format!("{case}: {cause:#}")));
    });
    assert_eq!(failures.into_inner().unwrap(), [""; 0]);
}

#[test]
fn some_case_launches_each_kernel() {
    let subject = subject(Device::emulator());
    let reached: BTreeSet<_> =
        check::for_each_kernel(&subject).iter().flat_map(|case| case.kernels(&subject)).collect();
    let has_its_own_case =
        |name: &str| ["audit_", "graph_", "probe_", "uneven_"].iter().any(|prefix| name.starts_with(prefix));
    let missed = all_kernels()
        .into_iter()
        .map(|kernel| kernel.name)
        .filter(|name| !reached.contains(name) && !has_its_own_case(name));
    assert_eq!(missed.collect::<Vec<_>>(), [""; 0], "add a ray or a tuning to host/src/tools/check/paths.rs");
}

#[test]
fn known_answers_and_empty_shapes_are_right() {
    for subject in [Device::emulator(), Device::cpu()].map(subject) {
        let mut cases = check::listed(subject.device);
        cases.retain(|case| !matches!(case, Case::Of(problem, _) if problem.sides > 0 && !problem.shape.contains(&0)));
        assert_pass(&cases, &subject);
    }
}

/// A right result of `task` on the cpu, with its inputs.
fn solved<T: Element>(task: Task, shape: [usize; 3]) -> (Vec<Array3<T>>, Vec<Array3<T>>) {
    let problem = Problem::new(task, if T::IS_COMPLEX { Arithmetic::COMPLEX } else { Arithmetic::FULL }, shape);
    let kind = if task.is_rectangular() { Kind::Spectrum } else { Kind::DefiniteSpectrum };
    let inputs = problem.inputs(kind(Spectrum::Flat).array(shape, 0).view()).unwrap();
    let outputs = check::solve(&problem, &subject(Device::cpu()), &inputs).unwrap().outputs;
    (inputs, outputs)
}

#[test]
fn a_planted_error_in_any_entry_of_any_output_is_seen() {
    assert_seen([0.05_f32, f32::NAN]);
    assert_seen([Complex::new(0.05_f32, 0.0), Complex::new(0.0, 0.05), Complex::new(0.0, f32::NAN)]);
}

fn assert_seen<T: Element, const N: usize>(errors: [T; N]) {
    let shapes = |task: Task| if task.is_rectangular() { vec![[2, 6, 4], [2, 4, 6]] } else { vec![[2, 5, 5]] };
    for (task, shape) in
        Task::all().into_iter().flat_map(|task| shapes(task).into_iter().map(move |shape| (task, shape)))
    {
        let (inputs, outputs) = solved(task, shape);
        let are_small = |outputs: &[Array3<T>]| -> Vec<bool> {
            let measures = check::measures(task, &inputs, outputs);
            measures.iter().map(|matrix| matrix.iter().all(|measure| measure.ratio < 15.0)).collect()
        };
        assert_eq!(are_small(&outputs), [true, true], "{task}");
        let (operation, options) = task.request(&Options::new());
        let signature = options.signature(operation, DataType::of::<T>()).unwrap();
        for (place, output) in outputs.iter().enumerate() {
            // An output that is real has no imaginary part to be wrong.
            let is_whole = signature.outputs()[place].data_type() == DataType::of::<T>();
            for ((row, column), _) in output.index_axis(Axis(0), 1).indexed_iter() {
                for error in errors.into_iter().filter(|&error| is_whole || error.real_part().converted::<f64>() != 0.0)
                {
                    let mut spoilt = outputs.clone();
                    spoilt[place][[1, row, column]] += error;
                    assert_eq!(
                        are_small(&spoilt),
                        [true, false],
                        "{task}: {error:?} at {row}, {column} of output {place}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_blocked_measures_are_those_of_the_definitions() {
    let (inputs, outputs) = solved::<f32>(Task::GEQRF, [1, 230, 200]);
    let [a, h, tau] = [&inputs[0], &outputs[0], &outputs[1]].map(|it| it.index_axis(Axis(0), 0).mapv(f64::from));
    let (q, unit) = (reference::householder_product(&h, &tau.column(0)), 230.0 * f64::from(f32::EPSILON));
    let thin = q.slice(ndarray::s![.., ..200]);
    let residual = reference::norm(&(h.triu(0) - q.t().dot(&a))) / reference::norm(&a);
    let orthogonality = reference::norm(&(thin.t().dot(&thin) - ndarray::Array2::<f64>::eye(200)));
    for (measure, due) in check::measures(Task::GEQRF, &inputs, &outputs)[0].iter().zip([residual, orthogonality]) {
        assert!((measure.ratio * unit / due - 1.0).abs() < 1e-5, "{measure}, not {}", due / unit);
    }
}

#[test]
fn the_generators_have_their_distributions() {
    let (n, mean) = (40, |values: ndarray::ArrayView1<f64>| values.mean().unwrap());
    let a = Kind::Covariance.array::<f64>([400, n, n], 0);
    // An entry of X·Xᵀ/n has the variance 2/n on the diagonal and 1/n off it, in every row alike.
    for (i, j) in [(0, 0), (n - 1, n - 1), (1, 0), (n - 1, n - 2)] {
        let entries = a.slice(ndarray::s![.., i, j]);
        let (due_mean, due_variance) = if i == j { (1.01, 2.0 / n as f64) } else { (0.0, 1.0 / n as f64) };
        assert!((mean(entries) - due_mean).abs() < 0.04 && (entries.var(1.0) / due_variance - 1.0).abs() < 0.25);
    }

    let mixed = Kind::Gaussian(Family::Mixed).array::<f64>([600, 8, 8], 0);
    let deficient = mixed.outer_iter().filter(|matrix| matrix.column(7).iter().all(|&value| value == 0.0)).count();
    assert!((30..70).contains(&deficient), "a twelfth of 600 is not {deficient}");

    let steep = Kind::Spectrum(Spectrum::Steep).array::<f32>([1, 2, 2], 0).mapv(f64::from);
    let determinant = steep[[0, 0, 0]] * steep[[0, 1, 1]] - steep[[0, 0, 1]] * steep[[0, 1, 0]];
    assert!((determinant.abs() * (0.1 * 2f64.powi(24)).sqrt() - 1.0).abs() < 1e-3);
}
