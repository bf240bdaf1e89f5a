"""QR factorisations."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import (
    columns_in,
    diagonal,
    folded,
    is_failed_factor,
    mirrored,
    split,
)
from .rule import Context, Derivatives, Rule


class Geqrf(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError("the derivative for 'geqrf' is not implemented: use trifactor.qr")

    forward = backward


class Qr(Rule):
    """The formulas are for a square R. Any further columns of R are Qᴴ times those of A."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[-1])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dA = (dQ + Q·mirrored(R·dRᴴ − dQᴴ·Q))·R⁻ᴴ."""
        _, q, r, d_q, d_r = tensors
        d_further = []
        if _is_wide(r):
            (r, further), (d_r, d_rest) = split(r, q.shape[-1]), split(d_r, q.shape[-1])
            d_further = [call.times(q, d_rest)]
            d_q = d_q + call.times(q, call.times(further, d_rest.mH))
        product = d_q + call.times(q, mirrored(call.times(r, d_r.mH) - call.times(d_q.mH, q)))
        d_a = call.run("solve_triangular", r, product, upper=True, adjoint=True, right=True)
        return (torch.cat([d_a, *d_further], dim=-1) if d_further else d_a,)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dQ = X − Q·U and dR = U·R, where X = dA·R⁻¹, and U is upper triangular with Qᴴ·X − U skew-Hermitian."""
        _, q, r, d_a = tensors
        is_wide = _is_wide(r)
        (r, further), (d_a, d_further) = split(r, q.shape[-1]), split(d_a, q.shape[-1])
        x = call.run("solve_triangular", r, d_a, upper=True, right=True)
        inner = call.times(q.mH, x)
        u = folded(inner)
        d_r = call.times(u, r)
        if is_wide:
            d_r = torch.cat([d_r, call.times(q.mH, d_further) - call.times(inner - u, further)], dim=-1)
        return x - call.times(q, u), d_r


class QrWithoutQ(Qr):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, d_r = tensors
        q = _q_of(call, a, r)
        return super().backward(call, a, q, r, torch.zeros_like(q), d_r)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, d_a = tensors
        return super().forward(call, a, _q_of(call, a, r), r, d_a)[1:]


class QrPivoted(Rule):
    """Q is that of the first pivoted columns, and R is Qᴴ times them all, even if the factors are trimmed.

    Column j of Q and row j of R depend only on R's first j pivots, and the formulas keep it so. The factors thus have
    their derivatives up to the rank, whatever lies beyond it.
    """

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return *tensors[:-1], None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[-3])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, q, r, order, _, d_q, d_r, _, _ = tensors
        times, d_r = call.times, d_r.triu()
        d_q = d_q + times(columns_in(order, a), d_r.mH)
        d_first = self._divided(call, d_q - times(q, mirrored(times(d_q.mH, q))), r, adjoint=True)
        d_pivoted = times(q, d_r) + pad(d_first, (0, r.shape[-1] - r.shape[-2]))
        return (columns_in(order.argsort(), d_pivoted),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, q, r, order, _, d_a = tensors
        times, d_pivoted = call.times, columns_in(order, d_a)
        x = self._divided(call, split(d_pivoted, min(r.shape[-2:]))[0], r)
        inner = times(q.mH, x)
        d_q = x - times(q, folded(inner))
        return d_q, (times(q.mH, d_pivoted) + times(d_q.mH, columns_in(order, a))).triu(), None, None

    def _divided(self, call: Context, sides: Tensor, r: Tensor, adjoint: bool = False) -> Tensor:
        _is_wide(r)
        square = split(r, r.shape[-2])[0]
        # A pivot of exactly zero would turn the zeros of unused columns to NaN. Used columns still blow up.
        least = (diagonal(square) == 0).to(r.dtype) * torch.finfo(r.dtype).tiny
        settings = {"upper": True, "right": True, "adjoint": adjoint}
        return call.run("solve_triangular", square + least.diag_embed(), sides, **settings)


class QrPivotedWithoutQ(QrPivoted):
    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, order = tensors[:3]
        q = _q_of(call, columns_in(split(order, r.shape[-2])[0], a), r)
        return super().backward(call, a, q, *tensors[1:4], torch.zeros_like(q), *tensors[4:])

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, order = tensors[:3]
        q = _q_of(call, columns_in(split(order, r.shape[-2])[0], a), r)
        return super().forward(call, a, q, *tensors[1:])[1:]


def _is_wide(r: Tensor) -> bool:
    if r.shape[-2] > r.shape[-1]:
        raise RuntimeError("The QR decomposition is not differentiable when mode='complete' and nrows > ncols.")
    return r.shape[-2] < r.shape[-1]


def _q_of(call: Context, a: Tensor, given: Tensor) -> Tensor:
    """The Q that goes with the `given` R of A."""
    q, r = call.compute("qr_reduced", (a,), call.settings)
    # Another method may have chosen other signs for R's rows.
    agrees = (diagonal(given).real < 0) == (diagonal(r).real < 0)
    return torch.where(agrees.unsqueeze(-2), q, -q)
