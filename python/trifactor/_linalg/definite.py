"""Cholesky factorisations."""

from .._arguments import accept, also_spelt, deliver
from .._settings import Settings
from .._shortcut import shortcut
from .results import Array, Cholesky, PivotedCholesky, Precision, SafeCholesky


@also_spelt(input="A")
def cholesky(
    A: Array, *, upper: bool = False, jitter: float = 0.0, precision: Precision = "full", out: Array | None = None
) -> Array:
    """The Cholesky factor, as `torch.linalg.cholesky`. Only the chosen triangle is read.

    `jitter` is added to the diagonal first, without a copy of A.

    Waits for the GPU, and raises `LinAlgError` if a matrix is not positive definite.
    """
    library, arrays = accept("cholesky", A=A)
    results = library.compute("cholesky", arrays, Settings(precision, upper, jitter=jitter, checked_by="cholesky"))
    factor: Array = deliver("cholesky", library, results[:1], out)[0]
    return factor


@shortcut("cholesky", Cholesky, input="A")
def cholesky_ex(
    A: Array,
    *,
    upper: bool = False,
    check_errors: bool = False,
    jitter: float = 0.0,
    precision: Precision = "full",
    out: tuple[Array, Array] | None = None,
) -> Cholesky[Array]:
    """The Cholesky factor and LAPACK's `info`, as `torch.linalg.cholesky_ex`, without waiting for the GPU.

    `info` is 0, or the order of the first leading minor that is not positive definite. That factor is NaN.
    """
    library, arrays = accept("cholesky_ex", A=A)
    settings = Settings(precision, upper, jitter=jitter, checked_by="cholesky" if check_errors else "")
    results = library.compute("cholesky", arrays, settings)
    return Cholesky(*deliver("cholesky_ex", library, results, out))


def cholesky_safe(
    A: Array,
    *,
    upper: bool = False,
    jitter: float | None = None,
    tries: int = 6,
    precision: Precision = "full",
    out: tuple[Array, Array, Array] | None = None,
) -> SafeCholesky[Array]:
    """The Cholesky factor of A + j·I, with each matrix's own j and `info`, without waiting for the GPU.

    j is 0 if that succeeds, or else the first that does of the `tries` values `jitter`, 10·`jitter`, and so on. By
    default `jitter` is ε times the mean of the matrix's diagonal. If none succeeds, `info` is that of the last.
    """
    library, arrays = accept("cholesky_safe", A=A)
    settings = Settings(precision, upper, jitter=0.0 if jitter is None else jitter, tries=tries)
    return SafeCholesky(*deliver("cholesky_safe", library, library.compute("cholesky_safe", arrays, settings), out))


def cholesky_pivoted(
    A: Array,
    *,
    tol: float | None = None,
    max_rank: int | None = None,
    precision: Precision = "full",
    out: tuple[Array, Array, Array] | None = None,
) -> PivotedCholesky[Array]:
    """A[P][:, P] ≈ L·Lᴴ, and the rank, from the lower triangle of a semidefinite A, without waiting for the GPU.

    It stops when no diagonal entry that is left exceeds `tol`, by default n·ε/2 times A's largest, or after `max_rank`
    columns. L has `max_rank` columns, or n if that is fewer, and those beyond the rank are zero.

    Input that is not finite gives NaN and the rank 0.
    """
    library, arrays = accept("cholesky_pivoted", A=A)
    results = library.compute("cholesky_pivoted", arrays, Settings(precision, tolerance=tol, max_rank=max_rank))
    return PivotedCholesky(*deliver("cholesky_pivoted", library, results, out))


def cholesky_update(
    L: Array,
    X: Array,
    *,
    upper: bool = False,
    downdate: bool = False,
    precision: Precision = "full",
    out: tuple[Array, Array] | None = None,
) -> Cholesky[Array]:
    """The factor of L·Lᴴ + X·Xᴴ, or with `downdate` of L·Lᴴ − X·Xᴴ, and `info`, without waiting for the GPU.

    X has as many rows as L, and may be one vector. With `upper`, L may be the R of a QR factorisation, and the rows of
    Xᴴ are then added to its matrix, or taken from it. An update accepts any diagonal.

    `info` is 0; or the order of the first leading minor that a downdate leaves not positive definite; or -1 if the
    input is not finite; or -2 if the result overflows. Unless it is 0, that factor is NaN.
    """
    library, (factor, x) = accept("cholesky_update", "X", L=L, X=X)
    settings = Settings(precision, upper, downdate=downdate)
    results = library.compute("cholesky_update", (factor, x if x.ndim > 1 else x[:, None]), settings)
    return Cholesky(*deliver("cholesky_update", library, results, out))
