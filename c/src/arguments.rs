//! Turns what C passes into the library's types, or says what is wrong with it.

use std::ffi::{CStr, c_char};
use std::str::FromStr;
use trifactor::{DataType, Device, Error, Operation, Options, Result};

/// How a batch of matrices lies in memory. A vector is one column, and a number is 1 x 1.
#[repr(C)]
pub struct Layout {
    /// The number of matrices, of rows and of columns.
    pub shape: [usize; 3],
    /// The steps, in elements, from one matrix, row and column to the next. They may be negative, and in an input zero.
    pub strides: [isize; 3],
}

impl From<&Layout> for trifactor::Layout {
    fn from(layout: &Layout) -> Self {
        trifactor::Layout::strided(layout.shape, layout.strides)
    }
}

impl From<trifactor::Layout> for Layout {
    fn from(layout: trifactor::Layout) -> Self {
        Layout { shape: layout.shape(), strides: layout.strides() }
    }
}

/// # Safety
/// `string` is null, or ends in a zero and outlives the result.
pub unsafe fn text<'a>(name: &str, string: *const c_char) -> Result<&'a str> {
    if string.is_null() {
        return Err(Error::Invalid(format!("{name} is NULL")));
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_str().map_err(|_| Error::Invalid(format!("{name} is not UTF-8")))
}

/// # Safety
/// `first` is null, or the first of `count` values that outlive the result.
pub unsafe fn slice<'a, T>(name: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    match (count, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Error::Invalid(format!("{name} is NULL, and its count is {count}"))),
        // SAFETY: the caller's promise.
        (_, false) => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

pub fn operation(name: &str) -> Result<Operation> {
    Operation::named(name).ok_or_else(|| {
        let names: Vec<_> = Operation::ALL.iter().map(|operation| operation.name()).collect();
        Error::Invalid(format!("there is no operation '{name}': use one of {}", names.join(", ")))
    })
}

pub fn element(name: &str) -> Result<DataType> {
    let found = [DataType::F32, DataType::F64, DataType::C64, DataType::C128]
        .into_iter()
        .find(|element| element.to_string() == name);
    found.ok_or_else(|| {
        Error::Invalid(format!("the element is 'f32', 'f64', 'complex64' or 'complex128', not '{name}'"))
    })
}

pub fn device(name: &str) -> Result<Device> {
    let refusal = || Error::Invalid(format!("the device is 'cuda:N', 'cuda', 'cpu' or 'emulator', not '{name}'"));
    match name.parse() {
        Err(Error::Invalid(_)) => Err(refusal()),
        // The caller would not know which device's memory to pass.
        Ok(_) if name == "auto" => Err(refusal()),
        device => device,
    }
}

/// The library's settings, and the one that chooses how it plans.
pub struct Settings {
    pub options: Options,
    pub in_place: bool,
}

impl FromStr for Settings {
    type Err = Error;

    fn from_str(text: &str) -> Result<Settings> {
        let (mut options, mut in_place) = (Options::new(), false);
        for pair in text.split_whitespace() {
            match pair.split_once('=') {
                Some(("in_place", value)) => {
                    let refusal = |_| Error::Invalid(format!("in_place is true or false, not '{value}'"));
                    in_place = value.parse().map_err(refusal)?;
                }
                Some((name, value)) => options = options.set(name, value)?,
                None => return Err(Error::Invalid(format!("a setting is written name=value, not '{pair}'"))),
            }
        }
        Ok(Settings { options, in_place })
    }
}
