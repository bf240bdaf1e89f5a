"""Cholesky factorisations. One triangle is read, but the derivatives are those of a function of A's symmetric part."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import (
    columns_in,
    diagonal,
    is_failed_factor,
    lower_half,
    mirrored,
    rows_in,
    split,
    symmetric_part,
    turned,
)
from .rule import Context, Derivatives, Rule, WithStatus

#: A gradient is split in two while the batch times n³ is at least this. A split saves 2.4 flops for each of those, and
#: adds some twenty calls on the host. The number comes from that count, and has not been tuned on a GPU.
LEAST_WORK_TO_SPLIT = 2**32
#: Halves of fewer columns would make poor products.
LEAST_ORDER_TO_SPLIT = 256


def _gradient(call: Context, lower: Tensor, d_lower: Tensor) -> Tensor:
    """The symmetric dA = L⁻ᵀ·mirrored(Lᵀ·dL)·L⁻¹ / 2, in which only dL's lower triangle counts.

    That formula takes 4n³ flops. Undoing the steps of a factorisation in halves skips the zeros, and tends to 5n³/6.
    """
    order = lower.shape[-1]
    work = lower.numel() * order
    # Comparing a symbolic size would tie a compiled graph to the outcome.
    if not isinstance(work, int) or work < LEAST_WORK_TO_SPLIT or order < LEAST_ORDER_TO_SPLIT:
        half = call.run("solve_triangular", lower, mirrored(call.times(lower.mT, d_lower)) / 2, transposed=True)
        return call.run("solve_triangular", lower, half, right=True)
    (first, below, last), (d_first, d_below, d_last) = _blocks(lower), _blocks(d_lower)
    of_last = _gradient(call, last, d_last)
    of_below = call.run("solve_triangular", first, d_below / 2 - call.times(of_last, below), right=True)
    of_first = _gradient(call, first, d_first - 2 * call.times(of_below.mT, below))
    return torch.cat([torch.cat([of_first, of_below.mT], -1), torch.cat([of_below, of_last], -1)], -2)


def _blocks(lower: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The two triangles on the diagonal, and the block between them."""
    # A multiple of 16 keeps the blocks' rows aligned, and the first has whole tiles.
    half = lower.shape[-1] // 32 * 16 or lower.shape[-1] // 2
    return lower[..., :half, :half], lower[..., half:, :half], lower[..., half:, half:]


def _tangent(call: Context, lower: Tensor, d_a: Tensor) -> Tensor:
    """dL = L·X for a symmetric dA, where X is lower triangular and X + Xᵀ = L⁻¹·dA·L⁻ᵀ."""
    half = call.run("solve_triangular", lower, d_a)
    return call.times(lower, lower_half(call.run("solve_triangular", lower, half, transposed=True, right=True)))


class Cholesky(WithStatus):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, _, d_factor, _), upper = tensors, call.settings.upper
        return (_gradient(call, turned(factor, upper), turned(d_factor, upper)),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, _, d_a), upper = tensors, call.settings.upper
        return turned(_tangent(call, turned(factor, upper), symmetric_part(d_a)), upper), None


class CholeskySafe(Cholesky):
    """The factor of A + j·I, at the try that succeeded. A default j is a multiple of A's trace, and moves with it."""

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, jitter, _, d_factor, d_jitter, _), upper = tensors, call.settings.upper
        d_a = _gradient(call, turned(factor, upper), turned(d_factor, upper))
        d_trace = self._rate(call, factor, jitter) * (diagonal(d_a).sum(-1) + d_jitter)
        return (d_a + self._times_identity(d_trace, factor),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (_, factor, jitter, _, d_a), upper = tensors, call.settings.upper
        d_jitter = self._rate(call, factor, jitter) * diagonal(d_a).sum(-1)
        d_shifted = symmetric_part(d_a) + self._times_identity(d_jitter, factor)
        return turned(_tangent(call, turned(factor, upper), d_shifted), upper), d_jitter, None

    def _rate(self, call: Context, factor: Tensor, jitter: Tensor) -> Tensor:
        """The derivative of the jitter by the trace."""
        if call.settings.jitter:
            return torch.zeros_like(jitter)
        trace = factor.square().sum((-2, -1)) - factor.shape[-1] * jitter
        return jitter / torch.where(trace > 0, trace, torch.inf)

    def _times_identity(self, scale: Tensor, like: Tensor) -> Tensor:
        return scale.unsqueeze(-1).expand(like.shape[:-1]).diag_embed()


class CholeskyUpdate(WithStatus):
    """The factor of A = L·Lᵀ ± X·Xᵀ."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        factor, x, updated, info = tensors
        return factor if needed[0] else None, x if needed[1] else None, updated, info

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, updated, _, d_updated, _), upper = tensors, call.settings.upper
        twice = 2 * _gradient(call, turned(updated, upper), turned(d_updated, upper))
        d_factor = turned(call.times(twice, turned(factor, upper).tril()).tril(), upper) if call.needed[0] else None
        return d_factor, call.times(twice, -x if call.settings.downdate else x) if call.needed[1] else None

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, updated, _, d_factor, d_x), upper = tensors, call.settings.upper
        lower, d_lower = (turned(matrix, upper).tril() for matrix in (factor, d_factor))
        half = call.times(d_lower, lower.mT) + call.times(-d_x if call.settings.downdate else d_x, x.mT)
        return turned(_tangent(call, turned(updated, upper), half + half.mT), upper), None


class CholeskyPivoted(Rule):
    """L = C·K⁻ᵀ, where C is the pivoted A's columns up to the rank, and K is L's first rows, the factor of C's.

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
        of_top = call.run("solve_triangular", top, lower_half(call.times(d_lower.mT, lower)), transposed=True)
        d_c = call.run("solve_triangular", top, d_lower - pad(of_top, (0, 0, 0, rows - columns)), right=True)
        back = order.argsort()
        return (symmetric_part(columns_in(back, pad(rows_in(back, d_c), (0, rows - columns)))),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        _, lower, order, rank, d_a = tensors
        columns, (is_kept, top) = lower.shape[-1], self._top(lower, rank)
        d_c = rows_in(order, columns_in(split(order, columns)[0], symmetric_part(d_a)))
        y = call.run("solve_triangular", top, torch.where(is_kept, d_c, 0), transposed=True, right=True)
        z = call.run("solve_triangular", top, torch.where(is_kept.mT, y.narrow(-2, 0, columns), 0))
        return (y - call.times(lower, lower_half(z).mT)).tril(), None, None

    def _top(self, lower: Tensor, rank: Tensor) -> tuple[Tensor, Tensor]:
        """A row that says which columns are within the rank, and K."""
        columns = lower.shape[-1]
        is_kept = torch.arange(columns, device=lower.device) < rank[..., None, None]
        identity = torch.eye(columns, dtype=lower.dtype, device=lower.device)
        return is_kept, torch.where(is_kept.mT, lower.narrow(-2, 0, columns), identity)
