//! Lists the files of ptx/ for `src/ptx.rs` to embed.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = Path::new("ptx");
    // Watching a folder that is absent would rebuild the crate every time.
    println!("cargo::rerun-if-changed={}", if folder.exists() { "ptx" } else { "." });
    let mut rows = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".ptx.xz") {
            rows.push(format!(
                r#"("{name}", include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/{name}.ptx.xz")))"#
            ));
        }
    }
    rows.sort();
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("modules.rs"), format!("&[{}]", rows.join(",\n")))
}
