//! The QR by strips on the emulator, against the `cpu` device.

use ndarray::{Array2, Axis, s, stack};
use tests::{assert_close, emulator, nearly_dependent, noise};
use trifactor::{Device, Options, QrMode};

/// Each kernel for f64, and more warps and blocks than the rows need.
const TUNINGS: [&str; 5] = ["", "strips.size=1024x", "arch=80,shared=101376", "strips.warps=5", "strips.cluster=3"];

fn by_strips(tuning: &str) -> Options {
    emulator(&format!("qr.method=strips,expect=qr_strips,{tuning}"))
}

fn cpu() -> Options {
    Options::new().device(Device::cpu())
}

#[test]
fn h_and_tau_are_those_of_the_unblocked_method() {
    for (rows, columns) in [(33, 33), (70, 17), (150, 81), (47, 100)] {
        let mut a = noise(rows, columns);
        a.slice_mut(s![1.., 0]).fill(0.0);
        let expected = cpu().geqrf(&a).unwrap();
        for tuning in TUNINGS {
            let found = by_strips(tuning).geqrf(&a).unwrap();
            assert_eq!(found.tau[0], 0.0);
            assert_close(found.h.view(), expected.h.view(), 1e-13);
            assert_close(found.tau.view().insert_axis(Axis(0)), expected.tau.view().insert_axis(Axis(0)), 1e-14);
        }
    }
}

/// The same bits as without Gram matrices show that every panel was refused.
#[test]
fn a_panel_goes_through_its_gram_matrix_only_if_the_guards_hold() {
    let mut heavy_pivot = noise(330, 16);
    heavy_pivot[[0, 0]] = 1e4;
    let refused = [nearly_dependent(330, 16, 1e-3), noise(330, 16) + 1.0, heavy_pivot, noise(150, 16)];
    // Columns are scaled before their Gram matrix is formed.
    let accepted = [noise(330, 32), noise(330, 16) * 1e-130];
    let cases = (accepted.iter().map(|a| (a, true))).chain(refused.iter().map(|a| (a, false)));
    for (a, is_accepted) in cases {
        let expected = cpu().geqrf(a).unwrap();
        for team in ["strips.cluster=1", "strips.cluster=3", "arch=80"] {
            let [found, by_steps] =
                ["", ",qr.gram=false"].map(|gram| by_strips(&format!("{team}{gram}")).geqrf(a).unwrap());
            assert_eq!(found.h != by_steps.h, is_accepted, "{:?} with {team}", a.dim());
            assert_close(found.h.view(), expected.h.view(), 1e-13);
            assert_close(found.tau.view().insert_axis(Axis(0)), expected.tau.view().insert_axis(Axis(0)), 1e-13);
        }
    }
}

#[test]
fn a_cluster_holds_more_rows_than_a_block() {
    let (a, b) = (noise(1100, 70), noise(1100, 3));
    let options = emulator("qr.method=strips,expect=qr_strips_cluster");
    let found = options.qr(&a).unwrap();
    assert_close(found.q.dot(&found.r).view(), a.view(), 3e-15);
    assert_close(found.q.t().dot(&found.q).view(), Array2::eye(70).view(), 3e-15);
    assert_close(options.lstsq(&a, &b).unwrap().x.view(), cpu().lstsq(&a, &b).unwrap().x.view(), 2e-14);
}

#[test]
fn q_is_orthogonal_whatever_the_rank() {
    let equal_columns = noise(90, 1).broadcast((90, 50)).unwrap().to_owned();
    for a in [noise(90, 50), nearly_dependent(90, 50, 0.0), equal_columns, Array2::zeros([90, 50])] {
        for mode in [QrMode::Reduced, QrMode::Complete] {
            let found = by_strips("").mode(mode).positive(true).qr(&a).unwrap();
            assert!(found.r.diag().iter().all(|&entry| entry >= 0.0));
            assert_close(found.q.dot(&found.r).view(), a.view(), 3e-15);
            assert_close(found.q.t().dot(&found.q).view(), Array2::eye(found.q.ncols()).view(), 3e-15);
        }
    }
}

#[test]
fn a_given_q_is_formed_and_applied_both_ways() {
    let (factors, c) = (cpu().geqrf(&noise(100, 37)).unwrap(), noise(100, 45));
    for tuning in TUNINGS {
        let form = |options: Options| options.householder_product(&factors.h, &factors.tau).unwrap();
        assert_close(form(by_strips(tuning)).view(), form(cpu()).view(), 3e-15);
        for transposed in [false, true] {
            let apply =
                |options: Options| options.transposed(transposed).apply_q(&factors.h, &factors.tau, &c).unwrap();
            assert_close(apply(by_strips(tuning)).view(), apply(cpu()).view(), 3e-15);
        }
    }
}

/// The sides begin within a panel, at a panel, and at a strip.
#[test]
fn least_squares_agree_with_the_cpu() {
    for (rows, columns, sides) in [(90, 37, 1), (90, 48, 3), (130, 64, 40)] {
        let (a, b) = (noise(rows, columns), noise(rows, sides));
        let (found, expected) = (by_strips("").lstsq(&a, &b).unwrap(), cpu().lstsq(&a, &b).unwrap());
        assert_close(found.x.view(), expected.x.view(), 2e-14);
        let [found, expected] = [found, expected].map(|fit| fit.residuals.insert_axis(Axis(0)));
        assert_close(found.view(), expected.view(), 3e-15);
    }
}

/// The emulator holds three blocks at once, so strips that started out of order would wait for ever.
#[test]
fn a_failed_matrix_holds_up_no_strip_and_changes_no_neighbour() {
    let (good, mut bad) = (noise(60, 60), noise(60, 60));
    bad[[59, 0]] = f64::NAN;
    let alone = by_strips("").qr(&good).unwrap();
    for seed in 0..3 {
        let found = by_strips(&format!("seed={seed}")).qr(&stack![Axis(0), good, bad, good, good]).unwrap();
        assert_eq!(found.status, [0, -1, 0, 0]);
        assert!(found.q.index_axis(Axis(0), 1).iter().all(|it| it.is_nan()));
        assert!([0, 2, 3].iter().all(|&matrix| found.q.index_axis(Axis(0), matrix) == alone.q));
    }
}

#[test]
fn strips_finish_what_the_blocked_method_begins() {
    let (a, b) = (noise(200, 190), noise(200, 2));
    let options = emulator("qr.method=blocked,qr.wave=140,expect=qr_strips");
    assert_close(options.geqrf(&a).unwrap().h.view(), cpu().geqrf(&a).unwrap().h.view(), 1e-13);
    assert_close(options.lstsq(&a, &b).unwrap().x.view(), cpu().lstsq(&a, &b).unwrap().x.view(), 1e-12);
}
