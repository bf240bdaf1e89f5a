"""The public calls, with torch's arguments and result tuples.

`precision` is the least accuracy of float32 and complex64 products on a GPU: "full" (as float32), "split-bf16" (about
16 bits) or "tf32" (about 11 bits).
"""

from .definite import cholesky, cholesky_ex, cholesky_pivoted, cholesky_safe, cholesky_update
from .least_squares import lstsq, lstsq_ex
from .orthogonal import geqrf, householder_product, ormqr, qr, qr_pivoted
from .results import QR as QR  # Pickles of the first release look for its tuples here.
from .results import Cholesky as Cholesky
from .results import Lstsq as Lstsq
from .results import LstsqEx as LstsqEx
from .results import Precision as Precision
from .results import Reflectors as Reflectors
from .solves import cholesky_inverse, cholesky_logdet, cholesky_solve, solve_positive_definite, solve_triangular

__all__ = [
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_logdet",
    "cholesky_pivoted",
    "cholesky_safe",
    "cholesky_solve",
    "cholesky_update",
    "geqrf",
    "householder_product",
    "lstsq",
    "lstsq_ex",
    "ormqr",
    "qr",
    "qr_pivoted",
    "solve_positive_definite",
    "solve_triangular",
]
