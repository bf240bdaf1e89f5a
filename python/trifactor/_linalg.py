"""The public calls, with torch's arguments and result tuples.

`precision` is the least accuracy of float32 products on a GPU: "full" (as float32), "split-bf16" (about 16 bits) or
"tf32" (about 11 bits).
"""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ._arguments import accept, also_spelt, deliver
from ._library import Arrays, Library
from ._settings import Settings

__all__ = [
    "cholesky",
    "cholesky_ex",
    "cholesky_logdet",
    "cholesky_solve",
    "geqrf",
    "householder_product",
    "lstsq",
    "lstsq_ex",
    "ormqr",
    "qr",
    "solve_positive_definite",
    "solve_triangular",
]

#: A torch tensor, a CuPy array or a NumPy array.
Array = TypeVar("Array")
Precision = Literal["full", "split-bf16", "tf32"]


class Reflectors(NamedTuple, Generic[Array]):
    a: Array
    tau: Array


class QR(NamedTuple, Generic[Array]):
    Q: Array
    R: Array


class Cholesky(NamedTuple, Generic[Array]):
    L: Array
    info: Array


class Lstsq(NamedTuple, Generic[Array]):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


class LstsqEx(NamedTuple, Generic[Array]):
    solution: Array
    residuals: Array
    info: Array


def geqrf(input: Array, *, precision: Precision = "full", out: tuple[Array, Array] | None = None) -> Reflectors[Array]:
    """Householder QR in LAPACK's compact form, as `torch.geqrf`. Input that is not finite, or overflow, gives NaN."""
    library, arrays = accept("geqrf", input=input)
    return Reflectors(*deliver("geqrf", library, library.compute("geqrf", arrays, Settings(precision)), out))


def qr(
    A: Array,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    precision: Precision = "full",
    out: tuple[Array, Array] | None = None,
) -> QR[Array]:
    """A = Q·R, as `torch.linalg.qr`. With mode "r", Q is empty. Input that is not finite, or overflow, gives NaN."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"trifactor.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    library, arrays = accept("qr", A=A)
    factors = library.compute(f"qr_{mode}", arrays, Settings(precision))
    if mode == "r":
        factors = (_nothing(library, factors[0]), factors[0])
    return QR(*deliver("qr", library, factors, out))


@also_spelt(input2="tau", input3="other")
def ormqr(
    input: Array,
    tau: Array,
    other: Array,
    left: bool = True,
    transpose: bool = False,
    *,
    precision: Precision = "full",
    out: Array | None = None,
) -> Array:
    """The product of `other` and the Q of `geqrf`'s reflectors, or its transpose, as `torch.ormqr`."""
    library, (h, scales, c) = accept("ormqr", "tau", input=input, tau=tau, other=other)
    settings = Settings(precision, transposed=transpose, right=not left)
    product: Array = deliver("ormqr", library, library.compute("apply_q", (h, scales[..., None], c), settings), out)[0]
    return product


@also_spelt(input="A")
def householder_product(A: Array, tau: Array, *, precision: Precision = "full", out: Array | None = None) -> Array:
    """The first columns of the Q of `geqrf`'s reflectors, as many as A has, as `torch.linalg.householder_product`."""
    library, (h, scales) = accept("householder_product", "tau", A=A, tau=tau)
    if h.ndim > 2 and scales.ndim > 1 and h.shape[:-2] != scales.shape[:-1]:
        shapes = f"{tuple(h.shape)} and {tuple(scales.shape)}"
        raise RuntimeError(f"trifactor.householder_product: A and tau must have the same batch axes, but are {shapes}")
    results = library.compute("householder_product", (h, scales[..., None]), Settings(precision))
    q: Array = deliver("householder_product", library, results, out)[0]
    return q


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


@also_spelt(input="A")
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


