//! NumPy's `.npy` files.

use super::{Numbers, dimensions, ensure_room};
use crate::tools::terminal::Progress;
use anyhow::{Context, Result, anyhow, bail, ensure};
use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

/// The first bytes of every file.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Reads floats of 16 or 32 bits as f32, every other real type as f64, and complex numbers as they are.
pub fn read(path: &Path) -> Result<Numbers> {
    let mut file = File::open(path)?;
    let header = read_header(&mut file)?;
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
        (TypeChar::Complex, 8) => Numbers::C64(data.convert(|value| value)?),
        (TypeChar::Complex, 16) => Numbers::C128(data.convert(|value| value)?),
        _ => bail!(
            "the type `{element}` is not supported; save floats of up to 64 bits, complex numbers of up to 128, or integers"
        ),
    })
}

/// Reads the magic bytes, the version, the length of a Python dictionary, and that dictionary.
fn read_header(file: &mut File) -> Result<NpyHeader> {
    /// Far more than the longest shape needs. NumPy too refuses a long header unless it is told to trust it.
    const LONGEST: u64 = 1 << 20;
    let mut read = |count: u64| {
        let mut bytes = Vec::new();
        file.take(count).read_to_end(&mut bytes).map(|_| bytes)
    };
    let opening = read(MAGIC.len() as u64 + 2)?;
    ensure!(!opening.starts_with(b"PK"), "this is a .npz archive; save one of its arrays with numpy.save");
    let Some(version) = opening.strip_prefix(MAGIC) else { bail!("not a .npy file: it lacks NumPy's first bytes") };
    let length = read(if version.first() == Some(&1) { 2 } else { 4 })?;
    let declared = length.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    ensure!(declared <= LONGEST, "the header is damaged: it claims to be {declared} bytes long");
    let mut dictionary = read(declared)?;
    ensure!(declared > 0 && dictionary.len() as u64 == declared, "the file is truncated inside its header");
    modernise(&mut dictionary);
    NpyHeader::from_reader(&[opening, length, dictionary].concat()[..]).map_err(|error| {
        // The parser of the dictionary goes on to draw the place, over several lines.
        let cause = error.to_string().lines().next().unwrap_or("").to_owned();
        match cause.contains("type string") {
            true => anyhow!("the array does not hold numbers of a known type ({cause}); save it as floats"),
            false => anyhow!("the header is damaged: {cause}"),
        }
    })
}

/// Respells what NumPy reads and our parser does not: Python 2's `2L` and `u'shape'`, and the native order, `'=f8'`.
fn modernise(dictionary: &mut [u8]) {
    for index in 1..dictionary.len().saturating_sub(1) {
        dictionary[index] = match dictionary[index - 1..=index + 1] {
            [b'0'..=b'9', b'L', _] | [b'{' | b' ' | b',' | b':', b'u', b'\'' | b'"'] => b' ',
            [b'\'' | b'"', b'=', _] if cfg!(target_endian = "little") => b'<',
            [b'\'' | b'"', b'=', _] => b'>',
            _ => continue,
        };
    }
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
