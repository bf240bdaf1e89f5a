"""Solves, inverses and determinants from a triangle."""

from .._arguments import accept, deliver, holds_vectors
from .._library import Arrays, Library
from .._settings import Settings
from .._shortcut import shortcut
from .results import Array, Precision


@shortcut("cholesky_solve", inputs=2, is_reversed=True, input="B", input2="L")
def cholesky_solve(
    B: Array, L: Array, upper: bool = False, *, precision: Precision = "full", out: Array | None = None
) -> Array:
    """Solves A·X = B, given the Cholesky factor of A, as `torch.cholesky_solve`. B may be one vector."""
    library, arrays = accept("cholesky_solve", "B", L=L, B=B)
    results = _solved(library, "cholesky_solve", arrays, Settings(precision, upper))
    solution: Array = deliver("cholesky_solve", library, results, out)[0]
    return solution


@shortcut("cholesky_inverse", input="L")
def cholesky_inverse(
    L: Array, upper: bool = False, *, precision: Precision = "full", out: Array | None = None
) -> Array:
    """The inverse of A, given its Cholesky factor, as `torch.cholesky_inverse`."""
    library, arrays = accept("cholesky_inverse", L=L)
    results = library.compute("cholesky_inverse", arrays, Settings(precision, upper))
    inverse: Array = deliver("cholesky_inverse", library, results, out)[0]
    return inverse


@shortcut("log_determinant")
def cholesky_logdet(L: Array, *, precision: Precision = "full", out: Array | None = None) -> Array:
    """The natural logarithm of the determinant of A, given its Cholesky factor of either triangle."""
    library, arrays = accept("cholesky_logdet", L=L)
    results = library.compute("log_determinant", arrays, Settings(precision))
    logarithm: Array = deliver("cholesky_logdet", library, results, out)[0]
    return logarithm


def solve_positive_definite(
    A: Array,
    B: Array,
    *,
    upper: bool = False,
    jitter: float = 0.0,
    precision: Precision = "full",
    out: Array | None = None,
) -> Array:
    """Solves (A + jitter·I)·X = B by Cholesky, from one triangle of A. B may hold vectors, as in `torch.linalg.solve`.

    Waits for the GPU, and raises `LinAlgError` if a matrix is not positive definite.
    """
    caller = "solve_positive_definite"
    library, (a, b) = accept(caller, "B", A=A, B=B)
    is_vector, settings = holds_vectors(a, b), Settings(precision, upper, jitter=jitter, checked_by=caller)
    x, _ = library.compute("solve", (a, b[..., None] if is_vector else b), settings)
    solution: Array = deliver(caller, library, (x[..., 0] if is_vector else x,), out)[0]
    return solution


@shortcut("solve_triangular", inputs=2, input="A")
def solve_triangular(
    A: Array,
    B: Array,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    precision: Precision = "full",
    out: Array | None = None,
) -> Array:
    """Solves A·X = B, or X·A = B, for a triangular A, as `torch.linalg.solve_triangular`. B may be one vector."""
    library, arrays = accept("solve_triangular", "B", A=A, B=B)
    settings = Settings(precision, upper, right=not left, unit_diagonal=unitriangular)
    results = _solved(library, "solve_triangular", arrays, settings)
    solution: Array = deliver("solve_triangular", library, results, out)[0]
    return solution


def _solved(library: Library, name: str, arrays: Arrays, settings: Settings) -> Arrays:
    """A solve with a triangle. As in torch, a B of two axes or more holds matrices, whatever the shape of the batch."""
    a, b = arrays
    if b.ndim > 1:
        return library.compute(name, arrays, settings)
    (x,) = library.compute(name, (a, b[None] if settings.right else b[:, None]), settings)
    return (x[..., 0, :] if settings.right else x[..., 0],)
