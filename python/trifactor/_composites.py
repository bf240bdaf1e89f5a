"""The operators that derivatives need and the library lacks, made of its operations."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._library import Shape
from ._settings import Settings

Run = Callable[[str, Sequence[Tensor], Settings], Sequence[Tensor]]


class Composite(NamedTuple):
    """An operator with one row-major output."""

    inputs: int
    #: Takes the function that runs the library's operations, the settings, and the inputs.
    run: Callable[..., Tensor]
    #: The output's rows and columns, from the inputs' shapes.
    shape: Callable[..., Shape]


def _pseudo_inverse(run: Run, settings: Settings, a: Tensor) -> Tensor:
    """A⁺ at the rank that `least_norm` gives A, which need not be the rank that it gives Aᴴ."""
    rows, columns = a.shape[-2:]
    if rows <= columns:
        return run("least_norm", (a, torch.eye(rows, dtype=a.dtype, device=a.device)), settings)[0]
    # A⁺ = A⁺·Q·Qᴴ, since Q spans A's columns at any rank. That spares a tall matrix the large identity.
    q, _ = run("qr_reduced", (a,), settings)
    return run("product", (run("least_norm", (a, q), settings)[0].mH, q.mH), settings)[0]


COMPOSITES = {
    "pseudo_inverse": Composite(1, _pseudo_inverse, lambda a: (a[-1], a[-2])),
}
