//! Each hardware primitive of a GPU against its twin in the emulator, on which the tests rely.

use crate::tools::verify::on_device::{region, run};
use crate::unstable::{self, Buffer, Operand};
use crate::{Device, DeviceBuffer, Options, Stream};
use anyhow::{Result, ensure};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::probe::{Arguments, BLOCKS, Primitive, RECORDS, THREADS, instances};
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// The primitives of sm_80.
pub fn portable(options: &Options) -> Result<()> {
    compare(unstable::device_of(options), probe(false), Grid::blocks(BLOCKS as usize))
}

/// The primitives that sm_90a adds.
pub fn hopper(options: &Options) -> Result<()> {
    compare(unstable::device_of(options), probe(true), Grid::clusters(1, BLOCKS as usize))
}

/// Whether `device` can run [`hopper`].
pub fn has_hopper(device: Device) -> bool {
    unstable::capabilities(device).is_ok_and(|device| device.is_some_and(|device| device.suit(&probe(true).info)))
}

fn probe(beyond_sm_80: bool) -> &'static Kernel<Arguments> {
    let mut probes = instances::<f32>().iter();
    probes.find(|probe| probe.info.needs.is_empty() != beyond_sm_80).expect("there is a probe of each kind")
}

fn compare(device: Device, kernel: &'static Kernel<Arguments>, grid: Grid) -> Result<()> {
    let (found, emulated) = (records(device, kernel, grid)?, records(Device::emulator(), kernel, grid)?);
    ensure!(found.iter().any(|&[_, value]| value != 0.0), "nothing was recorded");
    for (index, ([_, found], [primitive, due])) in found.into_iter().zip(emulated).enumerate() {
        let (primitive, thread, record) =
            (Primitive::ALL[primitive as usize], index / RECORDS as usize, index % RECORDS as usize);
        ensure!(
            (found - due).abs() <= primitive.tolerance() * due.abs(),
            "{primitive:?}, record {record} of thread {thread}: the device gives {found:e}, and the emulator {due:e}"
        );
    }
    Ok(())
}

fn records(device: Device, kernel: &'static Kernel<Arguments>, grid: Grid) -> Result<Vec<[f64; 2]>> {
    let (stream, threads) = (&Stream::new(device)?, (BLOCKS * THREADS) as usize);
    let noise: Vec<[u32; 4]> = SmallRng::seed_from_u64(0).random_iter().take(threads).collect();
    let records = DeviceBuffer::from_slice(stream, &vec![[0.0; 2]; threads * RECORDS as usize])?;
    run(stream, &[region(&records)], |plan| {
        let noise = plan.table(&noise);
        plan.launch(kernel, grid, move |at| Arguments {
            noise: at.pointer(noise),
            records: at.pointer(Operand::contiguous(Buffer::Argument(0), [1; 3])),
        })
    })?;
    Ok(records.to_vec(stream)?)
}
