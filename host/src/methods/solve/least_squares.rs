//! Least squares by QR.

use super::{rank, triangular};
use crate::methods::qr;
use crate::plan::{Builder, MatrixCopy, Operand, Part, poison};
use crate::{Real, Result};
use kernels_gpu::entry::Grid;
use kernels_gpu::norms;

/// Plans [`Operation::Lstsq`](crate::Operation::Lstsq).
#[doc(alias = "gels")]
pub fn lstsq<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    residuals: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
) -> Result<()> {
    if qr::on_chip::lstsq(plan, [a, b, x, residuals], rcond, status)? {
        return Ok(());
    }
    plan.scoped(|plan| {
        if a.rows < a.columns {
            column_norms(plan, b.nothing(), residuals);
            return least_norm(plan, a, b, x, rcond, status);
        }
        let (r, sides) = qr::reduce(plan, a, b, status)?;
        rank::check(plan, r, rcond, status);
        column_norms(plan, sides.from(a.columns, 0), residuals);
        triangular(plan, r, sides.block(0..a.columns, 0..b.columns), x, true, false)
    })?;
    poison(plan, status, &[x, residuals]);
    Ok(())
}

/// With Aᵀ = Q·R, the solution of least norm is Q·[R⁻ᵀ·B; 0].
fn least_norm<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
) -> Result<()> {
    let (h, tau) = qr::room_for_factors(plan, a.transposed());
    qr::geqrf(plan, a.transposed(), h, tau, status)?;
    let (r, top) = (h.block(0..a.rows, 0..a.rows), x.block(0..a.rows, 0..x.columns));
    MatrixCopy { status: Some(status), ..MatrixCopy::new(Part::All, b, x) }.plan(plan);
    rank::check(plan, r, rcond, status);
    triangular(plan, r.transposed(), top, top, false, false)?;
    qr::apply_q(plan, h, tau, x, x, false)
}

fn column_norms<T: Real>(plan: &mut Builder, a: Operand<T>, norms: Operand<T>) {
    let kernel = plan.instance(norms::instances());
    let grid = Grid::blocks(a.batch * a.columns.div_ceil(norms::COLUMNS as usize));
    plan.launch(kernel, grid, move |at| norms::Arguments { a: at.batch(a), norms: at.batch(norms) });
}
