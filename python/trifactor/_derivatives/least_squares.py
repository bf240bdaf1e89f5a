"""Least squares, with or without weights w, a ridge λ and full rank.

X = S⁺·T, where S is √w·A above √λ·I, and T is √w·B above zeros. The derivative of S⁺ at a constant rank is Golub and
Pereyra's. It has a term in the residual, which is zero if S has full row rank, and one in S's null space, which is
empty if S has full column rank.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import real_products, turned
from .rule import Context, Derivatives, Rule


class Problem:
    """One call's A and B, with its weights and its ridge. Each of those is one column, or None if there is none."""

    def __init__(self, call: Context, any_rank: bool, a: Tensor, b: Tensor, *weighting: Tensor) -> None:
        self.call, self.rows = call, a.shape[-2]
        self.weights, self.ridge = [each if each.shape[-2] else None for each in weighting] or [None, None]
        self.is_ignored = None
        if self.weights is not None:
            # A finite row stays, since the derivative by its weight of zero depends on it.
            is_finite = a.isfinite().all(-1, keepdim=True) & b.isfinite().all(-1, keepdim=True)
            self.is_ignored = (self.weights == 0) & ~is_finite
        self.a, self.b = self.heeded(a), self.heeded(b)
        self.stack = self.padded(self.rooted(self.a))
        if self.ridge is not None:
            identity = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
            self.stack = self.stack + pad(self.ridge.sqrt() * identity, (0, 0, self.rows, 0))
        self.has_residual = any_rank or self.stack.shape[-2] > a.shape[-1]
        self.has_null_space = any_rank or self.stack.shape[-2] < a.shape[-1]
        self.inverse = call.run("pseudo_inverse", self.stack, rcond=call.settings.rcond) if any_rank else None

    def heeded(self, rows: Tensor) -> Tensor:
        return rows if self.is_ignored is None else torch.where(self.is_ignored, 0, rows)

    def weighted(self, rows: Tensor) -> Tensor:
        return rows if self.weights is None else self.weights * rows

    def rooted(self, rows: Tensor) -> Tensor:
        """√w times as many of the rows as A has."""
        rows = rows if self.ridge is None else rows.narrow(-2, 0, self.rows)
        return rows if self.weights is None else self.weights.sqrt() * rows

    def padded(self, rows: Tensor) -> Tensor:
        """The rows, above zeros for those of the ridge."""
        return rows if self.ridge is None else pad(rows, (0, 0, 0, self.a.shape[-1]))

    def divided(self, sides: Tensor, adjoint: bool = False) -> Tensor:
        """S⁺ or its adjoint, times the sides. At full rank that is another least-squares solve."""
        if self.inverse is not None:
            return self.call.times(turned(self.inverse, adjoint), sides)
        return self.call.run("lstsq", turned(self.stack, adjoint), sides, rcond=0.0)


