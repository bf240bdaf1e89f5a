//! The kernels' PTX, which `cargo xtask build-ptx` writes to ptx/ and the build embeds.

use crate::{Error, Result};
use lzma_rust2::XzReader;

/// Each kernel's name and compressed module.
static MODULES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

fn compressed(name: &str) -> Option<&'static [u8]> {
    MODULES.iter().find(|(kernel, _)| *kernel == name).map(|(_, compressed)| *compressed)
}

/// Ranks the kernels by how long they take to compile.
pub fn size(name: &str) -> usize {
    compressed(name).map_or(0, <[u8]>::len)
}

/// The module that holds the kernel `name`, and no other.
pub fn text(name: &str) -> Result<String> {
    let unusable =
        |why| Error::Unavailable(format!("the PTX of {name} is {why}: run `cargo xtask build-ptx` and rebuild"));
    let compressed = compressed(name).ok_or_else(|| unusable("missing"))?;
    std::io::read_to_string(XzReader::new(compressed, false)).map_err(|_| unusable("damaged"))
}
