//! How plans are chosen and ordered: tuning, the device's capabilities, branches, conditions and tables.

use std::collections::BTreeSet;
use trifactor::unstable::check::steps;
use trifactor::{Device, Error, Layout, Operation, Options};

fn emulator(tuning: &str) -> Result<Options, Error> {
    Ok(Options::new().device(Device::emulator()).tuning(tuning.parse()?))
}

fn geqrf(tuning: &str, rows: usize, columns: usize) -> Result<String, Error> {
    Ok(emulator(tuning)?.plan::<f32>(Operation::Geqrf, &[Layout::row_major([1, rows, columns])])?.to_string())
}

#[test]
fn every_order_that_the_dependencies_allow_is_right() {
    for seed in 0..32 {
        steps::obeyed(&emulator(&format!("seed={seed}")).unwrap()).unwrap();
    }
}

#[test]
fn a_planted_missing_dependency_is_caught() {
    let outcome = |seed| steps::with_a_missing_dependency(&emulator(&format!("seed={seed}")).unwrap());
    let failures: Vec<_> = (0..32).filter_map(|seed| outcome(seed).err()).collect();
    assert!((8..=24).contains(&failures.len()), "{} of 32 seeds show it", failures.len());
    assert!(failures.iter().all(|failure| failure.to_string().contains("row 2 is wrong")), "{failures:?}");
}

#[test]
fn an_unknown_key_or_value_is_refused_by_name() {
    for (tuning, cause) in [
        ("qr.methd=wave", "`qr.methd` is no tuning key"),
        ("qr.method=wav", "qr.method cannot be `wav`: it takes chip or tsqr or wave or wide or strips or blocked"),
        ("arch=70", "arch cannot be `70`"),
        ("shared=1000", "from 101376 up"),
        ("wave.gram=0", "true or false"),
        ("wave.cluster=3", "wave.cluster cannot be `3`"),
        ("qr.block=16", "from 32 up"),
        ("multiply.parts=0", "from 1 up"),
        ("chip.size=square7", "chip.size cannot be `square7`"),
        ("expect=qr_waev", "expect cannot be `qr_waev`"),
        ("graph", "key=value"),
    ] {
        assert!(matches!(emulator(tuning), Err(Error::Invalid(message)) if message.contains(cause)), "{tuning}");
    }
}

#[test]
fn a_forced_method_that_yields_is_noticed() {
    geqrf("qr.method=wave,expect=qr_wave", 40, 40).unwrap();
    for (tuning, rows) in [("arch=80", 40), ("shared=101376", 40), ("cluster=2,wave.cluster=4", 40), ("", 5121)] {
        let message = geqrf(&format!("qr.method=wave,expect=qr_wave,{tuning}"), rows, 40).unwrap_err().to_string();
        assert!(message.contains("expected to launch qr_wave") && message.contains("qr_panel"), "{message}");
    }
}

#[test]
fn the_wave_takes_only_the_rows_that_the_largest_cluster_holds() {
    for (cluster, blocks) in [(1, 1), (2, 2), (3, 2), (7, 4), (8, 8), (16, 8)] {
        let plan = |rows| geqrf(&format!("cluster={cluster}"), rows, 200).unwrap();
        assert!(plan(640 * blocks).contains(&format!("qr_wave_f16_{blocks}")), "{cluster}");
        let has_other = |rows| ["qr_panel", "qr_strips"].iter().any(|name| plan(rows).contains(name));
        assert!(!has_other(640 * blocks) && has_other(640 * blocks + 1), "{cluster}");
    }
}

#[test]
fn the_docs_describe_every_key_and_no_other() {
    let message = emulator("unknown=1").unwrap_err().to_string();
    let keys: BTreeSet<_> = message.split_once("the keys are ").unwrap().1.split(", ").collect();
    let rows = include_str!("../../docs/tuning.md").lines().filter_map(|line| line.strip_prefix("| `"));
    assert_eq!(BTreeSet::from_iter(rows.map(|row| row.split_once('`').unwrap().0)), keys);
}

#[test]
fn no_two_kernels_share_a_name() {
    let kernels = kernels_gpu::all_kernels();
    assert_eq!(BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.name)).len(), kernels.len());
}
