"""Reverse-mode derivatives. Each is made of differentiable calls, so it can be differentiated again.

A rule takes the inputs, the outputs and the outputs' gradients, and returns the inputs' gradients. Autograd sums those
over any batch axes that were broadcast.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ._settings import Settings

Compute = Callable[[str, Sequence[Tensor], Settings], Sequence[Tensor]]
Gradients = tuple[Tensor | None, ...]


def _triangle(matrix: Tensor, upper: bool, strict: bool = False) -> Tensor:
    return matrix.triu(int(strict)) if upper else matrix.tril(-int(strict))


def _mirrored(matrix: Tensor) -> Tensor:
    """The symmetric matrix with this lower triangle."""
    return matrix.tril() + matrix.tril(-1).mT


def _geqrf(*_: Any) -> Gradients:
    raise NotImplementedError("the derivative for 'geqrf' is not implemented: use trifactor.qr")


def _qr(compute: Compute, settings: Settings, _needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    """For a square R, dA = (dQ + Q·mirrored(R·dRᵀ − dQᵀ·Q))·R⁻ᵀ. Any further columns of R are Qᵀ times those of A."""
    a, q, r, d_q, d_r = tensors
    order = q.shape[-1]
    if order > a.shape[-1]:
        raise RuntimeError("The QR decomposition is not differentiable when mode='complete' and nrows > ncols.")
    d_rest = []
    if order < a.shape[-1]:
        d_rest = [q @ d_r[..., order:]]
        d_q = d_q + a[..., order:] @ d_r[..., order:].mT
        r, d_r = r[..., :order], d_r[..., :order]
    product = d_q + q @ _mirrored(r @ d_r.mT - d_q.mT @ q)
    divide = Settings(settings.precision, upper=True, transposed=True, right=True)
    (d_a,) = compute("solve_triangular", (r, product), divide)
    return (torch.cat([d_a, *d_rest], dim=-1) if d_rest else d_a,)


def _r(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    a, given, d_r = tensors
    q, r = compute("qr_reduced", (a,), settings)
    # Another method may have chosen other signs for R's rows.
    agrees = (given.diagonal(0, -2, -1) < 0) == (r.diagonal(0, -2, -1) < 0)
    d_r = torch.where(agrees[..., None], d_r, -d_r)
    return _qr(compute, settings, needed, a, q, r, torch.zeros_like(q), d_r)


def _apply_q(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    h, tau, _, _, d_product = tensors
    if needed[0] or needed[1]:
        raise NotImplementedError("trifactor.ormqr is differentiable only in `other`: use trifactor.qr")
    return None, None, *compute("apply_q", (h, tau, d_product), settings._replace(transposed=not settings.transposed))


def _householder_product(compute: Compute, settings: Settings, _needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    """Q = I − V·W in its first columns, where (I + D·S)·W = D·Vᵀ, D = diag(tau), and S is VᵀV above its diagonal.

    Nothing is divided by tau or by 1 − tau·vᵀv, so this holds for any tau.
    """
    h, tau, _, d_q = tensors
    (rows, columns), count = h.shape[-2:], tau.shape[-2]
    v = h[..., :count].tril(-1) + torch.eye(rows, count, dtype=h.dtype, device=h.device)
    overlaps, top = (v.mT @ v).triu(1), v[..., :columns, :].mT
    divide = Settings(settings.precision, upper=True, unit_diagonal=True)
    (w,) = compute("solve_triangular", (tau * overlaps, tau * top), divide)
    (z,) = compute("solve_triangular", (tau * overlaps, v.mT @ d_q), divide._replace(transposed=True))
    d_overlaps = (tau * z @ w.mT).triu(1)
    d_v = v @ (d_overlaps + d_overlaps.mT) - d_q @ w.mT - pad((tau * z).mT, (0, 0, 0, rows - columns))
    return pad(d_v.tril(-1), (0, columns - count)), (z * (overlaps @ w - top)).sum(-1, keepdim=True)


def _lstsq(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    """X = A⁺·B, and every product with the pseudo-inverse or its transpose is another least-squares solve."""
    a, b, x, _, _, d_x, d_squares, _ = tensors

    def divided(matrix: Tensor, sides: Tensor) -> Tensor:
        return compute("lstsq", (matrix, sides), Settings(settings.precision, rcond=0.0))[0]

    d_b = divided(a.mT, d_x)
    if a.shape[-2] > a.shape[-1]:
        residual = b - a @ x
        whole = d_b + 2 * residual * d_squares[..., None, :]
        return residual @ divided(a, d_b).mT - whole @ x.mT if needed[0] else None, whole
    return divided(a.mT, x) @ (d_x - a.mT @ d_b).mT - d_b @ x.mT if needed[0] else None, d_b


def _cholesky(compute: Compute, settings: Settings, _needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    """dA = L⁻ᵀ·mirrored(Lᵀ·dL)·L⁻¹ / 2. As in torch, it is symmetric though only one triangle was read."""
    _, factor, _, d_factor, _ = tensors
    lower, d_lower = (factor.mT, d_factor.mT) if settings.upper else (factor, d_factor)
    middle = _mirrored(lower.mT @ d_lower) / 2
    (half,) = compute("solve_triangular", (lower, middle), Settings(settings.precision, transposed=True))
    return tuple(compute("solve_triangular", (lower, half), Settings(settings.precision, right=True)))


def _solve(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    """dB = A⁻¹·dX. dA is the symmetric part of −dB·Xᵀ, as it would be through `cholesky`."""
    a, _, x, _, d_x, _ = tensors
    d_b, _ = compute("solve", (a, d_x), settings._replace(checked_by=""))
    if not needed[0]:
        return None, d_b
    d_a = d_b @ x.mT
    return (d_a + d_a.mT) / -2, d_b


def _cholesky_solve(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    factor, _, x, d_x = tensors
    (d_b,) = compute("cholesky_solve", (factor, d_x), settings)
    if not needed[0]:
        return None, d_b
    lower = (factor.mT if settings.upper else factor).tril()
    d_lower = -(d_b @ (x.mT @ lower) + x @ (d_b.mT @ lower)).tril()
    return d_lower.mT if settings.upper else d_lower, d_b


def _solve_triangular(compute: Compute, settings: Settings, needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    a, _, x, d_x = tensors
    (d_b,) = compute("solve_triangular", (a, d_x), settings._replace(transposed=not settings.transposed))
    if not needed[0]:
        return None, d_b
    d_a = -(x.mT @ d_b if settings.right else d_b @ x.mT)
    return _triangle(d_a.mT if settings.transposed else d_a, settings.upper, settings.unit_diagonal), d_b


def _log_determinant(_compute: Compute, _settings: Settings, _needed: Sequence[bool], *tensors: Tensor) -> Gradients:
    factor, _, d_logarithm = tensors
    return (torch.diag_embed(2 * d_logarithm[..., None] / factor.diagonal(0, -2, -1)),)


GRADIENTS: dict[str, Callable[..., Gradients]] = {
    "geqrf": _geqrf,
    "qr_reduced": _qr,
    "qr_complete": _qr,
    "qr_r": _r,
    "apply_q": _apply_q,
    "householder_product": _householder_product,
    "lstsq": _lstsq,
    "cholesky": _cholesky,
    "solve": _solve,
    "cholesky_solve": _cholesky_solve,
    "solve_triangular": _solve_triangular,
    "log_determinant": _log_determinant,
}
