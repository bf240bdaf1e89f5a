//! Chooses the QR method for a shape.

mod blocked;
pub mod on_chip;
mod wave;

use crate::plan::{Builder, MatrixCopy, Operand, Part, QrMethod, copy, poison};
use crate::{Real, Result};
use blocked::{Factored, PANEL};
use kernels_gpu::qr::blocked::short;
use kernels_gpu::qr::wave::WIDTH;
use wave::Extra;

/// The method that factors `a`, and forms this many columns of its Q. A forced method that cannot yields to the last.
fn choose<T: Real>(plan: &Builder, a: Operand<T>, q_columns: usize, may_be_on_chip: bool) -> QrMethod {
    let allows = |method| plan.tuning.allows(method);
    if allows(QrMethod::Chip) && may_be_on_chip && on_chip::holds(plan, a, q_columns) {
        return QrMethod::Chip;
    }
    // A single panel's Q and R come straight from its tree. The wave would pay for twice as many columns.
    if allows(QrMethod::Tsqr) && a.columns <= PANEL.min(a.rows) && q_columns <= a.columns {
        return QrMethod::Tsqr;
    }
    let is_tall_enough = a.rows > WIDTH as usize || plan.tuning.qr_method.is_some();
    if allows(QrMethod::Wave) && is_tall_enough && wave::holds(plan, a) {
        return QrMethod::Wave;
    }
    QrMethod::Blocked
}

/// Plans [`Operation::Geqrf`](crate::Operation::Geqrf).
pub fn geqrf<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    h: Operand<T>,
    tau: Operand<T>,
    status: Operand<i32>,
) -> Result<()> {
    match choose(plan, a, 0, true) {
        QrMethod::Chip => {
            on_chip::factor(plan, [a, h, tau], status, false, false);
            return Ok(());
        }
        QrMethod::Wave => wave::factor(plan, [a, h, tau], Extra::Nothing, status)?,
        QrMethod::Tsqr | QrMethod::Blocked => _ = blocked::factor(plan, [a, h, tau], status, false)?,
    }
    poison(plan, status, &[h, tau]);
    Ok(())
}

/// Plans [`Operation::Qr`](crate::Operation::Qr).
pub fn explicit<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Option<Operand<T>>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) -> Result<()> {
    let method = choose(plan, a, q.map_or(0, |q| q.columns), true);
    if method == QrMethod::Chip {
        on_chip::factor(plan, [a, r, q.unwrap_or(r.block(0..0, 0..0))], status, true, positive);
        return Ok(());
    }
    if method == QrMethod::Tsqr {
        return blocked::panel::explicit(plan, a, q.unwrap_or(a.nothing()), r, positive, status);
    }
    plan.scoped(|plan| {
        let (h, tau) = room_for_factors(plan, a);
        let signs = positive.then_some(h);
        if method == QrMethod::Wave {
            wave::factor(plan, [a, h, tau], q.map_or(Extra::Nothing, Extra::Q), status)?;
            if let Some(columns) = q.map(Operand::transposed) {
                MatrixCopy { signs, ..MatrixCopy::new(Part::All, columns, columns) }.plan(plan);
            }
        } else {
            let factored = blocked::factor(plan, [a, h, tau], status, q.is_some())?;
            q.map_or(Ok(()), |q| factored.form_q(plan, q, positive))?;
        }
        MatrixCopy { signs, ..MatrixCopy::new(Part::Upper, h, r) }.plan(plan);
        Ok(())
    })?;
    poison(plan, status, &[r, q.unwrap_or(r.nothing())]);
    Ok(())
}

/// Reduces `a`, which is not wide, and `b` by one orthogonal matrix, into workspace of the current scope. It returns a
/// square whose upper triangle is R, and Qᵀ·B, which may lack rows of zeros at its end. It sets `status`.
pub fn reduce<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    status: Operand<i32>,
) -> Result<(Operand<T>, Operand<T>)> {
    let (n, both) = (a.columns, plan.aligned_scratch([a.batch, a.rows, a.columns + b.columns]));
    let method = choose(plan, both, 0, false);
    let (h, sides) = (both.block(0..a.rows, 0..n), both.from(0, n));
    let tau = plan.scratch([a.batch, n, 1]);
    if method == QrMethod::Wave {
        wave::factor(plan, [a, h, tau], Extra::Transformed { sides: b, product: sides }, status)?;
        return Ok((h.block(0..n, 0..n), sides));
    }
    plan.zero(status);
    for (source, target) in [(a, h), (b, sides)] {
        MatrixCopy { status: Some(status), ..MatrixCopy::new(Part::All, source, target) }.plan(plan);
    }
    let reduced = if method == QrMethod::Tsqr {
        let r = plan.scratch([a.batch, both.columns, both.columns]);
        blocked::panel::explicit(plan, both, both.nothing(), r, false, status)?;
        r
    } else {
        blocked::factor_in_place(plan, both, tau, false)?;
        both
    };
    Ok((reduced.block(0..n, 0..n), reduced.from(0, n)))
}

/// Workspace for the H and τ of `a`.
pub fn room_for_factors<T: Real>(plan: &mut Builder, a: Operand<T>) -> (Operand<T>, Operand<T>) {
    (plan.aligned_scratch(a.shape()), plan.scratch([a.batch, a.rows.min(a.columns), 1]))
}

/// Plans [`Operation::ApplyQ`](crate::Operation::ApplyQ).
pub fn apply_q<T: Real>(
    plan: &mut Builder,
    h: Operand<T>,
    tau: Operand<T>,
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
) -> Result<()> {
    if c.rows <= short::MOST_ROWS as usize {
        blocked::apply_short(plan, [h, tau], c, out, transposed);
        return Ok(());
    }
    copy(plan, c, out);
    Factored { h, tau, triangles: None }.apply(plan, out, transposed)
}
