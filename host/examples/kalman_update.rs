//! The measurement updates of many square-root Kalman filters, with their state kept in device memory.
//!
//! In information form a filter's state is an upper triangular R and a vector z, with R·x ≈ z. New measurements
//! H·x ≈ y, scaled to unit noise, are stacked below it, and one QR folds them in:
//!
//! ```text
//! ⎡ R  z ⎤       ⎡ R′ z′ ⎤
//! ⎣ H  y ⎦ = Q · ⎣ 0  e  ⎦
//! ```
//!
//! Two buffers take turns: the plan reads one, and writes its triangle straight into the top rows of the other.
//!
//!     cargo run -p host --release --example kalman_update

use rand::prelude::*;
use rand_distr::StandardNormal;
use trifactor::{Device, DeviceBuffer, Layout, Operation, Options, QrMode, Stream};

const FILTERS: usize = 1024;
const STATES: usize = 6;
const MEASUREMENTS: usize = 4;
const STEPS: usize = 25;
const NOISE: f32 = 0.05;

const COLUMNS: usize = STATES + 1;
/// A buffer holds row 0 of every filter, then row 1, and so on, so that one copy brings all the new measurements.
const ROW: usize = FILTERS * COLUMNS;

fn rows_of_a_buffer(rows: usize, columns: usize) -> Layout {
    Layout::strided([FILTERS, rows, columns], [COLUMNS as isize, ROW as isize, 1])
}

/// The rows `[H y]` of one step, for filters whose true states are `truth`.
fn measure(truth: &[f32], random: &mut SmallRng) -> Vec<f32> {
    let mut rows = Vec::with_capacity(MEASUREMENTS * ROW);
    for state in truth.chunks(STATES).cycle().take(MEASUREMENTS * FILTERS) {
        let sensor: [f32; STATES] = std::array::from_fn(|_| random.sample::<f32, _>(StandardNormal) / NOISE);
        let reading: f32 = sensor.iter().zip(state).map(|(h, x)| h * x).sum();
        rows.extend(sensor);
        rows.push(reading + random.sample::<f32, _>(StandardNormal));
    }
    rows
}

fn main() -> trifactor::Result<()> {
    let mut random = SmallRng::seed_from_u64(1);
    let truth: Vec<f32> = (0..FILTERS * STATES).map(|_| random.sample(StandardNormal)).collect();

    // Plans and memory are made once. The filters start with no information: R = 0.
    let device = Device::auto();
    let options = Options::new().device(device).mode(QrMode::R).upper(true);
    let stacked = rows_of_a_buffer(COLUMNS + MEASUREMENTS, COLUMNS);
    let update = options.plan_strided::<f32>(Operation::Qr, &[stacked], &[rows_of_a_buffer(COLUMNS, COLUMNS)])?;
    let (r, z) = (rows_of_a_buffer(STATES, STATES), rows_of_a_buffer(STATES, 1));
    let estimate = options.plan::<f32>(Operation::SolveTriangular, &[r, z])?;

    let stream = Stream::new(device)?;
    let zeros = vec![0.0_f32; (COLUMNS + MEASUREMENTS) * ROW];
    let (mut current, mut next) =
        (DeviceBuffer::from_slice(&stream, &zeros)?, DeviceBuffer::from_slice(&stream, &zeros)?);
    let states = DeviceBuffer::<f32>::new(device, FILTERS * STATES)?;
    let statuses = DeviceBuffer::<i32>::new(device, FILTERS)?;
    let workspace = DeviceBuffer::<u8>::new(device, update.workspace_bytes().max(estimate.workspace_bytes()))?;
    let (status, scratch) = (statuses.as_mut_ptr(), workspace.as_mut_ptr());

    for _ in 0..STEPS {
        current.write(&stream, COLUMNS * ROW, &measure(&truth, &mut random))?;
        // SAFETY: each buffer is as large as the plan's layout for it, and lives until the stream has been waited for.
        unsafe { update.run(&[current.as_ptr()], &[next.as_mut_ptr()], status, scratch, stream.as_raw())? };
        std::mem::swap(&mut current, &mut next);
    }
    let (r, z) = (current.as_ptr(), current.as_ptr().wrapping_add(STATES));
    // SAFETY: as above; z is the last column of the same rows as R.
    unsafe { estimate.run(&[r, z], &[states.as_mut_ptr()], status, scratch, stream.as_raw())? };

    assert!(statuses.to_vec(&stream)?.iter().all(|&status| status == 0), "a measurement was not finite");
    let squares: f32 = states.to_vec(&stream)?.iter().zip(&truth).map(|(found, x)| (found - x).powi(2)).sum();
    let error = (squares / truth.len() as f32).sqrt();
    let expected = NOISE / ((STEPS * MEASUREMENTS - STATES - 1) as f32).sqrt();
    println!(
        "{FILTERS} filters, {STEPS} updates on {device}: root-mean-square error {error:.5} (theory: {expected:.5})"
    );
    assert!(error < 1.1 * expected);
    Ok(())
}
