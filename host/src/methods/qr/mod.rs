//! Chooses the QR method for a shape.

mod apply;
mod blocked;
mod gram;
pub mod on_chip;
pub mod pivoted;
mod plain;
mod reduce;
mod refine;
mod strips;
mod verdict;
mod wave;
pub mod whole;
mod wide;

pub use apply::{apply_q, form_q};
pub use reduce::{Reduced, reduce};
pub use verdict::Verdict;

use crate::Element;
use crate::plan::{Builder, MatrixCopy, Operand, Part, QrMethod, poison};
use kernels_gpu::qr::wave::WIDTH;
use strips::Strips;
use wave::Extra;

/// Up to this many rows, products have full accuracy whatever the precision, which costs no more. The bound on a
/// residual shrinks with the matrix, and the error of a split-bf16 product does not.
const SHORT: usize = 256;

/// Plans `part`, whose products are over so many `rows`.
fn with_accuracy_for(plan: &mut Builder, rows: usize, part: impl FnOnce(&mut Builder)) {
    if rows <= SHORT { plan.exactly(part) } else { part(plan) }
}

/// What a matrix is factored for.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Its factors, with this many columns of Q formed.
    Factors { q_columns: usize },
    /// Least squares with this many right-hand sides.
    Solution { sides: usize },
}

/// The method for `a`. A forced method that cannot take the job yields to the last.
pub fn choose<T: Element>(plan: &Builder, a: Operand<T>, goal: Goal) -> QrMethod {
    let (allows, panel) = (|method| plan.tuning.allows(method), blocked::panel::widest::<T>(plan).min(a.rows));
    let (fits_on_chip, is_one_panel) = match goal {
        Goal::Factors { q_columns } => {
            (on_chip::factors(plan, a, q_columns), a.columns <= panel && q_columns <= a.columns)
        }
        Goal::Solution { sides } => (on_chip::solves(plan, a, sides), a.columns + sides <= panel),
    };
    let may_be_wide = matches!(goal, Goal::Factors { .. }) && allows(QrMethod::Wide);
    let is_wide = may_be_wide && wide::is_very_wide(a);
    // The room for a wide matrix is nearly all padding, which counts once the batch fills the GPU.
    let wastes_chip = is_wide && a.columns > 32 && a.batch > 2 * plan.device.multiprocessors;
    if allows(QrMethod::Chip) && fits_on_chip && !wastes_chip {
        return QrMethod::Chip;
    }
    let sides = if let Goal::Solution { sides } = goal { sides } else { 0 };
    let takes_strips = allows(QrMethod::Strips) && !is_wide && strips::suit(plan, a, sides);
    if takes_strips && a.rows <= most_rows_before_wave(plan, a, goal) {
        return QrMethod::Strips;
    }
    // A single panel's Q and R come straight from its tree. The wave would pay for twice as many columns.
    if allows(QrMethod::Tsqr) && is_one_panel {
        return QrMethod::Tsqr;
    }
    let is_tall_enough = a.rows > WIDTH as usize || plan.tuning.qr_method.is_some();
    if allows(QrMethod::Wave) && is_tall_enough && wave::holds(plan, a) {
        return QrMethod::Wave;
    }
    if takes_strips {
        return QrMethod::Strips;
    }
    if is_wide || (may_be_wide && wide::column_holder(plan, a).is_some()) { QrMethod::Wide } else { QrMethod::Blocked }
}

/// Up to so many rows, strips beat the wave. That pads to whole multiples of 64, and has a multiprocessor to itself.
fn most_rows_before_wave<T>(plan: &Builder, a: Operand<T>, goal: Goal) -> usize {
    let is_padded = a.columns > 32 && 3 * a.columns.next_multiple_of(WIDTH as usize) >= 4 * a.columns;
    match (a.batch >= plan.device.multiprocessors, goal) {
        (true, _) if is_padded => 384,
        (true, _) | (_, Goal::Solution { .. }) => 256,
        (false, Goal::Factors { .. }) => 128,
    }
}

/// Whether `method` is the strips, and `a` is too short for a Gram matrix to beat them.
fn prefers_strips<T>(method: QrMethod, a: Operand<T>) -> bool {
    method == QrMethod::Strips && a.rows < 5 * a.columns
}

