//! Chooses the QR method for a shape.

mod apply;
mod blocked;
pub mod on_chip;
pub mod pivoted;
mod shared;
mod wave;

pub use apply::{apply_q, form_q};

use crate::Element;
use crate::plan::{Builder, MatrixCopy, Measure, Operand, Part, QrMethod, Rescale, Shifts, inspect, poison};
use kernels_gpu::qr::wave::WIDTH;
use kernels_gpu::scaling::Window;
use wave::Extra;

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
    if allows(QrMethod::Chip) && fits_on_chip {
        return QrMethod::Chip;
    }
    // A single panel's Q and R come straight from its tree. The wave would pay for twice as many columns.
    if allows(QrMethod::Tsqr) && is_one_panel {
        return QrMethod::Tsqr;
    }
    let is_tall_enough = a.rows > WIDTH as usize || plan.tuning.qr_method.is_some();
    if allows(QrMethod::Wave) && is_tall_enough && wave::holds(plan, a) {
        return QrMethod::Wave;
    }
    QrMethod::Blocked
}

/// Plans [`Operation::Geqrf`](crate::Operation::Geqrf).
pub fn geqrf<T: Element>(plan: &mut Builder, a: Operand<T>, h: Operand<T>, tau: Operand<T>, status: Operand<i32>) {
    match choose(plan, a, Goal::Factors { q_columns: 0 }) {
        QrMethod::Chip => {
            on_chip::factor(plan, [a, h, tau], status, false, false);
            return;
        }
        QrMethod::Wave => wave::factor(plan, [a, h, tau], Extra::Nothing, status),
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
    let method = choose(plan, a, Goal::Factors { q_columns: q.map_or(0, |q| q.columns) });
    if method == QrMethod::Chip {
        on_chip::factor(plan, [a, r, q.unwrap_or(r.block(0..0, 0..0))], status, true, positive);
        return;
    }
    if method == QrMethod::Tsqr {
        return blocked::panel::explicit(plan, a, q.unwrap_or(a.nothing()), r, positive, status);
    }
    plan.scoped(|plan| {
        // The signs come from H's diagonal, which R would overwrite.
        let r_holds_h = method == QrMethod::Wave && r.shape() == a.shape() && !positive;
        let (h, tau) = if r_holds_h { (r, room_for_tau(plan, a)) } else { room_for_factors(plan, a) };
        let signs = positive.then_some(h);
        if method == QrMethod::Wave {
            wave::factor(plan, [a, h, tau], q.map_or(Extra::Nothing, Extra::Q), status);
            if let Some(columns) = q.map(Operand::transposed) {
                MatrixCopy { signs, ..MatrixCopy::new(Part::All, columns, columns) }.plan(plan);
            }
        } else {
            blocked::factor(plan, [a, h, tau], status);
            if let Some(q) = q {
                form_q(plan, [h, tau], q, positive);
            }
        }
        MatrixCopy { signs, ..MatrixCopy::new(Part::Upper, h, r) }.plan(plan);
    });
    poison(plan, status, &[r, q.unwrap_or(r.nothing())]);
}

/// A least-squares problem after QR. Its columns are still scaled, since R itself may be out of range.
pub struct Reduced<T> {
    /// A square whose upper triangle is R.
    pub r: Operand<T>,
    /// Qᴴ·B, which may lack rows of zeros at its end.
    pub sides: Operand<T>,
    /// Those of A's columns, and those of B's.
    pub shifts: [Shifts; 2],
}

/// Reduces `a`, which is not wide, and `b`, with their `rows` shifted, into workspace of the current scope. It sets
/// `status`.
pub fn reduce<T: Element>(
    plan: &mut Builder,
    [a, b]: [Operand<T>; 2],
    rows: Shifts,
    status: Operand<i32>,
) -> Reduced<T> {
    if a.is_shared() {
        return shared::reduce(plan, [a, b], rows, status);
    }
    let (n, both) = (a.columns, plan.aligned_scratch([a.batch, a.rows, a.columns + b.columns]));
    let (h, sides, tau) = (both.block(0..a.rows, 0..n), both.from(0, n), plan.scratch([a.batch, n, 1]));
    let [of_a, of_b] = [a, b].map(|it| Shifts::new(plan, it.shape(), Window::moderate::<T>()));
    let by_wave = |plan: &mut Builder, a, b| {
        wave::factor(plan, [a, h, tau], Extra::Transformed { sides: b, product: sides, is_careful: true }, status)
    };
    let scale = |plan: &mut Builder, status| {
        for (source, columns, target) in [(a, of_a, h), (b, of_b, sides)] {
            Measure { rows, status, ..Measure::new(source, columns) }.plan_into(plan, target);
        }
    };
    let mut reduced = both;
    match choose(plan, a, Goal::Solution { sides: b.columns }) {
        QrMethod::Wave if rows.exist() => {
            scale(plan, Operand::absent());
            by_wave(plan, h, sides);
        }
        // The wave needs no copy of A, and measuring A would cost a pass. R's diagonal tells as much afterwards.
        QrMethod::Wave => {
            let measured = plan.beside(|plan| {
                of_a.clear(plan);
                Measure::new(b, of_b).plan(plan);
            });
            by_wave(plan, a, b);
            plan.wait_for(&measured);
            let [extreme, _] = inspect(plan, h.block(0..n, 0..n), of_b, status);
            plan.only_if(extreme, |plan| {
                Measure::new(a, of_a).plan_into(plan, h);
                Rescale { source: b, ..Rescale::new(sides, of_b) }.plan(plan);
                by_wave(plan, h, sides)
            });
        }
        QrMethod::Tsqr => {
            scale(plan, Operand::absent());
            reduced = plan.scratch([a.batch, both.columns, both.columns]);
            blocked::panel::explicit(plan, both, both.nothing(), reduced, false, status);
        }
        QrMethod::Chip | QrMethod::Blocked => {
            plan.zero(status);
            scale(plan, status);
            blocked::factor_in_place(plan, both, tau);
        }
    }
    Reduced { r: reduced.block(0..n, 0..n), sides: reduced.from(0, n), shifts: [of_a, of_b] }
}

/// Workspace for the H and τ of `a`.
pub fn room_for_factors<T: Element>(plan: &mut Builder, a: Operand<T>) -> (Operand<T>, Operand<T>) {
    (plan.aligned_scratch(a.shape()), room_for_tau(plan, a))
}

fn room_for_tau<T: Element>(plan: &mut Builder, a: Operand<T>) -> Operand<T> {
    plan.scratch([a.batch, a.rows.min(a.columns), 1])
}
