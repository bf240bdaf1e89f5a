//! Each folder of the library uses only those below it, and the tools reach it as another crate would.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. The small modules that are not listed lie below all of these.
const LAYERS: [&str; 6] = ["tools", "api", "operations", "methods", "device", "plan"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The first segment of each path that starts with `crate::`, outside comments.
fn modules_used(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let first = |path: &str| path.chars().take_while(|&letter| letter.is_lowercase() || letter == '_').collect();
    code.flat_map(|line| line.split("crate::").skip(1).map(first)).filter(|name: &String| !name.is_empty()).collect()
}

#[test]
fn no_folder_reaches_upwards() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host/src");
    for (depth, layer) in LAYERS.into_iter().enumerate() {
        for file in sources(&root.join(layer)) {
            for module in modules_used(&file) {
                let is_allowed = match layer {
                    "tools" => module == "tools" || module == "unstable",
                    _ => module != "unstable" && !LAYERS[..depth].contains(&&*module),
                };
                assert!(is_allowed, "{} uses crate::{module}", file.display());
            }
        }
    }
}
