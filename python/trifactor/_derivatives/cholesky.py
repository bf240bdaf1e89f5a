"""Cholesky factorisations. One triangle is read, but the derivatives are those of a function of A's Hermitian part."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import (
    columns_in,
    diagonal,
    hermitian_part,
    is_failed_factor,
    lower_half,
    real_products,
    rows_in,
    split,
    turned,
)
from .rule import Context, Derivatives, Rule, WithStatus


def _gradient(call: Context, factor: Tensor, d_factor: Tensor) -> Tensor:
    """The Hermitian gradient by A, in which only the factor's own triangle of `d_factor` counts."""
    return call.run("cholesky_gradient", factor, d_factor, upper=call.settings.upper)


def _whitened(call: Context, lower: Tensor, d_a: Tensor) -> Tensor:
    """The lower triangular X with X + Xᴴ = L⁻¹·dA·L⁻ᴴ, for a Hermitian dA."""
    half = call.run("solve_triangular", lower, d_a)
    return lower_half(call.run("solve_triangular", lower, half, adjoint=True, right=True))


def _tangent(call: Context, lower: Tensor, d_a: Tensor) -> Tensor:
    return call.times(lower, _whitened(call, lower, d_a))


class CholeskyGradient(Rule):
    """G = L⁻ᴴ·mirrored(Lᴴ·D)·L⁻¹ / 2, from the lower triangles of L and D."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (*triangles, g, d_g), upper = tensors, call.settings.upper
        (lower, d), d_g = (turned(each, upper).tril() for each in triangles), hermitian_part(d_g)
        x = _whitened(call, lower, d_g)
        of_solves = call.run("solve_triangular", lower, call.times(g, d_g), adjoint=True, right=True)
        return turned((call.times(d, x.mH) - 2 * of_solves).tril(), upper), turned(call.times(lower, x), upper)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        factor, given, g, d_factor, d_given = tensors
        lower, d, d_lower = (turned(each, call.settings.upper).tril() for each in (factor, given, d_factor))
        of_product = call.run("solve_triangular", lower, lower_half(call.times(d_lower.mH, d)), adjoint=True)
        half = call.run("solve_triangular", lower, of_product / 2 - call.times(g, d_lower), right=True)
        return (_gradient(call, factor, d_given) + half + half.mH,)


class Cholesky(WithStatus):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        _, factor, _, d_factor, _ = tensors
        return (_gradient(call, factor, d_factor),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, _, d_a), upper = tensors, call.settings.upper
        return turned(_tangent(call, turned(factor, upper), hermitian_part(d_a)), upper), None


class CholeskySafe(Cholesky):
    """The factor of A + j·I, at the try that succeeded. A default j is a multiple of A's trace, and moves with it."""

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        _, factor, jitter, _, d_factor, d_jitter, _ = tensors
        d_a = _gradient(call, factor, d_factor)
        d_trace = self._rate(call, factor, jitter) * (diagonal(d_a).real.sum(-1) + d_jitter)
        return (d_a + self._times_identity(d_trace, factor),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, jitter, _, d_a), upper = tensors, call.settings.upper
        d_jitter = self._rate(call, factor, jitter) * diagonal(d_a).real.sum(-1)
        d_shifted = hermitian_part(d_a) + self._times_identity(d_jitter, factor)
        return turned(_tangent(call, turned(factor, upper), d_shifted), upper), d_jitter, None

    def _rate(self, call: Context, factor: Tensor, jitter: Tensor) -> Tensor:
        """The derivative of the jitter by the trace."""
        if call.settings.jitter:
            return torch.zeros_like(jitter)
        trace = real_products(factor, factor).sum((-2, -1)) - factor.shape[-1] * jitter
        return jitter / torch.where(trace > 0, trace, torch.inf)

    def _times_identity(self, scale: Tensor, like: Tensor) -> Tensor:
        return scale.unsqueeze(-1).expand(like.shape[:-1]).diag_embed()


class CholeskyUpdate(WithStatus):
    """The factor of A = L·Lᴴ ± X·Xᴴ."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        factor, x, updated, info = tensors
        return factor if needed[0] else None, x if needed[1] else None, updated, info

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, updated, _, d_updated, _), upper = tensors, call.settings.upper
        twice = 2 * _gradient(call, updated, d_updated)
        d_factor = turned(call.times(twice, turned(factor, upper).tril()).tril(), upper) if call.needed[0] else None
        return d_factor, call.times(twice, -x if call.settings.downdate else x) if call.needed[1] else None

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, updated, _, d_factor, d_x), upper = tensors, call.settings.upper
        lower, d_lower = (turned(matrix, upper).tril() for matrix in (factor, d_factor))
        half = call.times(d_lower, lower.mH) + call.times(-d_x if call.settings.downdate else d_x, x.mH)
        return turned(_tangent(call, turned(updated, upper), half + half.mH), upper), None


class CholeskyPivoted(Rule):
    """L = C·K⁻ᴴ, where C is the pivoted A's columns up to the rank, and K is L's first rows, the factor of C's.

    Each matrix has its own rank, so C is padded with zeros, and K with the identity.
    """

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[1])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        _, lower, order, rank, d_lower, _, _ = tensors
        (rows, columns), (is_kept, top) = lower.shape[-2:], self._top(lower, rank)
        d_lower = torch.where(is_kept, d_lower.tril(), 0)
        of_top = call.run("solve_triangular", top, lower_half(call.times(d_lower.mH, lower)), adjoint=True)
        d_c = call.run("solve_triangular", top, d_lower - pad(of_top, (0, 0, 0, rows - columns)), right=True)
        back = order.argsort()
        return (hermitian_part(columns_in(back, pad(rows_in(back, d_c), (0, rows - columns)))),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        _, lower, order, rank, d_a = tensors
        columns, (is_kept, top) = lower.shape[-1], self._top(lower, rank)
        d_c = rows_in(order, columns_in(split(order, columns)[0], hermitian_part(d_a)))
        y = call.run("solve_triangular", top, torch.where(is_kept, d_c, 0), adjoint=True, right=True)
        z = call.run("solve_triangular", top, torch.where(is_kept.mT, y.narrow(-2, 0, columns), 0))
        return (y - call.times(lower, lower_half(z).mH)).tril(), None, None

    def _top(self, lower: Tensor, rank: Tensor) -> tuple[Tensor, Tensor]:
        """A row that says which columns are within the rank, and K."""
        columns = lower.shape[-1]
        is_kept = torch.arange(columns, device=lower.device) < rank[..., None, None]
        identity = torch.eye(columns, dtype=lower.dtype, device=lower.device)
        return is_kept, torch.where(is_kept.mT, lower.narrow(-2, 0, columns), identity)
