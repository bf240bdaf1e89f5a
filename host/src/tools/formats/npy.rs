//! NumPy's `.npy` files.

use super::{Numbers, dimensions, ensure_room};
use crate::tools::terminal::Progress;
use anyhow::{Context, Result, anyhow, bail, ensure};
use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, Write};
use std::path::Path;

/// Reads floats of 16 or 32 bits as f32, and every other real type as f64.
pub fn read(path: &Path) -> Result<Numbers> {
    let mut file = File::open(path)?;
    let header = NpyHeader::from_reader(&mut file).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated inside its header"),
        _ if error.to_string().contains("type string") => anyhow!("the array does not hold numbers; save it as floats"),
        // The parser of the header goes on to draw the place, over several lines.
        ErrorKind::InvalidData => {
            anyhow!("not a .npy file, or its header is damaged: {}", error.to_string().lines().next().unwrap_or(""))
        }
        _ => error.into(),
    })?;
    let DType::Plain(element) = header.dtype() else {
        bail!("the array has named fields; save a plain array of numbers");
    };
    let bytes = (file.metadata()?.len() - file.stream_position()?) as usize;
    let progress = Progress::new("reading", bytes);
    let data = Data { file: NpyFile::with_header(header, BufReader::new(progress.counting(file))), bytes };
    Ok(match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => Numbers::F32(data.convert(npyz::half::f16::to_f32)?),
        (TypeChar::Float, 4) => Numbers::F32(data.convert(|value: f32| value)?),
        (TypeChar::Float, 8) => Numbers::F64(data.convert(|value: f64| value)?),
        (TypeChar::Int, 1) => Numbers::F64(data.convert(|value: i8| value.into())?),
        (TypeChar::Int, 2) => Numbers::F64(data.convert(|value: i16| value.into())?),
        (TypeChar::Int, 4) => Numbers::F64(data.convert(|value: i32| value.into())?),
        (TypeChar::Int, 8) => Numbers::F64(data.convert(|value: i64| value as f64)?),
        (TypeChar::Uint, 1) => Numbers::F64(data.convert(|value: u8| value.into())?),
        (TypeChar::Uint, 2) => Numbers::F64(data.convert(|value: u16| value.into())?),
        (TypeChar::Uint, 4) => Numbers::F64(data.convert(|value: u32| value.into())?),
        (TypeChar::Uint, 8) => Numbers::F64(data.convert(|value: u64| value as f64)?),
        (TypeChar::Bool, 1) => Numbers::F64(data.convert(|value: bool| value.into())?),
        (TypeChar::Complex, _) => bail!("the array is complex, and trifactor factors real matrices"),
        _ => bail!("the type `{element}` is not supported; save floats of up to 64 bits, or integers"),
    })
}

/// The part of a file after its header.
struct Data<R: Read> {
    file: NpyFile<R>,
    bytes: usize,
}

impl<R: Read> Data<R> {
    fn convert<Stored: Deserialize, T>(self, convert: impl Fn(Stored) -> T) -> Result<ArrayD<T>> {
        let shape: Vec<usize> = self.file.shape().iter().map(|&length| length as usize).collect();
        let declared = shape.iter().fold(size_of::<Stored>() as f64, |bytes, &length| bytes * length as f64);
        ensure!(
            declared == self.bytes as f64,
            "the file is {}: its header declares {} values in {declared:.0} bytes, and {} follow",
            if declared > self.bytes as f64 { "truncated" } else { "longer than one array" },
            dimensions(&shape),
            self.bytes,
        );
        let by_columns = self.file.order() == Order::Fortran;
        let mut values = Vec::with_capacity(ensure_room::<T>(&shape)?);
        for value in self.file.data()? {
            values.push(convert(value?));
        }
        ArrayD::from_shape_vec(IxDyn(&shape).set_f(by_columns), values).context("the header's shape is too large")
    }
}

/// Writes `array` in C order.
pub fn write<T: AutoSerialize>(out: impl Write, array: ArrayViewD<T>, progress: &Progress) -> io::Result<()> {
    const STRETCH: usize = 1 << 16;
    let shape: Vec<u64> = array.shape().iter().map(|&length| length as u64).collect();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    for (index, value) in array.iter().enumerate() {
        writer.push(value)?;
        if index % STRETCH == 0 {
            progress.reach(index);
        }
    }
    writer.finish()
}