@also_spelt(input="B", input2="L")
def cholesky_solve(
    B: Array, L: Array, upper: bool = False, *, precision: Precision = "full", out: Array | None = None
) -> Array:
    """Solves A·X = B, given the Cholesky factor of A, as `torch.cholesky_solve`. B may be one vector."""
    library, arrays = accept("cholesky_solve", "B", L=L, B=B)
    results = _solved(library, "cholesky_solve", arrays, Settings(precision, upper))
    solution: Array = deliver("cholesky_solve", library, results, out)[0]
    return solution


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
    is_vector, settings = _is_vector(a, b), Settings(precision, upper, jitter=jitter, checked_by=caller)
    x, _ = library.compute("solve", (a, b[..., None] if is_vector else b), settings)
    solution: Array = deliver(caller, library, (x[..., 0] if is_vector else x,), out)[0]
    return solution


@also_spelt(input="A")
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


@also_spelt(input="A", b="B")
def lstsq(
    A: Array,
    B: Array,
    rcond: float | None = None,
    *,
    driver: Literal["gels"] | None = None,
    precision: Precision = "full",
    out: tuple[Array, Array, Array, Array] | None = None,
) -> Lstsq[Array]:
    """Least squares by QR, as `torch.linalg.lstsq` with the driver "gels". A wide A gives the least-norm solution.

    `residuals` holds squared norms, and is empty unless A is tall. As in torch, the square of a huge norm is infinite,
    which is no failure. `rank` and `singular_values` are always empty.

    Waits for the GPU. Unlike torch, raises `LinAlgError` if the condition of a matrix, with its columns scaled to unit
    norm, passes `1 / rcond`. The default is a small multiple of the rounding error of `precision`. A negative
    `rcond`, such as NumPy's -1, asks for the default too.
    """
    if driver not in (None, "gels"):
        raise RuntimeError(f"trifactor.lstsq: the only driver is 'gels', not {driver!r}")
    library, (x, residuals, _) = _least_squares("lstsq", A, B, rcond, precision, checked_by="lstsq")
    results = x, residuals, library.empty(x, (0,), library.module.int64), _nothing(library, x)
    return Lstsq(*deliver("lstsq", library, results, out))


@also_spelt(input="A", b="B")
def lstsq_ex(
    A: Array,
    B: Array,
    rcond: float | None = None,
    *,
    precision: Precision = "full",
    out: tuple[Array, Array, Array] | None = None,
) -> LstsqEx[Array]:
    """Like `lstsq`, but returns `info` without waiting for the GPU.

    `info` is 0; or the first j for which the first j columns (rows, if A is wide) are dependent; or -1 if the input is
    not finite; or -2 if a result overflows. Unless it is 0, that matrix's results are NaN.
    """
    return LstsqEx(*deliver("lstsq_ex", *_least_squares("lstsq_ex", A, B, rcond, precision), out))


def _least_squares(
    caller: str, A: Any, B: Any, rcond: float | None, precision: str, checked_by: str = ""
) -> tuple[Library, Arrays]:
    settings = Settings(precision, rcond=None if rcond is not None and rcond < 0 else rcond, checked_by=checked_by)
    library, (a, b) = accept(caller, "B", A=A, B=B)
    is_vector = _is_vector(a, b)
    x, squares, info = library.compute("lstsq", (a, b[..., None] if is_vector else b), settings)
    residuals = squares if a.shape[-2] > a.shape[-1] else _nothing(library, x)
    return library, (x[..., 0] if is_vector else x, residuals, info)


def _solved(library: Library, name: str, arrays: Arrays, settings: Settings) -> Arrays:
    """A solve with a triangle. As in torch, a B of two axes or more holds matrices, whatever the shape of the batch."""
    a, b = arrays
    if b.ndim > 1:
        return library.compute(name, arrays, settings)
    (x,) = library.compute(name, (a, b[None] if settings.right else b[:, None]), settings)
    return (x[..., 0, :] if settings.right else x[..., 0],)


def _is_vector(a: Any, b: Any) -> bool:
    """torch's rule for whether `b` holds vectors."""
    return b.ndim == 1 or b.shape == a.shape[:-1]  # type: ignore[no-any-return]


def _nothing(library: Library, like: Any) -> Any:
    """torch's stand-in for a result that was not computed."""
    return library.empty(like, (0,))
