"""The exception for a matrix that fails."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy

from ._native import failure

HAS_TORCH = find_spec("torch") is not None

if HAS_TORCH and not TYPE_CHECKING:
    from torch.linalg import LinAlgError as TorchError
else:
    TorchError = RuntimeError


class LinAlgError(TorchError, numpy.linalg.LinAlgError):
    """A matrix is not positive definite, is rank deficient, or is not finite, or its solution overflows.

    Handlers for torch's or NumPy's exception of this name catch it too.
    """


def raise_on_failure(caller: str, name: str, info: Any) -> None:
    """Waits for the statuses of the operator `name`, and names the first matrix that failed."""
    if not info.any():
        return
    statuses = info.reshape(-1).tolist()
    failed = [index for index, status in enumerate(statuses) if status]
    where = f"(Batch element {failed[0]}; {len(failed)} of {len(statuses)} failed): " if info.ndim else ""
    raise LinAlgError(f"trifactor.{caller}: {where}{failure(name, statuses[failed[0]])}")
