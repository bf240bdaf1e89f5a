"""QR factorisations, and products with their Q."""

from .._arguments import accept, also_spelt, deliver, rcond_of
from .._library import Arrays, Library
from .._settings import Settings
from .._shortcut import shortcut
from .results import QR, Array, Mode, PivotedQR, Precision, Reflectors, nothing


@shortcut("geqrf", Reflectors)
def geqrf(input: Array, *, precision: Precision = "full", out: tuple[Array, Array] | None = None) -> Reflectors[Array]:
    """Householder QR in LAPACK's compact form, as `torch.geqrf`. Input that is not finite, or overflow, gives NaN."""
    library, arrays = accept("geqrf", input=input)
    return Reflectors(*deliver("geqrf", library, library.compute("geqrf", arrays, Settings(precision)), out))


@shortcut("qr_reduced", QR)
def qr(
    A: Array,
    mode: Mode = "reduced",
    *,
    precision: Precision = "full",
    out: tuple[Array, Array] | None = None,
) -> QR[Array]:
    """A = Q·R, as `torch.linalg.qr`. With mode "r", Q is empty. Input that is not finite, or overflow, gives NaN."""
    library, arrays = accept("qr", A=A)
    return QR(*deliver("qr", library, _factors("qr", library, mode, arrays, Settings(precision)), out))


def qr_pivoted(
    A: Array,
    mode: Mode = "reduced",
    *,
    rcond: float | None = None,
    max_rank: int | None = None,
    precision: Precision = "full",
    out: tuple[Array, Array, Array, Array] | None = None,
) -> PivotedQR[Array]:
    """A[:, P] = Q·R, where each column of the order P is the one with the most left in it, and the rank of A.

    `rcond` judges the rank, as in `lstsq`. `max_rank` stops after so many columns, and trims Q and R to that.
    Beyond 256 columns, a pivot may be up to 2% shorter than another column.

    Input that is not finite, or overflow, gives NaN and the rank 0. It does not wait for the GPU.
    """
    library, arrays = accept("qr_pivoted", A=A)
    settings = Settings(precision, rcond=rcond_of(rcond), max_rank=max_rank)
    return PivotedQR(*deliver("qr_pivoted", library, _factors("qr_pivoted", library, mode, arrays, settings), out))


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
    """The product of `other` and the Q of `geqrf`'s reflectors, or its conjugate transpose, as `torch.ormqr`."""
    library, (h, scales, c) = accept("ormqr", "tau", input=input, tau=tau, other=other)
    settings = Settings(precision, adjoint=transpose, right=not left)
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


def _factors(caller: str, library: Library, mode: str, arrays: Arrays, settings: Settings) -> Arrays:
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"trifactor.{caller}: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    results = library.compute(f"{caller}_{mode}", arrays, settings)
    return (nothing(library, results[0]), *results) if mode == "r" else results
