//! Products L·Lᵀ in f64 on a GPU, for Cholesky's benchmark: at n = 32768 each is 12 TFLOP.
//!
//! The kernels are the plain ones of [`kernels_gpu::audit`], which `trifactor check` compares with the CPU.

use super::{Measure, dense::largest, relative, worst_of};
use crate::unstable::{self, Bindings, Buffer, Builder, Operand, Program, Tuning};
use crate::{DeviceBuffer, Precision, Real, Result, Stream};
use kernels_gpu::audit::{SquareArguments, SumArguments, THREADS, TILE, square_instances, sum_instances};
use kernels_gpu::entry::Grid;
use std::ops::Range;

/// `out = l·lᵀ + ridge·I`, for `batch` row-major matrices of order `n`.
pub fn square<T: Real>(
    stream: &Stream,
    [batch, n]: [usize; 2],
    l: &DeviceBuffer<T>,
    ridge: f64,
    out: &DeviceBuffer<T>,
) -> Result<()> {
    run(stream, &[region(l), region(out)], |plan| {
        let [l, out] = [0, 1].map(|index| Operand::<T>::contiguous(Buffer::Argument(index), [batch, n, n]));
        plan_square(plan, l, out.block(0..0, 0..0), ridge, out);
    })
}

/// The worst ‖LLᵀ − A‖₁ ratio of `batch` row-major matrices of order `n`, and whether each L is triangular.
pub fn cholesky<T: Real>(
    stream: &Stream,
    [batch, n]: [usize; 2],
    a: &DeviceBuffer<T>,
    l: &DeviceBuffer<T>,
) -> Result<Vec<Measure>> {
    let sums = DeviceBuffer::<f64>::new(stream.device(), batch * 3 * n)?;
    run(stream, &[region(a), region(l), region(&sums)], |plan| {
        let [a, l] = [0, 1].map(|index| Operand::<T>::contiguous(Buffer::Argument(index), [batch, n, n]));
        let error = plan.scratch([batch, n, n]);
        plan_square(plan, l, a, 0.0, error);
        for (row, (summed, above_diagonal)) in [(error, 0), (a, 0), (l, 1)].into_iter().enumerate() {
            let sums = Operand::contiguous(Buffer::Argument(2), [batch, 3, n]).block(row..row + 1, 0..n);
            let kernel = plan.instance(sum_instances());
            let grid = Grid::blocks(batch * n.div_ceil(THREADS as usize));
            plan.launch(kernel, grid, move |at| SumArguments {
                a: at.batch(summed),
                sums: at.batch(sums),
                above_diagonal,
            });
        }
    })?;
    let measure = |sums: &[f64]| {
        let [error, size, stray] = [0, 1, 2].map(|row| largest(sums[row * n..][..n].iter().copied()));
        vec![Measure::residual(relative(error, size)), Measure::exact("form", stray == 0.0)]
    };
    Ok(worst_of(sums.to_vec(stream)?.chunks(3 * n).map(|sums| super::ratios::<T>(measure(sums), n))))
}

fn plan_square<T: Real>(plan: &mut Builder, l: Operand<T>, subtracted: Operand<T>, ridge: f64, out: Operand<T>) {
    let kernel = plan.instance(square_instances());
    plan.launch(kernel, Grid::blocks(l.batch * l.rows.div_ceil(TILE as usize).pow(2)), move |at| SquareArguments {
        l: at.batch(l),
        subtracted: at.batch(subtracted),
        out: at.batch(out),
        ridge,
    });
}

/// The addresses that `buffer` spans.
pub fn region<T: bytemuck::Pod>(buffer: &DeviceBuffer<T>) -> Range<u64> {
    buffer.as_ptr() as u64..buffer.as_ptr().wrapping_add(buffer.len()) as u64
}

/// Runs the launches that `steps` plans, on `arguments`, and waits. The operands must lie within their regions.
pub fn run(stream: &Stream, arguments: &[Range<u64>], steps: impl FnOnce(&mut Builder)) -> Result<()> {
    repeat(stream, 1, &Tuning::default(), arguments, steps)
}

/// Like [`run`], but runs one plan this many times.
pub fn repeat(
    stream: &Stream,
    times: usize,
    tuning: &Tuning,
    arguments: &[Range<u64>],
    steps: impl FnOnce(&mut Builder),
) -> Result<()> {
    let device = stream.device();
    let mut plan =
        Builder::new(unstable::capabilities(device)?.expect("the device runs kernels"), Precision::Full, tuning);
    steps(&mut plan);
    let program = Program::new(device, plan.finish()?, tuning)?;
    let workspace = DeviceBuffer::<u8>::new(device, program.launches().workspace_bytes)?;
    let addresses: Vec<_> = arguments.iter().map(|region| region.start).collect();
    let bindings = Bindings::new(&addresses, region(&workspace).start);
    for _ in 0..times {
        // SAFETY: the regions are the caller's buffers, which outlive the wait.
        unsafe { program.run(&bindings, || [arguments, &[region(&workspace)]].concat(), stream.as_raw()) }?;
    }
    stream.wait()
}
