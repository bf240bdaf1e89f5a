//! What can be asked of any problem.

use super::memory::{NAN_BYTES, Placement, Results, Rig};
use super::problem::{Problem, Subject};
use super::yardstick;
use crate::tools::generate::{Family, Kind};
use crate::tools::task::Task;
use crate::tools::verify;
use crate::{DeviceBuffer, Element, Layout, Operation, Stream};
use anyhow::{Context, Result, ensure};
use ndarray::{Array3, Axis, s};

/// Every matrix succeeds, to the accuracy of the type, and nothing else in memory changes.
pub fn accurate<T: Element>(problem: &Problem, subject: &Subject, placement: Placement) -> Result<()> {
    let mut matrices = problem.matrices::<T>();
    if placement == Placement::Broadcast {
        matrices = matrices.select(Axis(0), &vec![0; problem.shape[0]]);
    }
    let inputs = problem.inputs(matrices.view())?;
    let results = Rig::new(problem, subject, placement)?.run(subject, &inputs)?;
    let kind = |index| problem.kind(if placement == Placement::Broadcast { 0 } else { index });
    judge(problem, &matrices, &inputs, &results, |index| Some(kind(index)))
}

/// The outputs and statuses of `problem` on `inputs` of its shapes.
pub fn solve<T: Element>(problem: &Problem, subject: &Subject, inputs: &[Array3<T>]) -> Result<Results<T>> {
    Rig::new(problem, subject, Placement::Guarded)?.run(subject, inputs)
}

/// Judges each matrix to which `kind` gives a kind.
pub fn judge<T: Element>(
    problem: &Problem,
    matrices: &Array3<T>,
    inputs: &[Array3<T>],
    results: &Results<T>,
    kind: impl Fn(usize) -> Option<Kind>,
) -> Result<()> {
    for (index, measures) in verify::each(problem.task, inputs, &results.outputs).iter().enumerate() {
        let Some(kind) = kind(index) else { continue };
        let judge = || {
            let status = results.statuses.get(index).copied().unwrap_or(0);
            ensure!(status == 0, "the status is {status}");
            if problem.task == Task::GEQRF
                && matches!(kind, Kind::Zero | Kind::Diagonal | Kind::Gaussian(Family::Upper))
                && !(T::IS_COMPLEX && matches!(kind, Kind::Gaussian(_)))
            {
                // Householder reconstruction gives 2, and negates that row of R.
                let tau = results.outputs[1].index_axis(Axis(0), index);
                ensure!(
                    tau.iter().all(|tau| [0.0, 2.0].map(T::from_f64).contains(tau)),
                    "a column with no tail was reflected"
                );
            }
            if problem.task.operation == Operation::CholeskySafe && kind != Kind::Semidefinite {
                ensure!(results.outputs[1][[index, 0, 0]] == T::ZERO, "a definite matrix was given jitter");
            }
            let inputs: Vec<_> = inputs.iter().map(|input| input.index_axis(Axis(0), index)).collect();
            yardstick::judge(problem, matrices.index_axis(Axis(0), index), &inputs, measures)
        };
        judge().with_context(|| format!("matrix {index}, {kind:?}"))?;
    }
    Ok(())
}

/// The same bits come from clean and dirty memory, from a used workspace, from two threads at once and from a graph.
pub fn repeatable<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    let inputs = problem.inputs(problem.matrices::<T>().view())?;
    let rig = Rig::new(problem, subject, Placement::Guarded)?;
    let clean = rig.run_with(subject, &inputs, 0, |_, start| Ok(start()?))?;
    let repeats = |how: &str, results: Result<Results<T>>| {
        ensure!(results?.has_bits_of(&clean), "the bits differ {how}");
        Ok(())
    };
    let twice = || rig.run_with(subject, &inputs, NAN_BYTES, |_, start| Ok(start().and_then(|()| start())?));
    let [dirty, used] = std::thread::scope(|scope| {
        let other = scope.spawn(twice);
        [rig.run(subject, &inputs), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
    });
    repeats("in memory filled with NaN, beside another thread", dirty)?;
    repeats("on a second run in the same workspace, beside another thread", used)?;
    if subject.device.is_gpu() {
        let replayed = rig.run_with(subject, &inputs, NAN_BYTES, |stream, start| {
            let graph = stream.capture(start)?;
            // SAFETY: the captured buffers outlive the wait.
            (0..2).try_for_each(|_| unsafe { graph.launch(stream.as_raw()) })?;
            Ok(stream.wait()?)
        });
        repeats("in a captured graph", replayed)?;
    }
    Ok(())
}

