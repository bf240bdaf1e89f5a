"""Products of Householder reflectors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .matrices import (
    triangle,
    turned,
)
from .rule import Context, Derivatives, Rule


class Reflection:
    """Q·C = C − V·W, where (I + D·S)·W = D·Vᵀ·C, D = diag(tau), and S is VᵀV above its diagonal, or for Qᵀ below it.

    Nothing is divided by tau or by 1 − tau·vᵀv, so the derivatives hold for any tau.
    """

    def __init__(self, call: Context, h: Tensor, tau: Tensor, c: Tensor, upper: bool) -> None:
        self.call, self.tau, self.c, self.upper, self.columns = call, tau, c, upper, h.shape[-1]
        self.v = self._below_diagonal(h) + torch.eye(h.shape[-2], tau.shape[-2], dtype=h.dtype, device=h.device)
        self.s = triangle(call.times(self.v.mT, self.v), upper, strict=True)
        projected = call.times(self.v.mT, c)
        self.w = self._divided(tau * projected)
        #: W before its rows are scaled by tau.
        self.unscaled = projected - call.times(self.s, self.w)

    def backward(self, d_product: Tensor) -> Derivatives:
        """The gradients of the reflectors and of tau."""
        times, v, w = self.call.times, self.v, self.w
        z = self._divided(times(v.mT, d_product), transposed=True)
        d_s = triangle(times(self.tau * z, w.mT), self.upper, strict=True)
        d_v = times(v, d_s + d_s.mT) - times(d_product, w.mT) - times(self.c, (self.tau * z).mT)
        return pad(d_v.tril(-1), (0, self.columns - v.shape[-1])), -(z * self.unscaled).sum(-1, keepdim=True)

    def forward(self, d_h: Tensor, d_tau: Tensor) -> Tensor:
        """The tangent of the product, for a constant C."""
        times, v, w, d_v = self.call.times, self.v, self.w, self._below_diagonal(d_h)
        half = times(d_v.mT, v)
        d_s = triangle(half + half.mT, self.upper, strict=True)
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
        reflection = Reflection(call, h, tau, turned(c, right), upper=transposed == right)
        return *reflection.backward(turned(d_product, right)), d_c

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        h, tau, c, _, d_h, d_tau, d_c = tensors
        transposed, right = call.settings.transposed, call.settings.right
        reflection = Reflection(call, h, tau, turned(c, right), upper=transposed == right)
        return (call.again("apply_q", h, tau, d_c) + turned(reflection.forward(d_h, d_tau), right),)
