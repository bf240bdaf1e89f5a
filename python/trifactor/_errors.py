"""The exception for a matrix that fails, and its wording."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy

HAS_TORCH = find_spec("torch") is not None

if HAS_TORCH and not TYPE_CHECKING:
    from torch.linalg import LinAlgError as TorchError
else:
    TorchError = RuntimeError


class LinAlgError(TorchError, numpy.linalg.LinAlgError):
    """A matrix is not positive definite, is rank deficient, or is not finite.

    Handlers for torch's or NumPy's exception of this name catch it too.
    """


def raise_on_failure(operation: str, info: Any) -> None:
    """Waits for the statuses, and names the first matrix that failed."""
    if not info.any():
        return
    statuses = info.reshape(-1).tolist()
    failed = [index for index, status in enumerate(statuses) if status]
    status = statuses[failed[0]]
    if status < 0:
        reason = "the input is not finite"
    elif operation == "cholesky":
        reason = f"the input is not positive-definite (the leading minor of order {status} is not positive-definite)"
    else:
        reason = f"A does not have full rank (its first {status} columns, or rows if it is wide, are dependent)"
    where = f"(Batch element {failed[0]}; {len(failed)} of {len(statuses)} failed): " if info.ndim else ""
    raise LinAlgError(f"trifactor.{operation}: {where}{reason}")
