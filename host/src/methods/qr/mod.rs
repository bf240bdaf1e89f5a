//! Chooses the QR method for a shape.
//!
//! Tuning key: `qr.method` forces `blocked`, which takes every job, or `tsqr`, which forms the Q of up to 32 columns
//! straight from its tree and is `blocked` for the rest.

mod blocked;
pub mod on_chip;
mod wave;

use crate::plan::{Builder, Operand, Part, Transfer, copy, poison};
use crate::{Real, Result};
use blocked::{PANEL, Reflectors};
use kernels_gpu::qr::blocked::short;
use wave::Extra;

/// Plans [`Operation::Geqrf`](crate::Operation::Geqrf).
pub fn geqrf<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    h: Operand<T>,
    tau: Operand<T>,
    status: Operand<i32>,
) -> Result<()> {
    if on_chip::geqrf(plan, [a, h, tau], status)? {
        return Ok(());
    }
    if is_one_panel(plan, a)? || !wave::factor(plan, [a, h, tau], Extra::Nothing, status)? {
        blocked::factor(plan, [a, h, tau], status, false)?;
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
    if on_chip::explicit(plan, a, q, r, positive, status)? {
        return Ok(());
    }
    if is_one_panel(plan, a)? && q.is_none_or(|q| q.columns == a.columns) {
        return blocked::panel::explicit(plan, a, q.unwrap_or(a.nothing()), r, positive, status);
    }
    plan.scoped(|plan| {
        let (h, tau) = room_for_factors(plan, a);
        let signs = positive.then_some(h);
        if wave::factor(plan, [a, h, tau], q.map_or(Extra::Nothing, Extra::Q), status)? {
            if let Some(columns) = q.map(Operand::transposed) {
                Transfer { signs, ..Transfer::new(Part::All, columns, columns) }.plan(plan);
            }
        } else {
            let reflectors = blocked::factor(plan, [a, h, tau], status, q.is_some())?;
            q.map_or(Ok(()), |q| reflectors.form_q(plan, q, positive))?;
        }
        Transfer { signs, ..Transfer::new(Part::Upper, h, r) }.plan(plan);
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
    let by_tree = is_one_panel(plan, both)?;
    let (h, sides) = (both.block(0..a.rows, 0..n), both.from(0, n));
    let tau = plan.scratch([a.batch, n, 1]);
    if !by_tree && wave::factor(plan, [a, h, tau], Extra::Transformed { sides: b, product: sides }, status)? {
        return Ok((h.block(0..n, 0..n), sides));
    }
    plan.zero(status);
    for (source, target) in [(a, h), (b, sides)] {
        Transfer { status: Some(status), ..Transfer::new(Part::All, source, target) }.plan(plan);
    }
    let reduced = if by_tree {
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
    Reflectors { h, tau, triangles: None }.apply(plan, out, transposed)
}

/// Whether `a` is taken as one panel, whose Q and R come from its tree. The wave would pay for twice as many columns.
fn is_one_panel<T>(plan: &Builder, a: Operand<T>) -> Result<bool> {
    let allowed = plan.tuning.get::<String>("qr.method")?.is_none_or(|method| method == "tsqr");
    Ok(allowed && a.columns <= PANEL.min(a.rows))
}