/// A solve that fills the GPU gives the same bits many times over, which a rare race would not.
///
/// The batch is of copies of one problem, so the host has little to do.
pub fn steady<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    const RUNS: usize = 12;
    let [batch, rows, columns] = problem.shape;
    let one = Problem { shape: [1, rows, columns], ..*problem };
    let inputs = one.inputs(one.matrices::<T>().view())?;
    let inputs: Vec<_> = inputs.iter().map(|input| input.select(Axis(0), &vec![0; batch])).collect();
    let inputs: Vec<_> = inputs.iter().map(|input| input.view().into_dyn()).collect();
    let (operation, options) = problem.request(subject)?;
    let first = options.compute(operation, &inputs, &|_| ())?;
    ensure!(first.statuses.iter().all(|&status| status == 0), "a matrix failed");
    for run in 1..RUNS {
        ensure!(options.compute(operation, &inputs, &|_| ())? == first, "run {run} differs from the first");
    }
    Ok(())
}

/// The last matrices are right when the first input has more than 2³¹ elements. `problem` describes those few.
pub fn far_out<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    let [few, rows, columns] = problem.shape;
    let before = (1usize << 31).div_ceil(rows * columns);
    let whole = Problem { shape: [before + few, rows, columns], ..*problem };
    let (operation, options) = whole.request(subject)?;
    let layouts: Vec<_> = whole.input_shapes().into_iter().map(Layout::row_major).collect();
    let (plan, stream) = (options.plan::<T>(operation, &layouts)?, &Stream::new(subject.device)?);

    let matrices = problem.matrices::<T>();
    let inputs = problem.inputs(matrices.view())?;
    let allocate = |layout: &Layout| DeviceBuffer::<T>::new(subject.device, layout.elements());
    let sources = layouts.iter().map(allocate).collect::<crate::Result<Vec<_>>>()?;
    let targets = plan.outputs().iter().map(allocate).collect::<crate::Result<Vec<_>>>()?;
    let statuses = DeviceBuffer::<i32>::new(subject.device, before + few)?;
    let workspace = DeviceBuffer::new(subject.device, plan.workspace_bytes())?;
    sources.iter().chain(&targets).try_for_each(|buffer| buffer.fill_bytes(stream, 0))?;
    for (source, input) in sources.iter().zip(&inputs) {
        source.write(stream, source.len() - input.len(), &input.iter().copied().collect::<Vec<_>>())?;
    }
    let from: Vec<_> = sources.iter().map(DeviceBuffer::as_ptr).collect();
    let to: Vec<_> = targets.iter().map(DeviceBuffer::as_mut_ptr).collect();
    // SAFETY: the buffers have the plan's sizes, and the reads below wait for the work.
    unsafe { plan.run(&from, &to, statuses.as_mut_ptr(), workspace.as_mut_ptr(), stream.as_raw()) }?;

    let mut results = Results { outputs: Vec::new(), statuses: vec![0; few] };
    if problem.task.has_status() {
        statuses.read(stream, before, &mut results.statuses)?;
    }
    for (target, layout) in targets.iter().zip(plan.outputs()) {
        let mut last = Array3::from_elem([few, layout.shape()[1], layout.shape()[2]], T::ZERO);
        target.read(stream, target.len() - last.len(), last.as_slice_mut().expect("a new array is row-major"))?;
        results.outputs.push(last);
    }
    judge(problem, &matrices, &inputs, &results, |index| Some(problem.kind(index)))
}

/// Jitter is added to the diagonal as given: a singular matrix with jitter is treated as the sum.
pub fn jittered<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    const JITTER: f64 = 0.5;
    let mut matrices = Array3::from_elem(problem.shape, T::from_f64(1.0 / 1024.0));
    let singular = problem.inputs(matrices.view())?;
    (0..problem.shape[1]).for_each(|i| matrices.slice_mut(s![.., i, i]).map_inplace(|it| *it += T::from_f64(JITTER)));
    let (operation, options) = problem.request(subject)?;
    let views: Vec<_> = singular.iter().map(|input| input.view().into_dyn()).collect();
    let results = Results::of(options.jitter(JITTER).compute(operation, &views, &|_| ())?)?;
    // The measures of `cholesky_safe` add the jitter that it reports.
    let inputs = if operation == Operation::CholeskySafe { singular } else { problem.inputs(matrices.view())? };
    judge(problem, &matrices, &inputs, &results, |_| Some(Kind::Semidefinite))
}
