"""The exception for a matrix that fails."""

import sys
from typing import Any

import numpy

from ._native import failure


class _TorchError(RuntimeError):
    """Holds the place of `torch.linalg.LinAlgError` until the program has imported torch."""


class LinAlgError(_TorchError, numpy.linalg.LinAlgError):
    """A matrix is not positive definite, is rank deficient, or is not finite, or its solution overflows.

    Handlers for torch's or NumPy's exception of this name catch it too.
    """


def join_torchs_errors() -> None:
    """Makes `LinAlgError` a subclass of torch's, if torch has been imported."""
    if torch := sys.modules.get("torch"):
        LinAlgError.__bases__ = (torch.linalg.LinAlgError, numpy.linalg.LinAlgError)


def raise_on_failure(caller: str, name: str, info: Any) -> None:
    """Waits for the statuses of the operator `name`, and names the first matrix that failed."""
    if not info.any():
        return
    statuses = info.reshape(-1).tolist()
    failed = [index for index, status in enumerate(statuses) if status]
    where = f"(Batch element {failed[0]}; {len(failed)} of {len(statuses)} failed): " if info.ndim else ""
    join_torchs_errors()
    raise LinAlgError(f"trifactor.{caller}: {where}{failure(name, statuses[failed[0]])}")
