"""Solves, inverses and determinants from a triangle."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .matrices import (
    diagonal,
    hermitian_part,
    is_failed_factor,
    triangle,
    turned,
)
from .rule import Context, Derivatives, Rule, WithStatus


class Solve(WithStatus):
    """A function of the Hermitian part of A, as it would be through `cholesky`."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        a, _, x, info = tensors
        return a, None, x if needed[0] else None, info

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, _, x, _, d_x, _ = tensors
        d_b = call.again("solve", a, d_x)
        return -hermitian_part(call.times(d_b, x.mH)) if call.needed[0] else None, d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, _, x, _, d_a, d_b = tensors
        return call.again("solve", a, d_b - call.times(hermitian_part(d_a), x)), None


class SolveTriangular(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        a, _, x = tensors
        return a, None, x if needed[0] else None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return None if call.settings.unit_diagonal else is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (a, _, x, d_x), settings = tensors, call.settings
        d_b = call.again("solve_triangular", a, d_x, adjoint=not settings.adjoint)
        if not call.needed[0]:
            return None, d_b
        d_a = -(call.times(x.mH, d_b) if settings.right else call.times(d_b, x.mH))
        return triangle(turned(d_a, settings.adjoint), settings.upper, settings.unit_diagonal), d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (a, _, x, d_a, d_b), settings = tensors, call.settings
        d_a = turned(triangle(d_a, settings.upper, settings.unit_diagonal), settings.adjoint)
        change = d_b - (call.times(x, d_a) if settings.right else call.times(d_a, x))
        return (call.again("solve_triangular", a, change),)


class CholeskySolve(SolveTriangular):
    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, _, x, d_x), times = tensors, call.times
        d_b = call.again("cholesky_solve", factor, d_x)
        if not call.needed[0]:
            return None, d_b
        lower = turned(factor, call.settings.upper).tril()
        d_lower = -(times(d_b, times(x.mH, lower)) + times(x, times(d_b.mH, lower))).tril()
        return turned(d_lower, call.settings.upper), d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, _, x, d_factor, d_b), times = tensors, call.times
        lower, d_lower = (turned(matrix, call.settings.upper).tril() for matrix in (factor, d_factor))
        change = d_b - times(d_lower, times(lower.mH, x)) - times(lower, times(d_lower.mH, x))
        return (call.again("cholesky_solve", factor, change),)


class CholeskyInverse(Rule):
    """X = L⁻ᴴ·L⁻¹, so dX = −M − Mᴴ, where M = X·dL·L⁻¹."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, d_x), upper = tensors, call.settings.upper
        sides = call.times(x, d_x + d_x.mH)
        d_lower = -call.run("solve_triangular", turned(factor, upper), sides, adjoint=True, right=True).tril()
        return (turned(d_lower, upper),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, x, d_factor), upper = tensors, call.settings.upper
        sides = call.times(x, turned(d_factor, upper).tril())
        half = call.run("solve_triangular", turned(factor, upper), sides, right=True)
        return (-half - half.mH,)


class LogDeterminant(Rule):
    result_axes = 0

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors[0], None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        factor, _, d_logarithm = tensors
        return (torch.diag_embed(2 * d_logarithm.unsqueeze(-1) / diagonal(factor).conj()),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        factor, _, d_factor = tensors
        return (2 * (diagonal(d_factor) / diagonal(factor)).real.sum(-1),)
