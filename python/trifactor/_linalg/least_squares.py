"""Least squares."""

import math
from numbers import Real
from typing import Any, Literal

from .._arguments import accept, also_spelt, deliver, holds_vectors, rcond_of
from .._library import Arrays, Library
from .._settings import Settings
from .results import (
    Array,
    Lstsq,
    LstsqEx,
    Precision,
    nothing,
)


@also_spelt(input="A", b="B")
def lstsq(
    A: Array,
    B: Array,
    rcond: float | None = None,
    *,
    driver: Literal["gels", "gelsy"] | None = None,
    weights: Array | None = None,
    ridge: float | Array | None = None,
    precision: Precision = "full",
    out: tuple[Array, Array, Array, Array] | None = None,
) -> Lstsq[Array]:
    """Least squares by QR, as `torch.linalg.lstsq`. A wide A gives the least-norm solution.

    The rank is deficient if the condition of a matrix, with its columns scaled to unit norm, passes `1 / rcond`. The
    default is a small multiple of the rounding error of `precision`. A negative `rcond`, such as NumPy's -1, asks for
    the default too.

    The default driver, "gels", waits for the GPU, and unlike torch raises `LinAlgError` on deficient rank. `residuals`
    holds squared norms, and is empty unless A is tall. As in torch, the square of a huge norm is infinite, which is no
    failure. `rank` is empty.

    The driver "gelsy" gives the least-norm solution at any rank, and `rank`. It does not wait, and input that is not
    finite gives NaN and the rank 0. As in torch, `residuals` is empty. `singular_values` is empty with either driver.

    With `weights`, one for each row, and `ridge`, a number or one for each matrix, each column x of the solution
    minimises Σ wᵢ·|rᵢ|² + ridge·‖x‖². Both are real. A row of weight 0 is ignored, even if it is not finite, and a
    negative weight fails its matrix. `residuals` is weighted, and leaves out the ridge.
    """
    if driver not in (None, "gels", "gelsy"):
        raise RuntimeError(f"trifactor.lstsq: the only drivers are 'gels' and 'gelsy', not {driver!r}")
    if driver == "gelsy":
        settings = Settings(precision, rcond=rcond_of(rcond))
        library, _, (x, rank) = _fit("lstsq", "least_norm", A, B, weights, ridge, settings)
        residuals = nothing(library, x.real)
    else:
        settings = Settings(precision, rcond=rcond_of(rcond), checked_by="lstsq")
        library, is_tall, (x, squares, _) = _fit("lstsq", "lstsq", A, B, weights, ridge, settings)
        residuals, rank = (
            squares if is_tall else nothing(library, squares),
            library.empty(x, (0,), library.module.int64),
        )
    return Lstsq(*deliver("lstsq", library, (x, residuals, rank, nothing(library, residuals)), out))


@also_spelt(input="A", b="B")
def lstsq_ex(
    A: Array,
    B: Array,
    rcond: float | None = None,
    *,
    weights: Array | None = None,
    ridge: float | Array | None = None,
    precision: Precision = "full",
    out: tuple[Array, Array, Array] | None = None,
) -> LstsqEx[Array]:
    """Like `lstsq` with the driver "gels", but returns `info` without waiting for the GPU.

    `info` is 0; or the first j for which the first j columns (rows, if A is wide) are dependent; or -1 if the input is
    not finite, or a weight or ridge is negative; or -2 if a result overflows. Unless it is 0, that matrix's results are
    NaN.
    """
    settings = Settings(precision, rcond=rcond_of(rcond))
    library, is_tall, (x, squares, info) = _fit("lstsq_ex", "lstsq", A, B, weights, ridge, settings)
    return LstsqEx(*deliver("lstsq_ex", library, (x, squares if is_tall else nothing(library, squares), info), out))


def _fit(
    caller: str, name: str, A: Any, B: Any, weights: Any, ridge: Any, settings: Settings
) -> tuple[Library, bool, Arrays]:
    """The arrays' library, whether A is tall, and the outputs of the operator `name` or of its weighted form."""
    if weights is None and ridge is None:
        library, (a, b, *weighting) = accept(caller, "B", A=A, B=B)
    else:
        library, (a, b, *weighting) = _with_weighting(caller, A, B, weights, ridge)
    is_vector = holds_vectors(a, b)
    inputs = a, b[..., None] if is_vector else b, *weighting
    x, *others = library.compute(f"{name}_weighted" if weighting else name, inputs, settings)
    return library, a.shape[-2] > a.shape[-1], (x[..., 0] if is_vector else x, *others)


def _with_weighting(caller: str, A: Any, B: Any, weights: Any, ridge: Any) -> tuple[Library, Arrays]:
    """A and B, and then unless they change nothing the weights and the ridge, as columns. An empty one is absent."""
    given = {"A": A, "B": B}
    if weights is not None:
        given["weights"] = weights
    if isinstance(ridge, Real):
        if not 0 <= float(ridge) < math.inf:
            raise RuntimeError(f"trifactor.{caller}: ridge must be finite and at least 0, but is {ridge}")
    elif ridge is not None:
        given["ridge"] = ridge
    library, accepted = accept(caller, "B", **given)
    arrays = dict(zip(given, accepted, strict=True))
    a, b = arrays["A"], arrays["B"]
    weight_column = ridge_column = absent = library.empty(a.real, (0, 1))
    if weights is not None:
        weight_column = arrays["weights"][..., None]
        if weight_column.shape[-2] != a.shape[-2]:
            lengths = f"A has {a.shape[-2]} rows, but the last axis of weights has {weight_column.shape[-2]}"
            raise RuntimeError(f"trifactor.{caller}: each row needs one weight: {lengths}")
    if "ridge" in arrays:
        ridge_column = arrays["ridge"][..., None, None]
    elif ridge:
        ridge_column = library.filled(absent, (1, 1), float(ridge))
    is_plain = weight_column is absent and ridge_column is absent
    return library, (a, b) if is_plain else (a, b, weight_column, ridge_column)
