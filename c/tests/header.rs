//! include/trifactor.h is what cbindgen makes of today's source.

use std::{env, fs};

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut header);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write("include/trifactor.h", &header).unwrap();
    }
    assert!(fs::read("include/trifactor.h").unwrap() == header, "run this test with UPDATE_HEADER=1");
}
