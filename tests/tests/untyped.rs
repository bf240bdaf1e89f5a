//! Signatures and untyped plans, and what a run refuses of its pointers.

use std::ffi::c_void;
use trifactor::unstable::check::{Arithmetic, Problem, Task};
use trifactor::unstable::{Buffer, Operand};
use trifactor::{
    DataType, Device, DeviceBuffer, Error, Layout, Length, Operation, Options, Port, Real, Result, Stream,
};

fn devices() -> impl Iterator<Item = Device> {
    [Device::cpu(), Device::emulator()].into_iter().chain(Device::cuda(0))
}

fn refusal<T>(result: Result<T>) -> String {
    match result.map(|_| ()) {
        Err(Error::Invalid(message)) => message,
        other => panic!("expected a refusal, and got {other:?}"),
    }
}

#[test]
fn a_signature_tells_types_and_shapes() -> Result<()> {
    let signature = Options::new().signature(Operation::Lstsq, DataType::F64)?;
    let types: Vec<_> = signature.outputs().iter().map(Port::data_type).collect();
    assert_eq!(types, [DataType::F64, DataType::F64, DataType::I32]);
    assert_eq!(signature.outputs()[0].axes(), [Length::Columns(0), Length::Columns(1)]);
    let inputs = [Layout::row_major([1, 1 << 20, 1 << 18]), Layout::column_major([7, 1 << 20, 2])];
    let shapes: Vec<_> = signature.output_layouts(&inputs)?.iter().map(Layout::shape).collect();
    assert_eq!(shapes, [[7, 1 << 18, 2], [7, 2, 1], [7, 1, 1]]);
    assert!(refusal(signature.output_layouts(&[inputs[0], Layout::row_major([7, 3, 2])])).contains("and has 3"));
    assert!(refusal(Options::new().signature(Operation::Qr, DataType::I32)).contains("not of i32"));
    Ok(())
}

#[test]
fn an_operation_ignores_the_settings_of_others() -> Result<()> {
    let options = Options::new().device(Device::cpu()).right(true).jitter(f64::NAN);
    let fit = options.lstsq(&ndarray::array![[2.0], [0.0]], &ndarray::array![[6.0], [5.0]])?;
    assert_eq!((fit.x[[0, 0]], fit.residuals[0]), (3.0, 5.0));
    Ok(())
}

#[test]
fn statuses_have_words() {
    assert!(Operation::Solve.failure(2).unwrap().contains("minor of order 2"));
    assert!(Operation::Qr.failure(-1).unwrap().contains("not finite"));
    for (operation, status) in [(Operation::Lstsq, 0), (Operation::Qr, 1), (Operation::ApplyQ, -1)] {
        assert_eq!(operation.failure(status), None);
    }
}

