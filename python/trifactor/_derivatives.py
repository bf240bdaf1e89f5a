"""The derivatives of each operator. They are made of operators, so they can be differentiated again in either mode.

A rule takes the inputs and the outputs, and then `backward` takes the outputs' cotangents and `forward` the inputs'
tangents. Autograd sums gradients over any batch axes that were broadcast. Products go through the operator `product`
and never through `@`, whose precision follows autocast and the TF32 flags.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ._settings import Settings

Derivatives = tuple[Tensor | None, ...]


class Context(NamedTuple):
    """One call, as its rule sees it."""

    compute: Callable[[str, Sequence[Tensor], Settings], Sequence[Tensor]]
    settings: Settings
    #: Which inputs need a gradient.
    needed: Sequence[bool]

    def run(self, name: str, *inputs: Tensor, **settings: Any) -> Tensor:
        """The first output of an operator, at the call's precision."""
        return self.compute(name, inputs, Settings(self.settings.precision, **settings))[0]

    def again(self, name: str, *inputs: Tensor, **changes: Any) -> Tensor:
        """Like `run`, with all the call's settings."""
        return self.compute(name, inputs, self.settings._replace(checked_by="", **changes))[0]

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        return self.run("product", left, right)


class Rule:
    """In each method, `tensors` begins with the inputs and the outputs."""

    #: How many axes the first output has after the batch's.
    result_axes = 2

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        """The inputs and outputs, with None for each that `backward` and `failed` can do without."""
        raise NotImplementedError

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        """Which matrices failed, in this call or in the factorisation that made its input. None if none can have."""
        return None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError


def _triangle(matrix: Tensor, upper: bool, strict: bool = False) -> Tensor:
    return matrix.triu(int(strict)) if upper else matrix.tril(-int(strict))


def _turned(matrix: Tensor, is_turned: bool) -> Tensor:
    return matrix.mT if is_turned else matrix


def _mirrored(matrix: Tensor) -> Tensor:
    """The symmetric matrix with this lower triangle."""
    return matrix.tril() + matrix.tril(-1).mT


def _symmetric_part(matrix: Tensor) -> Tensor:
    return (matrix + matrix.mT) / 2


def _diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(0, -2, -1)


def _is_failed_factor(factor: Tensor) -> Tensor:
    return _diagonal(factor).isnan().any(-1)