/// Plans [`Operation::Geqrf`](crate::Operation::Geqrf).
pub fn geqrf<T: Element>(plan: &mut Builder, a: Operand<T>, h: Operand<T>, tau: Operand<T>, status: Operand<i32>) {
    if whole::suits_factors(plan, a) {
        return whole::factor(plan, [a, h, tau], |plan, [a, h, tau]| geqrf(plan, a, h, tau, status));
    }
    let method = choose(plan, a, Goal::Factors { q_columns: 0 });
    match method {
        QrMethod::Chip => {
            on_chip::factor(plan, [a, h, tau], status, false, false);
            return;
        }
        QrMethod::Wave => wave::factor(plan, [a, h, tau], Extra::Nothing, status),
        QrMethod::Wide => wide::factor(plan, [a, h, tau], status),
        QrMethod::Tsqr | QrMethod::Strips | QrMethod::Blocked
            if gram::suits::<T>(plan, a.rows, [a.columns; 2], prefers_strips(method, a)) =>
        {
            return gram::factor(plan, [a, h, tau], status, |plan, [h, tau]| geqrf(plan, a, h, tau, status));
        }
        QrMethod::Strips => Strips { tau, ..Strips::factoring(a, h, status) }.plan(plan),
        QrMethod::Tsqr | QrMethod::Blocked => blocked::factor(plan, [a, h, tau], status),
    }
    poison(plan, status, &[h, tau]);
}

/// Plans [`Operation::Qr`](crate::Operation::Qr).
pub fn explicit<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Option<Operand<T>>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) {
    if r.rows == a.columns && whole::suits_factors(plan, a) {
        return whole::factor(plan, [a, q.unwrap_or(a.nothing()), r], |plan, [a, formed, r]| {
            explicit(plan, a, q.and(Some(formed)), r, positive, status)
        });
    }
    let method = choose(plan, a, Goal::Factors { q_columns: q.map_or(0, |q| q.columns) });
    if method == QrMethod::Chip {
        on_chip::factor(plan, [a, r, q.unwrap_or(r.block(0..0, 0..0))], status, true, positive);
        return;
    }
    // One launch of a panel kernel, or of the wave, is the sooner done unless the batch fills the GPU.
    let is_one_launch = method == QrMethod::Wave || (method == QrMethod::Tsqr && blocked::panel::is_one_piece(plan, a));
    let is_quick = (is_one_launch && a.batch <= 2 * plan.device.multiprocessors) || prefers_strips(method, a);
    if r.rows == a.columns && gram::suits::<T>(plan, a.rows, [a.columns; 2], is_quick) {
        let formed = q.unwrap_or(a.nothing());
        return gram::explicit(plan, [a, formed, r], positive, status, |plan, [formed, r]| {
            explicit(plan, a, q.and(Some(formed)), r, positive, status)
        });
    }
    if method == QrMethod::Tsqr {
        return blocked::panel::explicit(plan, a, q.unwrap_or(a.nothing()), r, positive, status);
    }
    plan.scoped(|plan| {
        if method == QrMethod::Wide && wide::column_holder(plan, a).is_none() {
            let q = q.unwrap_or_else(|| plan.aligned_scratch(wide::square(a).shape()));
            explicit(plan, wide::square(a), Some(q), wide::square(r), positive, status);
            return wide::finish(plan, [a, q, r], status);
        }
        if method == QrMethod::Strips {
            // The signs come from R's diagonal, which they would change.
            let unsigned = if positive { plan.aligned_scratch(r.shape()) } else { r };
            let (strips, signs) = (Strips::factoring(a, unsigned, status), positive.then_some(unsigned));
            Strips { q: q.unwrap_or(strips.q), ..strips }.plan(plan);
            q.into_iter().for_each(|q| apply::give_signs(plan, q, signs));
            return MatrixCopy { signs, ..MatrixCopy::new(Part::All, unsigned, r) }.plan(plan);
        }
        // The signs come from H's diagonal, which R would overwrite.
        let r_holds_h = method != QrMethod::Blocked && r.shape() == a.shape() && !positive;
        let (h, tau) = if r_holds_h { (r, room_for_tau(plan, a)) } else { room_for_factors(plan, a) };
        let signs = positive.then_some(h);
        if method == QrMethod::Wave {
            wave::factor(plan, [a, h, tau], q.map_or(Extra::Nothing, Extra::Q), status);
            q.into_iter().for_each(|q| apply::give_signs(plan, q, signs));
        } else {
            (if method == QrMethod::Wide { wide::factor } else { blocked::factor })(plan, [a, h, tau], status);
            if let Some(q) = q {
                form_q(plan, [h, tau], q, positive);
            }
        }
        MatrixCopy { signs, ..MatrixCopy::new(Part::Upper, h, r) }.plan(plan);
    });
    poison(plan, status, &[r, q.unwrap_or(r.nothing())]);
}

/// Workspace for the H and τ of `a`.
pub fn room_for_factors<T: Element>(plan: &mut Builder, a: Operand<T>) -> (Operand<T>, Operand<T>) {
    (plan.aligned_scratch(a.shape()), room_for_tau(plan, a))
}

fn room_for_tau<T: Element>(plan: &mut Builder, a: Operand<T>) -> Operand<T> {
    plan.scratch([a.batch, a.rows.min(a.columns), 1])
}