class LeastSquares(Rule):
    """The outputs are X and then, at any rank, the rank, or else the residuals' squared norms and `info`."""

    def __init__(self, any_rank: bool) -> None:
        self.any_rank = any_rank

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        if self.any_rank:
            return *tensors[:-1], None
        a, b, *weighting, x, _, info = tensors
        has_residual = bool(weighting) or a.shape[-2] > a.shape[-1]
        return a, b if has_residual else None, *weighting, x if has_residual or needed[0] else None, None, info

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        if self.any_rank:
            return tensors[-2].isnan().any((-2, -1))
        return None if call.settings.checked_by else tensors[-1] != 0

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        times, count = call.times, len(call.needed)
        problem, x = Problem(call, self.any_rank, *tensors[:count]), tensors[count]
        d_x = tensors[-2 if self.any_rank else -3]
        # The squares are a function of the residual. The ridge alone keeps them from being stationary in X.
        d_squares = None if self.any_rank or not problem.has_residual else tensors[-2].unsqueeze(-2)
        if d_squares is not None and problem.ridge is not None:
            d_x = d_x - 2 * problem.ridge * x * d_squares

        y = problem.divided(d_x, adjoint=True)
        d_b = problem.rooted(y)
        residual = problem.b - times(problem.a, x) if problem.has_residual else None
        if residual is not None and d_squares is not None:
            d_b = d_b + 2 * problem.weighted(residual) * d_squares
        if not (call.needed[0] or any(call.needed[2:])):
            return (None, d_b, None, None)[:count]

        d_a, d_weights, d_ridge = -times(d_b, x.mH), None, None
        if problem.has_null_space:
            d_a = d_a + times(problem.rooted(problem.divided(x, True)), (d_x - times(problem.stack.mH, y)).mH)
        if residual is not None:
            z = problem.divided(y)
            d_a = d_a + times(problem.weighted(residual), z.mH)
            if problem.weights is not None and call.needed[2]:
                change = times(problem.a, z) if d_squares is None else times(problem.a, z) + residual * d_squares
                d_weights = real_products(residual, change).sum(-1, keepdim=True)
            if problem.ridge is not None and call.needed[3]:
                d_ridge = -real_products(z, x).sum(-1, keepdim=True)
        elif problem.weights is not None:
            # Every row is met exactly, so its weight does not matter.
            d_weights = torch.zeros_like(problem.weights)
        return (d_a, d_b, d_weights, d_ridge)[:count]

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        times, count = call.times, len(call.needed)
        problem, x = Problem(call, self.any_rank, *tensors[:count]), tensors[count]
        (d_a, d_b), d_weighting = map(problem.heeded, tensors[-count:][:2]), tensors[-count:][2:]
        change, residual = d_b - times(d_a, x), problem.b - times(problem.a, x)
        sides, d_squares = problem.padded(problem.rooted(change)), 2 * real_products(problem.weighted(residual), change)
        if problem.has_residual:
            push = times(d_a.mH, problem.weighted(residual))
            if problem.weights is not None:
                push = push + times(problem.a.mH, d_weighting[0] * residual)
                d_squares = d_squares + d_weighting[0] * real_products(residual, residual)
            if problem.ridge is not None:
                push = push - d_weighting[1] * x
            sides = sides + problem.divided(push, adjoint=True)
        if problem.has_null_space:
            turn = times(d_a.mH, problem.rooted(problem.divided(x, adjoint=True)))
            d_x = turn + problem.divided(sides - times(problem.stack, turn))
        else:
            d_x = problem.divided(sides)
        if self.any_rank:
            return d_x, None
        of_ridge = 0 if problem.ridge is None else 2 * real_products(problem.ridge * x, d_x).sum(-2)
        return d_x, d_squares.sum(-2) - of_ridge, None


class PseudoInverse(Rule):
    """dP = −P·dA·P + P·Pᴴ·dAᴴ·(I − A·P) + (I − P·A)·dAᴴ·Pᴴ·P.

    A wide A is replaced by its adjoint, so that each square product on the way is of the shorter side.
    """

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        times, is_wide = call.times, tensors[0].shape[-2] < tensors[0].shape[-1]
        a, p, d_p = (turned(tensor, is_wide) for tensor in tensors)
        inner, outer = times(d_p, p.mH), times(d_p.mH, times(p, p.mH))
        d_a = times(p.mH, inner.mH - inner - times(inner.mH, times(p, a))) + outer - times(a, times(p, outer))
        return (turned(d_a, is_wide),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        times, is_wide = call.times, tensors[0].shape[-2] < tensors[0].shape[-1]
        a, p, d_a = (turned(tensor, is_wide) for tensor in tensors)
        inner, outer = times(p, d_a), d_a.mH - times(times(d_a.mH, a), p)
        d_p = times(inner.mH - inner - times(times(p, a), inner.mH), p) + times(times(p, p.mH), outer)
        return (turned(d_p, is_wide),)