/// Runs `task` knowing nothing of it but its signature, and compares every byte with the arrays' results.
fn agrees_with_arrays<T: Real>(task: Task, device: Device) -> Result<()> {
    let problem = Problem::new(task, Arithmetic::FULL, [2, 6, if task.is_rectangular() { 4 } else { 6 }]);
    let arrays = problem.inputs::<T>(problem.matrices().view())?;
    let (operation, options) = task.request(&Options::new().device(device));
    let signature = options.signature(operation, DataType::of::<T>())?;
    let layouts: Vec<_> = arrays.iter().map(|array| Layout::row_major(array.dim().into())).collect();
    let (plan, stream) = (signature.plan(&layouts)?, Stream::new(device)?);

    let inputs = arrays.iter().map(|array| DeviceBuffer::from_slice(&stream, &array.flatten().to_vec()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let room =
        |(port, layout): (&Port, &Layout)| DeviceBuffer::new(device, layout.elements() * port.data_type().bytes());
    let outputs =
        signature.outputs().iter().zip(plan.outputs()).map(room).collect::<Result<Vec<DeviceBuffer<u8>>>>()?;
    let workspace = DeviceBuffer::<u8>::new(device, plan.workspace_bytes())?;
    let from: Vec<*const c_void> = inputs.iter().map(|input| input.as_ptr().cast()).collect();
    let to: Vec<*mut c_void> = outputs.iter().map(|output| output.as_mut_ptr().cast()).collect();
    // SAFETY: the buffers have the plan's sizes, and reading them waits for the work.
    unsafe { plan.run(&from, &to, workspace.as_mut_ptr().cast(), stream.as_raw()) }?;

    // A tau has no axis for its one column as an array.
    let views = arrays.iter().zip(signature.inputs()).map(|(array, port)| match port.axes().len() {
        1 => array.index_axis(ndarray::Axis(2), 0).into_dyn(),
        _ => array.view().into_dyn(),
    });
    let computed = options.compute(operation, &views.collect::<Vec<_>>(), &|_| ())?;
    let mut due: Vec<Vec<u8>> =
        computed.values.iter().map(|it| bytemuck::cast_slice(it.as_slice().unwrap()).into()).collect();
    due.extend(computed.indices.iter().map(|it| bytemuck::cast_slice(it.as_slice().unwrap()).into()));
    due.extend(task.has_status().then(|| bytemuck::cast_slice(&computed.statuses).into()));
    let found = outputs.iter().map(|output| output.to_vec(&stream)).collect::<Result<Vec<_>>>()?;
    assert_eq!(found, due, "{task} on {device}");
    Ok(())
}

#[test]
fn an_untyped_plan_gives_the_bytes_of_the_arrays() -> Result<()> {
    for (task, device) in Task::main().into_iter().flat_map(|task| devices().map(move |device| (task, device))) {
        agrees_with_arrays::<f32>(task, device)?;
        agrees_with_arrays::<f64>(task, device)?;
    }
    Ok(())
}

#[test]
fn a_run_refuses_buffers_that_overlap() -> Result<()> {
    for device in devices() {
        let options = Options::new().device(device).tuning("qr.method=blocked".parse()?);
        let plan = options.plan::<f32>(Operation::Qr, &[Layout::row_major([1, 8, 8])])?;
        let stream = Stream::new(device)?;
        let memory = DeviceBuffer::from_slice(&stream, &vec![1f32; 256 + plan.workspace_bytes() / 4])?;
        // Each buffer is placed by the index of its first element.
        let run = |[a, q, r, status, workspace]: [usize; 5]| {
            let at = |index| memory.as_mut_ptr().wrapping_add(index);
            // SAFETY: every buffer lies within `memory`, and the plan refuses those that overlap.
            unsafe { plan.run(&[at(a)], &[at(q), at(r)], at(status).cast(), at(workspace).cast(), stream.as_raw()) }
        };
        let mut faults = vec![
            ([0, 64, 64, 192, 256], "R, at", "overlaps Q"),
            ([0, 64, 127, 192, 256], "R, at", "overlaps Q"),
            ([0, 63, 128, 192, 256], "Q, at", "overlaps A"),
            ([0, 64, 128, 64, 256], "status, at", "overlaps Q"),
            ([0, 64, 128, 191, 256], "status, at", "overlaps R"),
            ([0, 64, 128, 0, 256], "status, at", "input 0"),
        ];
        if device != Device::cpu() {
            faults.extend([
                ([0, 64, 128, 192, 128], "the workspace, at", "overlaps R"),
                ([0, 64, 128, 256, 256], "the workspace, at", "overlaps status"),
                ([0, 64, 128, 192, 0], "the workspace, at", "input 0"),
            ]);
        }
        for (places, culprit, fault) in faults {
            let message = refusal(run(places));
            assert!(message.starts_with(culprit) && message.contains(fault), "{places:?} on {device}: {message}");
        }
        assert!(memory.to_vec(&stream)?.iter().all(|&value| value == 1.0), "a refused run wrote something");
        run([0, 64, 128, 192, 256])?;
        assert_eq!(memory.to_vec(&stream)?[192].to_bits(), 0);
    }
    Ok(())
}

#[test]
fn outputs_may_lie_in_each_others_gaps() -> Result<()> {
    let (a, every_other) = (Layout::row_major([1, 2, 2]), Layout::strided([1, 2, 2], [0, 4, 2]));
    for device in devices() {
        let plan = Options::new().device(device).plan_strided::<f64>(Operation::Qr, &[a], &[every_other; 2])?;
        let stream = Stream::new(device)?;
        let (a, both) =
            (DeviceBuffer::from_slice(&stream, &[3.0, 1.0, 4.0, 2.0])?, DeviceBuffer::<f64>::new(device, 8)?);
        let (status, workspace) = (DeviceBuffer::new(device, 1)?, DeviceBuffer::new(device, plan.workspace_bytes())?);
        let run = |r: usize| {
            let outputs = [both.as_mut_ptr(), both.as_mut_ptr().wrapping_add(r)];
            // SAFETY: Q takes the even elements of `both` and R the odd ones, or else the plan refuses them.
            unsafe { plan.run(&[a.as_ptr()], &outputs, status.as_mut_ptr(), workspace.as_mut_ptr(), stream.as_raw()) }
        };
        assert!(refusal(run(0)).contains("overlaps Q"));
        run(1)?;
        let due = [-0.6, -5.0, -0.8, -2.2, -0.8, 0.0, 0.6, 0.4];
        assert!(both.to_vec(&stream)?.iter().zip(due).all(|(found, due)| (found - due).abs() < 1e-14));
    }
    Ok(())
}

#[test]
fn only_a_complex_operand_is_changed_by_conjugation() {
    let real = Operand::<f64>::contiguous(Buffer::Argument(0), [2, 5, 3]);
    assert_eq!(real.adjoint(), real.transposed());
    let complex = Operand::<trifactor::Complex<f32>>::contiguous(Buffer::Argument(0), [2, 5, 3]);
    assert_ne!(complex.adjoint(), complex.transposed());
    assert_eq!(complex.adjoint().adjoint(), complex);
    assert_eq!(complex.adjoint().block(1..3, 0..4).conjugated(), complex.block(0..4, 1..3).transposed());
}
