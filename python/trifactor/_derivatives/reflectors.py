"""Products of Householder reflectors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import triangle, turned
from .rule import Context, Derivatives, Rule


class Reflection:
    """Q·C = C − V·W, where (I + D·S)·W = D·Vᴴ·C, D = diag(tau), and S is VᴴV above its diagonal.

    For Qᴴ, S is the part below it, and tau is conjugated. Nothing is divided by tau or by 1 − tau·vᴴv, so the
    derivatives hold for any tau.
    """

    def __init__(self, call: Context, h: Tensor, tau: Tensor, c: Tensor, upper: bool) -> None:
        self.call, self.c, self.upper, self.columns = call, c, upper, h.shape[-1]
        self.tau = self._as_applied(tau)
        self.v = self._below_diagonal(h) + torch.eye(h.shape[-2], tau.shape[-2], dtype=h.dtype, device=h.device)
        self.s = triangle(call.times(self.v.mH, self.v), upper, strict=True)
        projected = call.times(self.v.mH, c)
        self.w = self._divided(self.tau * projected)
        #: W before its rows are scaled by tau.
        self.unscaled = projected - call.times(self.s, self.w)

    def backward(self, d_product: Tensor) -> Derivatives:
        """The gradients of the reflectors and of tau."""
        times, v, w = self.call.times, self.v, self.w
        z = self._divided(times(v.mH, d_product), adjoint=True)
        scaled = self.tau.conj() * z
        d_s = triangle(times(scaled, w.mH), self.upper, strict=True)
        d_v = times(v, d_s + d_s.mH) - times(d_product, w.mH) - times(self.c, scaled.mH)
        d_tau = -(z * self.unscaled.conj()).sum(-1, keepdim=True)
        return pad(d_v.tril(-1), (0, self.columns - v.shape[-1])), self._as_applied(d_tau)

    def forward(self, d_h: Tensor, d_tau: Tensor) -> Tensor:
        """The tangent of the product, for a constant C."""
        times, v, w, d_v = self.call.times, self.v, self.w, self._below_diagonal(d_h)
        half = times(d_v.mH, v)
        d_s = triangle(half + half.mH, self.upper, strict=True)
        of_tau = self._as_applied(d_tau) * self.unscaled
        d_w = self._divided(of_tau + self.tau * (times(d_v.mH, self.c) - times(d_s, w)))
        return -times(d_v, w) - times(v, d_w)

    def _as_applied(self, tau: Tensor) -> Tensor:
        return tau if self.upper else tau.conj()

    def _below_diagonal(self, h: Tensor) -> Tensor:
        return h.narrow(-1, 0, self.tau.shape[-2]).tril(-1)

    def _divided(self, sides: Tensor, adjoint: bool = False) -> Tensor:
        settings = {"upper": self.upper, "adjoint": adjoint, "unit_diagonal": True}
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
    """A product from the right is the adjoint of one from the left."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        h, tau, c, _ = tensors
        return h, tau, c if needed[0] or needed[1] else None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, c, _, d_product = tensors
        adjoint, right = call.settings.adjoint, call.settings.right
        d_c = call.again("apply_q", h, tau, d_product, adjoint=not adjoint) if call.needed[2] else None
        if not (call.needed[0] or call.needed[1]):
            return None, None, d_c
        reflection = Reflection(call, h, tau, turned(c, right), upper=adjoint == right)
        return *reflection.backward(turned(d_product, right)), d_c

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, c, _, d_h, d_tau, d_c = tensors
        adjoint, right = call.settings.adjoint, call.settings.right
        reflection = Reflection(call, h, tau, turned(c, right), upper=adjoint == right)
        return (call.again("apply_q", h, tau, d_c) + turned(reflection.forward(d_h, d_tau), right),)