def _split(matrix: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    return matrix.narrow(-1, 0, columns), matrix.narrow(-1, columns, matrix.shape[-1] - columns)


class Product(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        left, right, _ = tensors
        return left if needed[1] else None, right if needed[0] else None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        left, right, _, d_product = tensors
        d_left = call.times(d_product, right.mT) if call.needed[0] else None
        return d_left, call.times(left.mT, d_product) if call.needed[1] else None

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        left, right, _, d_left, d_right = tensors
        return (call.times(d_left, right) + call.times(left, d_right),)


class Geqrf(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError("the derivative for 'geqrf' is not implemented: use trifactor.qr")

    forward = backward


class Qr(Rule):
    """The formulas are for a square R. Any further columns of R are Qᵀ times those of A."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return _is_failed_factor(tensors[-1])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dA = (dQ + Q·mirrored(R·dRᵀ − dQᵀ·Q))·R⁻ᵀ."""
        _, q, r, d_q, d_r = tensors
        d_further = []
        if self._is_wide(r):
            (r, further), (d_r, d_rest) = _split(r, q.shape[-1]), _split(d_r, q.shape[-1])
            d_further = [call.times(q, d_rest)]
            d_q = d_q + call.times(q, call.times(further, d_rest.mT))
        product = d_q + call.times(q, _mirrored(call.times(r, d_r.mT) - call.times(d_q.mT, q)))
        d_a = call.run("solve_triangular", r, product, upper=True, transposed=True, right=True)
        return (torch.cat([d_a, *d_further], dim=-1) if d_further else d_a,)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dQ = X − Q·U and dR = U·R, where X = dA·R⁻¹, and U is upper triangular with Qᵀ·X − U skew."""
        _, q, r, d_a = tensors
        is_wide = self._is_wide(r)
        (r, further), (d_a, d_further) = _split(r, q.shape[-1]), _split(d_a, q.shape[-1])
        x = call.run("solve_triangular", r, d_a, upper=True, right=True)
        inner = call.times(q.mT, x)
        u = inner.triu() + inner.tril(-1).mT
        d_r = call.times(u, r)
        if is_wide:
            d_r = torch.cat([d_r, call.times(q.mT, d_further) - call.times(inner - u, further)], dim=-1)
        return x - call.times(q, u), d_r

    def _is_wide(self, r: Tensor) -> bool:
        if r.shape[-2] > r.shape[-1]:
            raise RuntimeError("The QR decomposition is not differentiable when mode='complete' and nrows > ncols.")
        return r.shape[-2] < r.shape[-1]


class QrWithoutQ(Qr):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, d_r = tensors
        q = self._q(call, a, r)
        return super().backward(call, a, q, r, torch.zeros_like(q), d_r)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, r, d_a = tensors
        return super().forward(call, a, self._q(call, a, r), r, d_a)[1:]

    def _q(self, call: Context, a: Tensor, given: Tensor) -> Tensor:
        q, r = call.compute("qr_reduced", (a,), call.settings)
        # Another method may have chosen other signs for R's rows.
        agrees = (_diagonal(given) < 0) == (_diagonal(r) < 0)
        return torch.where(agrees.unsqueeze(-2), q, -q)


class Reflection:
    """Q·C = C − V·W, where (I + D·S)·W = D·Vᵀ·C, D = diag(tau), and S is VᵀV above its diagonal, or for Qᵀ below it.

    Nothing is divided by tau or by 1 − tau·vᵀv, so the derivatives hold for any tau.
    """

    def __init__(self, call: Context, h: Tensor, tau: Tensor, c: Tensor, upper: bool) -> None:
        self.call, self.tau, self.c, self.upper, self.columns = call, tau, c, upper, h.shape[-1]
        self.v = self._below_diagonal(h) + torch.eye(h.shape[-2], tau.shape[-2], dtype=h.dtype, device=h.device)
        self.s = _triangle(call.times(self.v.mT, self.v), upper, strict=True)
        projected = call.times(self.v.mT, c)
        self.w = self._divided(tau * projected)
        #: W before its rows are scaled by tau.
        self.unscaled = projected - call.times(self.s, self.w)

    def backward(self, d_product: Tensor) -> Derivatives:
        """The gradients of the reflectors and of tau."""
        times, v, w = self.call.times, self.v, self.w
        z = self._divided(times(v.mT, d_product), transposed=True)
        d_s = _triangle(times(self.tau * z, w.mT), self.upper, strict=True)
        d_v = times(v, d_s + d_s.mT) - times(d_product, w.mT) - times(self.c, (self.tau * z).mT)
        return pad(d_v.tril(-1), (0, self.columns - v.shape[-1])), -(z * self.unscaled).sum(-1, keepdim=True)

    def forward(self, d_h: Tensor, d_tau: Tensor) -> Tensor:
        """The tangent of the product, for a constant C."""
        times, v, w, d_v = self.call.times, self.v, self.w, self._below_diagonal(d_h)
        half = times(d_v.mT, v)
        d_s = _triangle(half + half.mT, self.upper, strict=True)
        d_w = self._divided(d_tau * self.unscaled + self.tau * (times(d_v.mT, self.c) - times(d_s, w)))
        return -times(d_v, w) - times(v, d_w)

    def _below_diagonal(self, h: Tensor) -> Tensor:
        return h.narrow(-1, 0, self.tau.shape[-2]).tril(-1)

    def _divided(self, sides: Tensor, transposed: bool = False) -> Tensor:
        settings = {"upper": self.upper, "transposed": transposed, "unit_diagonal": True}
        return self.call.run("solve_triangular", self.tau * self.s, sides, **settings)


class HouseholderProduct(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return *tensors[:2], None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return tensors[1].isnan().any((-2, -1))

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, _, d_q = tensors
        return self._of_identity(call, h, tau).backward(d_q)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, _, d_h, d_tau = tensors
        return (self._of_identity(call, h, tau).forward(d_h, d_tau),)

    def _of_identity(self, call: Context, h: Tensor, tau: Tensor) -> Reflection:
        return Reflection(call, h, tau, torch.eye(*h.shape[-2:], dtype=h.dtype, device=h.device), upper=True)


class ApplyQ(HouseholderProduct):
    """A product from the right is the transpose of one from the left."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        h, tau, c, _ = tensors
        return h, tau, c if needed[0] or needed[1] else None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, c, _, d_product = tensors
        transposed, right = call.settings.transposed, call.settings.right
        d_c = call.again("apply_q", h, tau, d_product, transposed=not transposed) if call.needed[2] else None
        if not (call.needed[0] or call.needed[1]):
            return None, None, d_c
        reflection = Reflection(call, h, tau, _turned(c, right), upper=transposed == right)
        return *reflection.backward(_turned(d_product, right)), d_c

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, c, _, d_h, d_tau, d_c = tensors
        transposed, right = call.settings.transposed, call.settings.right
        reflection = Reflection(call, h, tau, _turned(c, right), upper=transposed == right)
        return (call.again("apply_q", h, tau, d_c) + _turned(reflection.forward(d_h, d_tau), right),)


class WithStatus(Rule):
    """An operator whose last output is `info`."""

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return None if call.settings.checked_by else tensors[-1] != 0


class Lstsq(WithStatus):
    """X = A⁺·B, and every product with the pseudo-inverse or its transpose is another least-squares solve."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        a, b, x, _, info = tensors
        is_tall = a.shape[-2] > a.shape[-1]
        return a, b if is_tall else None, x if is_tall or needed[0] else None, None, info

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, b, x, _, _, d_x, d_squares, _ = tensors
        times, d_b = call.times, self._divided(call, a.mT, d_x)
        if a.shape[-2] > a.shape[-1]:
            residual = b - times(a, x)
            whole = d_b + 2 * residual * d_squares.unsqueeze(-2)
            d_a = times(residual, self._divided(call, a, d_b).mT) - times(whole, x.mT) if call.needed[0] else None
            return d_a, whole
        if not call.needed[0]:
            return None, d_b
        return times(self._divided(call, a.mT, x), (d_x - times(a.mT, d_b)).mT) - times(d_b, x.mT), d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, b, x, squares, _, d_a, d_b = tensors
        times = call.times
        change = d_b - times(d_a, x)
        if a.shape[-2] > a.shape[-1]:
            residual = b - times(a, x)
            d_x = self._divided(call, a, change + self._divided(call, a.mT, times(d_a.mT, residual)))
            return d_x, 2 * (residual * change).sum(-2), None
        turn = times(d_a.mT, self._divided(call, a.mT, x))
        return turn + self._divided(call, a, change - times(a, turn)), torch.zeros_like(squares), None

    def _divided(self, call: Context, matrix: Tensor, sides: Tensor) -> Tensor:
        return call.run("lstsq", matrix, sides, rcond=0.0)


class Cholesky(WithStatus):
    """Though one triangle is read, the derivatives are those of a function of the symmetric part of A."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return None, *tensors[1:]

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dA = L⁻ᵀ·mirrored(Lᵀ·dL)·L⁻¹ / 2."""
        _, factor, _, d_factor, _ = tensors
        lower, d_lower = _turned(factor, call.settings.upper), _turned(d_factor, call.settings.upper)
        half = call.run("solve_triangular", lower, _mirrored(call.times(lower.mT, d_lower)) / 2, transposed=True)
        return (call.run("solve_triangular", lower, half, right=True),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        """dL = L·X, where X is lower triangular and X + Xᵀ = L⁻¹·dA·L⁻ᵀ."""
        _, factor, _, d_a = tensors
        lower = _turned(factor, call.settings.upper)
        half = call.run("solve_triangular", lower, _symmetric_part(d_a))
        whole = call.run("solve_triangular", lower, half, transposed=True, right=True)
        return _turned(call.times(lower, (whole.tril() + whole.tril(-1)) / 2), call.settings.upper), None


class Solve(WithStatus):
    """A function of the symmetric part of A, as it would be through `cholesky`."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        a, _, x, info = tensors
        return a, None, x if needed[0] else None, info

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, _, x, _, d_x, _ = tensors
        d_b = call.again("solve", a, d_x)
        return -_symmetric_part(call.times(d_b, x.mT)) if call.needed[0] else None, d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        a, _, x, _, d_a, d_b = tensors
        return call.again("solve", a, d_b - call.times(_symmetric_part(d_a), x)), None


class SolveTriangular(Rule):
    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        a, _, x = tensors
        return a, None, x if needed[0] else None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return None if call.settings.unit_diagonal else _is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (a, _, x, d_x), settings = tensors, call.settings
        d_b = call.again("solve_triangular", a, d_x, transposed=not settings.transposed)
        if not call.needed[0]:
            return None, d_b
        d_a = -(call.times(x.mT, d_b) if settings.right else call.times(d_b, x.mT))
        return _triangle(_turned(d_a, settings.transposed), settings.upper, settings.unit_diagonal), d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (a, _, x, d_a, d_b), settings = tensors, call.settings
        d_a = _turned(_triangle(d_a, settings.upper, settings.unit_diagonal), settings.transposed)
        change = d_b - (call.times(x, d_a) if settings.right else call.times(d_a, x))
        return (call.again("solve_triangular", a, change),)


class CholeskySolve(SolveTriangular):
    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, _, x, d_x), times = tensors, call.times
        d_b = call.again("cholesky_solve", factor, d_x)
        if not call.needed[0]:
            return None, d_b
        lower = _turned(factor, call.settings.upper).tril()
        d_lower = -(times(d_b, times(x.mT, lower)) + times(x, times(d_b.mT, lower))).tril()
        return _turned(d_lower, call.settings.upper), d_b

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        (factor, _, x, d_factor, d_b), times = tensors, call.times
        lower, d_lower = (_turned(matrix, call.settings.upper).tril() for matrix in (factor, d_factor))
        change = d_b - times(d_lower, times(lower.mT, x)) - times(lower, times(d_lower.mT, x))
        return (call.again("cholesky_solve", factor, change),)


class LogDeterminant(Rule):
    result_axes = 0

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        return tensors[0], None

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return _is_failed_factor(tensors[0])

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        factor, _, d_logarithm = tensors
        return (torch.diag_embed(2 * d_logarithm.unsqueeze(-1) / _diagonal(factor)),)

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        factor, _, d_factor = tensors
        return (2 * (_diagonal(d_factor) / _diagonal(factor)).sum(-1),)


RULES: dict[str, Rule] = {
    "product": Product(),
    "geqrf": Geqrf(),
    "qr_reduced": Qr(),
    "qr_complete": Qr(),
    "qr_r": QrWithoutQ(),
    "apply_q": ApplyQ(),
    "householder_product": HouseholderProduct(),
    "lstsq": Lstsq(),
    "cholesky": Cholesky(),
    "solve": Solve(),
    "cholesky_solve": CholeskySolve(),
    "solve_triangular": SolveTriangular(),
    "log_determinant": LogDeterminant(),
}
