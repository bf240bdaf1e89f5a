"""The public face of the patch, which does not import torch until it is used."""

from typing import Any, Self

from ._linalg import Precision
from ._native import outputs
from ._settings import Settings


class Patch:
    """A patch of torch that is in force until `undo`, or until the end of the `with` block that holds it."""

    def __init__(self, precision: str, device_type: str) -> None:
        from ._overrides import Overrides

        # A wrong precision is refused here, and not by some library's first factorisation.
        outputs("cholesky", "float32", Settings(precision))
        self._overrides = Overrides.of(device_type)
        self._overrides.hold(self, precision)

    def undo(self) -> None:
        """Gives the calls back to torch, unless another patch is in force. Undoing twice does nothing more."""
        self._overrides.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.undo()


def patch_torch(*, precision: Precision = "full", _device_type: str = "cuda") -> Patch:
    """Sends torch's own QR, Cholesky, triangular and least-squares calls on CUDA tensors to trifactor.

    It holds for every thread and every caller, C++ and compiled code too, until `.undo()` or the end of a `with` block.
    Results keep torch's strides, types and exceptions, and whatever trifactor does not take still goes to torch.
    """
    return Patch(precision, _device_type)
