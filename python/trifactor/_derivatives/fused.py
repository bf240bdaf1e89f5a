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


#: Each takes the arguments of its rule's `backward`.
FUSED: dict[str, Callable[..., Derivatives]] = {"cholesky": _cholesky, "solve_triangular": _solve_triangular}
