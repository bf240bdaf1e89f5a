"""The operators that derivatives need and the library lacks, made of its operations and of torch's products."""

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


def _product(_run: Run, _settings: Settings, left: Tensor, right: Tensor) -> Tensor:
    """A matrix product as accurate as its type, whatever autocast and the TF32 flags say."""
    if left.dtype == torch.float32 and not _are_products_exact():
        # The flags belong to the whole process, so changing them for a moment would affect other threads.
        return (left.double() @ right.double()).float()
    return torch.matmul(left, right, out=left.new_empty(0))  # Autocast leaves alone a call with `out`.


def _are_products_exact() -> bool:
    try:
        return torch.get_float32_matmul_precision() == "highest"
    except RuntimeError:  # torch has no single answer once a backend's own flag has been set.
        return False


def _pseudo_inverse(run: Run, settings: Settings, a: Tensor) -> Tensor:
    """A⁺ at the rank that `least_norm` gives A, which need not be the rank that it gives Aᵀ."""
    rows, columns = a.shape[-2:]
    if rows <= columns:
        return run("least_norm", (a, torch.eye(rows, dtype=a.dtype, device=a.device)), settings)[0]
    # A⁺ = A⁺·Q·Qᵀ, since Q spans A's columns at any rank. That spares a tall matrix the large identity.
    q, _ = run("qr_reduced", (a,), settings)
    return _product(run, settings, run("least_norm", (a, q), settings)[0], q.mT)


COMPOSITES = {
    "product": Composite(2, _product, lambda left, right: (left[-2], right[-1])),
    "pseudo_inverse": Composite(1, _pseudo_inverse, lambda a: (a[-1], a[-2])),
}
