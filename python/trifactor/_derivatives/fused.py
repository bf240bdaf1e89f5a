"""Backward passes of one native call each, which zeroes the gradients of idle matrices itself.

They cannot be differentiated again, so they serve only where nothing records them.
"""

from collections.abc import Callable

from torch import Tensor

from .._settings import Settings
from .rule import Context, Derivatives


def _cholesky(call: Context, *tensors: Tensor) -> Derivatives:
    _, factor, _, d_factor, _ = tensors
    return (call.run("cholesky_gradient", factor, d_factor, upper=call.settings.upper),)


def _solve_triangular(call: Context, *tensors: Tensor) -> Derivatives:
    a, _, x, d_x = tensors
    settings = Settings(*call.settings[:-2])
    if not call.needed[0]:
        return None, call.compute("sides_gradient", (a, d_x), settings)[0]
    d_b, d_a = call.compute("solve_gradients", (a, d_x, x), settings)
    return d_a, d_b


def _qr(call: Context, _: None, q: Tensor, r: Tensor, d_q: Tensor, d_r: Tensor | None) -> Derivatives:
    """For the usual layer, which uses Q alone. Plain transposes conjugate the whole equation, and so cancel."""
    if d_r is not None or r.shape[-2] != r.shape[-1]:
        return ()
    return (call.run("qr_gradient", r.mT, d_q.mT, q.mT, column_major=True).mT,)


def _householder_product(call: Context, h: Tensor, tau: Tensor, _: None, d_q: Tensor) -> Derivatives:
    d_h, d_tau = call.compute("householder_gradient", (h, tau, d_q), Settings(call.settings.precision))
    return d_h, d_tau.unsqueeze(-1)


#: Each takes the arguments of its rule's `backward`, with None for the cotangent of an unused output. It gives nothing
#: for a case that it leaves to the rule.
FUSED: dict[str, Callable[..., Derivatives]] = {
    "cholesky": _cholesky,
    "solve_triangular": _solve_triangular,
    "qr_reduced": _qr,
    "householder_product": _householder_product,
}
