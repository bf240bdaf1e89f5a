"""Batched QR, Cholesky and least squares on NVIDIA GPUs, under torch.linalg's names.

Every call takes torch tensors, CuPy arrays or NumPy arrays, computes on the device that holds them, and returns
arrays of the same library.
"""

from ._errors import LinAlgError
from ._linalg import (
    cholesky,
    cholesky_ex,
    cholesky_logdet,
    cholesky_solve,
    geqrf,
    lstsq,
    lstsq_ex,
    ormqr,
    qr,
    solve_positive_definite,
    solve_triangular,
)
from ._native import VERSION as __version__

__all__ = [
    "LinAlgError",
    "__version__",
    "cholesky",
    "cholesky_ex",
    "cholesky_logdet",
    "cholesky_solve",
    "geqrf",
    "lstsq",
    "lstsq_ex",
    "ormqr",
    "qr",
    "solve_positive_definite",
    "solve_triangular",
]
